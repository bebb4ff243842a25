//! One line of a log, as an event that is the same whichever agent wrote it.

use serde_json::Value;

use crate::config::AgentKind;
use crate::job::{ReportedSettings, Usage};
use crate::util::time::Time;

#[derive(Debug)]
pub struct LogLine {
    pub event: Event,
    pub session_id: Option<String>,
    pub at: Option<Time>,
    /// The line comes from a subagent.
    pub nested: bool,
    /// `None` if any program could have written the line.
    pub writer: Option<AgentKind>,
    pub spent: Option<Spending>,
    /// The model that wrote this reply.
    pub model: Option<String>,
}

impl LogLine {
    pub fn of(event: Event, writer: Option<AgentKind>) -> LogLine {
        LogLine {
            event,
            session_id: None,
            at: None,
            nested: false,
            writer,
            spent: None,
            model: None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Spending {
    /// The session's total so far, including earlier launches.
    SessionTokens(u64),
    /// The cost of one reply.
    Step { usd: f64, tokens: u64 },
}

#[derive(Debug)]
pub enum Event {
    /// The CLI starts a turn.
    Init {
        model: Option<String>,
        opening: ReportedSettings,
    },
    /// A message from the model.
    Assistant(Vec<Block>),
    /// A message that the CLI wrote in the model's place. `is_error` is false in older versions of
    /// the CLI, and when it may still retry.
    Synthetic {
        complaint: ErrorReport,
        is_error: bool,
    },
    /// The results of tool calls.
    User(Vec<Block>),
    Result(Box<TurnResult>),
    Usage {
        usage: Usage,
        rejection: Option<LimitRejection>,
    },
    Retry {
        error: String,
    },
    /// The tasks that now run in the background.
    Background(Vec<String>),
    Denied(Call),
    /// The CLI has compacted the conversation. The previous message was its summary.
    Compacted,
    /// The CLI's own logging, which says nothing of how the run goes.
    Logged(String),
    /// A line that isn't JSON.
    Stderr(String),
    /// JSON that is not an event, or is only part of one.
    Unknown(String),
    /// An event that tells us nothing.
    Other,
}

impl Event {
    /// The end of a turn that failed.
    pub fn failure(said: ErrorReport) -> Event {
        Event::Result(Box::new(TurnResult { is_error: true, said, ..TurnResult::default() }))
    }
}

#[derive(Debug)]
pub enum Block {
    Text(String),
    /// The text of a reply that broke off.
    Fragment(String),
    Call(Call),
    Answer(ToolResult),
}

#[derive(Debug, Default)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// The call's command, path or pattern.
    pub subject: String,
    /// The text that the call writes to a file.
    pub written: Option<String>,
    /// For a to-do list, whether every item is done.
    pub all_done: Option<bool>,
}

#[derive(Debug)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub state: AnswerState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AnswerState {
    Ok,
    Failed,
    /// A hook or a permission rule refused the call.
    Denied,
    /// The CLI couldn't run the call, or stopped it.
    NotRun,
}

/// An error as the CLI reported it.
#[derive(Clone, Debug, Default)]
pub struct ErrorReport {
    pub text: String,
    pub status: Option<u16>,
    /// Machine-readable codes, such as `error_max_turns`, `billing_error` or `refusal`.
    pub codes: Vec<String>,
    pub rejection: Option<LimitRejection>,
}

impl ErrorReport {
    pub fn of(text: String) -> ErrorReport {
        ErrorReport { text, ..ErrorReport::default() }
    }
}

/// A request that was rejected by the plan's usage limit.
#[derive(Clone, Debug)]
pub struct LimitRejection {
    pub resets_at: Option<Time>,
    pub limit_type: Option<String>,
}

/// The end of a turn.
#[derive(Debug, Default)]
pub struct TurnResult {
    pub is_error: bool,
    /// The error or, after a good turn, the reply if the CLI repeats it.
    pub said: ErrorReport,
    pub turns: Option<u64>,
    pub cost_usd: Option<f64>,
    /// The CLI had no price for one of the models.
    pub is_cost_guessed: bool,
    pub structured_output: Option<Value>,
    pub denied: Vec<Call>,
}
