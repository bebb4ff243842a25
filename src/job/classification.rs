//! How an agent's run ended, as read from its log.

use serde::Serialize;
use serde_json::Value;

use super::Usage;
use crate::config::AgentKind;
use crate::util::time::Time;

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
    pub is_spoilt: bool,
    /// Input plus output tokens, for the same span as `cost_usd`.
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
    pub opening: Option<Opening>,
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
pub struct Opening {
    /// Where the CLI found the API key that it bills, if it uses one.
    pub key_source: Option<String>,
    pub permission_mode: Option<String>,
}
