//! Reads a prompt log a line at a time, in bounded memory, and remembers how far each was handled.
//!
//! An offset only saves work. The journals know what has been counted, so a log that is read again
//! from its start adds nothing twice.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::prompt::{self, LogLine};
use crate::store::{Store, file};
use crate::util::{error, text};

/// A longer line is skipped as malformed, without being held in memory.
const MAX_LINE: u64 = 1 << 20;

pub struct Log {
    name: String,
    reader: BufReader<File>,
    /// `None` for a pipe, which has no offset and whose last line needs no newline.
    path: Option<PathBuf>,
    position: u64,
    /// How many bytes have been buffered so far.
    taken: u64,
    line: Vec<u8>,
}

impl Log {
    pub fn open(path: &Path) -> Result<Log> {
        let open = || -> io::Result<Log> {
            let file = File::open(path)?;
            let real = file.metadata()?.is_file().then(|| path.canonicalize()).transpose()?;
            Ok(Log::new(path.display().to_string(), file, real))
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Stdin, unless it is a terminal or empty.
    pub fn piped() -> Result<Option<Log>> {
        use std::os::fd::AsFd;
        if io::stdin().is_terminal() {
            return Ok(None);
        }
        let mut log =
            Log::new("stdin".into(), io::stdin().as_fd().try_clone_to_owned()?.into(), None);
        let empty = log.reader.fill_buf().context("cannot read stdin")?.is_empty();
        Ok((!empty).then_some(log))
    }

    fn new(name: String, file: File, path: Option<PathBuf>) -> Log {
        let reader = BufReader::with_capacity(256 << 10, file);
        Log { name, reader, path, position: 0, taken: 0, line: Vec::new() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_piped(&self) -> bool {
        self.path.is_none()
    }

    /// Where the next line starts.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    pub fn size(&self) -> Option<u64> {
        self.reader.get_ref().metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
    }

    /// Seeks to the stored offset, unless the log has been truncated or rotated since.
    pub fn resume(&mut self, offsets: &Offsets) -> Result<()> {
        let Some(stored) = self.path.as_deref().and_then(|path| offsets.of(path)) else {
            return Ok(());
        };
        if stored.fits(self.reader.get_ref()) {
            self.position = self.reader.seek(SeekFrom::Start(stored.offset))?;
        } else {
            error::warn(format!("{} was truncated or rotated; reading from its start", self.name));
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
        match &self.path {
            Some(path) => offsets.set(path, Offset::at(self.reader.get_ref(), offset).ok()),
            // Drain the pipe, so that its writer does not get SIGPIPE.
            None => Ok(io::copy(&mut self.reader, &mut io::sink()).map(drop)?),
        }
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

    fn of(&self, log: &Path) -> Option<&Offset> {
        self.by_log.get(&*log.to_string_lossy())
    }

    pub fn is_at_end_of(&self, log: &Log) -> bool {
        let stored = log.path.as_deref().and_then(|path| self.of(path));
        stored.is_some_and(|at| Some(at.offset) == log.size() && at.fits(log.reader.get_ref()))
    }

    pub fn forget(&mut self, log: &Log) -> Result<()> {
        log.path.as_deref().map_or(Ok(()), |path| self.set(path, None))
    }

    fn set(&mut self, log: &Path, offset: Option<Offset>) -> Result<()> {
        if self.of(log) == offset.as_ref() {
            return Ok(());
        }
        let name = log.to_string_lossy().into_owned();
        match offset {
            Some(offset) => self.by_log.insert(name, offset),
            None => self.by_log.remove(&name),
        };
        file::write_json(&self.file, &self.by_log)
    }
}
