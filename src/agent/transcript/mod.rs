//! Reads an agent's log and says how the run ended.
//!
//! Every decision rests on a parsed event. Only the CLI's own words (an error result, a synthetic
//! message, a line of stderr) can signal a limit or an error, and only the last words of a
//! turn that ended well hold a verdict: nothing that a tool prints or the model quotes can do either.

mod annotate;
mod classifier;
pub mod event;
mod failure;
pub(super) mod field;
mod lines;
mod masker;
mod reset;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use super::claude::meter::TokenMeter;
use crate::config::AgentKind;
use crate::job::Outcome;
use crate::util::text::clip;
pub(super) use annotate::TICK_SIGNS;
pub use classifier::{Classifier, classify, classify_without_estimate};
use event::{Event, LogLine};
pub use field::Field;
pub use lines::Lines;
pub use masker::Masker;

/// How to read one CLI's log. Each agent defines its own in its `log.rs`, which must stay pure.
///
/// A line of stderr doesn't show who wrote it, so every agent's phrases are tried on every log.
/// Phrases are lower-case words separated by single spaces.
pub struct LogFormat {
    /// Parses a JSON event, or returns `None` if it is not this CLI's.
    pub read_event: fn(&str) -> Option<LogLine>,
    /// Parses a line of the CLI's own logging, or returns `None` if it is not one.
    pub read_logged: fn(&str) -> Option<LogLine>,
    /// Text that gives an event away when stderr without a newline precedes it on its line.
    pub event_sign: &'static str,
    /// How the CLI says that the session to resume doesn't exist.
    pub missing_session: &'static str,
    /// Phrases for failures that come with no code or status. The first row that matches wins.
    pub failures: &'static [(Outcome, &'static [&'static str])],
    /// The model families that have usage limits of their own.
    pub limited_models: &'static [&'static str],
}

/// A meter for the lines of `writer`. Only Claude Code's replies can be priced, and a line that names
/// no writer counts as one of its own.
fn new_meter(writer: Option<AgentKind>) -> Option<TokenMeter> {
    matches!(writer, None | Some(AgentKind::Claude)).then(TokenMeter::default)
}

fn formats() -> impl Iterator<Item = &'static LogFormat> {
    AgentKind::clis().filter_map(|kind| kind.profile().log_format)
}

/// Parses one line of any agent's log, or returns `None` if it is blank. The line itself shows which
/// agent wrote it.
pub fn parse(line: &[u8]) -> Option<LogLine> {
    let line = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed);
    let line = line.trim_start_matches('\u{feff}').trim_end();
    if line.is_empty() {
        return None;
    }
    if !line.trim_start().starts_with('{') && !formats().any(|it| line.contains(it.event_sign)) {
        let logged = formats().find_map(|format| (format.read_logged)(line));
        return logged.or_else(|| Some(LogLine::of(Event::Stderr(line.to_owned()), None)));
    }
    let json = line.find('{').and_then(|start| line.get(start..)).unwrap_or_default();
    let mut unclaimed = None;
    for parsed in formats().filter_map(|format| (format.read_event)(json)) {
        match parsed {
            LogLine { event: Event::Other, writer: None, .. } => unclaimed = Some(parsed),
            claimed => return Some(claimed),
        }
    }
    unclaimed.or_else(|| Some(LogLine::of(Event::Unknown(clip(line, 1000).into_owned()), None)))
}
