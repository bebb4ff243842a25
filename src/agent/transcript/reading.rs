//! All that is concluded from one line of a log, less the prose that is only shown.

use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::event::{Block, Call, Complaint, Ending, Event, Line};
use super::{meter, parse, reset};
use crate::job::Outcome;
use crate::policy::verdict;

/// Two lines with the same reading make a run end the same way. It is only for comparing.
pub fn of(bytes: &[u8], now: &ZonedDateTime) -> Option<String> {
    let Line { event, session_id, at, nested, writer, spent } = parse(bytes)?;
    let event = match event {
        Event::Init { opening, .. } => format!("init {opening:?}"),
        Event::Assistant(blocks) => {
            let blocks = Vec::from_iter(blocks.iter().map(block));
            format!("assistant {blocks:?} {:?}", meter::charge(bytes))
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
            format!("stderr {}", complaint(&Complaint { text, ..Complaint::default() }, now))
        }
        Event::Logged(_) => "logged".into(),
        Event::Unknown(_) => "unknown".into(),
        event @ (Event::Usage { .. } | Event::Compacted | Event::Other) => format!("{event:?}"),
    };
    Some(format!("{event} {:?}", (session_id, at, nested, writer, spent)))
}

fn ending(ending: &Ending, now: &ZonedDateTime) -> String {
    let Ending { is_error, said, turns, cost_usd, structured_output, denied } = ending;
    let output = structured_output.as_ref().map(shape);
    let denied = Vec::from_iter(denied.iter().map(call));
    format!("result {:?}", (is_error, complaint(said, now), turns, cost_usd, output, denied))
}

/// Its words and its codes count apart too, as they are joined with those of other lines.
fn complaint(said: &Complaint, now: &ZonedDateTime) -> String {
    let Complaint { text, status, codes, rejection } = said;
    let by_words = Complaint { text: text.clone(), ..Complaint::default() }.outcome();
    let by_codes = Complaint { codes: codes.clone(), ..Complaint::default() }.outcome();
    let limit = (said.outcome() == Some(Outcome::RateLimited))
        .then(|| (reset::read(text, now), said.limit_type()));
    let signs = [
        said.is_spoilt_session(),
        said.is_resume_failure(),
        said.has_code(&["refusal"]),
        said.has_code(&["completed"]),
    ];
    format!("{:?}", (prose(text), status, rejection, by_words, by_codes, limit, signs))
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

/// A value with its strings left empty.
fn shape(value: &Value) -> Value {
    match value {
        Value::String(_) => json!(""),
        Value::Array(items) => items.iter().map(shape).collect(),
        Value::Object(keys) => keys.iter().map(|(key, it)| (key.clone(), shape(it))).collect(),
        other => other.clone(),
    }
}
