//! An error or warning about one line of a task file.

use serde::Serialize;

use crate::util::error::refusal;

/// A problem with one line of a file.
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

    pub(super) fn refusal(&self) -> anyhow::Error {
        refusal(format!("line {}: {}", self.line, self.message), "correct that, then try again")
    }
}
