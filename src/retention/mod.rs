//! Keeps the store small. A sweep plans from one reading of the store, and rechecks each step as it
//! takes it.
//!
//! Every step can be cut short and repeated. Nothing of an unfinished job is removed, nothing at all
//! if part of the queue can't be read, and no symbolic link is followed.

mod action;
mod disk;
mod files;
mod jobs;
mod runs;
mod saves;
mod sweep;
mod warm;

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::config::Config;
use crate::job::{Job, JobId};
use crate::store::Store;
use crate::util::error::{or_report, refusal, report};
use crate::util::time::Time;
pub use action::Action;
pub use saves::{has_landed, is_repository, slugs_by_folder};
use sweep::Sweep;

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
    let Options { apply, archive_prds, unlanded, now, only } = options;
    let only = only.map(|rows| scope(store, rows, &mut live, apply)).transpose()?;
    let mut sweep = Sweep { store, config, apply, now, live, only, tell };

    if sweep.only.is_none() {
        // Nothing is removed unless the current queue could be backed up.
        files::back_up(&mut sweep)?;
    }
    // Saves go first: removing a worktree creates saves, which a dry run could not predict.
    or_report(saves::remove_old(&mut sweep, unlanded));
    or_report(jobs::remove_worktrees(&mut sweep));
    let archived = jobs::archive_jobs(&mut sweep);
    if archive_prds {
        or_report(jobs::archive_prds(&mut sweep, &archived));
    }
    or_report(runs::remove_old(&mut sweep));
    if sweep.only.is_none() {
        or_report(warm::trim(&mut sweep));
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
