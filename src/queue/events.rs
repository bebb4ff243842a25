//! Reads `events.jsonl` as it grows and is rotated, and waits for jobs by it.
//!
//! Each whole line is seen once and in order. A torn one is passed over.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::exec::wait;
use crate::job::{Event, Job, Status};
use crate::store::{Store, file};

/// An event as it was written, with any keys that we don't know.
#[derive(Debug, Serialize, Deserialize)]
pub struct RawEvent(Box<RawValue>);

impl RawEvent {
    pub fn event(&self) -> Option<Event> {
        serde_json::from_str(self.0.get()).ok()
    }
}

pub struct Follower<'a> {
    store: &'a Store,
    log: Option<Log>,
}

struct Log {
    reader: BufReader<File>,
    /// The file stays open, so its inode can't be reused by another file.
    inode: u64,
    /// The start of a line that is still being written.
    partial: Vec<u8>,
}

impl<'a> Follower<'a> {
    /// Starts at the oldest event that is kept.
    pub fn from_start(store: &'a Store) -> Self {
        Follower { store, log: None }
    }

    pub fn from_now(store: &'a Store) -> Result<Self> {
        let mut log = match Log::open(&store.events_file())? {
            None => Log::open(&store.rotated_events_file())?,
            current => current,
        };
        if let Some(log) = &mut log {
            log.reader.seek(SeekFrom::End(0))?;
        }
        Ok(Follower { store, log })
    }

    /// The events since the last call.
    pub fn read(&mut self) -> Result<Vec<RawEvent>> {
        let path = self.store.events_file();
        let mut lines = Vec::new();
        // Check for rotation before reading the open file to its end, so that its last lines aren't
        // missed.
        let current = file::optional(fs::metadata(&path), &path)?.map(|found| found.ino());
        self.read_open(&mut lines)?;
        if current.is_some() && current == self.log.as_ref().map(|log| log.inode) {
            return Ok(lines);
        }
        // Open the newer file first. A rotation in between then yields one file twice, but loses
        // none.
        let newer = Log::open(&path)?;
        let older = Log::open(&self.store.rotated_events_file())?;
        for next in [older, newer].into_iter().flatten() {
            if self.log.as_ref().is_none_or(|log| log.inode != next.inode) {
                self.log = Some(next);
                self.read_open(&mut lines)?;
            }
        }
        Ok(lines)
    }

    fn read_open(&mut self, lines: &mut Vec<RawEvent>) -> Result<()> {
        let Some(log) = &mut self.log else { return Ok(()) };
        log.read(lines)
            .with_context(|| format!("cannot read {}", self.store.events_file().display()))
    }
}

impl Log {
    fn open(path: &Path) -> Result<Option<Log>> {
        let Some(file) = file::optional(File::open(path), path)? else { return Ok(None) };
        let inode = file.metadata()?.ino();
        Ok(Some(Log { reader: BufReader::new(file), inode, partial: Vec::new() }))
    }

    fn read(&mut self, lines: &mut Vec<RawEvent>) -> Result<()> {
        // A person may have truncated the file.
        if self.reader.get_ref().metadata()?.len() < self.reader.stream_position()? {
            self.reader.rewind()?;
            self.partial.clear();
        }
        while self.reader.read_until(b'\n', &mut self.partial)? > 0 {
            if self.partial.ends_with(b"\n") {
                let line = serde_json::from_slice::<RawEvent>(&self.partial).ok();
                lines.extend(line.filter(|line| line.0.get().starts_with('{')));
                self.partial.clear();
            }
        }
        Ok(())
    }
}

/// Whether the scheduler is done with a job, for good or until a person acts.
pub fn has_stopped(job: &Job) -> bool {
    job.status != Status::Pending && !job.status.is_active()
}

/// Asks `probe` now and after each event, until it answers or `patience` runs out.
pub fn until<T>(
    store: &Store,
    patience: Duration,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    // Probe this often even with no event, because a crash can come between a change and its event.
    const UNPROMPTED: Duration = Duration::from_secs(2);
    let start = Instant::now();
    let mut events = Follower::from_now(store)?;
    loop {
        if let Some(answer) = probe()? {
            return Ok(Some(answer));
        }
        let Some(left) = patience.checked_sub(start.elapsed()) else { return Ok(None) };
        let news = || events.read().map(|lines| (!lines.is_empty()).then_some(())).transpose();
        wait::until(left.min(UNPROMPTED), news).transpose()?;
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn each_whole_line_is_seen_once_across_torn_lines_and_rotations() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::at(directory.path().to_owned()).unwrap();
        let write = |text: &str| {
            let mut log = file::private().append(true).open(store.events_file()).unwrap();
            log.write_all(text.replace('<', "{\"n\":").replace('>', "}\n").as_bytes()).unwrap();
        };
        let rotate = || fs::rename(store.events_file(), store.rotated_events_file()).unwrap();
        let read = |events: &mut Follower| -> Vec<u64> {
            let number = |line| serde_json::to_value(line).unwrap()["n"].as_u64().unwrap();
            events.read().unwrap().into_iter().map(number).collect()
        };
        let mut events = Follower::from_start(&store);
        assert_eq!(read(&mut events), [0; 0]);
        write("<1><2");
        assert_eq!(read(&mut events), [1]);
        write("><torn\n<3>");
        rotate();
        assert_eq!(read(&mut events), [2, 3]);
        assert_eq!(read(&mut events), [0; 0]);
        write("<4>");
        assert_eq!(read(&mut events), [4]);
        for lines in ["<5>", "<6>"] {
            write(lines);
            rotate();
        }
        write("<7>");
        assert_eq!(read(&mut events), [5, 6, 7]);
        assert_eq!(read(&mut Follower::from_start(&store)), [6, 7]);
        assert_eq!(read(&mut Follower::from_now(&store).unwrap()), [0; 0]);
    }
}
