//! Finds the running jobs that have no supervisor.
//!
//! This only decides which processes are alive. The new supervisor decides the run's outcome, with
//! the usual code. One of our runs is alive exactly while its lock is held.

use std::fs::File;
use std::io::ErrorKind;
use std::time::Duration;

use serde::Serialize;

use super::foreign::{self, Death};
use crate::agent::adapter;
use crate::agent::transcript;
use crate::exec::env;
use crate::exec::sys::procs::Stat;
use crate::job::Job;
use crate::store::Store;
use crate::util::time::Time;

/// The default of `sm-reap --grace`.
pub const GRACE: Duration = Duration::from_secs(600);

/// A row's `reap`.
#[derive(Debug, Serialize)]
pub struct Reap {
    action: Action,
    reason: Death,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Adopt,
    Finish,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    NeverRan,
    #[serde(untagged)]
    Logged(crate::job::Outcome),
}

pub struct Reaper {
    pub store: Store,
    /// How long a row from elsewhere may go without a pid.
    pub grace: Duration,
    pub now: Time,
}

impl Reaper {
    /// `None` for a job that needs nothing.
    pub fn judge(&self, job: &Job) -> Option<Reap> {
        let run = job.run_id.as_ref().map(|id| self.store.run(id));
        if !job.status.is_active() || run.as_ref().is_some_and(|run| run.is_alive()) {
            return None;
        }
        // Read the row after probing the lock, since a supervisor that exited normally has stored
        // its job by then.
        let stored = self.store.job(&job.id()).ok().flatten();
        let is_ours = run.is_some_and(|run| run.lock_file().exists())
            || job.runtime.as_ref().is_some_and(|runtime| runtime.supervisor_pid.is_some())
            || stored.as_ref().is_some_and(|stored| stored.status.is_active());
        let pid = job.runtime.as_ref().and_then(|runtime| runtime.pid).filter(|pid| *pid > 0);
        if !is_ours {
            let reason = foreign::death(job, pid, self.grace, self.now)?;
            // Another scheduler's row may name no log even though the job ran.
            let outcome = job.log.as_ref().and_then(|_| self.outcome(job));
            return Some(Reap { action: Action::Finish, reason, pid, outcome });
        }
        if stored.is_some_and(|stored| !stored.status.is_active() || stored.run_id != job.run_id) {
            return None;
        }
        let reason = Death::SupervisorGone;
        Some(match pid.filter(|pid| is_agent_of(job, *pid)) {
            Some(pid) => Reap { action: Action::Adopt, reason, pid: Some(pid), outcome: None },
            None => Reap { action: Action::Finish, reason, pid: None, outcome: self.outcome(job) },
        })
    }

    /// `None` where there is a log that can't be read, or one that only a person can read.
    fn outcome(&self, job: &Job) -> Option<Outcome> {
        if job.stage().launch().is_some_and(|launch| !adapter(launch.kind).follows_protocol()) {
            return None;
        }
        let Some(path) = &job.log else { return Some(Outcome::NeverRan) };
        match path.metadata() {
            Err(error) => (error.kind() == ErrorKind::NotFound).then_some(Outcome::NeverRan),
            Ok(log) if !log.is_file() => None,
            Ok(log) if log.len() == 0 => Some(Outcome::NeverRan),
            Ok(_) => {
                let read = transcript::classify(File::open(path).ok()?, &self.now.local());
                Some(Outcome::Logged(read.ok()?.outcome))
            }
        }
    }
}

/// A process that was given a dead agent's pid doesn't carry the run's id.
fn is_agent_of(job: &Job, pid: i32) -> bool {
    Stat::of(pid).zip(job.run_id.as_ref()).is_some_and(|(stat, run)| env::is_of(&stat, run))
}
