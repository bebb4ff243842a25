//! One run of `sm-kg-ingest`: sorts a log's new prompts into batches, and commits each in turn.
//!
//! Projects' prompts are interleaved in the log, so a run that stops early may have committed
//! prompts that come after uncommitted ones. The stored offset points at the first uncommitted
//! prompt, and the next run skips any prompt that is already in a journal.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use serde::Serialize;

use super::journal::{Batch, Journal, Outcome, SeenPrompts};
use super::log::{Log, Offsets};
use super::model::Model;
use super::prompt::{LogLine, Prompt};
use super::{memory, snapshot};
use crate::config::{Config, Extractor};
use crate::job::Reason;
use crate::store::Store;
use crate::util::error::{or_report, refusal, report, warn};
use crate::util::stream;

const MAX_BYTES: u64 = 8 << 20;
const MAX_CALLS: u32 = 30;
const MODEL_BATCH: usize = 20;
const KNOWN_NAMES: usize = 200;
/// With no model, a batch's only cost is its fsync.
const LEXICAL_BATCH: usize = 1000;

pub struct Options {
    pub extractor: Extractor,
    pub all: bool,
    pub retry_quarantined: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    added: usize,
    noise: u64,
    malformed: u64,
    quarantined: usize,
    calls: u32,
    projects: usize,
    stopped: Option<Reason>,
    more_remaining: bool,
}

#[derive(Serialize)]
struct BatchLine<'a> {
    cwd: &'a Path,
    added: usize,
    quarantined: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

/// An offset in the log, with the counts of lines skipped before it. The summary counts only up to
/// the stored offset, so that no two runs report the same line.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct LogPosition {
    offset: u64,
    noise: u64,
    malformed: u64,
}

/// A project's prompts on their way to its journal.
struct ProjectQueue {
    journal: Journal,
    /// `None` where the journal is damaged. The project's prompts then stay in the log.
    seen: Option<SeenPrompts>,
    pending: Vec<Prompt>,
    /// The position of the project's first uncommitted prompt.
    since: Option<LogPosition>,
    changed: bool,
}

struct Ingest<'a> {
    model: Model<'a>,
    options: &'a Options,
    projects: BTreeMap<PathBuf, ProjectQueue>,
    /// Caches each directory's project, because finding it runs git.
    roots: HashMap<PathBuf, PathBuf>,
    pending_bytes: usize,
    summary: Summary,
    bar: ProgressBar,
}

pub fn ingest(
    store: &Store,
    config: &Config,
    log: Option<Log>,
    options: &Options,
) -> Result<Summary> {
    let _ingesting = super::journal::lock(store)?;
    let mut offsets = Offsets::load(store)?;
    let mut run = Ingest {
        model: Model { store, config },
        options,
        projects: BTreeMap::new(),
        roots: HashMap::new(),
        pending_bytes: 0,
        summary: Summary::default(),
        bar: ProgressBar::hidden(),
    };
    if options.retry_quarantined {
        run.retry()?;
    }
    let Some(mut log) = log else { return Ok(run.finish()) };
    log.resume(&offsets)?;
    let handled = run.read(&mut log)?;
    let summary = run.finish();
    // The offset moves last, so the run after a crash meets the same projects and refreshes them.
    log.close(handled, &mut offsets)?;
    Ok(summary)
}

