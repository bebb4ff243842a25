//! Prompt logs: reading one a line at a time in bounded memory, remembering how far it was handled,
//! and our own log's hook and rotation.
//!
//! An offset only saves work. The journals know what has been counted, so a log that is read again
//! from its start adds nothing twice.
//!
//! The hook and the rotation hold one lock, so no prompt is appended between the check that a log
//! is all ingested and its rotation.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::journal::INGEST_LOCK;
use super::prompt::{self, LogLine};
use crate::config;
use crate::store::{Lock, Store, file};
use crate::util::error::warn;
use crate::util::time::Time;
use crate::util::{mask, text};

/// A longer line is skipped as malformed, without being held in memory.
const MAX_LINE: u64 = 1 << 20;

pub struct Log {
    pub name: String,
    reader: BufReader<File>,
    /// The real path, under which the offset is stored. `None` for a pipe, which has no offset and
    /// whose last line needs no newline.
    key: Option<String>,
    /// Where the next line starts.
    pub position: u64,
    /// How many bytes have been buffered so far.
    pub taken: u64,
    line: Vec<u8>,
}

impl Log {
    pub fn open(path: &Path) -> Result<Log> {
        let open = || -> io::Result<Log> {
            let file = File::open(path)?;
            let real = file.metadata()?.is_file().then(|| path.canonicalize()).transpose()?;
            let key = real.map(|real| real.display().to_string());
            Ok(Log::new(path.display().to_string(), file, key))
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Stdin, unless it is a terminal or empty.
    pub fn piped() -> Result<Option<Log>> {
        if io::stdin().is_terminal() {
            return Ok(None);
        }
        let mut log =
            Log::new("stdin".into(), io::stdin().as_fd().try_clone_to_owned()?.into(), None);
        let empty = log.reader.fill_buf().context("cannot read stdin")?.is_empty();
        Ok((!empty).then_some(log))
    }

    fn new(name: String, file: File, key: Option<String>) -> Log {
        let reader = BufReader::with_capacity(256 << 10, file);
        Log { name, reader, key, position: 0, taken: 0, line: Vec::new() }
    }

    pub fn is_piped(&self) -> bool {
        self.key.is_none()
    }

    pub fn size(&self) -> Option<u64> {
        self.reader.get_ref().metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
    }

    /// Seeks to the stored offset, unless the log has been truncated or rotated since.
    pub fn resume(&mut self, offsets: &Offsets) -> Result<()> {
        let Some(stored) = offsets.of(self) else { return Ok(()) };
        if stored.fits(self.reader.get_ref()) {
            self.position = self.reader.seek(SeekFrom::Start(stored.offset))?;
        } else {
            warn(format!("{} was truncated or rotated; reading from its start", self.name));
        }
        Ok(())
    }

    /// The next complete line. A partial line at the end of a file is left for a later run.
    pub fn next(&mut self) -> Result<Option<LogLine>> {
        self.read_line().with_context(|| format!("cannot read {}", self.name))
    }

    fn read_line(&mut self) -> io::Result<Option<LogLine>> {
        let mut length = 0;
        loop {
            self.line.clear();
            let piece = (&mut self.reader).take(MAX_LINE).read_until(b'\n', &mut self.line)? as u64;
            length += piece;
            if self.line.ends_with(b"\n") {
                break;
            }
            if piece < MAX_LINE {
                if length == 0 || !self.is_piped() {
                    return Ok(None);
                }
                break;
            }
        }
        self.position += length;
        self.taken += length.min(MAX_LINE);
        Ok(Some(if length > MAX_LINE { LogLine::Malformed } else { prompt::parse(&self.line) }))
    }

    /// Stores `offset` as the point below which every line has been handled.
    pub fn close(mut self, offset: u64, offsets: &mut Offsets) -> Result<()> {
        if self.is_piped() {
            // Drain the pipe, so that its writer does not get SIGPIPE.
            io::copy(&mut self.reader, &mut io::sink())?;
        }
        offsets.set(&self, Offset::at(self.reader.get_ref(), offset).ok())
    }
}

/// How far an append-only file has been read.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Offset {
    pub offset: u64,
    /// A digest of the first and last bytes before the offset. Unlike an inode, this detects a
    /// rewrite in place.
    digest: String,
}

impl Offset {
    pub fn at(log: &File, offset: u64) -> io::Result<Offset> {
        let width = offset.min(4096);
        let mut ends = vec![0; 2 * width as usize];
        let (first, last) = ends.split_at_mut(width as usize);
        log.read_exact_at(first, 0)?;
        log.read_exact_at(last, offset - width)?;
        Ok(Offset { offset, digest: text::digest(ends) })
    }

