//! What a keeper writes down.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::bounds::Overrun;
use crate::exec::sys::procs::Process;
use crate::util::time::Time;

pub const NAME: &str = "sm-keeper";

/// What a keeper knows. It appends the whole record at each change, and the last line counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub(super) boot: String,
    pub(super) keeper: Option<Process>,
    pub child: Option<Process>,
    pub exit: Option<Exit>,
    pub ended_at: Option<Time>,
    /// The disk was full when the child ended, which may be why it did.
    pub disk_full: bool,
    pub overrun: Option<Overrun>,
    /// How long the machine has slept, or the keeper was stopped, since the child began.
    pub slept_seconds: f64,
    /// Nothing that the child started is left.
    pub swept: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    NotStarted(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exit::Code(code) => write!(f, "exited with status {code}"),
            Exit::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Exit::NotStarted(why) => write!(f, "could not start: {why}"),
        }
    }
}
