//! Keeps the store small: plans from one reading of it, then checks each step again as it takes it.
//!
//! Every step can be cut short and repeated. Nothing of an unfinished job is removed, nothing at all
//! if part of the queue can't be read, and no symbolic link is followed.

mod disk;
mod files;
mod jobs;
mod runs;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::base::error::{or_report, refusal, report};
use crate::base::time::Time;
use crate::config::Config;
use crate::job::{Job, JobId, Slug};
use crate::store::Store;

/// One line of the output.
#[derive(Debug, Serialize)]
pub struct Action {
    action: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    slug: Option<Slug>,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<PathBuf>,
    bytes: u64,
    why: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Backup,
    RemoveBackup,
    RemoveWorktree,
    ArchiveJob,
    ArchivePrd,
    RemoveRun,
    RemoveLeftover,
    Rotate,
}

impl Action {
    /// Measures what is at `path`, so it is made before the action is taken.
    fn new(action: Kind, path: PathBuf, why: impl Into<String>) -> Action {
        let bytes = disk::size(&path);
        Action { action, slug: None, project: None, path: Some(path), bytes, why: why.into() }
    }

    fn of(self, job: &JobId) -> Action {
        let project = Some(job.project.clone()).filter(|root| !root.as_os_str().is_empty());
        Action { slug: Some(job.slug.clone()), project, ..self }
    }
}

pub struct Options {
    pub apply: bool,
    pub archive_prds: bool,
    pub now: Time,
    /// Only what belongs to these jobs.
    pub only: Option<Vec<Job>>,
}

/// Tells `tell` each action once it has been taken, or in a dry run each that would be.
pub fn sweep(
    store: &Store,
    config: &Config,
    options: Options,
    tell: &mut dyn FnMut(Action),
) -> Result<()> {
    let listing = store.jobs()?;
    if !listing.damaged.is_empty() {
        listing.damaged.iter().for_each(report);
        let what = "part of the queue can't be read, so nothing was removed";
        return Err(refusal(what, "repair what is named above, then run sm-retention again"));
    }
    let mut live: HashMap<JobId, Job> =
        listing.jobs.into_iter().map(|job| (job.id(), job)).collect();
    let Options { apply, archive_prds, now, only } = options;
    let only = only.map(|rows| scope(store, rows, &mut live, apply)).transpose()?;
    let mut sweep = Sweep { store, config, apply, now, live, only, tell };

    if sweep.only.is_none() {
        // Nothing goes unless the queue as it stands could be saved.
        sweep.back_up()?;
    }
    or_report(sweep.worktrees());
    let archived = sweep.archive_jobs();
    if archive_prds {
        or_report(sweep.archive_prds(&archived));
    }
    or_report(sweep.runs());
    if sweep.only.is_none() {
        or_report(sweep.leftovers());
        or_report(sweep.rotate_logs());
    }
    Ok(())
}

/// The jobs that `rows` mean. A dry run judges one that the store doesn't have by its row.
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

struct Sweep<'a> {
    store: &'a Store,
    config: &'a Config,
    apply: bool,
    now: Time,
    /// As they were when the sweep began.
    live: HashMap<JobId, Job>,
    only: Option<HashSet<JobId>>,
    tell: &'a mut dyn FnMut(Action),
}

impl Sweep<'_> {
    fn covers(&self, id: &JobId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(id))
    }

    /// `act` returns false if it finds that the action no longer applies. A failure stops no other.
    fn take(&mut self, action: Action, act: impl FnOnce() -> Result<bool>) {
        if !self.apply || or_report(act()) == Some(true) {
            (self.tell)(action);
        }
    }
}

/// Finished, and with no process left that could still write.
fn is_over(store: &Store, job: &Job) -> bool {
    job.status.is_finished()
        && job.runtime.is_none()
        && job.run_id.as_ref().is_none_or(|run| !store.run(run).is_alive())
}
