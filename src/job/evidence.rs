//! What each check of a job's work found.

use serde::{Deserialize, Serialize};

use super::Commit;
use super::json::unset;
use crate::util::time::Time;

/// The latest outcome of one check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Evidence {
    pub check: Check,
    /// Absent for a job that ran in place.
    #[serde(default, skip_serializing_if = "unset")]
    pub commit: Option<Commit>,
    pub result: Showing,
    pub at: Time,
    /// What was found, or the reviewer's words.
    #[serde(default, skip_serializing_if = "unset")]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// The rules of `sm-check`, and the signs of code that is written for its tests.
    Diff,
    Gate,
    /// The gate, with the tests and runner files as the base has them.
    BaseTests,
    /// The gate, with the source as the base has it. It has passed if the new tests fail there.
    NewTests,
    Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Showing {
    Passed,
    Failed,
    /// It failed, as the task said that it might.
    Declared,
    /// It shows nothing either way: the new tests pass on the base too, or the reviewer gave no answer.
    Inconclusive,
    /// The gate was red, and then green on the same commit.
    Flaky,
}
