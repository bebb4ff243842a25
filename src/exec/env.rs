//! The environment of what a run starts, and the mark by which all of that can be found again.

use std::path::PathBuf;
use std::process::Command;

use super::sys::procs::{self, Process, Stat};
use crate::git::{Git, REPOSITORY_VARIABLES};
use crate::job::{RunId, Slug};

pub const RUN_ID: &str = "SM_RUN_ID";

/// Marks the git that fast-forwards a base. Killing it would leave half the person's files.
pub const LANDING: &str = "SM_LANDING";

#[derive(Clone, Debug)]
pub struct RunEnv {
    pub run: RunId,
    pub slug: Slug,
    pub slot: u32,
}

impl RunEnv {
    fn variables(&self) -> [(&'static str, String); 3] {
        [
            (RUN_ID, self.run.to_string()),
            ("SM_JOB", self.slug.to_string()),
            ("SM_SLOT", self.slot.to_string()),
        ]
    }

    pub fn apply(&self, command: &mut Command) {
        scrub(command).envs(self.variables());
    }

    pub fn git(&self, dir: impl Into<PathBuf>) -> Git {
        self.variables()
            .into_iter()
            .fold(Git::new(dir), |git, (name, value)| git.with_env(name, value))
    }
}

/// Removes what says that we were called from a git hook, a Claude Code session or another run.
pub fn scrub(command: &mut Command) -> &mut Command {
    let others = ["CLAUDECODE", "CLAUDE_EFFORT", RUN_ID, "SM_JOB", "SM_SLOT", LANDING];
    // It would rename the agent's commits in the reflog, by which we know them for the job's.
    command.env_remove("GIT_REFLOG_ACTION");
    REPOSITORY_VARIABLES.into_iter().chain(others).fold(command, Command::env_remove)
}

fn is_of(stat: &Stat, run: &RunId) -> bool {
    stat.process.variable(RUN_ID).is_some_and(|id| id == run.as_str())
}

/// Ends every process that a run started, wherever it has gone since. A landing is left alone.
pub fn end_run(run: &RunId) {
    procs::end(|| {
        let table = procs::all();
        let ours =
            procs::trees(&table, |stat| is_of(stat, run)).into_iter().map(|stat| stat.process);
        ours.filter(|process| process.variable(LANDING).is_none()).collect()
    });
}

/// The gits that a run's dead supervisor left at work.
pub fn gits_of(run: &RunId) -> Vec<Process> {
    let leads_session = |stat: &Stat| stat.session == stat.process.pid;
    let is_git = |stat: &Stat| stat.process.arguments().is_some_and(|args| Git::is_ours(&args));
    let table = procs::all().into_iter();
    table
        .filter(|stat| leads_session(stat) && is_git(stat) && is_of(stat, run))
        .map(|stat| stat.process)
        .collect()
}
