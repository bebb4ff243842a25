//! What one check found.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::util::error::hint_of;

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub level: Level,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// The one of `[agents]` whose jobs it stops, though others would run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stops: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Error,
}

impl Finding {
    /// What a check found: a description of what is well, or an error whose hint is the fix.
    pub fn of(check: &str, result: Result<String>) -> Finding {
        let (level, detail, fix) = match result {
            Ok(detail) => (Level::Ok, detail, None),
            Err(error) => {
                let fix = hint_of(&error).unwrap_or("mend that, then run `sm-setup doctor` again");
                (Level::Error, format!("{error:#}"), Some(fix.to_owned()))
            }
        };
        Finding { check: check.into(), level, detail, fix, stops: None }
    }

    /// The same, for a fault that need not stop every job.
    pub fn mild(check: &str, result: Result<String>) -> Finding {
        let level = if result.is_ok() { Level::Ok } else { Level::Warning };
        Finding { level, ..Finding::of(check, result) }
    }
}
