//! Applies a person's request to a job, under the store's lock.

use anyhow::Result;

use crate::job::Job;
use crate::policy::lifecycle::{Input, Request};
use crate::store::{Store, Txn, file};

/// Returns the job's new row.
pub fn ask(store: &Store, job: &Job, request: Request) -> Result<Job> {
    change(store, job, |txn, job| txn.advance(job, Input::Person(request)))
}

/// Reads the job again under the lock, from history if need be, and lets `change` store it.
pub fn change(
    store: &Store,
    job: &Job,
    change: impl FnOnce(&Txn, &mut Job) -> Result<()>,
) -> Result<Job> {
    change_within(&store.lock()?, job, change)
}

pub fn change_within(
    txn: &Txn,
    job: &Job,
    change: impl FnOnce(&Txn, &mut Job) -> Result<()>,
) -> Result<Job> {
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
