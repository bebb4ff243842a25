//! Keeps the store small. A sweep plans from one reading of the store, and rechecks each step as it
//! takes it.
//!
//! Every step can be cut short and repeated. Nothing of an unfinished job is removed, nothing at all
//! if part of the queue can't be read, and no symbolic link is followed.

mod disk;
mod files;
mod jobs;
mod runs;
mod saves;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::config::Config;
use crate::job::{Job, JobId, Slug};
use crate::store::Store;
use crate::store::tick_request::Interval;
use crate::util::error::{or_report, refusal, report};
use crate::util::time::Time;
pub use saves::{has_landed, is_repository, slugs_by_folder};

pub struct Options {
    pub apply: bool,
    pub archive_prds: bool,
    /// Also remove the old saves of jobs whose work never landed.
    pub unlanded: bool,
    pub now: Time,
    /// Limits the sweep to what belongs to these jobs.
    pub only: Option<Vec<Job>>,
}

/// Calls `tell` with each action once it is taken or, in a dry run, with each that would be.
pub fn sweep(
    store: &Store,
    config: &Config,
    options: Options,
    tell: &mut dyn FnMut(SweepAction),
) -> Result<()> {
    let listing = store.jobs()?;
    if !listing.damaged.is_empty() {
        listing.damaged.iter().for_each(report);
        let what = "part of the queue can't be read, so nothing was removed";
        return Err(refusal(what, "repair what is named above, then run sm retention again"));
    }
    let mut live: HashMap<JobId, Job> =
        listing.jobs.into_iter().map(|job| (job.id(), job)).collect();
    let Options { apply, archive_prds, unlanded, now, only } = options;
    let only = only.map(|rows| scope(store, rows, &mut live, apply)).transpose()?;
    let seeds = live.values().filter_map(saves::seed_of).collect();
    let mut sweep = Sweep { store, config, apply, unlanded, now, live, seeds, only, tell };

    if sweep.only.is_none() {
        // Nothing is removed unless the current queue could be backed up.
        files::back_up(&mut sweep)?;
    }
    // Saves go first: removing a worktree creates saves, which a dry run could not predict.
    or_report(saves::remove_old(&mut sweep));
    or_report(jobs::remove_worktrees(&mut sweep));
    let archived = jobs::archive_jobs(&mut sweep);
    if archive_prds {
        or_report(jobs::archive_prds(&mut sweep, &archived));
    }
    or_report(runs::remove_old(&mut sweep));
    if sweep.only.is_none() {
        or_report(jobs::remove_review_copies(&mut sweep));
        or_report(files::trim_warm_pool(&mut sweep));
        or_report(files::remove_caches(&mut sweep));
        or_report(files::remove_leftovers(&mut sweep));
        or_report(files::rotate_logs(&mut sweep));
    }
    Ok(())
}

/// The ids of the jobs in `rows`. In a dry run, a row that is not in the store is treated as if it
/// were.
fn scope(
    store: &Store,
    rows: Vec<Job>,
    live: &mut HashMap<JobId, Job>,
    apply: bool,
) -> Result<HashSet<JobId>> {
    let mut only = HashSet::new();
    for row in rows {
        let id = row.id();
        if store.project(&id.project).find(&id.slug)?.is_none() {
            if apply {
                or_report(store.existing(&id));
                continue;
            }
            live.insert(id.clone(), row);
        }
        only.insert(id);
    }
    Ok(only)
}

/// The state that all parts of a sweep share.
struct Sweep<'a> {
    store: &'a Store,
    config: &'a Config,
    apply: bool,
    unlanded: bool,
    now: Time,
    /// The jobs in the queue when the sweep began.
    live: HashMap<JobId, Job>,
    /// The jobs whose work a fix plan or a revert may yet start from.
    seeds: HashSet<JobId>,
    only: Option<HashSet<JobId>>,
    tell: &'a mut dyn FnMut(SweepAction),
}

impl<'a> Sweep<'a> {
    fn covers(&self, id: &JobId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(id))
    }

    /// Runs `act`, unless this is a dry run, and reports the action. `act` returns false if the
    /// action no longer applies. An error is reported, and the sweep goes on.
    fn take(&mut self, action: SweepAction, act: impl FnOnce() -> Result<bool>) {
        if !self.apply || or_report(act()) == Some(true) {
            (self.tell)(action);
        }
    }

    /// Keeps ticks from starting any job until the result is dropped. `kept` names what is left
    /// alone if that fails.
    fn block_ticks(&self, kept: &'static str) -> Result<Option<Interval<'a>>> {
        self.apply.then(|| Interval::begin(self.store)).transpose().context(kept)
    }
}

/// Whether a job is finished and has no process left that could still write.
fn is_over(store: &Store, job: &Job) -> bool {
    job.status.is_finished()
        && job.runtime.is_none()
        && job.run_id.as_ref().is_none_or(|run| !store.run(run).is_alive())
}

/// When a finished job ended, or the nearest time that its row has.
fn ended_at(job: &Job) -> Option<Time> {
    job.finished_at.or(job.started_at).or(job.queued_at)
}

/// One line of `sm-retention`'s output.
#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct SweepAction {
    pub action: ActionKind,
    pub slug: Option<Slug>,
    pub project: Option<PathBuf>,
    pub path: Option<PathBuf>,
    /// The commit that each removed ref named, which git keeps for a while yet.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub refs: BTreeMap<String, String>,
    pub bytes: u64,
    pub why: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    Backup,
    RemoveBackup,
    RemoveSaves,
    RemoveDamagedWorktree,
    RemoveWorktree,
    RemoveWarmRoom,
    RemoveCaches,
    ArchiveJob,
    ArchivePrd,
    RemoveRun,
    RemoveLeftover,
    Rotate,
}

impl ActionKind {
    /// Measures the size of `path`, so call it before taking the action.
    fn on(self, path: &Path, why: impl Into<String>) -> SweepAction {
        SweepAction { path: Some(path.into()), bytes: disk::size(path), ..self.without_path(why) }
    }

    fn without_path(self, why: impl Into<String>) -> SweepAction {
        let (refs, why) = (BTreeMap::new(), why.into());
        SweepAction { action: self, slug: None, project: None, path: None, refs, bytes: 0, why }
    }
}

impl SweepAction {
    pub fn of(self, job: &JobId) -> SweepAction {
        let project = Some(job.project.clone()).filter(|root| !root.as_os_str().is_empty());
        SweepAction { slug: Some(job.slug.clone()), project, ..self }
    }
}
