//! What a person asks of a job, or of the whole queue.
//!
//! Each command finds out what it must from git, and then makes one write under the store's lock. A
//! running job is stopped by changing its row: its supervisor sees that, and ends its processes.

mod accept;
pub mod edit;
mod pause;
mod requeue;
mod revert;
mod stop;

use anyhow::Result;

use crate::job::Job;
use crate::policy::lifecycle::{Input, Request, advance, check_may_reverse, refuse};
use crate::store::{Store, Txn, file};
use crate::util::time::Time;

pub use accept::{Acceptance, accept, check_accept, mark_shown};
pub use pause::{name_pauses, pause, pause_some, resume, resume_some, scope_of};
pub use requeue::{answer, first, reset, reset_as_seen, tell};
pub use revert::{check_revert, revert};
pub use stop::{archive, mark_done, mark_read, name_those_held_up, take, wait_until_stopped};

/// Applies a person's request under the store's lock, and returns the job's new row.
pub fn ask(store: &Store, job: &Job, request: Request) -> Result<Job> {
    change(&store.lock()?, job, |txn, job| txn.advance(job, Input::Person(request)))
}

/// Fails as the request would, and changes nothing.
pub fn check(store: &Store, job: &Job, request: Request) -> Result<()> {
    if matches!(request, Request::Accept { .. } | Request::Reset { .. }) {
        check_not_outdated(store, job)?;
    }
    advance(job, Input::Person(request), Time::now()).map(drop)
}

/// Like [`ask`], but refuses if the job has moved since `seen` was read.
pub fn ask_as_seen(store: &Store, seen: &Job, request: Request) -> Result<Job> {
    change(&store.lock()?, seen, |txn, job| {
        check_as_seen(job, seen)?;
        txn.advance(job, Input::Person(request))
    })
}

fn check_as_seen(job: &Job, seen: &Job) -> Result<()> {
    match job.ending() == seen.ending() {
        true => Ok(()),
        false => Err(refuse(job, "has just changed", "`sm show JOB` says where it stands")),
    }
}

/// Reads the job again under the lock, from history if need be, and lets `change` store it.
fn change(txn: &Txn, job: &Job, change: impl FnOnce(&Txn, &mut Job) -> Result<()>) -> Result<Job> {
    let project = txn.project(job.project());
    let mut job = project.find(&job.slug)?.unwrap_or_else(|| job.clone());
    change(txn, &mut job)?;
    // A job that has come back from history brings its PRD with it.
    let archived = project.archived_prd_file(&job.slug);
    let live = project.prd_file(&job.slug);
    if job.prd.as_ref() == Some(&archived) && project.job_file(&job.slug).exists() && !live.exists()
    {
        file::rename(&archived, &live)?;
        job.prd = Some(live);
        txn.save(&job)?;
    }
    Ok(job)
}

/// Refuses to queue a reversal again if the job that it takes back has moved on.
fn check_not_outdated(store: &Store, job: &Job) -> Result<()> {
    let original = job.reverts.as_ref().map(|slug| store.project(job.project()).find(slug));
    original.transpose()?.flatten().map_or(Ok(()), |original| check_may_reverse(job, &original))
}
