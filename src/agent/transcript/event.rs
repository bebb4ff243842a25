//! One line of a log, as an event that is the same whichever agent wrote it.

use serde_json::Value;

use crate::config::AgentKind;
use crate::job::{Opening, Usage};
use crate::util::time::Time;

#[derive(Debug)]
pub struct LogLine {
    pub event: Event,
    pub session_id: Option<String>,
    pub at: Option<Time>,
    /// It belongs to a subagent.
    pub nested: bool,
    /// Absent where any program could have written it.
    pub writer: Option<AgentKind>,
    pub spent: Option<Spending>,
}

impl LogLine {
    pub fn of(event: Event, writer: Option<AgentKind>) -> LogLine {
        LogLine { event, session_id: None, at: None, nested: false, writer, spent: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Spending {
    /// The whole session's so far, earlier launches included.
    SessionTokens(u64),
    /// One reply's.
    Step { usd: f64, tokens: u64 },
}

#[derive(Debug)]
pub enum Event {
    /// The CLI starts a turn.
    Init {
        model: Option<String>,
        opening: Opening,
    },
    /// The model speaks.
    Assistant(Vec<Block>),
    /// The CLI speaks in the model's place. `is_error` is unset in older versions, and where it
    /// may yet try again.
    Synthetic {
        complaint: ErrorReport,
        is_error: bool,
    },
    /// Tools answer.
    User(Vec<Block>),
    Result(Box<TurnResult>),
    Usage {
        usage: Usage,
        rejection: Option<LimitRejection>,
    },
    Retry {
        error: String,
    },
    /// What now runs in the background.
    Background(Vec<String>),
    Denied(Call),
    /// The CLI has had the conversation summed up. What came just before was that summary.
    Compacted,
    /// The CLI's own logging, which says nothing of how the run goes.
    Logged(String),
    /// A line that isn't JSON.
    Stderr(String),
    /// JSON that is no event, or a piece of one.
    Unknown(String),
    /// An event that tells us nothing.
    Other,
}

#[derive(Debug)]
pub enum Block {
    Text(String),
    /// The text of a reply that broke off.
    Fragment(String),
    Call(Call),
    Answer(Answer),
}

#[derive(Debug, Default)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// Its command, path or pattern.
    pub subject: String,
    /// The text that it writes to a file.
    pub written: Option<String>,
    /// For a to-do list, whether every item is done.
    pub all_done: Option<bool>,
}

#[derive(Debug)]
pub struct Answer {
    pub id: String,
    pub text: String,
    pub state: AnswerState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AnswerState {
    Ok,
    Failed,
    /// A hook or a permission rule refused it.
    Denied,
    /// The CLI couldn't run it, or stopped it.
    NotRun,
}

/// What the CLI said went wrong.
#[derive(Clone, Debug, Default)]
pub struct ErrorReport {
    pub text: String,
    pub status: Option<u16>,
    /// Its words for machines: `error_max_turns`, `billing_error`, `refusal` and so on.
    pub codes: Vec<String>,
    pub rejection: Option<LimitRejection>,
}

/// A request that a plan's limit turned down.
#[derive(Clone, Debug)]
pub struct LimitRejection {
    pub resets_at: Option<Time>,
    pub limit_type: Option<String>,
}

/// The end of a turn.
#[derive(Debug, Default)]
pub struct TurnResult {
    pub is_error: bool,
    /// The reply, where it is no error and the CLI repeats it.
    pub said: ErrorReport,
    pub turns: Option<u64>,
    pub cost_usd: Option<f64>,
    pub structured_output: Option<Value>,
    pub denied: Vec<Call>,
}
