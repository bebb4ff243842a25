//! What a rebase, a gate and the checks that follow it can hold against a job's work.

use serde::{Deserialize, Serialize};

use super::Why;
use crate::util::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    Conflict {
        base: String,
        paths: Vec<String>,
    },
    /// A conflict marker or a secret.
    Leak(Why),
    Red(Red),
    /// The gate is green, but maybe the wrong way.
    Doubt(Box<Examination>),
}

/// What a green candidate did to the tests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Examination {
    /// Where the diff has fewer tests or assertions, a new skip, or a changed runner.
    pub weakened: Vec<String>,
    /// Where the source looks written for its tests.
    pub signs: Vec<String>,
    /// The files of source that it removes with their inline tests, though its task did not say so.
    #[serde(default)]
    pub lost_tests: Vec<String>,
    pub changes_source: bool,
    /// A new test ran with the base's tests, and may be what failed there.
    #[serde(default)]
    pub keeps_new_tests: bool,
    /// Absent where it changes no existing test and no runner, or has no gate.
    pub base_tests: Option<BaseTests>,
    /// Where it adds tests: whether the gate is red with them on the base's source.
    pub new_tests_fail_on_base: Option<bool>,
}

/// The gate, with `files` as the base has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BaseTests {
    pub files: Vec<String>,
    /// The task said that it would change them.
    pub is_declared: bool,
    pub red: Option<Red>,
}

/// A command that failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Red {
    pub command: String,
    /// Such as "exited with status 1".
    pub how: String,
    /// The last of its output.
    pub output: String,
    /// The shell found no such program, or may not run it: status 127 or 126.
    pub cannot_run: bool,
}

impl Red {
    pub fn sentence(&self) -> String {
        format!("`{}` {}", text::clip(&text::one_line(&self.command), 120), self.how)
    }

    /// The sentence, and the output's last line.
    pub fn with_last_line(&self) -> String {
        match self.output.lines().rfind(|line| !line.trim().is_empty()) {
            Some(last) => format!("{}: {}", self.sentence(), text::clip(last.trim(), 300)),
            None => self.sentence(),
        }
    }
}
