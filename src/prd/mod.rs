//! The task file: front matter, then markdown sections.
//!
//! A file is read rightly or refused. Whatever could hide a dependency or a gate is a [`Finding`]
//! that [`parse`] turns into an error, and whatever [`write`] is given reads back as it was given.

mod front;
mod keys;
pub mod lint;
mod markdown;
pub mod name;
pub mod persona;
mod sections;
mod spec;
mod value;
pub mod write;

use std::borrow::Cow;

use anyhow::Result;
use serde::Serialize;

use crate::base::error::refusal;
use crate::base::text;
pub use spec::Spec;

pub const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prd {
    pub spec: Spec,
    /// All that follows the front matter, with Unix line ends.
    pub body: String,
}

/// Something wrong with one line of a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub line: usize,
    pub rule: &'static str,
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl Finding {
    pub fn error(line: usize, rule: &'static str, message: impl Into<String>) -> Finding {
        Finding { line, rule, severity: Severity::Error, message: message.into() }
    }

    pub fn warning(line: usize, rule: &'static str, message: impl Into<String>) -> Finding {
        Finding { severity: Severity::Warning, ..Finding::error(line, rule, message) }
    }

    fn refusal(&self) -> anyhow::Error {
        refusal(format!("line {}: {}", self.line, self.message), "correct that, then try again")
    }
}

/// Reads a file. Its title is empty if it has none.
pub fn parse(bytes: &[u8]) -> Result<Prd> {
    let text = decode(bytes)?;
    if text.trim().is_empty() {
        return Err(refusal("it is empty", "write the task in it"));
    }
    let (prd, findings) = read(&text);
    match findings.iter().find(|finding| finding.severity == Severity::Error) {
        Some(finding) => Err(finding.refusal()),
        None => Ok(prd),
    }
}

/// The text of a file, however it was saved.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    if bytes.len() > MAX_BYTES {
        let hint = "keep long material in a file of its own, and name that file in the task";
        return Err(refusal("it is larger than 1 MiB, the limit for a PRD", hint));
    }
    let text = text::decode(bytes)?;
    if let Some(at) = text.lines().position(|line| line.contains('\0')) {
        return Err(refusal(format!("line {} holds a NUL", at + 1), "remove it: a PRD is text"));
    }
    Ok(if text.trim_end().contains('\n') { text } else { text.replace('\r', "\n").into() })
}

/// As much of a file as can be read, and what stood in the way of the rest.
fn read(text: &str) -> (Prd, Vec<Finding>) {
    let mut findings = Vec::new();
    let document = front::Document::split(text);
    let mut spec = keys::read(&document, &mut findings);
    sections::read(&document, &mut spec, &mut findings);
    let body = document.body.lines().flat_map(|line| [line, "\n"]).collect();
    (Prd { spec, body }, findings)
}

#[cfg(test)]
mod tests;
