//! `sm-queue reset`, `answer`, `tell` and `first`, which put a job back in the queue, or at its front.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::{change, check_as_seen, check_not_outdated, wait_until_stopped};
use crate::intake::create;
use crate::job::{Job, Message, Status};
use crate::policy::attention::awaits_person;
use crate::policy::lifecycle::{Input, Request, refuse};
use crate::prd::Spec;
use crate::queue::closure::DependencyClosure;
use crate::queue::list;
use crate::store::{Store, Txn};
use crate::util::error::{report, say};
use crate::util::time::Time;

/// Queues a job again. Returns its row or, for feedback on a completed job, that of its follow-up.
pub fn reset(
    store: &Store,
    job: &Job,
    message: Option<&str>,
    fresh: bool,
    force: bool,
) -> Result<Job> {
    requeue(store, job, |_| Ok(Request::Reset { message: message.map(String::from), fresh, force }))
}

/// Like [`reset`], but refuses if the job has moved since `seen` was read.
pub fn reset_as_seen(store: &Store, seen: &Job, message: Option<&str>) -> Result<Job> {
    requeue(store, seen, |job| {
        check_as_seen(job, seen)?;
        Ok(Request::Reset { message: message.map(String::from), fresh: false, force: false })
    })
}

/// Queues a job again with the answer to its question.
pub fn answer(store: &Store, job: &Job, text: &str) -> Result<Job> {
    requeue(store, &wait_until_stopped(store, job)?, |job| {
        if job.question().is_none() {
            let what = format!("is {}, and has no question that waits", job.status);
            return Err(refuse(job, &what, "`sm tell JOB TEXT` gives it your words all the same"));
        }
        Ok(feedback(text))
    })
}

/// Gets a message to the job's agent, wherever the job stands. Returns the row of the job that will
/// read it.
pub fn tell(store: &Store, job: &Job, text: &str) -> Result<Job> {
    requeue(store, &wait_until_stopped(store, job)?, |job| {
        // A job that a person has taken over stays theirs.
        Ok(
            match awaits_person(job.status, job.reason.as_ref()) || job.status == Status::Completed
            {
                true => feedback(text),
                false => Request::Tell(Message { at: Time::now(), text: text.into(), read: false }),
            },
        )
    })
}

fn feedback(text: &str) -> Request {
    Request::Reset { message: Some(text.into()), fresh: false, force: false }
}

/// Makes the request that `choose` picks for the job as it is under the lock. Feedback on a
/// completed job becomes a follow-up job.
fn requeue(store: &Store, job: &Job, choose: impl FnOnce(&Job) -> Result<Request>) -> Result<Job> {
    let mut follow_up = None;
    let job = change(&store.lock()?, job, |txn, job| {
        let request = choose(job)?;
        if job.status == Status::Completed
            && let Request::Reset { message: Some(goal), force: false, .. } = &request
        {
            follow_up = Some(add_follow_up(txn, job, goal)?);
            return Ok(());
        }
        check_not_outdated(txn, job)?;
        txn.advance(job, Input::Person(request))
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
    create::add(txn, spec, done, |follow_up| {
        follow_up.reversal.clone_from(&done.reversal);
        Ok(())
    })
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
            report(&refuse(&job, &what, "`sm show JOB` says where it stands"));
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
