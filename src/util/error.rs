//! Errors for people: `tool: what, where`, then a hint that names the next step.
//!
//! A tool continues after one bad record. [`report`] prints the error and remembers it, so that the
//! shared `main` exits with status 1.

use std::fmt;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Error;

use super::text::printable;

static PROGRAM: OnceLock<&'static str> = OnceLock::new();
static REPORTED: AtomicBool = AtomicBool::new(false);

#[derive(Debug, thiserror::Error)]
#[error("{what}")]
struct Hinted {
    what: String,
    hint: String,
    misuse: bool,
}

/// Something was refused or failed: exit status 1.
pub fn refusal(what: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::new(Hinted { what: what.into(), hint: hint.into(), misuse: false })
}

/// Bad usage, or input that isn't JSON: exit status 2.
pub fn misuse(what: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::new(Hinted { what: what.into(), hint: hint.into(), misuse: true })
}

/// Adds a hint to any error. An existing hint is kept, because it is closer to the cause.
pub trait Hint<T> {
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T>;
}

impl<T, E: Into<Error>> Hint<T> for Result<T, E> {
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T> {
        self.map_err(Into::into).map_err(|error| match hint_of(&error) {
            Some(_) => error,
            None => refusal(format!("{error:#}"), hint),
        })
    }
}

pub fn hint_of(error: &Error) -> Option<&str> {
    if let Some(hinted) = error.downcast_ref::<Hinted>() {
        return Some(&hinted.hint);
    }
    match io_kind(error)? {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            Some("free some disk space, then run the command again")
        }
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            Some("check who owns that path and its directory, with `ls -ld`")
        }
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::IsADirectory => {
            Some("check the path with `ls -ld`")
        }
        _ => None,
    }
}

/// An error and its hint in one sentence.
pub fn with_hint(error: &Error) -> String {
    format!("{error:#}{}", hint_of(error).map(|hint| format!("; {hint}")).unwrap_or_default())
}

pub fn io_kind(error: &Error) -> Option<io::ErrorKind> {
    error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind)
}

pub fn is_misuse(error: &Error) -> bool {
    error.downcast_ref::<Hinted>().is_some_and(|hinted| hinted.misuse)
}

/// Sets the name that messages start with.
pub fn set_program(name: &'static str) {
    PROGRAM.get_or_init(|| name);
}

pub fn program() -> &'static str {
    PROGRAM.get().copied().unwrap_or("sm")
}

/// Prints an error that doesn't stop the tool, and makes its exit status 1.
pub fn report(error: &Error) {
    REPORTED.store(true, Ordering::Relaxed);
    match hint_of(error) {
        Some(hint) => say(format_args!("{error:#}\nhint: {hint}")),
        None => say(format_args!("{error:#}")),
    }
}

/// The value, or `None` after [`report`].
pub fn or_report<T>(result: anyhow::Result<T>) -> Option<T> {
    result.inspect_err(report).ok()
}

/// Makes the exit status 1, for a failure that the tool's results already describe.
pub fn set_failed() {
    REPORTED.store(true, Ordering::Relaxed);
}

pub fn has_failed() -> bool {
    REPORTED.load(Ordering::Relaxed)
}

/// Prints a warning, which leaves the exit status alone.
pub fn warn(message: impl fmt::Display) {
    say(format_args!("warning: {message}"));
}

/// Prints a line on stderr, in one write so that the messages of a pipeline don't interleave.
pub fn say(message: impl fmt::Display) {
    let line = format!("{}: {}\n", program(), printable(&message.to_string()));
    // With stderr gone there is nobody left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_and_its_exit_status_survive_added_context() {
        let error = misuse("not JSON", "add `| to json`").context("stdin");
        assert_eq!(format!("{error:#}"), "stdin: not JSON");
        assert_eq!(hint_of(&error), Some("add `| to json`"));
        assert!(is_misuse(&error));
    }

    #[test]
    fn the_hint_nearest_the_cause_wins() {
        let error = Err::<(), _>(refusal("no", "inner")).hint("outer").unwrap_err();
        assert_eq!(hint_of(&error), Some("inner"));
    }
}
