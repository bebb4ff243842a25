//! Catches up with what happened to stopped jobs while no supervisor watched.

use std::collections::HashMap;

use anyhow::{Context, Result};

use crate::base::error::{or_report, warn};
use crate::exec::env::end_run;
use crate::git::Git;
use crate::job::{By, Event, Job, JobId, Move, Reason, Status, Work};
use crate::lifecycle::after_run::is_among;
use crate::store::{Lock, Store, Txn};
use crate::workspace::{Base, Workspace, dirty_paths};

/// Returns the jobs that it changed. The caller holds no lock.
pub fn settle(store: &Store, jobs: &[Job]) -> Vec<Job> {
    let mut bases = Bases::default();
    let mut settle_one = |job: &Job| match job.status {
        Status::Running | Status::Investigating => Ok(None),
        _ if job.runtime.is_some() => end_leftovers(store, job),
        Status::Pending if !job.work.awaited.is_empty() => release_if_clean(store, job),
        // The agent's own move of the base is no merge by a person.
        Status::NeedsReview if job.reason != Some(Reason::BaseMoved) => {
            complete_if_merged(store, job, &mut bases)
        }
        _ => Ok(None),
    };
    jobs.iter()
        .filter_map(|job| {
            or_report(settle_one(job).with_context(|| job.slug.to_string())).flatten()
        })
        .collect()
}

/// Does for a cancelled or taken job what its supervisor would have, if that is gone.
pub fn end_leftovers(store: &Store, job: &Job) -> Result<Option<Job>> {
    let mut _lock = None;
    if let Some(run) = &job.run_id {
        _lock = Lock::take_within(&store.run(run).lock_file(), std::time::Duration::ZERO)?;
        if _lock.is_none() {
            return Ok(None);
        }
    }
    let job = store.existing(&job.id())?;
    if job.status.is_active() || job.runtime.is_none() {
        return Ok(None);
    }
    job.run_id.iter().for_each(end_run);
    let is_restored = or_report(Workspace::of(store, &job).save_and_restore()).is_some();
    let ended = store.update(&job.id(), |job| {
        (job.runtime, job.work.launch) = (None, None);
        job.work.tree.tip.take_if(|_| is_restored);
    });
    ended.map(Some)
}

fn release_if_clean(store: &Store, job: &Job) -> Result<Option<Job>> {
    let dirty: Vec<_> =
        dirty_paths(&Git::new(job.cwd()))?.iter().map(|path| path.display().to_string()).collect();
    if job.work.awaited.iter().any(|path| is_among(path, &dirty)) {
        return Ok(None);
    }
    store.update(&job.id(), |job| job.work.awaited.clear()).map(Some)
}

/// Each base is fetched once, however many jobs wait on it.
type Bases = HashMap<(std::path::PathBuf, Option<String>), Option<Base>>;

fn complete_if_merged(store: &Store, job: &Job, bases: &mut Bases) -> Result<Option<Job>> {
    if job.work.tree.in_place || job.work.tree.fork.is_none() || !job.project().is_dir() {
        return Ok(None);
    }
    let space = Workspace::of(store, job);
    // Being offline is no failure of the tick.
    let fetch = || {
        space
            .base()
            .inspect_err(|error| warn(format_args!("{}: {error:#}", job.slug)))
            .or_else(|_| space.known_base())
            .ok()
    };
    let Some(base) =
        bases.entry((job.project().to_owned(), job.base.clone())).or_insert_with(fetch)
    else {
        return Ok(None);
    };
    // Merging often deletes the branch, which leaves the worktree's own record of it.
    let Some(tip) = space.last_tip()? else { return Ok(None) };
    let checked = Some(format!("{} {tip}", base.tip));
    if job.work.merge_checked == checked || job.work.tree.fork.as_ref() == Some(&base.tip) {
        return Ok(None);
    }
    let range = space.merged_by(base, &tip)?;

    let txn = store.lock()?;
    let Some(mut job) = txn
        .job(&job.id())?
        .filter(|now| now.status == Status::NeedsReview && now.run_id == job.run_id)
    else {
        return Ok(None);
    };
    if range.is_none() {
        job.work.merge_checked = checked;
        return txn.save(&job).map(|()| None);
    }
    let change = Move::new(Status::Completed, By::Scheduler).because(Reason::Merged);
    complete(&txn, &mut job, change, range, false)?;
    Ok(Some(job))
}

/// Completes a job, and with a fix plan the job that it fixes. `range` is what it added to the base.
pub fn complete(
    txn: &Txn,
    job: &mut Job,
    change: Move,
    range: Option<(String, String)>,
    verified: bool,
) -> Result<Event> {
    let record = |job: &mut Job| {
        (job.landed_from, job.landed_commit) = range.clone().unzip();
        (job.verified, job.next, job.not_before) = (Some(verified), None, None);
        *job.work = Work { tree: std::mem::take(&mut job.work.tree), ..Work::default() };
    };
    // The original goes first: a crash between the two then repeats only this call.
    let fixed = job
        .fix_for
        .clone()
        .filter(|_| job.is_fix_plan && change.reason != Some(Reason::MarkedDone));
    let original = fixed.and_then(|slug| {
        or_report(txn.job(&JobId { project: job.project().to_owned(), slug })).flatten()
    });
    if let Some(mut original) = original
        .filter(|original| original.status.is_parked() || original.status == Status::Pending)
    {
        record(&mut original);
        let detail = format!("its fix plan {} landed", job.slug);
        txn.move_job(
            &mut original,
            Move::new(Status::Completed, By::Scheduler).because(Reason::Fixed).saying(detail),
        )?;
    }
    record(job);
    txn.move_job(job, change)
}
