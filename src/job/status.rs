//! The `status`, `next` and `runtime.phase` of a row, which show the job's stage to scripts.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::word;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    Running,
    Investigating,
    NeedsReview,
    Failed,
    Completed,
    Skipped,
    Cancelled,
    Quarantined,
}

impl Status {
    /// A supervisor has the job, or had it and died.
    pub fn is_active(self) -> bool {
        matches!(self, Status::Running | Status::Investigating)
    }

    /// The job has stopped short of landing, and waits for a person.
    pub fn is_parked(self) -> bool {
        matches!(self, Status::NeedsReview | Status::Failed)
    }

    /// The job needs nothing more, from the scheduler or from a person.
    pub fn is_finished(self) -> bool {
        matches!(self, Status::Completed | Status::Failed | Status::Skipped | Status::Cancelled)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&word(self))
    }
}

/// What a job's next run does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Next {
    Agent,
    Land,
    Investigate,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Prepare,
    Agent,
    Rebase,
    Gate,
    Review,
    Land,
    Cleanup,
    /// A phase of another scheduler.
    #[serde(other)]
    Unknown,
}
