//! `sm-queue archive` and `read`, with which a person closes a job.

use anyhow::Result;

use super::{ask, wait_until_stopped};
use crate::job::Job;
use crate::policy::lifecycle::{Request, check_stopped, refuse};
use crate::store::Store;
use crate::util::time::Time;

/// Completes a job on the person's word.
pub fn mark_done(store: &Store, job: &Job) -> Result<Job> {
    if job.status.is_active() {
        wait_until_stopped(store, &ask(store, job, Request::Cancel)?)?;
    }
    ask(store, job, Request::MarkDone)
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

/// Records that the person has seen a job's work and notes. An archived job is left as it is.
pub fn mark_read(store: &Store, job: &Job) -> Result<Job> {
    let txn = store.lock()?;
    let Some(mut job) = txn.job(&job.id())? else { return Ok(job.clone()) };
    if job.status.is_active() || job.is_stopping() {
        return Err(refuse(
            &job,
            "is still at work",
            "`sm-queue wait JOB` returns once it has stopped",
        ));
    }
    job.read_at = Some(Time::now());
    txn.save(&job)?;
    Ok(job)
}
