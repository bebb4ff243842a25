//! The keeper's side of its record: the file that it locks for as long as it lives, and appends to.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::record::Record;
use crate::exec::stopwatch::Stopwatch;
use crate::exec::sys::procs::{self, Stat};

pub struct Journal(Mutex<(File, Record, Stopwatch)>);

impl Journal {
    pub fn open(path: &Path) -> io::Result<Journal> {
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        file.lock()?;
        let journal = Journal(Mutex::new((file, Record::default(), Stopwatch::start())));
        // This first line takes the one block that the later ones need, so a full disk can't lose them.
        journal.note(|record| {
            record.boot = procs::boot_id();
            record.keeper = Stat::of(std::process::id().cast_signed()).map(|stat| stat.process);
        })?;
        Ok(journal)
    }

    /// Writes the record if `change`, or a sleep since the last call, has changed it.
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
