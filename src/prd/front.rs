//! Splits a file into front matter fields and a body, without parsing the values.
//!
//! Every line of the front matter is a blank, a comment, part of a field or a stray line, so none
//! is silently ignored. Each field records its byte range, so that an edit can leave the others
//! untouched.

use std::ops::Range;

use super::{Finding, keys, value};

/// The most fields and stray lines in the front matter. The limit bounds the work of spell-checking
/// keys.
const MAX_KEYS: usize = 1000;

#[derive(Debug, Default)]
pub struct Document<'a> {
    pub entries: Vec<Field<'a>>,
    /// Lines that belong to no entry, with their numbers.
    pub stray_lines: Vec<(usize, &'a str)>,
    /// The byte offset of the `---` that closes the front matter, if there is any.
    pub close: Option<usize>,
    /// Why none of the front matter could be read.
    pub fault: Option<Finding>,
    pub body: &'a str,
    /// The number of the body's first line.
    pub body_line: usize,
}

#[derive(Debug, Default)]
pub struct Field<'a> {
    pub line: usize,
    pub key: &'a str,
    /// The rest of the key's line.
    pub value: &'a str,
    /// The lines below the key that continue its value, trimmed.
    pub continuation: Vec<&'a str>,
    /// The same lines as they were written, with the comments and blank lines among them.
    pub below: &'a str,
    pub bytes: Range<usize>,
    indent: usize,
    /// Whether every indented line below belongs to this field, even one that looks like a known
    /// key.
    nests: bool,
}

impl<'a> Field<'a> {
    /// A field with only a value, such as one given on the command line.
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
        let fault = |line, message: &str| Some(Finding::error(line, "bad-front-matter", message));
        let mut pairs = 0;
        for (number, line, bytes) in lines {
            if is_rule(line) || line == "..." {
                for entry in &mut document.entries {
                    entry.below = text[entry.bytes.clone()].split_once('\n').unwrap_or_default().1;
                }
                let (close, body) = (Some(bytes.start), &text[bytes.end..]);
                return Document { close, body, body_line: number + 1, ..document };
            }
            pairs += usize::from(key_and_value(line).is_some());
            if pairs + document.stray_lines.len() > MAX_KEYS {
                let message = format!(
                    "the front matter is over the limit of {MAX_KEYS} keys; move the data below its closing `---`"
                );
                return Document { fault: fault(number, &message), ..Document::default() };
            }
            document.take(number, line, bytes);
        }
        let message = "the front matter is never closed; end it with a line of `---`";
        Document { fault: fault(1, message), ..whole }
    }

    /// The first field with exactly this key.
    pub fn field(&self, key: &str) -> Option<&Field<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    fn take(&mut self, number: usize, line: &'a str, bytes: Range<usize>) {
        let text = line.trim_start();
        let indent = line.chars().take_while(|c| c.is_whitespace()).count();
        if text.starts_with('#') {
            return;
        }
        let pair = key_and_value(text);
        if let Some(entry) = self.entries.last_mut() {
            // A known key starts a new field even if it is indented, so that it can't be lost in
            // the value above.
            let is_ours = pair.is_some_and(|(key, _)| keys::intended(key).is_some());
            let is_below = indent > entry.indent && (entry.nests || !is_ours);
            if is_below || text.starts_with(['-', ']']) {
                entry.continuation.push(text);
                entry.bytes.end = bytes.end;
                return;
            }
        }
        let Some((key, value)) = pair else { return self.stray_lines.push((number, text)) };
        let nests = value::is_block(value) || (value.is_empty() && keys::intended(key).is_none());
        self.entries.push(Field { line: number, key, bytes, indent, nests, ..Field::alone(value) });
    }
}

pub fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim().trim_matches(['"', '\'']);
    let is_name = key.chars().all(|c| c.is_alphanumeric() || "_-. $@/".contains(c));
    (is_name && !key.is_empty() && !key.starts_with('-')).then_some((key, value.trim()))
}
