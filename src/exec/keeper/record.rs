//! The record of a keeper and its child, and the file that holds it.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::bounds::Overrun;
use crate::exec::stopwatch::Stopwatch;
use crate::exec::sys::procs::{self, Process, Stat};
use crate::util::time::Time;

pub const NAME: &str = "sm-keeper";

/// The keeper appends the whole record at each change, so the last line of the file is current.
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
    /// Every descendant of the child has ended.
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

/// The file that a keeper appends its record to, and keeps locked for as long as it lives.
pub struct Journal(Mutex<(File, Record, Stopwatch)>);

impl Journal {
    pub fn open(path: &Path) -> io::Result<Journal> {
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        file.lock()?;
        let journal = Journal(Mutex::new((file, Record::default(), Stopwatch::start())));
        // The first line allocates the disk block that later lines need, so a full disk can't lose
        // them.
        journal.note(|record| {
            record.boot = procs::boot_id();
            record.keeper = Stat::of(std::process::id().cast_signed()).map(|stat| stat.process);
        })?;
        Ok(journal)
    }

    /// Applies `change`, updates the time slept, and appends the record if it now differs.
    pub fn note(&self, change: impl FnOnce(&mut Record)) -> io::Result<()> {
        let (file, record, clock) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let before = record.clone();
        record.slept_seconds = clock.asleep().as_secs_f64();
        change(record);
        if *record == before {
            return Ok(());
        }
        file.write_all((serde_json::to_string(record)? + "\n").as_bytes())
    }
}
