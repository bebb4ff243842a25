//! Reads another tool's front matter.
//!
//! A YAML parser would not do, because Backlog.md writes invalid YAML such as `assignee: @me`.

use anyhow::Result;

use super::Source;
use crate::prd::front::{Document, Field};
use crate::prd::value::{self, ListKind};
use crate::util::error::refusal;

pub struct FrontMatter<'a> {
    pub source: &'a Source,
    pub document: Document<'a>,
}

impl<'a> FrontMatter<'a> {
    pub fn of(source: &'a Source) -> FrontMatter<'a> {
        FrontMatter { source, document: Document::split(&source.text) }
    }

    fn entry(&self, key: &str) -> Option<&Field<'a>> {
        self.document.entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(key))
    }

    pub fn has(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    /// The file, and the line of `key`.
    pub fn place(&self, key: &str) -> String {
        self.source.place(self.entry(key).map_or(1, |entry| entry.line))
    }

    /// The value of `key`, or an empty string if it is absent.
    pub fn text(&self, key: &str) -> String {
        let Some(Field { value: first, continuation, .. }) = self.entry(key) else {
            return String::new();
        };
        if value::is_block(first) {
            return continuation.join(" ");
        }
        // Parse the value as a list item, to get YAML's quotes, escapes and comments.
        let item = format!("- {first} {}", continuation.join(" "));
        let read =
            value::read_list("", &[item.trim_end()], ListKind::Names).unwrap_or_default().concat();
        if read == "null" { String::new() } else { read }
    }

    pub fn list(&self, key: &str) -> Result<Vec<String>> {
        let Some(entry) = self.entry(key).filter(|entry| entry.value != "null") else {
            return Ok(Vec::new());
        };
        // A long item is folded onto the lines below its dash.
        let mut lines: Vec<String> = Vec::new();
        for line in &entry.continuation {
            match lines.last_mut().filter(|item| item.starts_with('-') && !line.starts_with('-')) {
                Some(item) if value::is_block(item[1..].trim()) => *item = format!("- {line}"),
                Some(item) => item.extend([" ", line]),
                None => lines.push(line.to_string()),
            }
        }
        let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
        value::read_list(entry.value, &lines, ListKind::Names).map_err(|fault| {
            refusal(format!("{}: {key}: {fault}", self.place(key)), "correct it, then try again")
        })
    }
}
