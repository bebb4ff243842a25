//! Classifies each line of a task file's body as prose, a heading, or part of a code block.
//!
//! This is not CommonMark, in which an indent or an HTML tag could hide a gate, quoted text could
//! add one, and an unclosed fence is not an error.

use super::sections::Section;
use crate::util::fence::{self, Fence, Position};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineKind<'a> {
    Prose,
    Heading {
        level: usize,
        name: &'a str,
    },
    /// The `====` below a heading.
    Underline,
    /// The first line of a code block, which may never be closed.
    Fence {
        is_gate: bool,
        is_closed: bool,
    },
    Code {
        is_gate: bool,
    },
    /// A gate fence inside another code block, which the author probably forgot to close.
    NestedGate,
    FenceEnd,
}

#[derive(Clone, Copy, Debug)]
pub struct BodyLine<'a> {
    pub number: usize,
    pub text: &'a str,
    pub kind: LineKind<'a>,
    /// The section that the line is in, which `sections::lines` fills in.
    pub section: Option<Section>,
}

impl BodyLine<'_> {
    pub fn is_fence(&self) -> bool {
        matches!(self.kind, LineKind::Fence { .. })
    }

    pub fn opens_gate(&self) -> bool {
        matches!(self.kind, LineKind::Fence { is_gate: true, .. })
    }
}

pub fn lines(text: &str, first_number: usize) -> Vec<BodyLine<'_>> {
    let scanned: Vec<_> = fence::scan(text).collect();
    let last_close = scanned.iter().rposition(|(_, position)| *position == Position::Closing);
    let mut lines: Vec<BodyLine> = Vec::new();
    let mut is_in_gate = false;
    for (index, (text, position)) in scanned.into_iter().enumerate() {
        let is_closed = Some(index) < last_close;
        let kind = match position {
            Position::Opening(fence) => {
                is_in_gate = is_gate(fence);
                LineKind::Fence { is_gate: is_in_gate, is_closed }
            }
            Position::Closing => LineKind::FenceEnd,
            Position::Inside(opening) => match Fence::parse(text) {
                Some(inner) if is_gate(inner) && (inner.matches(opening) || !is_closed) => {
                    LineKind::NestedGate
                }
                _ => LineKind::Code { is_gate: is_in_gate },
            },
            Position::Outside => match lines.last_mut() {
                Some(above) if is_underlined(above, text) => {
                    above.kind = LineKind::Heading { level: 1, name: above.text.trim() };
                    LineKind::Underline
                }
                _ => heading(text).unwrap_or(LineKind::Prose),
            },
        };
        lines.push(BodyLine { number: first_number + index, text, kind, section: None });
    }
    lines
}

fn is_gate(fence: Fence) -> bool {
    let mut tags = fence.info.split([' ', '\t', ',', ':', '{', '}']);
    tags.any(|tag| tag.eq_ignore_ascii_case("gate") || tag.eq_ignore_ascii_case("gates"))
}

fn heading(line: &str) -> Option<LineKind<'_>> {
    let marked = line.trim_start_matches(' ');
    let name = marked.trim_start_matches('#');
    let level = marked.len() - name.len();
    let is_heading = line.len() - marked.len() < 4
        && (1..=6).contains(&level)
        && name.chars().next().is_none_or(char::is_whitespace);
    is_heading.then(|| LineKind::Heading { level, name: name.trim() })
}

/// Only `=` counts: a line of dashes is as likely to be a rule, or front matter out of place.
fn is_underlined(line: &BodyLine, below: &str) -> bool {
    let is_underline = below.starts_with("===") && below.trim_end().bytes().all(|it| it == b'=');
    is_underline && line.kind == LineKind::Prose && line.text.starts_with(char::is_alphanumeric)
}

/// The rest of a line that starts with a bullet or a number, whether or not a space follows.
pub fn after_bullet(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let bullets: &[char] = if rest == line { &['-', '*', '+', '•'] } else { &['.', ')'] };
    rest.strip_prefix(bullets)
}

/// The text of a list item, without its bullet or number.
pub fn list_item(line: &str) -> Option<&str> {
    after_bullet(line)?.strip_prefix(char::is_whitespace).map(str::trim)
}

/// Strips leading blank lines and trailing space. Returns `None` if nothing is left.
pub fn trimmed(text: &str) -> Option<&str> {
    let first = text.find(|c: char| !c.is_whitespace())?;
    Some(text[text[..first].rfind('\n').map_or(0, |at| at + 1)..].trim_end())
}

/// Strips a list item's check box.
pub fn without_checkbox(item: &str) -> &str {
    let is_tick = |c: char| c.is_whitespace() || c.eq_ignore_ascii_case(&'x');
    let after_box = || item.strip_prefix('[')?.strip_prefix(is_tick)?.strip_prefix(']');
    after_box().unwrap_or(item).trim()
}

/// The parts that aren't empty, with a blank line between each two.
pub fn paragraphs<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let parts: Vec<T> = parts.into_iter().collect();
    Vec::from_iter(parts.iter().filter_map(|part| trimmed(part.as_ref()))).join("\n\n")
}
