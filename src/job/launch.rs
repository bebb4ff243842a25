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
    /// To find why the job failed. Afterwards it is parked again, with the failed run's `log`.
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
    /// The author's.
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

    /// What the row's `log` goes back to, after a launch that is not the author's.
    pub fn authors_log(&self) -> Option<&Option<PathBuf>> {
        match self {
            Purpose::Work => None,
            Purpose::Investigate { log, .. } => Some(log),
            Purpose::Review(review) => Some(&review.log),
        }
    }
}

/// How a job stands while it waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parked {
    /// There is work, or a claim, to judge.
    pub has_work: bool,
    /// Only a row from elsewhere lacks it.
    pub why: Option<Why>,
}

/// It is stored before the agent starts, so that none goes uncounted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    #[serde(default, skip_serializing_if = "unset")]
    pub purpose: Purpose,
    pub log: PathBuf,
    pub kind: AgentKind,
    /// Absent for `[agent]`.
    #[serde(default, skip_serializing_if = "unset")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub terms: Terms,
    pub resumed: bool,
    pub started_at: Time,
    /// When the agent itself began; absent while a launcher keeps it waiting.
    #[serde(default, skip_serializing_if = "unset")]
    pub began_at: Option<Time>,
    /// Why we ended it, recorded before the signal.
    #[serde(default, skip_serializing_if = "unset")]
    pub stop: Option<Stop>,
    /// It goes first after a limit.
    #[serde(default, skip_serializing_if = "unset")]
    pub is_probe: bool,
}

impl Launch {
    /// One that begins now, in a new session, with no launcher before it.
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

/// What a launch was asked to keep to, and the agent's own settings can overrule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    /// No API key may pay for it.
    pub on_subscription: bool,
    /// Absent where it has no tools.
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
    /// Its keeper ended it for printing too much.
    Flood,
    /// It was waiting by itself for a limit to end.
    Stalled,
    /// The person has a message for it.
    Told,
    /// `pause --now`, a cancel or a `take`.
    Person,
}

/// A launch that has been counted, and has yet to be judged by what it left.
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
    /// It called a tool.
    #[serde(default, skip_serializing_if = "unset")]
    pub worked: bool,
    /// Its last words, where they are no verdict and so may be what every job gets.
    #[serde(default, skip_serializing_if = "unset")]
    pub failure: Option<String>,
}

/// An agent's last word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AgentOutcome {
    Pass,
    Fail(String),
    Question(String),
    /// These files of someone else's kept it from passing.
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
    /// It was killed.
    Nothing,
}
