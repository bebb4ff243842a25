//! The supervisor's loop: take the stage's step, advance, store.

use std::time::Duration;

use anyhow::Result;

use super::stop::stop;
use super::supervisor::Stored;
use super::{Run, dispatch};
use crate::exec::{env, wait};
use crate::job::{Event, Job, Stage, Status};
use crate::policy::advice::remedy::needs_person;
use crate::repo::git;
use crate::store::tick_request;

/// Returns the job once it is stored as no longer running.
pub fn run_job(run: &mut Run, is_takeover: bool) -> Result<Job> {
    if is_takeover {
        clean_up_dead_supervisor(run);
    }
    let mut failure = None;
    loop {
        let outcome = match failure.take() {
            Some(error) => dispatch::trouble(run, &error),
            None => dispatch::take(run),
        };
        let is_first_back_off =
            matches!(run.job().stage(), Stage::BackOff { .. }) && run.job().work.backoffs == 0;
        let stored = run.advance(outcome)?;
        let is_over = !run.job().status.is_active();
        match stored {
            Stored::Withdrawn => {
                run.release_locks();
                return stop(run);
            }
            Stored::Yes(event) if is_over => {
                run.release_locks();
                // If there is news already, it is a hold on the queue, which says the same.
                let tells_of_waiting = is_first_back_off && run.news.is_empty();
                run.news.extend(event.filter(|event| is_news(event, tells_of_waiting)));
                return Ok(run.job().clone());
            }
            // A job in line frees its slot for the next agent.
            Stored::Yes(_) if run.job().stage().is_landing() => {
                if !std::mem::replace(&mut run.has_given_up_slot, true) {
                    tick_request::spawn();
                }
            }
            Stored::Yes(_) | Stored::NotNeeded => {}
            Stored::Failed(error) if is_over => return Err(error),
            Stored::Failed(error) => failure = Some(error),
        }
    }
}

/// Whether to notify the person: for every ending, and for the start of a wait that won't end by
/// itself.
fn is_news(event: &Event, tells_of_waiting: bool) -> bool {
    event.to != Some(Status::Pending)
        || (tells_of_waiting && event.reason.as_ref().is_some_and(needs_person))
}

/// Cleans up after a dead supervisor. Its git processes are waited for, and a landing one is never
/// signalled, however long it takes. Everything else that it started is killed, except a running
/// agent.
fn clean_up_dead_supervisor(run: &Run) {
    let is_landing = matches!(run.job().stage(), Stage::Land(_));
    let patience = if is_landing { Duration::MAX } else { Duration::from_secs(60) };
    let gits = git::left_by(&run.env.run);
    wait::until(patience, || (!gits.iter().any(|git| git.is_alive())).then_some(()));
    if !matches!(run.job().stage(), Stage::Agent(_)) {
        env::end_run(&run.env.run);
    }
}
