//! Classifies a file by its path.

use glob::Pattern;

pub use crate::verify::languages::{Language, extension, file_name as name};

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
        let stem = name(file).rsplit_once('.')?.0;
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