impl Ingest<'_> {
    fn retry(&mut self) -> Result<()> {
        for journal in Journal::all(self.model.store)? {
            for prompts in or_report(journal.quarantined()).unwrap_or_default() {
                if !self.commit(&journal.cwd, prompts, true)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Reads the log, and returns the offset below which every line has been handled.
    fn read(&mut self, log: &mut Log) -> Result<u64> {
        if let Some(size) = log.size().filter(|_| self.options.all) {
            let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}")?;
            self.bar = ProgressBar::new(size).with_style(style).with_position(log.position);
        }
        let bounded = !self.options.all && !log.is_piped();
        let mut position = LogPosition { offset: log.position, ..LogPosition::default() };
        let mut going = !self.summary.more_remaining;
        let mut first_malformed = None;
        while going && let Some(line) = log.next()? {
            if bounded && log.taken > MAX_BYTES {
                self.summary.more_remaining = true;
                break;
            }
            match line {
                LogLine::Blank => {}
                LogLine::Noise => position.noise += 1,
                LogLine::Malformed => {
                    position.malformed += 1;
                    first_malformed.get_or_insert(position.offset);
                }
                LogLine::Prompt { cwd, prompt } => going = self.take(cwd, prompt, position)?,
            }
            position.offset = log.position;
            self.bar.set_position(position.offset);
        }
        if going {
            self.flush_all()?;
        }
        self.bar.finish_and_clear();

        let uncommitted = self.projects.values().filter_map(|project| project.since);
        let handled = uncommitted.fold(position, LogPosition::min);
        self.summary.more_remaining |= handled != position;
        self.summary.noise = handled.noise;
        self.summary.malformed = handled.malformed;
        if let Some(at) = first_malformed.filter(|_| handled.malformed > 0) {
            warn(format!("{}: the first malformed line starts at byte {at}", log.name));
        }
        Ok(handled.offset)
    }

    fn project(&mut self, root: &Path) -> &mut ProjectQueue {
        self.projects.entry(root.to_owned()).or_insert_with(|| {
            let journal = Journal::of(self.model.store, root);
            let seen = or_report(journal.seen());
            ProjectQueue { journal, seen, pending: Vec::new(), since: None, changed: false }
        })
    }

    /// Adds a prompt to its project's batch. Like the flush methods, returns whether the run may
    /// continue.
    fn take(&mut self, cwd: PathBuf, prompt: Prompt, at: LogPosition) -> Result<bool> {
        let full = match self.options.extractor {
            Extractor::Claude => MODEL_BATCH,
            Extractor::Lexical => LEXICAL_BATCH,
        };
        let root = self.roots.entry(cwd).or_insert_with_key(|cwd| super::project(cwd)).clone();
        let project = self.project(&root);
        let is_new = project.seen.as_mut().map(|seen| seen.insert(&prompt));
        if is_new != Some(false) {
            project.since.get_or_insert(at);
        }
        if is_new != Some(true) {
            return Ok(true);
        }
        let bytes = prompt.text.len();
        project.pending.push(prompt);
        let is_full = project.pending.len() == full;
        self.pending_bytes += bytes;
        match is_full {
            true => self.flush(&root),
            // Thousands of projects, each with part of a batch, must not fill memory.
            false if self.pending_bytes as u64 > MAX_BYTES => self.flush_all(),
            false => Ok(true),
        }
    }

    /// Commits every pending batch, oldest first, which advances the offset furthest.
    fn flush_all(&mut self) -> Result<bool> {
        let waiting = self.projects.iter().filter(|(_, project)| !project.pending.is_empty());
        for (_, root) in waiting.map(|(root, project)| (project.since, root.clone())).sorted() {
            if !self.flush(&root)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn flush(&mut self, root: &Path) -> Result<bool> {
        let prompts = std::mem::take(&mut self.project(root).pending);
        self.pending_bytes -= prompts.iter().map(|prompt| prompt.text.len()).sum::<usize>();
        let committed = self.commit(root, prompts, false)?;
        if committed {
            self.project(root).since = None;
        }
        Ok(committed)
    }

    /// Extracts and journals a batch. False if the run must end instead.
    fn commit(&mut self, root: &Path, prompts: Vec<Prompt>, is_retry: bool) -> Result<bool> {
        let journal = self.project(root).journal.clone();
        let Some(outcome) = self.extract(&journal, &prompts)? else {
            self.summary.more_remaining = true;
            return Ok(false);
        };
        let batch = Batch { cwd: root.to_owned(), outcome, prompts };
        if batch.is_counted() || !is_retry {
            journal.append(&batch)?;
        }
        let (added, quarantined, error) = match &batch.outcome {
            Outcome::Quarantined(why) => (0, batch.prompts.len(), Some(&**why)),
            _ => (batch.prompts.len(), 0, None),
        };
        self.project(root).changed |= added > 0;
        self.summary.added += added;
        self.summary.quarantined += quarantined;
        self.bar.suspend(|| stream::print(&BatchLine { cwd: root, added, quarantined, error }))?;
        Ok(true)
    }

    fn extract(&mut self, journal: &Journal, prompts: &[Prompt]) -> Result<Option<Outcome>> {
        if self.options.extractor == Extractor::Lexical {
            return Ok(Some(Outcome::Lexical));
        }
        if self.summary.calls == MAX_CALLS && !self.options.all {
            return Ok(None);
        }
        // A damaged graph file is reported when the run ends. Its journal can grow without it.
        let graph = snapshot::refresh(journal).unwrap_or_default();
        let reply = self.model.extract(&graph.most_frequent(KNOWN_NAMES), prompts)?;
        self.summary.calls += u32::from(reply.as_ref().err().is_none_or(|stop| stop.launched));
        let Err(stop) = reply else { return Ok(reply.ok()) };
        let what = format!("stopped, with nothing skipped: {}", stop.describe());
        let hint = "`sm doctor` checks Claude Code; `--extractor lexical` needs no model";
        self.bar.suspend(|| match stop.why.reason {
            // Waiting does not fix these, so they are errors.
            Reason::Auth | Reason::Billing | Reason::LaunchFailed => report(&refusal(what, hint)),
            _ => warn(what),
        });
        self.summary.stopped = Some(stop.why.reason);
        Ok(None)
    }

    /// Brings each project's graph file up to date, with one graph in memory at a time.
    fn finish(self) -> Summary {
        let Ingest { projects, mut summary, .. } = self;
        summary.projects = projects.values().filter(|project| project.changed).count();
        let sound = projects.into_values().filter(|project| project.seen.is_some());
        for journal in sound.map(|project| project.journal).collect::<Vec<_>>() {
            if or_report(snapshot::refresh(&journal)).is_some() {
                or_report(memory::index_prompts(&journal));
            }
        }
        if summary.quarantined > 0 {
            warn(
                "some prompts are quarantined; `sm-kg-ingest --retry-quarantined` tries them again",
            );
        }
        summary
    }
}
