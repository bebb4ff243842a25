//! What has happened to a job, in order. It outlives the run directories, and any `reset`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Reason, Status};
use crate::util::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Chapter {
    pub at: Time,
    #[serde(flatten)]
    pub event: Happening,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Happening {
    /// An agent was started, for `SM_PURPOSE`.
    Launched {
        purpose: String,
        log: PathBuf,
        /// What the agent was told besides the task.
        #[serde(default, skip_serializing_if = "unset")]
        told: Option<String>,
        /// The task had been edited since the previous launch.
        #[serde(default, skip_serializing_if = "unset")]
        rewritten: bool,
    },
    SentBack {
        reason: Reason,
        detail: String,
    },
    /// A run ended, or the scheduler moved the job between runs.
    Became {
        status: Status,
        #[serde(default, skip_serializing_if = "unset")]
        reason: Option<Reason>,
        #[serde(default, skip_serializing_if = "unset")]
        detail: Option<String>,
    },
    /// A person's `sm-queue` subcommand.
    Steered {
        command: String,
        #[serde(default, skip_serializing_if = "unset")]
        message: Option<String>,
    },
    /// An event that a later release recorded.
    #[serde(other)]
    Unknown,
}

impl Happening {
    pub const FRESH_RESET: &str = "reset --fresh";
    pub const REVERT: &str = "revert";

    /// Whether the event is a person's use of `subcommand`.
    pub fn is_by(&self, subcommand: &str) -> bool {
        matches!(self, Happening::Steered { command, .. } if command == subcommand)
    }
}
