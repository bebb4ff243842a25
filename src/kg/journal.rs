//! A project's journal: one line for each batch, with its prompts and their outcome.
//!
//! Appending the line is the single step that commits a batch, so a crash can't half-count one. The
//! graph is derived from the journal. `ask` also reads prompts from here, so it does not need the
//! original log.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::graph::{Stamp, digest};
use super::model::Extraction;
use super::prompt::{Prompt, Source};
use crate::store::{self, Lock, ProjectDir, Store, file};
use crate::util::error::{self, or_report, refusal};

#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub cwd: PathBuf,
    pub outcome: Outcome,
    pub prompts: Vec<Prompt>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// No model was used. Names are extracted when the graph is built, because they depend on
    /// earlier prompts.
    Lexical,
    Extracted(Extraction),
    /// Extraction failed, for this reason. A later line may hold the same prompts with a better
    /// outcome.
    Quarantined(String),
}

impl Batch {
    pub fn is_counted(&self) -> bool {
        !matches!(self.outcome, Outcome::Quarantined(_))
    }
}

#[derive(Clone, Debug)]
pub struct Journal {
    pub cwd: PathBuf,
    pub path: PathBuf,
    pub graph_file: PathBuf,
    /// The project's directory in the store.
    pub project: ProjectDir,
}

impl Journal {
    pub fn of(store: &Store, cwd: &Path) -> Journal {
        let graph_file = store.graph_file(cwd);
        let path = graph_file.with_extension("jsonl");
        Journal { cwd: cwd.to_owned(), path, graph_file, project: store.project(cwd) }
    }

    /// `of` is `prompts`, `jobs` or `commits`.
    pub fn index_file(&self, of: &str) -> PathBuf {
        self.graph_file.with_extension(format!("{of}.index"))
    }

    /// Every project's journal, sorted by directory. An unreadable journal is reported and skipped.
    pub fn all(store: &Store) -> Result<Vec<Journal>> {
        let directory = store.graphs_dir();
        let mut all = Vec::new();
        for name in store::names_in(&directory)?.iter().filter(|name| name.ends_with(".jsonl")) {
            let first = Batches::open(&directory.join(name), 0).and_then(|mut lines| lines.next());
            all.extend(or_report(first).flatten().map(|batch| Journal::of(store, &batch.cwd)));
        }
        all.sort_by(|a, b| a.cwd.cmp(&b.cwd));
        Ok(all)
    }

    pub fn batches(&self, from: u64) -> Result<Batches> {
        Batches::open(&self.path, from)
    }

    pub fn append(&self, batch: &Batch) -> Result<()> {
        file::append(&self.path, [batch])
    }

    /// The quarantined batches that have not been retried successfully, oldest first.
    pub fn quarantined(&self) -> Result<Vec<Vec<Prompt>>> {
        let mut batches = self.batches(0)?;
        let mut waiting = Vec::new();
        while let Some(batch) = batches.next()? {
            if batch.is_counted() {
                waiting.retain(|prompts| *prompts != batch.prompts);
            } else {
                waiting.push(batch.prompts);
            }
        }
        Ok(waiting)
    }

    pub fn seen(&self) -> Result<SeenPrompts> {
        let mut batches = self.batches(0)?;
        let mut seen = SeenPrompts::default();
        while let Some(batch) = batches.next()? {
            for prompt in &batch.prompts {
                seen.0[prompt.source as usize].insert(identity(prompt));
            }
        }
        Ok(seen)
    }

    /// Removes the graph before the journal, because a graph without its journal counts as damaged.
    pub fn remove(&self) -> Result<()> {
        for of in ["prompts", "jobs", "commits"] {
            file::remove(&self.index_file(of))?;
        }
        file::remove(&self.graph_file)?;
        file::remove(&self.path)
    }
}

pub struct Batches {
    path: PathBuf,
    reader: Option<BufReader<File>>,
    line: Vec<u8>,
    /// Where the last batch that was read ends.
    pub position: u64,
}

