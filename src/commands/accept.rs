//! `accept`

use anyhow::Result;

use super::ask::change;
use crate::git::Base;
use crate::job::{Job, Reason, Status};
use crate::lifecycle::{Input, Request, check_stopped, refuse};
use crate::site;
use crate::site::inspect::{self, How};
use crate::store::Store;

pub fn accept(store: &Store, job: &Job, force: bool) -> Result<Job> {
    check_stopped(job)?;
    let repo = site::repository(job);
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
        && site::is_ready(store, job)
        && inspect::site(store, &repo, job, &mut job.site().clone(), how)?.holds_work();
    change(store, job, |txn, now| {
        let has_work = has_work && now.status == job.status;
        txn.advance(now, Input::Person(Request::Accept { force, has_work }))
    })
}
