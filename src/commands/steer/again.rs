//! `reset` and `start`.

use anyhow::Result;

use super::{change, check_stopped, refuse};
use crate::intake::create;
use crate::job::{By, Job, Move, Next, Reason, Status, Tree, Work};
use crate::prd::Spec;
use crate::store::{Store, Txn};

pub struct Reset<'a> {
    pub message: Option<&'a str>,
    pub fresh: bool,
    pub force: bool,
}

/// Queues a job again, with new counters. Returns its row, or that of its follow-up.
pub fn reset(store: &Store, job: &Job, how: &Reset) -> Result<Job> {
    let mut follow_up = None;
    let job = change(store, job, |txn, job| {
        check_stopped(job)?;
        match (job.status, how.message) {
            (Status::Quarantined, _) => {
                Err(refuse(job, "is quarantined", "read its PRD, then `sm-queue adopt JOB`"))
            }
            (Status::Completed, Some(message)) if !how.force => {
                follow_up = Some(add_follow_up(txn, job, message)?);
                Ok(())
            }
            _ => {
                let by = if how.force { By::Force } else { By::Person };
                job.check_move(Status::Pending, by)?;
                renew(job, how);
                txn.move_job(job, Move::new(Status::Pending, by)).map(drop)
            }
        }
    })?;
    Ok(follow_up.unwrap_or(job))
}

fn renew(job: &mut Job, how: &Reset) {
    // What has been on the base once can't be built on: it starts over too.
    let fresh =
        how.fresh || job.status == Status::Completed || job.reason == Some(Reason::Reverted);
    let old = std::mem::take(&mut *job.work);
    let advice =
        how.message.map(|message| format!("The person who queued this task says:\n\n{message}"));
    let feedback: Vec<String> = old.feedback.filter(|_| !fresh).into_iter().chain(advice).collect();
    *job.work = Work {
        feedback: Some(feedback.join("\n\n")).filter(|text| !text.is_empty()),
        tree: Tree { discard: old.tree.discard || (fresh && job.run_id.is_some()), ..old.tree },
        reset_usd: job.cost_usd.unwrap_or(0.0),
        briefed: old.briefed,
        session_usd: old.session_usd,
        landing: old.landing,
        ..Work::default()
    };
    if job.next == Some(Next::Land) && !fresh && how.message.is_none() {
        // It was on its way to landing, and needs no agent to go on.
        (job.work.no_op, job.work.approval) =
            (old.no_op, old.approval.filter(|_| job.status == Status::Pending));
    } else {
        job.next = None;
    }
    if let Some(parked) = old.parked {
        job.log = parked.log;
    }
    if fresh {
        job.forget_session();
        job.summary = None;
    }
    (job.attempts, job.interruptions, job.agent_seconds) = (0, 0, 0.0);
    (job.landed_from, job.landed_commit, job.verified) = (None, None, None);
    (job.gate, job.not_before) = (None, None);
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
        gate: done.own_gate(),
        base: done.base.clone(),
        tag: original.tag,
        agent_type: original.agent_type,
        model: original.model,
        effort: original.effort,
        ..Spec::default()
    };
    create::add(txn, spec, done, |_| {})
}

/// Lets a pending job start despite `hours`, the usage shares and its own back-off.
pub fn start(store: &Store, job: &Job) -> Result<Job> {
    change(store, job, |txn, job| match job.status {
        Status::Pending => {
            (job.work.urgent, job.not_before) = (true, None);
            job.work.awaited.clear();
            txn.save(job)
        }
        status if status.is_active() => Ok(()),
        status => Err(refuse(
            job,
            &format!("is {status}, not pending"),
            "`sm-status show JOB` says how to queue it again",
        )),
    })
}
