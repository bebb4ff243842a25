//! The environment of a run's processes, including the variable that identifies them later.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use super::sys::procs::{self, Stat};
use crate::job::{RunId, Slug};

pub const RUN_ID: &str = "SM_RUN_ID";

/// Marks the git process that fast-forwards a base. Killing it would leave the user's checkout half
/// updated.
pub const LANDING: &str = "SM_LANDING";

/// Marks an `sm-forge` that has started itself again with the variables of the `env` file.
pub const ENV_FILE_READ: &str = "SM_ENV_FILE_READ";

/// `git rev-parse --local-env-vars`, which a test compares this with.
pub const REPOSITORY_VARIABLES: [&str; 16] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

#[derive(Clone, Debug)]
pub struct RunEnv {
    pub run: RunId,
    pub slug: Slug,
    pub slot: u32,
    /// The checkout that the job was queued in.
    pub project: PathBuf,
    /// Extra variables for processes in the job's room.
    pub room: Vec<(&'static str, OsString)>,
}

impl RunEnv {
    pub fn variables(&self) -> [(&'static str, OsString); 4] {
        [
            (RUN_ID, self.run.to_string().into()),
            ("SM_JOB", self.slug.to_string().into()),
            ("SM_SLOT", self.slot.to_string().into()),
            ("SM_PROJECT", self.project.clone().into()),
        ]
    }
}

/// Removes the variables inherited from a git hook, a Claude Code session, a tick or another run.
pub fn scrub(command: &mut Command) -> &mut Command {
    let of_claude = ["CLAUDECODE", "CLAUDE_EFFORT"];
    let ours = [RUN_ID, "SM_JOB", "SM_SLOT", "SM_PROJECT", "SM_TICK", ENV_FILE_READ, LANDING];
    // This would relabel the agent's commits in the reflog, which is how we recognise them as the
    // job's.
    command.env_remove("GIT_REFLOG_ACTION");
    itertools::chain!(REPOSITORY_VARIABLES, of_claude, ours).fold(command, Command::env_remove)
}

pub fn is_of(stat: &Stat, run: &RunId) -> bool {
    stat.process.variable(RUN_ID).is_some_and(|id| id == run.as_str())
}

/// Ends every process that a run started, even detached ones, except a git that is landing.
pub fn end_run(run: &RunId) {
    procs::end(|| {
        let table = procs::all();
        let ours =
            procs::trees(&table, |stat| is_of(stat, run)).into_iter().map(|stat| stat.process);
        ours.filter(|process| process.variable(LANDING).is_none()).collect()
    });
}
