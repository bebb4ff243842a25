//! As much of markdown as decides what a line is: prose, a heading, or part of a code block.
//!
//! It is more lenient than CommonMark, where an indent or an HTML tag above a fence would hide a
//! gate, a block quotation would not, and a fence that is never closed is no fault.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role<'a> {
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
    /// Opens a gate inside another block, which it seems was meant to have ended.
    SwallowedGate,
    FenceEnd,
}

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    pub role: Role<'a>,
}

pub fn lines(text: &str, first_number: usize) -> Vec<Line<'_>> {
    let numbered = text.lines().zip(first_number..);
    let mut lines: Vec<Line> =
        numbered.map(|(text, number)| Line { number, text, role: Role::Prose }).collect();
    let mut rest = &mut lines[..];
    while let Some((line, below)) = rest.split_first_mut() {
        if line.role == Role::Underline {
            rest = below;
            continue;
        }
        let Some(open) = Fence::of(line.text) else {
            line.role = heading(line.text).unwrap_or(Role::Prose);
            if let (Role::Prose, Some(next)) = (line.role, below.first_mut())
                && let Some(heading) = underlined(line.text, next.text)
            {
                line.role = heading;
                next.role = Role::Underline;
            }
            rest = below;
            continue;
        };
        let closes = |fence: Fence| fence.matches(open) && fence.info.is_empty();
        let end = below.iter().position(|line| Fence::of(line.text).is_some_and(closes));
        let is_gate = open.is_gate();
        let is_closed = end.is_some();
        line.role = Role::Fence { is_gate, is_closed };
        let (block, after) = below.split_at_mut(end.map_or(below.len(), |end| end + 1));
        for line in block {
            line.role = match Fence::of(line.text) {
                Some(fence) if closes(fence) => Role::FenceEnd,
                Some(fence) if fence.is_gate() && (fence.matches(open) || !is_closed) => {
                    Role::SwallowedGate
                }
                _ => Role::Code { is_gate },
            };
        }
        rest = after;
    }
    lines
}

#[derive(Clone, Copy)]
struct Fence<'a> {
    marks: &'a str,
    info: &'a str,
}

impl<'a> Fence<'a> {
    fn of(line: &'a str) -> Option<Fence<'a>> {
        let line = line.trim();
        let mark = line.chars().next().filter(|mark| "`~".contains(*mark))?;
        let (marks, info) = line.split_at(line.len() - line.trim_start_matches(mark).len());
        (marks.len() >= 3 && !info.contains('`')).then_some(Fence { marks, info: info.trim() })
    }

    /// Whether marks like these close the block that `open` began.
    fn matches(self, open: Fence) -> bool {
        self.marks.starts_with(open.marks)
    }

    fn is_gate(self) -> bool {
        let mut tags = self.info.split([' ', '\t', ',', ':', '{', '}']);
        tags.any(|tag| tag.eq_ignore_ascii_case("gate") || tag.eq_ignore_ascii_case("gates"))
    }
}

fn heading(line: &str) -> Option<Role<'_>> {
    let marked = line.trim_start_matches(' ');
    let name = marked.trim_start_matches('#');
    let level = marked.len() - name.len();
    let is_heading = line.len() - marked.len() < 4
        && (1..=6).contains(&level)
        && name.chars().next().is_none_or(char::is_whitespace);
    is_heading.then(|| Role::Heading { level, name: name.trim() })
}

/// Only `=` counts: a line of dashes is as likely to be a rule, or front matter out of place.
fn underlined<'a>(line: &'a str, below: &str) -> Option<Role<'a>> {
    let below = below.trim_end();
    let is_heading = line.starts_with(char::is_alphanumeric)
        && below.len() >= 3
        && below.bytes().all(|byte| byte == b'=');
    is_heading.then_some(Role::Heading { level: 1, name: line.trim() })
}

/// What follows a list item's bullet or number.
pub fn list_item(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let bullets: &[char] = if after_number == line { &['-', '*', '+', '•'] } else { &['.', ')'] };
    after_number.strip_prefix(bullets)?.strip_prefix(char::is_whitespace).map(str::trim)
}

/// Less the blank lines at its ends; `None` if that is all there is.
pub fn trimmed(text: &str) -> Option<&str> {
    let first = text.find(|c: char| !c.is_whitespace())?;
    Some(text[text[..first].rfind('\n').map_or(0, |at| at + 1)..].trim_end())
}

/// An item less its check box.
pub fn unticked(item: &str) -> &str {
    let is_tick = |c: char| c.is_whitespace() || c.eq_ignore_ascii_case(&'x');
    let after_box = || item.strip_prefix('[')?.strip_prefix(is_tick)?.strip_prefix(']');
    after_box().unwrap_or(item).trim()
}
