//! What a supervisor records so that another can carry on where it stopped.

use serde::{Deserialize, Serialize};

use super::unset;

/// A run in progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Runtime {
    #[serde(skip_serializing_if = "unset")]
    pub supervisor_pid: Option<i32>,
    /// The agent's.
    #[serde(skip_serializing_if = "unset")]
    pub pid: Option<i32>,
    #[serde(skip_serializing_if = "unset")]
    pub phase: Option<Phase>,
    /// `SM_SLOT`: unique among running jobs.
    #[serde(skip_serializing_if = "unset")]
    pub slot: Option<u32>,
}

/// Each phase is recorded before it is entered, and can be entered twice.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Prepare,
    Agent,
    Rebase,
    Gate,
    /// The commit to land is recorded: from here on a cancel is too late.
    Land,
    Cleanup,
    /// Another scheduler's word.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Work {
    /// A person asked for it to start despite `hours` and the usage shares.
    #[serde(skip_serializing_if = "unset")]
    pub urgent: bool,
    /// The model that its persona names.
    #[serde(skip_serializing_if = "unset")]
    pub model: Option<String>,
}
