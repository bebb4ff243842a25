//! The result of one check, and a table of them for a terminal.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::job::word;
use crate::report::terminal::{Ink, Screen};
use crate::util::error::hint_of;

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub level: Level,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// The named agent whose jobs this fault stops, while other jobs would run.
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
    /// Takes a description of what is well, or an error whose hint is the fix.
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

    /// Like `of`, but a fault is only a warning.
    pub fn mild(check: &str, result: Result<String>) -> Finding {
        let level = if result.is_ok() { Level::Ok } else { Level::Warning };
        Finding { level, ..Finding::of(check, result) }
    }
}

pub fn table(findings: &[Finding]) -> String {
    const LEVEL: usize = 9;
    let mut screen = Screen::for_stdout();
    let widest = findings.iter().map(|finding| finding.check.len() + 2).max().unwrap_or(0);
    for Finding { check, level, detail, fix, .. } in findings {
        let ink = match level {
            Level::Ok => Ink::Green,
            Level::Warning => Ink::Yellow,
            Level::Error => Ink::Red,
        };
        let lead = [ink.on(&word(level)).padded(LEVEL), Ink::Bold.on(check).padded(widest)];
        screen.line(0, lead.into_iter().chain([Ink::Plain.on(detail)]));
        // A fix holds commands and paths, so it is not wrapped.
        fix.iter()
            .for_each(|fix| screen.line(LEVEL + widest, [Ink::Cyan.on(&format!("fix: {fix}"))]));
    }
    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    let verdict = match [Level::Error, Level::Warning].map(count) {
        [0, 0] => "All is well.",
        [0, _] => "Jobs can run, but see the warnings.",
        _ => "Jobs will not run well until the errors are put right.",
    };
    screen.blank();
    screen.paragraph(0, Ink::Plain, verdict, 2);
    screen.take()
}
