//! One start of an agent: what it is for, and how it ended.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Approval, Range, Why};
use crate::config::{Account, AgentKind};
use crate::util::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    /// To do the task.
    #[default]
    Work,
    /// To find why the job failed. Afterwards the job is parked again, with the failed run's `log`.
    Investigate { parked: Parked, log: Option<PathBuf> },
    /// To judge work whose gate is green.
    Review(Box<Review>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub approval: Approval,
    pub work: Range,
    /// What the other checks found.
    pub findings: String,
    /// The author's log, which the row shows again after the review.
    pub log: Option<PathBuf>,
}

impl Purpose {
    /// `SM_PURPOSE`.
    pub fn name(&self) -> &'static str {
        match self {
            Purpose::Work => "work",
            Purpose::Investigate { .. } => "investigate",
            Purpose::Review(_) => "review",
        }
    }

    /// The log that the row shows again after a review or an investigation.
    pub fn authors_log(&self) -> Option<&Option<PathBuf>> {
        match self {
            Purpose::Work => None,
            Purpose::Investigate { log, .. } => Some(log),
            Purpose::Review(review) => Some(&review.log),
        }
    }
}

/// The state of a job that waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parked {
    /// There is work, or a claim, to judge.
    pub has_work: bool,
    /// `None` only in an imported row.
    pub why: Option<Why>,
}

/// One start of an agent. It is stored before the agent starts, so that a crash leaves no launch
/// uncounted.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "unset")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    #[serde(default, skip_serializing_if = "unset")]
    pub purpose: Purpose,
    pub log: PathBuf,
    pub kind: AgentKind,
    /// Absent for `[agent]`.
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub terms: Terms,
    pub resumed: bool,
    pub started_at: Time,
    /// When the agent itself began; absent while a launcher keeps it waiting.
    pub began_at: Option<Time>,
    /// Why we stopped the agent. It is recorded before the signal is sent.
    pub stop: Option<Stop>,
    /// This is the first launch after a usage limit, and tests whether the limit is over.
    #[serde(default, skip_serializing_if = "unset")]
    pub is_probe: bool,
}

impl Launch {
    /// A launch that begins now, in a new session, with no launcher.
    pub fn of(agent: Account, log: PathBuf, terms: Terms, now: Time) -> Launch {
        Launch {
            purpose: Purpose::Work,
            log,
            kind: agent.kind,
            agent: agent.name.map(String::from),
            terms,
            resumed: false,
            started_at: now,
            began_at: Some(now),
            stop: None,
            is_probe: false,
        }
    }

    pub fn account(&self) -> Account<'_> {
        Account { name: self.agent.as_deref(), kind: self.kind }
    }
}

/// The conditions that a launch must run under. The agent's own settings can override them, so they
/// are checked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    /// The launch must not be billed to an API key.
    pub on_subscription: bool,
    /// Absent if the agent has no tools.
    #[serde(skip_serializing_if = "unset")]
    pub permission_mode: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Idle,
    AfterResult,
    JobTime,
    JobUsd,
    /// The keeper stopped the agent for printing too much.
    Flood,
    /// The agent was idly waiting for a usage limit to end.
    Stalled,
    /// A person has a message for the agent.
    Told,
    /// `pause --now`, a cancel or a `take`.
    Person,
}

/// A launch that has ended and been counted, but whose workspace has yet to be inspected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    #[serde(rename = "said")]
    pub outcome: AgentOutcome,
    pub stop: Option<Stop>,
    /// The model answered at least once.
    pub replied: bool,
    pub disk_full: bool,
    /// The agent finished, and is of a kind that leaves the commit to us.
    pub needs_commit: bool,
    /// The agent called a tool.
    #[serde(default, skip_serializing_if = "unset")]
    pub worked: bool,
    /// The error message, if the launch ended with no verdict. It is compared with those of other
    /// jobs.
    #[serde(default, skip_serializing_if = "unset")]
    pub failure: Option<String>,
}

/// How an agent's run ended, according to its log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AgentOutcome {
    Pass,
    Fail(String),
    Question(String),
    /// Someone else's uncommitted changes to these files kept the agent from passing.
    Blocked(Vec<String>),
    NoVerdict,
    OutOfTurns,
    OverBudget(String),
    /// An error that trying again won't cure.
    Error(String),
    /// An error that only a new session can cure.
    #[serde(rename = "spoilt")]
    SessionCorrupt(String),
    /// A limit or an outage.
    Outage(Why),
    /// The agent was killed before it gave a result.
    Nothing,
}
