//! Decides whether the agent of another scheduler's row is dead. Such an agent holds no lock, so in
//! doubt it counts as alive.

use std::iter;
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::Serialize;

use crate::exec::sys::procs::{self, Stat};
use crate::job::Job;
use crate::util::error::warn;
use crate::util::time::Time;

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
