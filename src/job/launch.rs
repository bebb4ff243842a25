//! One start of an agent: what it is for, what its log says, and how it ended.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::unset;
use super::{Approval, Cause, Range, Usage};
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
    pub why: Option<Cause>,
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
    /// The model that the agent was asked to use.
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub terms: RequiredSettings,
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
    pub fn of(agent: Account, log: PathBuf, terms: RequiredSettings, now: Time) -> Launch {
        Launch {
            purpose: Purpose::Work,
            log,
            kind: agent.kind,
            agent: agent.name.map(String::from),
            model: None,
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
pub struct RequiredSettings {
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
    /// The agent was idle because its git was waiting for a hook.
    Hook,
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
pub struct LaunchSummary {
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
    /// An error that we can't place. It may be a limit or an outage in new words.
    UnknownError(String),
    /// An error that only a new session can cure.
    #[serde(rename = "spoilt")]
    SessionCorrupt(String),
    /// A limit or an outage.
    Outage(Cause),
    /// The agent was killed before it gave a result.
    Nothing,
}

/// How the run ended, whatever the agent made of its task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Success,
    Failed,
    RateLimited,
    Transient,
    Auth,
    Billing,
    LaunchFailed,
    MaxTurns,
    Budget,
    Interrupted,
    #[default]
    NoResult,
}

/// What the agent claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    /// The agent needs an answer from the user.
    Question,
    BlockedByForeignWip,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Classification {
    pub outcome: Outcome,
    pub verdict: Option<Verdict>,
    pub verdict_reason: Option<String>,
    pub foreign_wip_paths: Vec<String>,
    pub resets_at: Option<Time>,
    pub limit_type: Option<String>,
    /// The last usage that the CLI reported.
    pub usage: Option<Usage>,
    pub session_id: Option<String>,
    /// The model that answered, or else the one that the CLI meant to ask.
    pub model: Option<String>,
    /// For the whole session or for this launch, as the agent's `reports_session_totals` says.
    pub cost_usd: Option<f64>,
    /// The estimated cost of the replies after the last result, which is all that is known of a
    /// killed launch. It is not included in `cost_usd`.
    ///
    /// The CLI saves a session's cost as it exits. So after SIGTERM, the `cost_usd` of a launch that
    /// resumes the session includes what the killed one really cost. After SIGKILL it does not, and
    /// counts on from the last launch that exited.
    #[serde(skip)]
    pub unreported_usd: f64,
    /// A model has no known price, so the two costs above serve only to apply the limits on money.
    #[serde(skip)]
    pub is_cost_guessed: bool,
    pub turns: Option<u64>,
    pub error: Option<String>,
    pub annotations: Vec<Annotation>,
    /// The model that the limit applies to, in lower case, if it applies to only one.
    #[serde(skip)]
    pub limit_model: Option<String>,
    /// The model itself answered.
    #[serde(skip)]
    pub replied: bool,
    /// The agent called a tool.
    #[serde(skip)]
    pub worked: bool,
    /// The model rejects the conversation itself, so a new session may succeed.
    #[serde(skip)]
    pub is_session_corrupt: bool,
    /// The error is of a kind that trying again is known not to cure.
    #[serde(skip)]
    pub is_permanent: bool,
    /// Input, cached and output tokens, for the same span as `cost_usd`.
    #[serde(skip)]
    pub tokens: Option<u64>,
    /// The kind of agent that wrote the log.
    #[serde(skip)]
    pub writer: Option<AgentKind>,
    /// What the model last said in a turn that did not end well.
    #[serde(skip)]
    pub last_words: Option<String>,
    /// The session to resume was missing, or the new one's id was in use.
    #[serde(skip)]
    pub resume_failed: bool,
    /// The text of the result that held the verdict, else of the last good one.
    #[serde(skip)]
    pub reply: Option<String>,
    /// The start of `reply`, without the protocol's lines.
    #[serde(skip)]
    pub summary: Option<String>,
    #[serde(skip)]
    pub structured_output: Option<Value>,
    /// The model declined to answer.
    #[serde(skip)]
    pub refused: bool,
    #[serde(skip)]
    pub opening: Option<ReportedSettings>,
    /// The agent's own settings are the cause of `outcome`, so the next launch would end the same.
    #[serde(skip)]
    pub is_misconfigured: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Annotation {
    pub kind: AnnotationKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AnnotationKind {
    PolicyDenial,
    ToolError,
    Traceback,
    AbandonedBackgroundTask,
    StuckLoop,
    PostAcOverrun,
    SelfQueue,
}

/// The effective settings that the CLI reports before it first asks the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReportedSettings {
    /// Where the CLI found the API key that it bills, if it uses one.
    pub key_source: Option<String>,
    pub permission_mode: Option<String>,
}
