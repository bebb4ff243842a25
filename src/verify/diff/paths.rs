//! Classifies a file by its path, and a changed file as tests, runner or source, so that either side
//! can be reverted to the base's.

use glob::Pattern;

use super::runner;
use crate::verify::languages::SourceAndTests;
use crate::verify::languages::pattern::{first_match, has_any};

pub use crate::verify::languages::runners::Versions;
use crate::verify::languages::runners::{self, RunnerChange};
pub use crate::verify::languages::{Language, extension, file_name};

/// Whether a file's name is `.env`, or that of a variant such as `.env.local`.
pub fn is_env_name(name: &str) -> bool {
    name == ".env" || name.starts_with(".env.")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The test runner collects tests from the file.
    Tests,
    /// The file supports tests: its assertions count, but the runner collects nothing from it.
    Helper,
    /// A source file that may contain tests too.
    Inline,
}

/// Globs for the files that are tests, besides those that each language's runners take for tests.
#[derive(Clone, Debug, Default)]
pub struct TestPaths(pub Vec<Pattern>);

impl TestPaths {
    pub fn role(&self, file: &str) -> Option<Role> {
        if self.matches(file) {
            return Some(Role::Tests);
        }
        let language = Language::of(file)?;
        if is_under(file, &["vendor", "node_modules", "third_party", "testdata"]) {
            return None;
        }
        let stem = file_name(file).rsplit_once('.')?.0;
        let is_among_tests = is_under(file, &["test", "tests", "__tests__", "spec"]);
        if (language.is_test_file)(stem, is_among_tests) {
            Some(Role::Tests)
        } else if language.split_tests.is_some() {
            Some(Role::Inline)
        } else {
            is_among_tests.then_some(Role::Helper)
        }
    }

    /// Whether a file in any language is among the tests, as their data or their script.
    pub fn serves(&self, file: &str) -> bool {
        self.matches(file) || is_fixture(file) || is_under(file, &["test", "tests", "__tests__"])
    }

    /// Whether a glob matches the file or a directory above it.
    fn matches(&self, file: &str) -> bool {
        let directories = file.match_indices('/').flat_map(|(at, _)| [&file[..at], &file[..=at]]);
        directories.chain([file]).any(|path| self.0.iter().any(|glob| glob.matches(path)))
    }
}

/// Whether a file is test data, which may legitimately hold a conflict or a throwaway key.
pub fn is_fixture(file: &str) -> bool {
    let folders =
        ["testdata", "test-data", "test_data", "fixtures", "__fixtures__", "__snapshots__"];
    is_under(file, &folders) || extension(file) == "snap"
}

fn is_under(file: &str, folders: &[&str]) -> bool {
    file.rsplit('/').skip(1).any(|part| folders.iter().any(|it| part.eq_ignore_ascii_case(it)))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Tests,
    /// The file decides which tests run, or what happens to their result.
    Runner,
    Source,
    /// The file may hold both source and tests.
    Mixed,
    /// Documentation or a manifest, which stays the same in every run of the gate.
    Neither,
}

/// `is_flagged` says that the rule `tests_weakened` found something in the file.
pub fn part(it: &Versions, tests: &TestPaths, gate: &[String], is_flagged: bool) -> Part {
    let name = file_name(it.file);
    let role = tests.role(it.file);
    let is_source_name = Language::of(it.file).is_some_and(|it| it.source_names.contains(&name));
    if is_runner(it, gate) || (is_flagged && runner::reads(it.file)) {
        Part::Runner
    } else if name == ".gitignore" || runners::all().any(|it| it.manifests.contains(&name)) {
        Part::Neither
    } else if role == Some(Role::Inline) {
        Part::Mixed
    } else if (role.is_some() && !is_source_name) || tests.serves(it.file) {
        Part::Tests
    } else if matches!(extension(it.file), "md" | "rst") {
        Part::Neither
    } else {
        Part::Source
    }
}

fn is_runner(it: &Versions, gate: &[String]) -> bool {
    let name = file_name(it.file);
    let before = it.before.unwrap_or_default();
    let is_about_tests =
        |line: &&str| line.contains("test") || runners::all().any(|it| has_any(line, it.keywords));
    let test_lines = |text: &str| -> Vec<String> {
        let lines = text.lines().filter(is_about_tests);
        lines.map(|line| line.trim().trim_end_matches(',').to_owned()).collect()
    };
    let counted = runners::all().find_map(|runners| first_match(runners.files, name));
    let is_task_file = matches!(name, "Makefile" | "justfile");
    match counted.or(is_task_file.then_some(RunnerChange::TestLines)) {
        Some(RunnerChange::Always) => true,
        Some(RunnerChange::TestLines) => {
            it.before.is_some() && test_lines(before) != test_lines(it.after)
        }
        Some(RunnerChange::When(counts)) => counts(it),
        // A program that the gate runs may be the task's own subject, so it counts only if it looks
        // like a test script.
        None => {
            let words = ["test", "check", "gate", "verify"];
            let is_shell = before.starts_with("#!") || extension(name) == "sh";
            it.before.is_some()
                && is_run_by(gate, name)
                && (has_any(name, &words) || is_shell && has_any(before, &words))
        }
    }
}

/// Whether one of these commands runs a file of this name, itself or through an interpreter.
fn is_run_by(gate: &[String], name: &str) -> bool {
    let is_lead_in = |word: &&str| {
        let program = file_name(word);
        ["sh", "bash", "dash", "zsh", "timeout", "env", "exec", ".", "source"].contains(&program)
            || runners::all().any(|it| it.interpreters.contains(&program))
            || word.contains('=')
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let commands = gate.iter().flat_map(|line| line.split(['\n', ';', '&', '|', '(', ')']));
    let mut programs =
        commands.filter_map(|command| command.split_whitespace().find(|word| !is_lead_in(word)));
    programs.any(|program| file_name(program.trim_matches(['"', '\''])) == name)
}

/// Separates a file's source from its inline tests.
pub fn split_tests(file: &str, text: &str) -> SourceAndTests {
    let split = Language::of(file).and_then(|language| language.split_tests);
    split.map_or_else(|| (text.to_owned(), String::new()), |split| split(text))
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
        assert_eq!(
            split_tests("a.rs", &text),
            ("#[inline]\nfn f() {\n}\nfn g() {}\n".into(), tests.into())
        );
    }
}
