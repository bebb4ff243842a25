//! Finds checks by a project's files, for each kind that its CI and its hooks don't supply.

use super::choice::Choice;
use super::script::Scope;
use super::tools::Kind;
use super::{Project, packages, python};
use crate::util::text::has_any;

/// The usual names of a package's scripts for each kind of check.
const SCRIPTS: [(Kind, &str); 2] =
    [(Kind::Lint, "lint"), (Kind::Types, "typecheck type-check check-types test:types types")];

const CTEST: &str =
    "cmake -S . -B build; cmake --build build; ctest --test-dir build --output-on-failure";

pub fn read(project: &Project, choice: &mut Choice) {
    let manager = packages::manager(project, "");
    let mut offer = |kind, file: &str, command: &str| {
        if !choice.has(kind) && project.files.has(file) {
            choice.add_guess(file, kind, Scope::new(project).judge(command));
        }
    };
    for (kind, names) in SCRIPTS {
        for name in names.split(' ').filter(|name| packages::has_script(project, name)) {
            offer(kind, "package.json", &format!("{manager} run {name}"));
        }
    }
    let names_pytest = |file| project.text(file).is_some_and(|text| text.contains("pytest"));
    let pytest = ["pyproject.toml", "setup.cfg", "tox.ini"].into_iter().find(|it| names_pytest(it));
    let has_ctest =
        project.text("CMakeLists.txt").is_some_and(|it| has_any(&it, &["enable_testing", "CTest"]));
    let has_lock = python::environment(project, "").is_some();
    let node = format!("{manager} {}test", if manager == "bun" { "run " } else { "" });
    let tests = [
        ("justfile Justfile", "just test"),
        ("Makefile GNUmakefile", "make test"),
        ("Cargo.toml", "cargo test"),
        ("go.mod", "go test ./..."),
        ("package.json", &node),
        (pytest.unwrap_or("pytest.ini"), if has_lock { "pytest" } else { "python3 -m pytest" }),
        ("gradlew", "./gradlew test"),
        ("pom.xml", "mvn -q test"),
        ("mix.exs", "mix test"),
        (".rspec", "bundle exec rspec"),
        ("Makefile GNUmakefile", "make check"),
        (if has_ctest { "CMakeLists.txt" } else { "" }, CTEST),
    ];
    for (files, command) in tests {
        files.split_whitespace().for_each(|file| offer(Kind::Tests, file, command));
    }
}
