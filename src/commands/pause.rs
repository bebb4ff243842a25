//! `pause` and `resume`, for the whole queue.

use anyhow::Result;

use super::stop::wait_for_running_jobs;
use crate::job::{Event, EventKind, Job, Pause, Reason, Status};
use crate::policy::lifecycle::{Input, Request};
use crate::store::Store;
use crate::store::tick_request;
use crate::util::time::Time;

/// With `now`, it returns once the running jobs have stopped.
pub fn pause(store: &Store, now: bool) -> Result<Event> {
    let detail =
        if now { "running jobs stop too" } else { "running jobs go on, and no other starts" };
    let event = Event { detail: Some(detail.into()), ..Event::new(EventKind::Paused, Time::now()) };
    {
        let txn = store.lock()?;
        txn.update_machine(|machine| {
            let now = now || machine.paused.is_some_and(|pause| pause.now);
            machine.paused = Some(Pause { at: event.at, now });
        })?;
        txn.log(&event);
    }
    if now {
        wait_for_running_jobs(store, |_| true)?;
    }
    Ok(event)
}

/// Ends a pause. Where there is none, it ends every stored hold and back-off instead, so that
/// pausing and resuming never lifts a usage limit by the way.
pub fn resume(store: &Store) -> Result<Event> {
    let txn = store.lock()?;
    let now = Time::now();
    let was_paused = txn.update_machine(|machine| {
        if machine.paused.take().is_some() {
            return true;
        }
        let limits =
            machine.holds.iter().filter(|it| it.reason == Reason::RateLimited && it.until > now);
        for held in limits {
            let own = held
                .agent_name
                .as_ref()
                .map_or(Some(&mut machine.books), |name| machine.agents.get_mut(name));
            // The reading that came with the limit would hold the agent in its place.
            own.and_then(|books| books.usage.take_if(|usage| !usage.is_using_overage));
        }
        // They stay, ended, so that one job still goes first, unless that wait is what is being lifted.
        machine.holds.retain(|held| held.until > now || held.probe.is_none());
        for red in machine.bases.iter_mut().filter_map(|base| base.red.as_mut()) {
            red.until = red.until.min(now);
        }
        for held in &mut machine.holds {
            held.until = held.until.min(now);
            held.repeats = 0;
        }
        false
    })?;
    let jobs = txn.jobs()?.reported();
    let was_stopped =
        |job: &Job| job.status == Status::Pending && job.reason == Some(Reason::Paused);
    let any_stopped = jobs.iter().any(was_stopped);
    for mut job in jobs.into_iter().filter(|job| !was_paused && job.status == Status::Pending) {
        txn.advance(&mut job, Input::Person(Request::Resume))?;
    }
    let detail = if was_paused { "the pause is over" } else { "every hold and back-off is lifted" };
    let event = Event { detail: Some(detail.into()), ..Event::new(EventKind::Resumed, now) };
    txn.log(&event);
    drop(txn);
    // What the pause cut off goes on at once. The rest starts when it would have.
    if any_stopped {
        tick_request::spawn();
    }
    Ok(event)
}
