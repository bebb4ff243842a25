//! The unapproved work that accepting a job lands with it.

use anyhow::{Error, Result};

use super::closure::DependencyClosure;
use super::list::{dependencies_of, with_history};
use crate::job::{Job, Reason, Status};
use crate::policy::lifecycle::refuse;
use crate::store::Store;
use crate::util::text::shell_word;

/// The work that `job` is built on and that waits for review, the lowest first. Fails if some of the
/// work below is not ready to be accepted.
pub fn unapproved_below(store: &Store, job: &Job) -> Result<Vec<Job>> {
    let mut found = Vec::new();
    add_below(store, job, &mut found)?;
    Ok(found)
}

fn add_below(store: &Store, job: &Job, found: &mut Vec<Job>) -> Result<()> {
    if !job.is_stacked() {
        return Ok(());
    }
    for below in dependencies_of(store, job)? {
        let is_known = found.iter().any(|other| other.id() == below.id());
        if below.reason == Some(Reason::MarkedDone) {
            check_nothing_waits_below(store, job, &below)?;
        }
        if is_known || below.status == Status::Completed || below.is_accepted() {
            continue;
        }
        if below.offer().is_none() {
            return Err(built_on(job, &below));
        }
        add_below(store, &below, found)?;
        found.push(below);
    }
    Ok(())
}

/// Refuses if work below `dropped` still waits for review. With `dropped` marked as done, no
/// dependency would make `job` land after that work.
fn check_nothing_waits_below(store: &Store, job: &Job, dropped: &Job) -> Result<()> {
    let jobs = with_history(store)?;
    let awaited = DependencyClosure::new(&jobs).below(&[dropped.id()]);
    awaited.into_iter().find(|it| it.offer().is_some()).map_or(Ok(()), |it| Err(built_on(job, it)))
}

fn built_on(job: &Job, below: &Job) -> Error {
    let what = format!("is built on {}, which is {}", below.slug, below.status);
    let name = shell_word(below.slug.as_str());
    refuse(job, &what, &format!("see to that first: `sm show {name}`"))
}
