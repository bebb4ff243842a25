//! `sm-queue accept`, which also accepts the unapproved work that a job is stacked on.

use anyhow::{Error, Result};

use super::change;
use crate::job::{Job, Reason, Status};
use crate::policy::lifecycle::{Input, Request, check_stopped, refuse};
use crate::queue::kin::Kin;
use crate::queue::list::{dependencies_of, with_history};
use crate::repo::room::inspect::{self, How};
use crate::repo::{self, Base};
use crate::store::Store;
use crate::util::error::say;
use crate::util::text::shell_word;
use crate::util::time::Time;

pub fn accept(store: &Store, job: &Job, force: bool, is_read: bool) -> Result<Job> {
    check_stopped(job)?;
    let repo = repo::repository(job);
    let is_remote = job.site().room().is_some()
        && job.reason == Some(Reason::AwaitingApproval)
        && Base::known(&repo, job).is_ok_and(|base| base.is_remote);
    if is_remote && job.status == Status::NeedsReview {
        let what =
            format!("is for {}, which only you may change", job.base.as_deref().unwrap_or(""));
        let branch = job.branch.clone().unwrap_or_else(|| job.slug.branch());
        let hint = format!("merge {branch} there; the next tick then completes the job");
        return Err(refuse(job, &what, &hint));
    }
    let how = How { commits: false, vouched: true };
    let has_work = matches!(job.status, Status::Failed | Status::Cancelled)
        && repo::is_ready(store, job)
        && inspect::site(store, &repo, job, &mut job.site().clone(), how)?.holds_work();
    let mut below = Vec::new();
    unapproved_below(store, job, &mut below)?;
    change(store, job, |txn, now| {
        let has_work = has_work && now.status == job.status;
        now.read_at = is_read.then(Time::now).or(now.read_at);
        txn.advance(now, Input::Person(Request::Accept { force, has_work }))?;
        for seen in &below {
            let mut other = txn.existing(&seen.id())?;
            if other.offer() == seen.offer() {
                let accept = Request::Accept { force: false, has_work: true };
                txn.advance(&mut other, Input::Person(accept))?;
                say(format_args!("{} is accepted too, as {} is built on it", other.slug, job.slug));
            }
        }
        Ok(())
    })
}

/// Adds to `found` the work that `job` is built on and that waits for review, the lowest first.
fn unapproved_below(store: &Store, job: &Job, found: &mut Vec<Job>) -> Result<()> {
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
        unapproved_below(store, &below, found)?;
        found.push(below);
    }
    Ok(())
}

/// Refuses if work below `dropped` still waits for review. With `dropped` marked as done, no
/// dependency would make `job` land after that work.
fn check_nothing_waits_below(store: &Store, job: &Job, dropped: &Job) -> Result<()> {
    let jobs = with_history(store)?;
    let awaited = Kin::new(&jobs).below(&[dropped.id()]);
    awaited.into_iter().find(|it| it.offer().is_some()).map_or(Ok(()), |it| Err(built_on(job, it)))
}

fn built_on(job: &Job, below: &Job) -> Error {
    let what = format!("is built on {}, which is {}", below.slug, below.status);
    let name = shell_word(below.slug.as_str());
    refuse(job, &what, &format!("see to that first: `sm-status show {name}`"))
}
