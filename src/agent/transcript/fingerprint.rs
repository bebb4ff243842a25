//! Reduces a log line to what classification depends on, leaving out text that is only displayed.

use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::event::{Block, Call, ErrorReport, Event, LogLine, TurnResult};
use super::format::new_meter;
use super::{parse, reset};
use crate::job::Outcome;
use crate::policy::verdict;

/// Two lines with equal fingerprints are classified alike. The format has no other meaning.
pub fn of(bytes: &[u8], now: &ZonedDateTime) -> Option<String> {
    let LogLine { event, session_id, at, nested, writer, spent } = parse(bytes)?;
    let event = match event {
        Event::Init { opening, .. } => format!("init {opening:?}"),
        Event::Assistant(blocks) => {
            let blocks = Vec::from_iter(blocks.iter().map(block));
            let charge = new_meter(writer).and_then(|meter| meter.charge(bytes));
            format!("assistant {blocks:?} {charge:?}")
        }
        Event::User(blocks) => format!("user {:?}", Vec::from_iter(blocks.iter().map(block))),
        Event::Synthetic { complaint: said, is_error } => {
            format!("synthetic {is_error} {}", complaint(&said, now))
        }
        Event::Result(result) => ending(&result, now),
        Event::Retry { .. } => "retry".into(),
        Event::Background(tasks) => format!("background {}", tasks.len()),
        Event::Denied(denied) => format!("denied {}", call(&denied)),
        Event::Stderr(text) => {
            format!("stderr {}", complaint(&ErrorReport { text, ..ErrorReport::default() }, now))
        }
        Event::Logged(_) => "logged".into(),
        Event::Unknown(_) => "unknown".into(),
        event @ (Event::Usage { .. } | Event::Compacted | Event::Other) => format!("{event:?}"),
    };
    Some(format!("{event} {:?}", (session_id, at, nested, writer, spent)))
}

fn ending(ending: &TurnResult, now: &ZonedDateTime) -> String {
    let TurnResult { is_error, said, turns, cost_usd, structured_output, denied } = ending;
    let output = structured_output.as_ref().map(shape);
    let denied = Vec::from_iter(denied.iter().map(call));
    format!("result {:?}", (is_error, complaint(said, now), turns, cost_usd, output, denied))
}

/// The text and the codes are also diagnosed separately, because the classifier combines them with
/// those of other lines.
fn complaint(said: &ErrorReport, now: &ZonedDateTime) -> String {
    let ErrorReport { text, status, codes, rejection } = said;
    let of_text = ErrorReport { text: text.clone(), ..ErrorReport::default() };
    let of_codes = ErrorReport { codes: codes.clone(), ..ErrorReport::default() };
    let diagnoses = [said, &of_text, &of_codes].map(ErrorReport::diagnose);
    let is_limit = diagnoses[0].outcome == Some(Outcome::RateLimited);
    let resets_at = is_limit.then(|| reset::read(text, now));
    format!("{:?}", (prose(text), status, rejection, diagnoses, resets_at))
}

fn block(block: &Block) -> String {
    match block {
        Block::Text(text) => format!("text {}", prose(text)),
        Block::Fragment(_) => "fragment".into(),
        Block::Call(made) => format!("call {}", call(made)),
        Block::Answer(it) => format!("answer {:?}", (&it.id, it.state, it.text.is_empty())),
    }
}

fn call(Call { id, tool, subject, written, all_done }: &Call) -> String {
    format!("{:?}", (id, tool, subject.is_empty(), written.is_some(), all_done))
}

fn prose(text: &str) -> String {
    let claim = verdict::claim(text).map(|claim| (claim.verdict, claim.paths));
    let notes = text.lines().filter_map(verdict::note).count();
    let reviews = Vec::from_iter(text.lines().filter_map(verdict::review).map(|it| it.0));
    let tags = ["<RCA>", "</RCA>", "<PLAN>", "</PLAN>"].map(|tag| text.contains(tag));
    format!("{:?}", (text.is_empty(), claim, notes, reviews, tags))
}

/// The same value with every string emptied.
fn shape(value: &Value) -> Value {
    match value {
        Value::String(_) => json!(""),
        Value::Array(items) => items.iter().map(shape).collect(),
        Value::Object(keys) => keys.iter().map(|(key, it)| (key.clone(), shape(it))).collect(),
        other => other.clone(),
    }
}