    pub fn fits(&self, log: &File) -> bool {
        Offset::at(log, self.offset).is_ok_and(|now| now == *self)
    }
}

/// Each log's offset, by its real path. Only the holder of the ingest lock changes them.
pub struct Offsets {
    file: PathBuf,
    by_log: BTreeMap<String, Offset>,
}

impl Offsets {
    pub fn file(store: &Store) -> PathBuf {
        store.graphs_dir().join("offsets")
    }

    pub fn load(store: &Store) -> Result<Offsets> {
        let file = Offsets::file(store);
        Ok(Offsets { by_log: file::read_json(&file)?.unwrap_or_default(), file })
    }

    fn of(&self, log: &Log) -> Option<&Offset> {
        self.by_log.get(log.key.as_ref()?)
    }

    fn is_at_end_of(&self, log: &Log) -> bool {
        self.of(log)
            .is_some_and(|at| Some(at.offset) == log.size() && at.fits(log.reader.get_ref()))
    }

    fn set(&mut self, log: &Log, offset: Option<Offset>) -> Result<()> {
        let changed = log.key.clone().filter(|_| self.of(log) != offset.as_ref());
        let Some(name) = changed else { return Ok(()) };
        match offset {
            Some(offset) => self.by_log.insert(name, offset),
            None => self.by_log.remove(&name),
        };
        file::write_json(&self.file, &self.by_log)
    }
}

const APPEND_LOCK: &str = "prompts";

/// The longest prompt that is logged. Even fully escaped, its line stays under the ingest's line
/// limit.
const MAX_CHARS: usize = 100_000;
const MAX_PAYLOAD: usize = 64 << 20;

/// The fields that are kept from the hook's payload.
#[derive(Serialize, Deserialize)]
struct HookRecord {
    #[serde(skip_deserializing, default = "Time::now")]
    ts: Time,
    cwd: PathBuf,
    prompt: String,
    session_id: Option<String>,
}

/// Appends the prompt in a `UserPromptSubmit` payload, unless no person typed it.
pub fn record(payload: impl Read) -> Result<()> {
    let mut bytes = Vec::new();
    payload.take(MAX_PAYLOAD as u64 + 1).read_to_end(&mut bytes)?;
    anyhow::ensure!(bytes.len() <= MAX_PAYLOAD, "stdin is over the limit of 64 MiB for a prompt");
    if is_headless() {
        return Ok(());
    }
    let mut entry: HookRecord = serde_json::from_str(&String::from_utf8_lossy(&bytes))
        .context("stdin is not the payload of a UserPromptSubmit hook")?;
    entry.prompt = text::clip(&mask::secrets(&entry.prompt), MAX_CHARS).into_owned();
    append(&Store::open()?, entry)
}

fn append(store: &Store, entry: HookRecord) -> Result<()> {
    store.create()?;
    let _appending = Lock::take(&store.lock_file(APPEND_LOCK))?;
    file::append(&store.prompt_log(), [entry])
}

fn is_headless() -> bool {
    let value = |name| env::var(name).unwrap_or_default();
    !value("SM_KG_INTERNAL").is_empty()
        || !value("SM_RUN_ID").is_empty()
        || value("CLAUDE_CODE_ENTRYPOINT").starts_with("sdk-")
        || value("CLAUDE_CODE_SESSION_ATTENDED") == "0"
}

/// The hook's log once it has recorded a prompt; until then Claude Code's own history.
pub fn default_log(store: &Store) -> Option<PathBuf> {
    const QUIET: Duration = Duration::from_secs(7 * 24 * 60 * 60);
    let directory = config::variable("CLAUDE_CONFIG_DIR")
        .or_else(|| Some(config::home().ok()?.join(".claude")));
    let written = |path: PathBuf| Some((Time::from(path.metadata().ok()?.modified().ok()?), path));
    let history = directory.and_then(|directory| written(directory.join("history.jsonl")));
    if let (Some((ours, _)), Some((theirs, history))) = (written(store.prompt_log()), &history)
        && theirs.since(ours) > QUIET
    {
        warn(format!(
            "the hook has recorded nothing for over a week; if it is gone, pass `--log {}`",
            text::shell_word(&history.to_string_lossy())
        ));
    }
    written(store.prompt_log()).or(history).map(|(_, path)| path)
}

/// Rotates the prompt log if it has at least `min_bytes` and is fully ingested, and returns its
/// size. Without `apply` this is a dry run.
pub fn rotate_prompt_log(store: &Store, min_bytes: u64, apply: bool) -> Result<Option<u64>> {
    let path = store.prompt_log();
    if file::optional(path.metadata(), &path)?.is_none_or(|log| log.len() < min_bytes.max(1)) {
        return Ok(None);
    }
    let Some(_ingesting) = Lock::take_within(&store.lock_file(INGEST_LOCK), Duration::ZERO)? else {
        return Ok(None);
    };
    let _appending = Lock::take(&store.lock_file(APPEND_LOCK))?;
    let log = Log::open(&path)?;
    let mut offsets = Offsets::load(store)?;
    if !offsets.is_at_end_of(&log) {
        return Ok(None);
    }
    if apply {
        // Link and then truncate, so that the log always exists. Without it, an ingest would read
        // the history.
        let rotated = path.with_extension("jsonl.1");
        file::remove(&rotated)?;
        fs::hard_link(&path, &rotated)
            .or_else(|_| fs::copy(&path, &rotated).map(drop))
            .with_context(|| format!("cannot write {}", rotated.display()))?;
        file::write(&path, b"")?;
        offsets.set(&log, None)?;
    }
    Ok(log.size())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(number: usize) -> HookRecord {
        let prompt = number.to_string();
        HookRecord { ts: Time::now(), cwd: "/a".into(), prompt, session_id: None }
    }

    /// Moves the offset to the end, as an ingest does, and gives the number of new lines.
    fn read_on(store: &Store) -> usize {
        let mut log = Log::open(&store.prompt_log()).unwrap();
        let mut offsets = Offsets::load(store).unwrap();
        log.resume(&offsets).unwrap();
        let lines = std::iter::from_fn(|| log.next().unwrap()).count();
        let end = log.position;
        log.close(end, &mut offsets).unwrap();
        lines
    }

    #[test]
    fn only_a_large_log_that_is_all_ingested_is_rotated() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::at(directory.path().into()).unwrap();
        let rotate = |min_bytes, apply| rotate_prompt_log(&store, min_bytes, apply).unwrap();
        assert_eq!(rotate(0, true), None);
        append(&store, entry(1)).unwrap();
        let log = fs::read(store.prompt_log()).unwrap();
        let size = log.len() as u64;
        assert_eq!(rotate(0, true), None);
        read_on(&store);
        assert_eq!([rotate(size + 1, true), rotate(size, false)], [None, Some(size)]);
        assert_eq!([rotate(size, true), rotate(0, true)], [Some(size), None]);
        assert_eq!(fs::read(directory.path().join("prompts.jsonl.1")).unwrap(), log);
        assert_eq!(fs::read(store.prompt_log()).unwrap(), b"");
    }

    #[test]
    fn no_prompt_is_lost_to_a_rotation() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::at(directory.path().into()).unwrap();
        append(&store, entry(0)).unwrap();
        let mut lines = 0;
        std::thread::scope(|scope| {
            let hook = scope.spawn(|| (1..200).for_each(|n| append(&store, entry(n)).unwrap()));
            while !hook.is_finished() {
                lines += read_on(&store);
                rotate_prompt_log(&store, 1, true).unwrap();
            }
        });
        assert_eq!(lines + read_on(&store), 200);
    }
}
