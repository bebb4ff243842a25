//! What a row holds for the scheduler's own use.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Cause, Commit, ForgeState, Phase, Rejection, Scan, Stage, Workspace};
use crate::config::SandboxConfig;
use crate::util::sparse::Blank;
use crate::util::time::Time;

/// Digests of a task, which differ once it has been edited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskVersion {
    /// A digest of what the task asks for.
    pub request: String,
    pub gate: String,
}

/// The processes of a run, for as long as one of them may be alive.
#[serde_with::apply(Option => #[serde(skip_serializing_if = "unset")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Runtime {
    pub supervisor_pid: Option<i32>,
    /// The agent's pid.
    pub pid: Option<i32>,
    pub phase: Option<Phase>,
    /// `SM_SLOT`: no other live job has it.
    pub slot: Option<u32>,
}

/// What the config adds to a job's sandbox, as of its latest `Prepare`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grants {
    pub asked: SandboxConfig,
    /// The targets of the project's `link` entries.
    pub linked: Vec<PathBuf>,
    /// The path dependencies beside the checkout, and the links to them beside the room.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub neighbours: Vec<PathBuf>,
    /// What stays hidden in those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<PathBuf>,
    /// The paths where the agents keep their logins and their other files.
    #[serde(rename = "logins", skip_serializing_if = "Vec::is_empty")]
    pub agent_folders: Vec<PathBuf>,
    /// What git reads outside the repository: hooks, config files and other local repositories.
    #[serde(rename = "gitFiles", skip_serializing_if = "Vec::is_empty")]
    pub git_files: Vec<PathBuf>,
    /// The programs that the person's hooks name by their full paths.
    #[serde(rename = "hookPrograms", skip_serializing_if = "Vec::is_empty")]
    pub hook_programs: Vec<PathBuf>,
    /// The repository's config holds a login for its forge, which the job must not read.
    #[serde(rename = "hidesLogins", skip_serializing_if = "unset")]
    pub hides_logins: bool,
    /// The person's git config signs commits or tags.
    #[serde(skip_serializing_if = "unset")]
    pub signs: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refund {
    pub attempts: u32,
    #[serde(skip_serializing_if = "unset")]
    pub feedback: Option<String>,
}

/// A job's place among those that change the same files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub since: Time,
    /// The files that no later job may change first.
    pub reserved: BTreeSet<String>,
    /// The changelogs that the job changes, to which others may add meanwhile.
    pub shared: BTreeSet<String>,
}

/// The work whose diff a person last saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    pub commit: Commit,
    /// An agent has worked on the job since.
    pub is_outdated: bool,
}

