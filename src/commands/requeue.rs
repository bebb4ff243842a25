//! `sm-queue reset`, `first` and `accept`, which put a job back in the queue, at its front, or on
//! its way to the base.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Error, Result};

use super::change;
use crate::intake::create;
use crate::job::{Job, Reason, Status};
use crate::policy::lifecycle::{Input, Request, check_stopped, refuse};
use crate::prd::Spec;
use crate::queue::closure::DependencyClosure;
use crate::queue::list::{self, dependencies_of, with_history};
use crate::repo::room::inspect::{self, InspectOptions};
use crate::repo::{self, Base};
use crate::store::{Store, Txn};
use crate::util::error::{report, say};
use crate::util::text::shell_word;
use crate::util::time::Time;

/// Queues a job again. Returns its row or, for feedback on a completed job, that of its follow-up.
pub fn reset(
    store: &Store,
    job: &Job,
    message: Option<&str>,
    fresh: bool,
    force: bool,
) -> Result<Job> {
    let mut follow_up = None;
    let job = change(&store.lock()?, job, |txn, job| {
        if let Some(message) = message.filter(|_| job.status == Status::Completed && !force) {
            follow_up = Some(add_follow_up(txn, job, message)?);
            return Ok(());
        }
        let message = message.map(String::from);
        txn.advance(job, Input::Person(Request::Reset { message, fresh, force }))
    })?;
    Ok(follow_up.unwrap_or(job))
}

fn add_follow_up(txn: &Txn, done: &Job, message: &str) -> Result<Job> {
    let original =
        done.prd.as_deref().and_then(|path| create::read_prd(path).ok()).unwrap_or_default().spec;
    let spec = Spec {
        title: format!("Follow up: {}", done.title()),
        goal: Some(message.to_owned()),
        implementation_notes: done
            .prd
            .as_ref()
            .map(|prd| format!("This follows {}, whose task is in {}.", done.slug, prd.display())),
        depends_on: vec![done.slug.to_string()],
        gate: done.gate_to_pass_on(),
        base: done.base.clone(),
        tag: original.tag,
        agent: done.asked_agent.clone(),
        agent_type: original.agent_type,
        model: original.model,
        effort: original.effort,
        ..Spec::default()
    };
    create::add(txn, spec, done, |_| Ok(()))
}

/// Puts jobs, and all that they wait for, before the rest. Returns the rows that it changed.
pub fn first(store: &Store, named: &[Job]) -> Result<Vec<Job>> {
    let txn = store.lock()?;
    let jobs = list::with_dependencies(&txn, txn.jobs()?.reported())?;
    let closure = DependencyClosure::new(&jobs);
    let mut at = Time::now();
    let mut changed = Vec::new();
    let mut seen = HashSet::new();
    for named in named {
        let job = txn.job(&named.id())?.unwrap_or_else(|| named.clone());
        if job.status != Status::Pending {
            let what = format!("is {}, not pending", job.status);
            report(&refuse(&job, &what, "`sm-status show JOB` says where it stands"));
            continue;
        }
        for other in closure.awaited(&[job.id()]).into_iter().chain([&job]) {
            // Only its supervisor may write a running job's row, and the job needs no place in the
            // queue.
            if other.status.is_active() || !seen.insert(other.id()) {
                continue;
            }
            if other.status != Status::Pending {
                let Job { slug, status, .. } = other;
                say(format_args!("{} depends on {slug}, which is {status}", job.slug));
            }
            if let Some(stored) = txn.job(&other.id())? {
                let stored = Job { first_at: Some(at), ..stored };
                txn.save(&stored)?;
                changed.push(stored);
            }
        }
        // The latest `first_at` goes first, so this keeps the order in which the jobs were named.
        at = at.minus(Duration::from_millis(1));
    }
    Ok(changed)
}

/// Accepts a job's work, and also the unapproved work that it is stacked on.
pub fn accept(store: &Store, job: &Job, force: bool, is_read: bool) -> Result<Job> {
    check_stopped(job)?;
    let repo = repo::repository(job);
    let is_remote = job.workspace().room().is_some()
        && job.reason == Some(Reason::AwaitingApproval)
        && Base::known(&repo, job).is_ok_and(|base| base.is_remote);
    if is_remote && job.status == Status::NeedsReview {
        let what =
            format!("is for {}, which only you may change", job.base.as_deref().unwrap_or(""));
        let branch = job.branch.clone().unwrap_or_else(|| job.slug.branch());
        let hint = format!("merge {branch} there; the next tick then completes the job");
        return Err(refuse(job, &what, &hint));
    }
    let how = InspectOptions { commits: false, trusts_history: true };
    let has_work = matches!(job.status, Status::Failed | Status::Cancelled)
        && repo::is_ready(store, job)
        && inspect::inspect(store, &repo, job, &mut job.workspace().clone(), how)?.holds_work();
    let mut below = Vec::new();
    unapproved_below(store, job, &mut below)?;
    change(&store.lock()?, job, |txn, now| {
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
    let awaited = DependencyClosure::new(&jobs).below(&[dropped.id()]);
    awaited.into_iter().find(|it| it.offer().is_some()).map_or(Ok(()), |it| Err(built_on(job, it)))
}

fn built_on(job: &Job, below: &Job) -> Error {
    let what = format!("is built on {}, which is {}", below.slug, below.status);
    let name = shell_word(below.slug.as_str());
    refuse(job, &what, &format!("see to that first: `sm-status show {name}`"))
}
