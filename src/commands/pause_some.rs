//! `pause` and `resume`, for single jobs and projects.

use anyhow::Result;

use super::stop::wait_for_running_jobs;
use crate::job::{Event, EventKind, Job, JobId, Pause, Reason, Scope, ScopedPause, Status};
use crate::policy::lifecycle::{Input, Request, refuse};
use crate::store::tick_request;
use crate::store::{Store, Txn};
use crate::util::error::say;
use crate::util::text::shell_word;
use crate::util::time::Time;

/// A job as something to pause.
pub fn scope_of(job: &Job) -> Result<Scope> {
    if job.status.is_finished() && !job.status.is_parked() {
        let what = format!("is {}: there is nothing to pause", job.status);
        return Err(refuse(job, &what, "`sm-status show JOB` says where it stands"));
    }
    Ok(job.id().into())
}

/// With `now`, it returns once those of them that run have stopped.
pub fn pause_some(store: &Store, scopes: &[Scope], now: bool) -> Result<Vec<Event>> {
    let at = Time::now();
    let detail = if now {
        "it stops, even if at work"
    } else {
        "work under way goes on, and no more starts"
    };
    let events: Vec<_> =
        scopes.iter().map(|scope| event(EventKind::Paused, scope, detail, at)).collect();
    {
        let txn = store.lock()?;
        txn.update_machine(|machine| {
            machine.pauses.retain(|paused| !is_spent(&txn, &paused.scope));
            for scope in scopes {
                let earlier = machine.pauses.extract_if(.., |paused| paused.scope == *scope).next();
                let now = now || earlier.is_some_and(|earlier| earlier.pause.now);
                machine.pauses.push(ScopedPause { scope: scope.clone(), pause: Pause { at, now } });
            }
        })?;
        events.iter().for_each(|event| txn.log(event));
    }
    if now {
        wait_for_running_jobs(store, |job| scopes.iter().any(|scope| scope.covers(job)))?;
    }
    Ok(events)
}

/// Ends the pause of each. Where there is none, it ends its back-offs instead.
pub fn resume_some(store: &Store, scopes: &[Scope]) -> Result<Vec<Event>> {
    let txn = store.lock()?;
    let at = Time::now();
    let mut jobs = txn.jobs()?.reported();
    jobs.retain(|job| {
        job.status == Status::Pending && scopes.iter().any(|scope| scope.covers(job))
    });
    let any_stopped = jobs.iter().any(|job| job.reason == Some(Reason::Paused));
    let mut events = Vec::new();
    for scope in scopes {
        let was_paused = txn.update_machine(|machine| {
            machine.pauses.extract_if(.., |paused| paused.scope == *scope).count() > 0
        })?;
        if !was_paused {
            end_back_offs(&txn, scope, &mut jobs, at)?;
        }
        let detail = if was_paused {
            "the pause is over"
        } else {
            "it was not paused; any back-off is lifted"
        };
        events.push(event(EventKind::Resumed, scope, detail, at));
    }
    events.iter().for_each(|event| txn.log(event));
    let machine = txn.machine()?;
    name_pauses(
        machine.pauses.iter().filter(|paused| jobs.iter().any(|job| paused.scope.covers(job))),
    );
    if machine.paused.is_some() {
        say("the whole queue is still paused: `sm-queue resume`");
    }
    drop(txn);
    if any_stopped {
        tick_request::spawn();
    }
    Ok(events)
}

/// Tells the person of pauses that their `resume` has left, and how to end each.
pub fn name_pauses<'a>(left: impl IntoIterator<Item = &'a ScopedPause>) {
    for ScopedPause { scope, .. } in left {
        let project = scope.project.to_string_lossy();
        let job =
            scope.slug.as_ref().map(|slug| shell_word(slug.as_str()) + " ").unwrap_or_default();
        let what = scope.slug.as_ref().map_or(&*project, |slug| slug.as_str());
        say(format_args!(
            "{what} is still paused: `sm-queue resume {job}--cwd {}`",
            shell_word(&project)
        ));
    }
}

fn end_back_offs(txn: &Txn, scope: &Scope, pending: &mut [Job], now: Time) -> Result<()> {
    if scope.slug.is_none() {
        txn.update_machine(|machine| {
            let held = machine
                .holds
                .iter_mut()
                .filter(|held| held.project.as_ref() == Some(&scope.project));
            let bases =
                machine.bases.iter_mut().filter(|base| base.cwd.starts_with(&scope.project));
            let red = bases.filter_map(|base| Some(&mut base.red.as_mut()?.until));
            held.map(|held| &mut held.until).chain(red).for_each(|until| *until = now.min(*until));
        })?;
    }
    let mut own = pending.iter_mut().filter(|job| scope.covers(job));
    own.try_for_each(|job| txn.advance(job, Input::Person(Request::Resume)))
}

/// Whether it is a job that has since completed or left the queue.
fn is_spent(txn: &Txn, Scope { project, slug }: &Scope) -> bool {
    let id = slug.clone().map(|slug| JobId { project: project.clone(), slug });
    let job = id.and_then(|id| txn.job(&id).ok());
    job.is_some_and(|job| job.is_none_or(|job| job.status == Status::Completed))
}

fn event(kind: EventKind, scope: &Scope, detail: &str, at: Time) -> Event {
    Event {
        project: Some(scope.project.clone()),
        slug: scope.slug.clone(),
        detail: Some(detail.to_owned()),
        ..Event::new(kind, at)
    }
}
