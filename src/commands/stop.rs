//! Stops and closes jobs: `take`, `archive`, `read`, and what follows a `cancel` or a `pause --now`.

use anyhow::Result;

use super::{ask, change};
use crate::exec::sys::procs::GRACE;
use crate::exec::wait;
use crate::job::{Job, Status};
use crate::policy::lifecycle::{Input, Request, check_stopped, refuse};
use crate::queue::closure::DependencyClosure;
use crate::queue::list::with_dependencies;
use crate::store::{Store, tick_request};
use crate::util::error::{say, warn};
use crate::util::paths::list;
use crate::util::text::shell_word;
use crate::util::time::Time;
use crate::{repo, run};

/// Parks a job for a person to finish in its workspace.
pub fn take(store: &Store, job: &Job) -> Result<Job> {
    change(&store.lock()?, job, |txn, job| {
        let has_workspace = repo::is_ready(store, job);
        txn.advance(job, Input::Person(Request::Take { has_workspace }))
    })
}

/// Waits for the processes of a job that is no longer running to end, and ends them if its
/// supervisor is gone. Returns the row as it then stands.
pub fn wait_until_stopped(store: &Store, job: &Job) -> Result<Job> {
    let look = || match store.job(&job.id())? {
        Some(now) if now.is_stopping() => run::stop_unsupervised(store, &now),
        now => Ok(Some(now.unwrap_or_else(|| job.clone()))),
    };
    wait::until(6 * GRACE, || look().transpose()).unwrap_or_else(|| {
        warn(format_args!("{} is still stopping", job.slug));
        Ok(job.clone())
    })
}

pub(super) fn wait_for_running_jobs(store: &Store, is_paused: impl Fn(&Job) -> bool) -> Result<()> {
    let mut running = store.jobs()?.jobs;
    running.retain(|job| job.status.is_active() && is_paused(job));
    // An agent whose supervisor is dead needs a new one to stop it.
    if running.iter().any(|job| job.run_id.as_ref().is_none_or(|run| !store.run(run).is_alive())) {
        tick_request::spawn();
    }
    wait::until(6 * GRACE, || {
        running.retain(|job| {
            store.job(&job.id()).is_ok_and(|now| now.is_some_and(|now| now.status.is_active()))
        });
        running.is_empty().then_some(())
    });
    running.iter().for_each(|job| warn(format_args!("{} is still stopping", job.slug)));
    Ok(())
}

/// Tells the person of the jobs that can't start now that these are cancelled.
pub fn name_those_held_up(store: &Store, dropped: &[Job]) -> Result<()> {
    let jobs = with_dependencies(store, store.jobs()?.jobs)?;
    if jobs.iter().all(|job| job.depends_on.is_empty()) {
        return Ok(());
    }
    let closure = DependencyClosure::new(&jobs);
    for job in dropped.iter().filter(|job| job.status != Status::Completed) {
        let held = closure.dependents(&[job.id()], |other| !other.status.is_finished());
        let held: Vec<&str> = held.iter().map(|other| other.slug.as_str()).collect();
        if !held.is_empty() {
            let name = shell_word(job.slug.as_str());
            say(format_args!(
                "{name} holds up {}\nhint: cancel those too, or let them go on with `sm queue archive {name} --done`",
                list(&held)
            ));
        }
    }
    Ok(())
}

/// Completes a job on the person's word.
pub fn mark_done(store: &Store, job: &Job) -> Result<Job> {
    if job.status.is_active() {
        wait_until_stopped(store, &ask(store, job, Request::Cancel)?)?;
    }
    ask(store, job, Request::MarkDone)
}

/// Moves a finished job to history, and its PRD to the archive.
pub fn archive(store: &Store, job: &Job) -> Result<Job> {
    let txn = store.lock()?;
    let Some(mut job) = txn.job(&job.id())? else { return Ok(job.clone()) };
    check_stopped(&job)?;
    if !job.status.is_finished() {
        return Err(refuse(&job, &format!("has become {}", job.status), "run the command again"));
    }
    txn.move_to_history(std::slice::from_ref(&job))?;
    if txn.archive_prd(&job.id())? {
        job.prd = Some(txn.project(job.project()).archived_prd_file(&job.slug));
    }
    Ok(job)
}

/// Records that the person has seen a job's work and notes. An archived job is left as it is.
pub fn mark_read(store: &Store, job: &Job) -> Result<Job> {
    let txn = store.lock()?;
    let Some(mut job) = txn.job(&job.id())? else { return Ok(job.clone()) };
    if job.status.is_active() || job.is_stopping() {
        let hint = "`sm queue wait JOB` returns once it has stopped";
        return Err(refuse(&job, "is still at work", hint));
    }
    job.read_at = Some(Time::now());
    txn.save(&job)?;
    Ok(job)
}