/// The row's `work`: the job's stage, its workspace, and the state that outlives any one stage.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "unset")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SchedulerState {
    #[serde_with(skip_apply)]
    #[serde(skip_serializing_if = "Stage::is_implied_by_status")]
    pub(super) stage: Stage,
    #[serde(rename = "site")]
    pub(super) workspace: Workspace,

    /// The files that the PRD declares, frozen with the gate.
    pub files: Vec<String>,
    /// The files that the job must write, frozen with the gate.
    pub artifacts: Vec<String>,
    /// The PRD's `changesTests`, frozen with the gate.
    pub changes_tests: bool,
    /// The PRD's `report`, frozen with the gate.
    pub is_report: bool,
    /// The model that the job's persona names.
    pub model: Option<String>,
    /// The persona may not run every command, so the agent may be unable to commit.
    pub has_few_tools: bool,
    pub grants: Grants,

    /// The session has answered the whole prompt, so a resume needs only what is new.
    pub briefed: bool,
    /// The version of the task that the last launch was for.
    pub task: Option<TaskVersion>,
    /// The task was edited after the work was done, and no agent has yet answered the new version.
    pub is_rewritten: bool,
    /// What the session had cost when it was last counted.
    pub session_usd: f64,
    pub session_tokens: u64,
    /// The cost already counted for stopped launches, which the session will report again later.
    pub prepaid_usd: f64,
    /// What the job had cost when it was last reset.
    pub reset_usd: f64,
    /// What its launches on models with no known price are guessed to have cost since then.
    pub guessed_usd: f64,
    /// How often the work of each agent has failed since the job was reset, or last moved up.
    pub failures: BTreeMap<String, u32>,
    /// The job has moved up its ladder, and no agent has yet answered there.
    pub has_just_moved_up: bool,
    /// What the next launch must be told.
    pub feedback: Option<String>,
    /// Why the job has just been sent back. `advance` moves this into the story.
    #[serde_with(skip_apply)]
    #[serde(skip)]
    pub sent_back: Option<Cause>,
    /// The latest rejections since a reviewer last approved the work, the oldest first.
    pub rejections: Vec<Rejection>,

    /// The scan of the latest candidate.
    pub scan: Option<Scan>,
    /// The fingerprints of the leaks that the row will name if the job is parked for them.
    pub leaks_to_show: Vec<String>,
    /// The fingerprints of the leaks that the job has been parked for. `accept` waives only these.
    pub leaks_shown: Vec<String>,
    pub shown: Option<Shown>,

    /// How often the gate has been red on the commit under test, and was run again.
    pub gate_reruns: u32,
    /// How long the gate last took.
    pub gate_seconds: u64,
    /// The job has its own gate, but failed a command of the project's, so the base may be to
    /// blame.
    pub failed_projects_gate: bool,
    /// How the gate failed, for as long as the base may be to blame. From `likeness::of`.
    pub gate_failure: Option<String>,
    /// Where the job's commits began when it was last sent back with a conflict.
    pub conflicted_from: Option<Commit>,
    /// Held from a conflict, or a wait for another job's turn, until the job lands or is parked.
    pub turn: Option<Turn>,
    /// How many of the job's messages there were at its last launch.
    pub messages_given: usize,
    /// The workspace held an agent's work when it was last inspected.
    pub had_work: bool,
    /// The agent whose limit or outage ended the last run.
    pub troubled_by: Option<String>,
    /// How often in a row each agent has failed to start for this job.
    pub failed_launches: BTreeMap<String, u32>,
    /// What to restore if the latest launches, which all failed before doing anything, turn out to
    /// be the agent's fault.
    pub before_false_starts: Option<Refund>,
    /// The agent that the false starts were blamed on.
    #[serde(rename = "excusedBy")]
    pub refunded_for: Option<String>,
    /// Back-offs in a row.
    pub backoffs: u32,
    /// Runs in a row that ended in an error that we can't place.
    pub unknown_errors: u32,
    /// Runs in a row that someone else's dirty files blocked.
    pub blocked_runs: u32,
    /// How often the disk has filled up under the job's agent or one of its commands.
    pub full_disks: u32,
    /// A person asked for the job to start despite `hours` and the usage shares.
    pub urgent: bool,
    pub investigated: bool,
    /// The base and the branch as they were when we last looked for a person's merge.
    pub merge_checked: Option<String>,
    pub forge: ForgeState,
}

impl SchedulerState {
    pub(super) fn has_nothing_to_write(&self) -> bool {
        self.stage.is_implied_by_status()
            && *self == SchedulerState { stage: self.stage.clone(), ..SchedulerState::default() }
    }

    /// Resets everything except the stage, the workspace, `forge`, and `files`, which picking needs.
    pub fn forget(&mut self) {
        let SchedulerState { stage, workspace, files, forge, .. } = std::mem::take(self);
        *self = SchedulerState { stage, workspace, files, forge, ..SchedulerState::default() };
    }
}

impl Blank for SchedulerState {
    fn blank() -> &'static SchedulerState {
        static BLANK: LazyLock<SchedulerState> = LazyLock::new(SchedulerState::default);
        &BLANK
    }
}
