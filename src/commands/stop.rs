//! `take`, and the waits that follow it, a `cancel` or a `pause --now`.

use anyhow::Result;

use super::ask::change;
use crate::exec::sys::procs::GRACE;
use crate::exec::wait;
use crate::job::Job;
use crate::policy::lifecycle::{Input, Request};
use crate::store::Store;
use crate::store::tick_request;
use crate::util::error::warn;
use crate::{repo, run};

/// Parks a job for a person to finish in its workspace.
pub fn take(store: &Store, job: &Job) -> Result<Job> {
    change(store, job, |txn, job| {
        let has_site = repo::is_ready(store, job);
        txn.advance(job, Input::Person(Request::Take { has_site }))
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
