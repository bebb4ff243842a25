//! `read`

use anyhow::Result;

use crate::job::Job;
use crate::policy::lifecycle::refuse;
use crate::store::Store;
use crate::util::time::Time;

/// Notes that the person has seen a job's work and notes. One in history is shown to nobody anyway.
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