impl Batches {
    fn open(path: &Path, position: u64) -> Result<Batches> {
        let open = File::open(path).and_then(|mut file| {
            file.seek(SeekFrom::Start(position))?;
            Ok(BufReader::with_capacity(256 << 10, file))
        });
        let reader = file::optional(open, path)?;
        Ok(Batches { path: path.to_owned(), reader, line: Vec::new(), position })
    }

    pub fn next(&mut self) -> Result<Option<Batch>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let mut end = self.position;
        loop {
            let start = end;
            self.line.clear();
            let length = reader.read_until(b'\n', &mut self.line);
            end += length.with_context(|| format!("cannot read {}", self.path.display()))? as u64;
            // A power cut may leave zeros where the rest of an append should be.
            let written = memchr::memchr2(0, b'\n', &self.line).unwrap_or(self.line.len());
            match serde_json::from_slice(&self.line[..written]) {
                Ok(batch) => {
                    self.position = end;
                    return Ok(Some(batch));
                }
                Err(_) if end == start => return Ok(None),
                // A torn append, whose batch was never counted.
                Err(error) if error.is_eof() => {}
                Err(error) => {
                    return Err(refusal(
                        format!("{} is damaged at byte {start}: {error}", self.path.display()),
                        "repair or delete that line, then remove the .json file of the same name",
                    ));
                }
            }
        }
    }
}

/// The prompts already in a project's journal, with one set for each [`Source`].
#[derive(Default)]
pub struct SeenPrompts([BTreeSet<(u64, i64)>; 2]);

impl SeenPrompts {
    /// The hook and Claude Code's history record slightly different times for the same prompt.
    const SLACK_MS: i64 = 10_000;

    /// Records a prompt, and returns whether it is new.
    pub fn insert(&mut self, prompt: &Prompt) -> bool {
        let other = if prompt.source == Source::Hook { Source::History } else { Source::Hook };
        let (text, ts) = identity(prompt);
        let near = (text, ts - Self::SLACK_MS)..=(text, ts + Self::SLACK_MS);
        self.0[other as usize].range(near).next().is_none()
            && self.0[prompt.source as usize].insert((text, ts))
    }
}

fn identity(prompt: &Prompt) -> (u64, i64) {
    (digest(&prompt.text), Stamp::from(prompt.ts).0)
}

/// The lock for changing a graph, a journal or an offset. Take it before the store's lock.
pub const INGEST_LOCK: &str = "kg";

pub fn lock(store: &Store) -> Result<Lock> {
    store.create()?;
    let path = store.lock_file(INGEST_LOCK);
    Lock::take_within(&path, Duration::from_secs(2))?.map(Ok).unwrap_or_else(|| {
        error::say("waiting for another sm-kg-ingest to finish");
        Lock::take(&path)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(source: Source, ms: i64) -> Prompt {
        Prompt { source, ..Prompt::at(ms, "naïve \"\u{1}\"") }
    }

    #[test]
    fn a_prompt_in_both_logs_is_one_and_a_repeated_prompt_is_two() {
        let mut seen = SeenPrompts::default();
        let (hook, history) = (Source::Hook, Source::History);
        let new = [(history, 0), (history, 0), (hook, 300), (history, 1), (hook, 60_000)]
            .map(|(source, ms)| seen.insert(&prompt(source, ms)));
        assert_eq!(new, [true, false, false, true, true]);
    }

    #[test]
    fn an_append_torn_at_any_byte_spoils_only_itself() {
        let directory = tempfile::tempdir().unwrap();
        let journal = Journal::of(&Store::at(directory.path().into()).unwrap(), Path::new("/a"));
        let prompts = vec![prompt(Source::Hook, 1)];
        let batch = Batch { cwd: "/a".into(), outcome: Outcome::Lexical, prompts };
        journal.append(&batch).unwrap();
        let line = std::fs::read(&journal.path).unwrap();
        for cut in 0..line.len() {
            let zeros = &[0; 3][..cut % 2 * 3];
            std::fs::write(&journal.path, [&line[..cut], zeros, b"\n", &line].concat()).unwrap();
            let mut batches = journal.batches(0).unwrap();
            let count = std::iter::from_fn(|| batches.next().unwrap()).count();
            assert_eq!(count, if cut == line.len() - 1 { 2 } else { 1 }, "cut at {cut}");
        }
    }
}
