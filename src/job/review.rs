//! What reviewers have said of a job's work.

use serde::{Deserialize, Serialize};

use super::json::unset;

/// One of the task's acceptance criteria, or its goal if it has none, with the reviewer's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Criterion {
    /// Counted from 1, in the task's order.
    pub number: usize,
    pub text: String,
    pub result: CriterionResult,
    /// How the reviewer checked it, or why it is not met.
    #[serde(default)]
    pub detail: String,
    /// It stands for the task's goal, which work may miss in any number of ways.
    #[serde(default, skip_serializing_if = "unset", rename = "isGoal")]
    pub is_goal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CriterionResult {
    Met,
    Unmet,
    /// The reviewer has given no answer for it.
    Unchecked,
}

/// A rejection, and what the author said to it.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "unset")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rejection {
    /// The fault, in one line.
    pub complaint: String,
    /// All that the reviewer said, as the author is given it.
    pub words: String,
    /// The texts of the criteria that were not met, other than the goal.
    pub unmet: Vec<String>,
    pub reply: String,
    /// The job has been given new attempts since, so the same complaint does not yet park it.
    pub is_before_reset: bool,
}
