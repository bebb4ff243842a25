//! What a person does to a job, or to the whole queue.
//!
//! Each change is one write under the store's lock, made to the row as it is then. A running job is
//! stopped by changing its row: its supervisor sees that, and ends its processes.

mod again;
mod judge;
mod pause;
mod stop;

use anyhow::{Error, Result};

use crate::base::error::refusal;
use crate::base::text::shell_word;
use crate::job::Job;
use crate::store::{Store, Txn, file};
pub use again::{Reset, reset, start};
pub use judge::{accept, investigate, revert};
pub use pause::{pause, resume};
pub use stop::{archive, cancel, mark_done, take, wait_until_stopped};

/// Reads the job again under the lock, from history if need be, and lets `change` store it.
fn change(
    store: &Store,
    job: &Job,
    change: impl FnOnce(&Txn, &mut Job) -> Result<()>,
) -> Result<Job> {
    let txn = store.lock()?;
    let project = txn.project(job.project());
    let mut job = project.find(&job.slug)?.unwrap_or_else(|| job.clone());
    change(&txn, &mut job)?;
    // A job that has come back from history brings its PRD with it.
    let (archived, live) = (project.archived_prd_file(&job.slug), project.prd_file(&job.slug));
    if job.prd.as_ref() == Some(&archived) && project.job_file(&job.slug).exists() && !live.exists()
    {
        file::rename(&archived, &live)?;
        job.prd = Some(live);
        txn.save(&job)?;
    }
    Ok(job)
}

/// "`job` `what`", with a hint in which `JOB` stands for its name.
fn refuse(job: &Job, what: &str, hint: &str) -> Error {
    let name = shell_word(job.slug.as_str());
    refusal(format!("{name} {what}"), hint.replace("JOB", &name))
}

/// Refuses a job that a supervisor may still write to.
fn check_stopped(job: &Job) -> Result<()> {
    if job.status.is_active() {
        return Err(refuse(
            job,
            &format!("is {}", job.status),
            "stop it first with `sm-queue cancel JOB`",
        ));
    }
    if job.runtime.is_some() {
        return Err(refuse(job, "is still stopping", "run `sm-tick`, then try again"));
    }
    Ok(())
}
