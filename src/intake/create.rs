//! Makes jobs from specs.
//!
//! A job's PRD is written before its row, both under the store's lock. So `sync`, which looks again
//! under that lock, never sees half a job, and a crash leaves at worst a PRD that it quarantines.

mod check;
mod ledger;
pub mod links;
pub mod lint;
pub mod place;
mod plan;
mod read;

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;

use crate::base::error::refusal;
use crate::base::time::Time;
use crate::job::{Job, Slug, Status};
use crate::prd::{self, Spec};
use crate::store::{Txn, file};
pub use check::{check_runnable, check_title};
use ledger::Ledger;
use place::Place;
pub use plan::{Options, Plan, Task};
pub use read::{find_persona, read_bounded, read_prd};

/// An agent must not queue work, release a draft or loosen its own gate.
pub fn refuse_inside_a_job() -> Result<()> {
    if std::env::var_os("SM_RUN_ID").is_none_or(|id| id.is_empty()) {
        return Ok(());
    }
    Err(refusal(
        "jobs cannot be queued or changed from inside a job (SM_RUN_ID is set)",
        "do the work here, or name what is left in your final message",
    ))
}

/// Queues a job that follows from `like`, in the same place. It runs no git.
pub fn add(txn: &Txn, spec: Spec, like: &Job, adjust: impl FnOnce(&mut Job)) -> Result<Job> {
    let mut spec = Spec { cwd: Some(like.cwd().to_owned()), ..spec }.tidied()?;
    let mut ledger = Ledger::read(txn.project(like.project()))?;
    if let Some(job) = ledger.job_with_key(spec.key.as_deref())? {
        return Ok(job);
    }
    // The name may be derived from one that was as long as a name can be, or that came from elsewhere.
    let name = prd::name::of(&spec).unwrap_or_else(|_| {
        prd::name::from_words(&spec.slug.take().unwrap_or_default(), spec.is_fix_plan)
    });
    let text = prd::write::render(&spec)?;
    let mut job = new_row(ledger.issue(&name)?, &spec, &Place::of_job(like));
    adjust(&mut job);
    write(txn, &mut ledger, &mut job, &text)?;
    Ok(job)
}

/// Keeps the numbers and keys of jobs that came from elsewhere from being issued again.
pub fn reserve<'a>(
    txn: &Txn,
    project: &Path,
    jobs: impl IntoIterator<Item = &'a Job>,
) -> Result<()> {
    let mut ledger = Ledger::read(txn.register(project)?)?;
    jobs.into_iter().try_for_each(|job| ledger.enter(job))?;
    ledger.close()
}

fn new_row(slug: Slug, spec: &Spec, place: &Place) -> Job {
    let mut job = Job::new(slug, Status::Pending);
    job.key.clone_from(&spec.key);
    job.queued_at = Some(Time::now());
    place.apply(&mut job);
    apply(spec, &mut job);
    job
}

/// Copies into a row what it repeats of its PRD, but for its [`Place`].
pub fn apply(spec: &Spec, job: &mut Job) {
    job.title = Some(spec.title.clone()).filter(|title| !title.is_empty());
    job.depends_on.clone_from(&spec.depends_on);
    job.parallel_group = spec.parallel_group;
    job.quiet_machine = spec.quiet_machine;
    job.tag.clone_from(&spec.tag);
    job.estimate_minutes.clone_from(&spec.estimate_minutes);
    job.agent_type.clone_from(&spec.agent_type);
    job.model.clone_from(&spec.model);
    job.is_fix_plan = spec.is_fix_plan;
}

fn write(txn: &Txn, ledger: &mut Ledger, job: &mut Job, text: &str) -> Result<()> {
    let path = txn.register(job.project())?.prd_file(&job.slug);
    ledger.enter(job)?;
    file::write(&path, text.as_bytes())?;
    job.prd_stamp = stamp_of(&path)?;
    job.prd = Some(path);
    txn.add(job)?;
    // The job is made, and the number is only looked for again if this fails.
    ledger.close().or(Ok(()))
}

/// Differs whenever the file has been written, without reading it. `None` if there is no file.
pub fn stamp_of(path: &Path) -> Result<Option<String>> {
    let stamp = |of: Metadata| {
        format!("{:x}-{:x}-{:x}.{:x}", of.ino(), of.size(), of.ctime(), of.ctime_nsec())
    };
    Ok(file::optional(path.metadata(), path)?.map(stamp))
}
