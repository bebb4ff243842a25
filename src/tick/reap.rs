//! Finds the running jobs that have no supervisor.
//!
//! This only decides which processes are alive. The new supervisor decides the run's outcome, with
//! the usual code. One of our runs is alive exactly while its lock is held.

use std::fs::File;
use std::io::ErrorKind;
use std::iter;
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::Serialize;

use crate::agent::transcript;
use crate::exec::env;
use crate::exec::sys::procs::{self, Stat};
use crate::job::Job;
use crate::store::Store;
use crate::util::error::warn;
use crate::util::time::Time;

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
            let reason = death(job, pid, self.grace, self.now)?;
            // Another scheduler's row may name no log even though the job ran.
            let outcome = job.log.as_ref().and_then(|_| self.outcome(job));
            return Some(Reap { action: Action::Finish, reason, pid, outcome });
        }
        if stored.is_some_and(|stored| !stored.is_active_in(job.run_id.as_ref())) {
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
        if job.stage().launch().is_some_and(|launch| !launch.kind.profile().follows_protocol) {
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

/// How we know that nothing supervises a running job.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Death {
    SupervisorGone,
    PidGone,
    /// Another program has the pid now.
    PidReused,
    /// No pid was recorded, and no process looks like its agent.
    NoProcess,
}

pub fn death(job: &Job, pid: Option<i32>, grace: Duration, now: Time) -> Option<Death> {
    if let Some(pid) = pid {
        return death_of(pid);
    }
    let Some(started) = job.started_at else {
        warn(format_args!("{} has neither a pid nor a start time, so it is left alone", job.slug));
        return None;
    };
    // Skip our own ancestors, whose command lines may well name both the job and its agent.
    let ours = iter::successors(Stat::of(Pid::this().as_raw()), |stat| Stat::of(stat.parent));
    let ours: Vec<i32> = ours.map(|stat| stat.process.pid).collect();
    let works_on_it = |stat: &Stat| !ours.contains(&stat.process.pid) && works_on(job, stat);
    let is_dead =
        now.since(started) >= grace && !ours.is_empty() && !procs::all().iter().any(works_on_it);
    is_dead.then_some(Death::NoProcess)
}

fn death_of(pid: i32) -> Option<Death> {
    // No signal is sent: this only asks whether the pid exists, where the system may hide it.
    let exists = kill(Pid::from_raw(pid), None) != Err(Errno::ESRCH);
    let Some(stat) = Stat::of(pid) else {
        return (!exists || procs::is_zombie(pid)).then_some(Death::PidGone);
    };
    let arguments = stat.process.arguments().filter(|arguments| !arguments.is_empty())?;
    (!is_claude(&arguments)).then_some(Death::PidReused)
}

fn is_claude(arguments: &[String]) -> bool {
    arguments.iter().any(|argument| argument.contains("claude"))
}

fn works_on(job: &Job, stat: &Stat) -> bool {
    let is_in = |tree: &Path| {
        let tree = tree.canonicalize().unwrap_or_else(|_| tree.to_owned());
        stat.process.cwd().is_some_and(|cwd| cwd.starts_with(tree))
    };
    let arguments = stat.process.arguments().unwrap_or_default();
    job.worktree.as_deref().is_some_and(is_in)
        || (is_claude(&arguments) && arguments.iter().any(|text| names(text, job.slug.as_str())))
}

/// `01-a` is not named in `101-a` or in `01-ab`.
fn names(text: &str, slug: &str) -> bool {
    text.match_indices(slug).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + slug.len()..].starts_with(char::is_alphanumeric)
    })
}
