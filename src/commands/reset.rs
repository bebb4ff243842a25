//! `sm-queue reset`.

use anyhow::Result;

use super::ask::change;
use crate::intake::create;
use crate::job::{Job, Status};
use crate::policy::lifecycle::{Input, Request};
use crate::prd::Spec;
use crate::store::{Store, Txn};

/// Queues a job again. Returns its row or, for feedback on a completed job, that of its follow-up.
pub fn reset(
    store: &Store,
    job: &Job,
    message: Option<&str>,
    fresh: bool,
    force: bool,
) -> Result<Job> {
    let mut follow_up = None;
    let job = change(store, job, |txn, job| match message {
        Some(message) if job.status == Status::Completed && !force => {
            follow_up = Some(add_follow_up(txn, job, message)?);
            Ok(())
        }
        _ => {
            let message = message.map(String::from);
            txn.advance(job, Input::Person(Request::Reset { message, fresh, force }))
        }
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
        gate: create::gate_to_pass_on(txn, done),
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
