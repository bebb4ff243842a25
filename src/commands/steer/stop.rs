//! `cancel`, `take` and `archive`.

use anyhow::Result;

use super::{change, check_stopped, refuse};
use crate::base::error::warn;
use crate::exec::sys::procs::GRACE;
use crate::exec::wait;
use crate::job::{By, Job, Move, Reason, Status};
use crate::store::Store;
use crate::upkeep::settle;
use crate::workspace::Workspace;

/// Once the commit to land is recorded, the landing wins. One that was cut short, or whose base has
/// gone, waits for a person.
fn check_not_landing(job: &Job) -> Result<()> {
    let hint = "once it has landed, `sm-queue revert JOB` takes it back";
    if job.status == Status::Completed {
        return Err(refuse(
            job,
            "is completed: it is too late to stop it",
            "`sm-queue revert JOB` takes back what it landed",
        ));
    }
    let is_stuck = job.status == Status::Pending
        && matches!(job.reason, Some(Reason::LandingInterrupted | Reason::BaseMissing));
    if job.work.landing.is_some() && !is_stuck {
        return Err(refuse(job, "is landing: it is too late to stop it", hint));
    }
    Ok(())
}

/// Stores the cancel. Nothing is signalled until [`wait_until_stopped`].
pub fn cancel(store: &Store, job: &Job) -> Result<Job> {
    change(store, job, |txn, job| {
        if job.status == Status::Cancelled {
            return Ok(());
        }
        check_not_landing(job)?;
        (job.not_before, job.work.landing) = (None, None);
        txn.move_job(job, Move::new(Status::Cancelled, By::Person).because(Reason::Cancelled))
            .map(drop)
    })
}

/// Parks a job for a person to finish in its worktree.
pub fn take(store: &Store, job: &Job) -> Result<Job> {
    change(store, job, |txn, job| {
        check_not_landing(job)?;
        if !Workspace::of(store, job).is_ready() {
            return Err(refuse(
                job,
                "has no worktree to take over",
                "let it start first; `sm-status show JOB` says where it stands",
            ));
        }
        (job.not_before, job.next) = (None, None);
        let taken = Move::new(Status::NeedsReview, By::Person).because(Reason::Taken);
        txn.move_job(job, taken.saying("a person has taken it over")).map(drop)
    })
}

/// Waits for the processes of a job that is no longer running to end, and ends them if its
/// supervisor is gone. Returns the row as it then stands.
pub fn wait_until_stopped(store: &Store, job: &Job) -> Result<Job> {
    let look = || -> Result<Option<Job>> {
        match store.job(&job.id())? {
            Some(now) if now.runtime.is_some() && !now.status.is_active() => {
                settle::end_leftovers(store, &now)
            }
            now => Ok(Some(now.unwrap_or_else(|| job.clone()))),
        }
    };
    wait::until(6 * GRACE, || look().transpose()).unwrap_or_else(|| {
        warn(format_args!("{} is still stopping", job.slug));
        Ok(job.clone())
    })
}

/// Completes a job on the person's word.
pub fn mark_done(store: &Store, job: &Job) -> Result<Job> {
    let job = if job.status.is_active() {
        wait_until_stopped(store, &cancel(store, job)?)?
    } else {
        job.clone()
    };
    change(store, &job, |txn, job| {
        if job.status == Status::Completed {
            return Ok(());
        }
        check_stopped(job)?;
        let done = Move::new(Status::Completed, By::Person).because(Reason::MarkedDone);
        let range = job.landed_from.clone().zip(job.landed_commit.clone());
        settle::complete(txn, job, done, range, false).map(drop)
    })
}

/// Moves a finished job to history, and its PRD to the archive.
pub fn archive(store: &Store, job: &Job) -> Result<Job> {
    let txn = store.lock()?;
    let Some(mut job) = txn.job(&job.id())? else { return Ok(job.clone()) };
    check_stopped(&job)?;
    if !job.status.is_finished() {
        return Err(refuse(&job, &format!("has become {}", job.status), "run the command again"));
    }
    txn.move_to_history(std::slice::from_ref(&job))?;
    if txn.archive_prd(&job.id())? {
        job.prd = Some(txn.project(job.project()).archived_prd_file(&job.slug));
    }
    Ok(job)
}
