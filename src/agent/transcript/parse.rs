//! Reads a line of any agent's log. Each line shows by itself whose it is.

use std::borrow::Cow;

use super::event::{Event, Line};
use super::{claude, codex, opencode};
use crate::util::text::clip;

/// A blank line is nothing.
pub fn parse(line: &[u8]) -> Option<Line> {
    let line = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed);
    let line = line.trim_start_matches('\u{feff}').trim_end();
    if line.is_empty() {
        return None;
    }
    // Stderr that lacks its newline ends up in front of an event.
    let is_event = line.trim_start().starts_with('{')
        || [r#""session_id":"#, r#"{"type":"turn."#, r#""sessionID":"#]
            .iter()
            .any(|sign| line.contains(sign));
    if !is_event {
        let logged = opencode::read_logged(line).or_else(|| codex::read_logged(line));
        return logged.or_else(|| Some(Line::of(Event::Stderr(line.to_owned()), None)));
    }
    let json = line.find('{').and_then(|start| line.get(start..)).unwrap_or_default();
    Some(match claude::read(json) {
        Some(other @ Line { event: Event::Other, writer: None, .. }) => {
            opencode::read(json).or_else(|| codex::read(json)).unwrap_or(other)
        }
        Some(line) => line,
        None => Line::of(Event::Unknown(clip(line, 1000).into_owned()), None),
    })
}
