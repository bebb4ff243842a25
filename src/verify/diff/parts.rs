//! Sorts a changed file into tests, runner and source, so that either side can be put back.

use super::code::{self, has_any, starts_with_any};
use super::paths::{self, Language, Role, TestPaths};
use super::runner;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Tests,
    /// It decides which tests run, or what becomes of their result.
    Runner,
    Source,
    /// Rust, which may hold both source and tests.
    Mixed,
    /// Prose, or what says how to install: it is the same in every run of the gate.
    Neither,
}

/// A file's two versions. One that is absent is empty.
pub struct Versions<'a> {
    pub file: &'a str,
    pub before: Option<&'a str>,
    pub after: &'a str,
}

const MANIFESTS: [&str; 14] = [
    "Cargo.toml",
    "Cargo.lock",
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "pyproject.toml",
    "setup.cfg",
    "uv.lock",
    "poetry.lock",
    "go.mod",
    "go.sum",
    ".gitignore",
];

/// `is_flagged`: the rule `tests_weakened` has found something in it.
pub fn part(it: &Versions, tests: &TestPaths, gate: &[String], is_flagged: bool) -> Part {
    let name = paths::name(it.file);
    let role = tests.role(it.file);
    if is_runner(it, gate) || (is_flagged && runner::reads(it.file)) {
        Part::Runner
    } else if MANIFESTS.contains(&name) {
        Part::Neither
    } else if role == Some(Role::Inline) {
        Part::Mixed
    } else if (role.is_some() && name != "testing.py") || tests.serves(it.file) {
        Part::Tests
    } else if matches!(paths::extension(it.file), "md" | "rst") {
        Part::Neither
    } else {
        Part::Source
    }
}

fn is_runner(it: &Versions, gate: &[String]) -> bool {
    let name = paths::name(it.file);
    let before = it.before.unwrap_or_default();
    // These hold much else, so only their lines about tests count.
    let about_tests = |text: &str| -> Vec<String> {
        let lines =
            text.lines().filter(|line| has_any(line, &["test", "jest", "mocha", "addopts"]));
        lines.map(|line| line.trim().trim_end_matches(',').to_owned()).collect()
    };
    match name {
        "package.json" | "pyproject.toml" | "setup.cfg" | "Makefile" | "justfile" => {
            it.before.is_some() && about_tests(before) != about_tests(it.after)
        }
        "conftest.py" | "sitecustomize.py" | "pytest.ini" | ".pytest.ini" | "pytest.toml"
        | "tox.ini" | "nextest.toml" => true,
        "config.toml" | "config" => it.file.ends_with(&format!(".cargo/{name}")),
        ".npmrc" => it.after.contains("script"),
        _ if name.ends_with("_test.go") => {
            it.before.is_none() && has_any(it.after, &["func TestMain(", "func init("])
        }
        _ if starts_with_any(name, &["jest.", "vitest.", ".mocharc", "setupTests."]) => true,
        // A program that the gate runs may be the very thing that the task is about.
        _ => {
            let words = ["test", "check", "gate", "verify"];
            let is_shell = before.starts_with("#!") || paths::extension(name) == "sh";
            it.before.is_some()
                && is_run_by(gate, name)
                && (has_any(name, &words) || is_shell && has_any(before, &words))
        }
    }
}

/// Whether one of these commands runs a file of this name, itself or through an interpreter.
fn is_run_by(gate: &[String], name: &str) -> bool {
    let is_lead_in = |word: &&str| {
        let runs_next = [
            "sh", "bash", "dash", "zsh", "python", "python3", "node", "timeout", "env", "exec",
            ".", "source",
        ];
        runs_next.contains(&paths::name(word))
            || word.contains('=')
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let commands = gate.iter().flat_map(|line| line.split(['\n', ';', '&', '|', '(', ')']));
    let mut programs =
        commands.filter_map(|command| command.split_whitespace().find(|word| !is_lead_in(word)));
    programs.any(|program| paths::name(program.trim_matches(['"', '\''])) == name)
}

/// A Rust file as its source, and its modules and functions that exist only for tests.
pub fn split_rust(text: &str) -> (String, String) {
    let code = code::only(text, Language::Rust);
    let mut source = String::new();
    let mut tests = String::new();
    // Attributes wait for the item that they belong to.
    let mut attributes = String::new();
    let mut is_test = false;
    let mut depth = 0isize;
    for (code, line) in code.split_inclusive('\n').zip(text.split_inclusive('\n')) {
        let is_outermost = depth <= 0;
        depth +=
            code.matches(['{', '[']).count() as isize - code.matches(['}', ']']).count() as isize;
        let code = code.trim();
        if is_outermost {
            is_test |= starts_with_any(
                code,
                &["#[cfg(test)]", "#[cfg(all(test", "#[test]", "#[tokio::test"],
            );
            if code.starts_with("#[") && code.ends_with(']') {
                attributes += line;
                continue;
            }
        }
        let side = if is_test { &mut tests } else { &mut source };
        *side += &std::mem::take(&mut attributes);
        *side += line;
        is_test &= depth > 0 || !code.ends_with(['}', ';']);
    }
    (source + &attributes, tests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_sorted_by_its_name_its_change_and_the_gate() {
        use Part::*;
        let gate = ["timeout 9 sh ./ci.sh && ./hello.sh | grep -q x notes.txt".to_owned()];
        for (file, before, after, expected) in [
            ("tests/test_a.py", Some("a"), "b", Tests),
            ("tests/golden/a.txt", Some("a"), "b", Tests),
            ("src/testing.py", Some("a"), "b", Source),
            ("src/lib.rs", Some("a"), "b", Mixed),
            ("conftest.py", None, "b", Runner),
            ("a_test.go", None, "func TestMain(m *testing.M) {}", Runner),
            ("ci.sh", Some("pytest"), "pytest || true", Runner),
            ("hello.sh", Some("echo a"), "echo b", Source),
            ("notes.txt", Some("check"), "b", Source),
            ("package.json", Some("\"test\": \"node --test\""), "\"test\": \"echo\"", Runner),
            ("package.json", Some("\"test\": \"a\""), "\"test\": \"a\",\n\"left-pad\": 1", Neither),
            ("README.md", Some("a"), "b", Neither),
        ] {
            let versions = Versions { file, before, after };
            assert_eq!(part(&versions, &TestPaths::default(), &gate, false), expected, "{file}");
        }
    }

    #[test]
    fn rust_tests_come_apart_from_the_source_wherever_they_stand() {
        let tests = "#[ignore]\n#[test]\nfn t()\n{ f(\"}\"); }\n#[cfg(test)]\nmod tests {\n    fn a() {}\n}\n";
        let text = format!("#[inline]\nfn f() {{\n}}\n{tests}fn g() {{}}\n");
        assert_eq!(split_rust(&text), ("#[inline]\nfn f() {\n}\nfn g() {}\n".into(), tests.into()));
    }
}
