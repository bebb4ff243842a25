//! Reads an agent's log and says how the run ended.
//!
//! Every decision rests on a parsed event. Only the CLI's own words (an error result, a synthetic
//! message, a line of stderr) can signal a limit or an error, and only a good result holds a
//! verdict: nothing that a tool prints or the model quotes can do either.

mod annotate;
mod classifier;
pub mod event;
mod failure;
mod field;
mod lines;
mod reset;
#[cfg(test)]
mod tests;
mod verdict;

use std::io::{self, Read};

use jiff::ZonedDateTime;
use serde::Serialize;
use serde_json::Value;

use crate::base::time::Time;
use crate::job::Usage;
pub use annotate::{Annotation, AnnotationKind};
pub use classifier::Classifier;
pub use field::Field;
pub use lines::Lines;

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
    /// The last reading.
    pub usage: Option<Usage>,
    pub session_id: Option<String>,
    /// The whole session's, earlier launches included.
    pub cost_usd: Option<f64>,
    pub turns: Option<u64>,
    pub error: Option<String>,
    pub annotations: Vec<Annotation>,
    /// In lower case, where the limit names one model.
    #[serde(skip)]
    pub limit_model: Option<String>,
    /// The model itself answered.
    #[serde(skip)]
    pub replied: bool,
    /// The session to resume was missing, or the new one's id was in use.
    #[serde(skip)]
    pub resume_failed: bool,
    /// The text of the result that held the verdict, else of the last good one.
    #[serde(skip)]
    pub reply: Option<String>,
    /// The start of `reply`, less the protocol's lines.
    #[serde(skip)]
    pub summary: Option<String>,
    #[serde(skip)]
    pub structured_output: Option<Value>,
    /// The model declined to answer.
    #[serde(skip)]
    pub refused: bool,
}

/// Classifies a whole log. A reset time that names no zone is read in the zone of `now`.
pub fn classify(mut input: impl Read, now: &ZonedDateTime) -> io::Result<Classification> {
    let mut classifier = Classifier::new();
    let mut chunk = vec![0; 128 << 10];
    loop {
        match input.read(&mut chunk) {
            Ok(0) => return Ok(classifier.finish(now)),
            Ok(length) => classifier.feed(&chunk[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
