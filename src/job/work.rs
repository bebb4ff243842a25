//! What a supervisor records so that another can carry on where it stopped.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{Reason, Status, unset};
use crate::base::sparse::Blank;
use crate::base::time::Time;
use crate::config::AgentKind;

/// A run in progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Runtime {
    #[serde(skip_serializing_if = "unset")]
    pub supervisor_pid: Option<i32>,
    /// The agent's.
    #[serde(skip_serializing_if = "unset")]
    pub pid: Option<i32>,
    #[serde(skip_serializing_if = "unset")]
    pub phase: Option<Phase>,
    /// `SM_SLOT`: unique among running jobs.
    #[serde(skip_serializing_if = "unset")]
    pub slot: Option<u32>,
}

/// Each phase is recorded before it is entered, and can be entered twice.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Prepare,
    Agent,
    Rebase,
    Gate,
    Land,
    Cleanup,
    /// Another scheduler's word.
    #[serde(other)]
    Unknown,
}

/// The row's `work`: the scheduler's own notes on a job, which scripts have no use for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Work {
    /// The files that the PRD declares, frozen with the gate.
    #[serde(skip_serializing_if = "unset")]
    pub files: Vec<String>,
    /// The files that it must write, frozen likewise.
    #[serde(skip_serializing_if = "unset")]
    pub artifacts: Vec<String>,
    /// The model that its persona names.
    #[serde(skip_serializing_if = "unset")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "unset")]
    pub tree: Tree,

    /// The agent launch that has yet to be counted and judged.
    #[serde(skip_serializing_if = "unset")]
    pub launch: Option<Launch>,
    /// The session has answered the whole prompt, so a resume needs only what is new.
    #[serde(skip_serializing_if = "unset")]
    pub briefed: bool,
    /// What the session had cost when it was last counted.
    #[serde(skip_serializing_if = "unset")]
    pub session_usd: f64,
    /// What the job had cost when it was last reset.
    #[serde(skip_serializing_if = "unset")]
    pub reset_usd: f64,
    /// What the next launch must be told.
    #[serde(skip_serializing_if = "unset")]
    pub feedback: Option<String>,

    #[serde(skip_serializing_if = "unset")]
    pub approval: Option<Approval>,
    /// The agent changed nothing, and only a green gate can show that nothing was needed.
    #[serde(skip_serializing_if = "unset")]
    pub no_op: bool,
    /// The commit that the gate last passed on.
    #[serde(skip_serializing_if = "unset")]
    pub green: Option<String>,
    #[serde(skip_serializing_if = "unset")]
    pub landing: Option<Landing>,
    /// The base and the branch as they were when we last looked for a person's merge.
    #[serde(skip_serializing_if = "unset")]
    pub merge_checked: Option<String>,

    /// Back-offs in a row.
    #[serde(skip_serializing_if = "unset")]
    pub backoffs: u32,
    /// A person asked for it to start despite `hours` and the usage shares.
    #[serde(skip_serializing_if = "unset")]
    pub urgent: bool,
    /// Someone else's dirty paths, which it waits to see clean.
    #[serde(skip_serializing_if = "unset")]
    pub awaited: Vec<String>,
    /// Runs in a row that such paths blocked.
    #[serde(skip_serializing_if = "unset")]
    pub blocked_runs: u32,

    /// Where it goes back to after its investigation.
    #[serde(skip_serializing_if = "unset")]
    pub parked: Option<Parked>,
    #[serde(skip_serializing_if = "unset")]
    pub investigated: bool,
}

impl Blank for Work {
    fn blank() -> &'static Work {
        static BLANK: LazyLock<Work> = LazyLock::new(Work::default);
        &BLANK
    }
}

/// The state of the place where the agent works.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tree {
    /// Only then is the worktree reused: a killed `worktree add` leaves half a tree.
    #[serde(skip_serializing_if = "unset")]
    pub prepared: bool,
    /// It was prepared in the project itself, with no worktree.
    #[serde(skip_serializing_if = "unset")]
    pub in_place: bool,
    /// The worktree's work is to be saved and set aside before the job starts over.
    #[serde(skip_serializing_if = "unset")]
    pub discard: bool,
    /// `cwd`, from the top of the worktree.
    #[serde(skip_serializing_if = "unset")]
    pub subdir: PathBuf,
    /// The commit to start from, where that isn't the base's tip.
    #[serde(skip_serializing_if = "unset")]
    pub seed: Option<String>,
    /// The job's own commits are those after this one.
    #[serde(skip_serializing_if = "unset")]
    pub fork: Option<String>,
    /// The base's tip when we last looked.
    #[serde(skip_serializing_if = "unset")]
    pub base_seen: Option<String>,
    /// Set while a rebase or a gate may have disturbed the worktree: the commit to restore.
    #[serde(skip_serializing_if = "unset")]
    pub tip: Option<String>,
    /// What `copy`, `link` and set-up left; in place, what was dirty before. Never the job's work.
    #[serde(skip_serializing_if = "unset")]
    pub foreign: Vec<PathBuf>,
    /// The directories that set-up made and left empty. What the job puts in them is its work.
    #[serde(skip_serializing_if = "unset")]
    pub empty_dirs: Vec<PathBuf>,
    /// In place, what the job itself has left dirty.
    #[serde(skip_serializing_if = "unset")]
    pub dirty: Vec<PathBuf>,
    /// The lock files that set-up last ran for.
    #[serde(skip_serializing_if = "unset")]
    pub setup_digest: Option<String>,
    /// The artifact paths that existed before the job, each with its size and time.
    #[serde(skip_serializing_if = "unset")]
    pub stale_artifacts: BTreeMap<PathBuf, String>,
}

/// One start of the agent. It is recorded first, so that none goes uncounted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub log: PathBuf,
    pub kind: AgentKind,
    pub resumed: bool,
    pub started_at: Time,
    /// When the agent itself began; absent while a launcher keeps it waiting.
    #[serde(default, skip_serializing_if = "unset")]
    pub began_at: Option<Time>,
    /// Why we ended it, recorded before the signal.
    #[serde(default, skip_serializing_if = "unset")]
    pub stop: Option<Stop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Idle,
    AfterResult,
    JobTime,
    JobUsd,
    /// `pause --now`, a cancel or a `take`.
    Person,
}

/// A person's `accept`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    Accepted,
    /// It lands without its gate.
    Forced,
}

/// The fast-forward that a run has committed itself to. From here a cancel is too late.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    /// Equal to `commit` where there is nothing to land.
    pub from: String,
    pub commit: String,
    pub verified: bool,
}

/// How a job stood when it was parked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parked {
    pub status: Status,
    pub reason: Option<Reason>,
    pub error: Option<String>,
    pub log: Option<PathBuf>,
}
