//! `pause` and `resume`, for the whole queue, a project or a job.

use anyhow::Result;

use super::stop::wait_for_running_jobs;
use crate::job::{Event, EventKind, Job, JobId, Reason, Scope, ScopedPause, Status};
use crate::policy::lifecycle::{Input, Request, refuse};
use crate::policy::machine::MachineEvent;
use crate::store::{Store, Txn, tick_request};
use crate::util::error::say;
use crate::util::text::shell_word;
use crate::util::time::Time;

/// The scope that pauses one job. Fails if the job has finished.
pub fn scope_of(job: &Job) -> Result<Scope> {
    if job.status.is_finished() && !job.status.is_parked() {
        let what = format!("is {}: there is nothing to pause", job.status);
        return Err(refuse(job, &what, "`sm show JOB` says where it stands"));
    }
    Ok(job.id().into())
}

/// Pauses the whole queue. With `now`, returns once the running jobs have stopped.
pub fn pause(store: &Store, now: bool) -> Result<Event> {
    let detail =
        if now { "running jobs stop too" } else { "running jobs go on, and no other starts" };
    let event = pause_scope(&store.lock()?, None, now, detail)?;
    if now {
        wait_for_running_jobs(store, |_| true)?;
    }
    Ok(event)
}

/// Pauses projects or jobs. With `now`, returns once their running jobs have stopped.
pub fn pause_some(store: &Store, scopes: &[Scope], now: bool) -> Result<Vec<Event>> {
    let detail = if now {
        "it stops, even if at work"
    } else {
        "work under way goes on, and no more starts"
    };
    let txn = store.lock()?;
    let paused = txn.machine()?.pauses.into_iter().map(|paused| paused.scope);
    let gone: Vec<Scope> = paused.filter(|scope| is_gone(&txn, scope)).collect();
    txn.apply(MachineEvent::PausedJobsGone(&gone))?;
    let events = scopes.iter().map(|scope| pause_scope(&txn, Some(scope), now, detail));
    let events = events.collect::<Result<_>>()?;
    drop(txn);
    if now {
        wait_for_running_jobs(store, |job| scopes.iter().any(|scope| scope.covers(job)))?;
    }
    Ok(events)
}

fn pause_scope(txn: &Txn, scope: Option<&Scope>, now: bool, detail: &str) -> Result<Event> {
    txn.apply(MachineEvent::Paused { scope, stops_running_jobs: now })?;
    Ok(log(txn, EventKind::Paused, scope, detail))
}

/// Ends the queue's pause or, if there is none, every hold and back-off.
pub fn resume(store: &Store) -> Result<Event> {
    let txn = store.lock()?;
    let mut pending = txn.jobs()?.reported();
    pending.retain(|job| job.status == Status::Pending);
    let event = resume_scope(&txn, None, &mut pending, "every hold and back-off is lifted")?;
    drop(txn);
    restart_stopped(&pending);
    Ok(event)
}

/// Ends the pause of each scope or, if it has none, its back-offs.
pub fn resume_some(store: &Store, scopes: &[Scope]) -> Result<Vec<Event>> {
    let txn = store.lock()?;
    let mut pending = txn.jobs()?.reported();
    pending.retain(|job| job.status == Status::Pending && scopes.iter().any(|it| it.covers(job)));
    let if_not_paused = "it was not paused; any back-off is lifted";
    let events = scopes.iter().map(|it| resume_scope(&txn, Some(it), &mut pending, if_not_paused));
    let events = events.collect::<Result<_>>()?;
    let machine = txn.machine()?;
    name_pauses(machine.pauses.iter().filter(|it| pending.iter().any(|job| it.scope.covers(job))));
    if machine.paused.is_some() {
        say("the whole queue is still paused: `sm resume`");
    }
    drop(txn);
    restart_stopped(&pending);
    Ok(events)
}

fn resume_scope(
    txn: &Txn,
    scope: Option<&Scope>,
    pending: &mut [Job],
    if_not_paused: &str,
) -> Result<Event> {
    if txn.apply(MachineEvent::Resumed(scope))?.released {
        return Ok(log(txn, EventKind::Resumed, scope, "the pause is over"));
    }
    for job in pending.iter_mut().filter(|job| scope.is_none_or(|scope| scope.covers(job))) {
        txn.advance(job, Input::Person(Request::Resume))?;
    }
    Ok(log(txn, EventKind::Resumed, scope, if_not_paused))
}

/// Jobs that the pause cut off go on at once. The rest start when they would have anyway.
fn restart_stopped(pending: &[Job]) {
    if pending.iter().any(|job| job.reason == Some(Reason::Paused)) {
        tick_request::spawn();
    }
}

/// Tells the person of pauses that their `resume` has left, and how to end each.
pub fn name_pauses<'a>(left: impl IntoIterator<Item = &'a ScopedPause>) {
    for ScopedPause { scope, .. } in left {
        let project = scope.project.to_string_lossy();
        let slug = scope.slug.as_ref().map(|slug| slug.as_str());
        let job = slug.map(|slug| shell_word(slug) + " ").unwrap_or_default();
        let (what, project) = (slug.unwrap_or(&project), shell_word(&project));
        say(format_args!("{what} is still paused: `sm resume {job}--cwd {project}`"));
    }
}

/// Whether the scope names a job that has since completed or left the queue.
fn is_gone(txn: &Txn, Scope { project, slug }: &Scope) -> bool {
    let id = slug.clone().map(|slug| JobId { project: project.clone(), slug });
    let job = id.and_then(|id| txn.job(&id).ok());
    job.is_some_and(|job| job.is_none_or(|job| job.status == Status::Completed))
}

fn log(txn: &Txn, kind: EventKind, scope: Option<&Scope>, detail: &str) -> Event {
    let event = Event {
        project: scope.map(|scope| scope.project.clone()),
        slug: scope.and_then(|scope| scope.slug.clone()),
        detail: Some(detail.to_owned()),
        ..Event::new(kind, Time::now())
    };
    txn.log(&event);
    event
}
