//! Cuts a file into its front matter's entries and its body, without reading any value.
//!
//! Every line of the front matter is blank, a comment, part of an entry or a stray, so none can go
//! unnoticed. Entries know their bytes, so an edit can leave all others alone.

use std::ops::Range;

use super::{keys, value};

/// Lines of `key: value`, or strays. Each is compared with every key of ours.
pub const MAX_KEYS: usize = 1000;

#[derive(Debug, Default)]
pub struct Document<'a> {
    pub entries: Vec<Field<'a>>,
    /// Lines that belong to no entry, with their numbers.
    pub stray_lines: Vec<(usize, &'a str)>,
    pub header: Header,
    pub body: &'a str,
    /// The number of the body's first line.
    pub body_line: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Header {
    #[default]
    Absent,
    Unclosed,
    /// Holds the number of the line that passes [`MAX_KEYS`].
    Overlong(usize),
    /// Holds the offset of the closing line.
    Closed(usize),
}

#[derive(Debug, Default)]
pub struct Field<'a> {
    pub line: usize,
    pub key: &'a str,
    /// The rest of the key's line.
    pub value: &'a str,
    /// The lines below that go on with it, trimmed.
    pub continuation: Vec<&'a str>,
    /// The same lines as they were written, with the comments and blank lines among them.
    pub below: &'a str,
    pub bytes: Range<usize>,
    indent: usize,
    /// What is indented below it is its own, whatever that says.
    nests: bool,
}

impl<'a> Field<'a> {
    /// A value that is in no file.
    pub fn alone(value: &'a str) -> Field<'a> {
        Field { value, ..Field::default() }
    }
}

impl<'a> Document<'a> {
    pub fn split(text: &'a str) -> Document<'a> {
        let whole = Document { body: text, body_line: 1, ..Document::default() };
        let mut end = 0;
        let lines = text.split_inclusive('\n').zip(1..).map(|(line, number)| {
            end += line.len();
            (number, line.trim_end(), end - line.len()..end)
        });
        let mut lines = lines.filter(|(_, line, _)| !line.is_empty());
        let is_rule = |line: &str| line.len() >= 3 && line.bytes().all(|byte| byte == b'-');
        if !lines.next().is_some_and(|(_, line, _)| is_rule(line.trim_start())) {
            return whole;
        }
        let mut document = Document::default();
        let mut pairs = 0;
        for (number, line, bytes) in lines {
            if is_rule(line) || line == "..." {
                for entry in &mut document.entries {
                    entry.below = text[entry.bytes.clone()].split_once('\n').unwrap_or_default().1;
                }
                let header = Header::Closed(bytes.start);
                let body = &text[bytes.end..];
                return Document { header, body, body_line: number + 1, ..document };
            }
            pairs += usize::from(key_and_value(line).is_some());
            if pairs + document.stray_lines.len() > MAX_KEYS {
                return Document { header: Header::Overlong(number), ..Document::default() };
            }
            document.take(number, line, bytes);
        }
        Document { header: Header::Unclosed, ..whole }
    }

    fn take(&mut self, number: usize, line: &'a str, bytes: Range<usize>) {
        let text = line.trim_start();
        let indent = line.chars().take_while(|c| c.is_whitespace()).count();
        if text.starts_with('#') {
            return;
        }
        let pair = key_and_value(text);
        if let Some(entry) = self.entries.last_mut() {
            // One of our keys is never taken for the tail of the value above, however indented.
            let is_ours = pair.is_some_and(|(key, _)| keys::intended(key).is_some());
            let is_below = indent > entry.indent && (entry.nests || !is_ours);
            if is_below || text.starts_with(['-', ']']) {
                entry.continuation.push(text);
                entry.bytes.end = bytes.end;
                return;
            }
        }
        match pair {
            Some((key, value)) => {
                let nests =
                    value::is_block(value) || (value.is_empty() && keys::intended(key).is_none());
                self.entries.push(Field {
                    line: number,
                    key,
                    bytes,
                    indent,
                    nests,
                    ..Field::alone(value)
                });
            }
            None => self.stray_lines.push((number, text)),
        }
    }
}

pub fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim().trim_matches(['"', '\'']);
    let is_name = key.chars().all(|c| c.is_alphanumeric() || "_-. $@/".contains(c));
    (is_name && !key.is_empty() && !key.starts_with('-')).then_some((key, value.trim()))
}
