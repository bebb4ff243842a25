//! The job row and the other records that the store keeps and the stream carries.

mod event;
mod machine;
mod name;
mod reason;
mod row;
mod status;
mod work;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::sparse::Sparse;
use crate::base::time::Time;
use crate::stream::Object;
pub use event::{Event, EventKind};
pub use machine::{Machine, Pause, Stoppage, Usage, Window};
pub use name::{JobId, RunId, Slug};
pub use reason::{Hold, Reason};
pub use row::Row;
pub use status::{By, Move, Status};
pub use work::{Approval, Landing, Launch, Parked, Phase, Runtime, Stop, Tree, Work};

/// One job. Only `slug` and `status` are required, so that rows from elsewhere can be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub slug: Slug,
    /// A stored job's status changes only through the store's `move_job`.
    pub status: Status,
    #[serde(default, skip_serializing_if = "unset")]
    pub title: Option<String>,
    /// Where the agent works.
    #[serde(default, skip_serializing_if = "unset")]
    pub cwd: Option<PathBuf>,
    /// The root of the repository that holds `cwd`.
    #[serde(default, skip_serializing_if = "unset")]
    pub project: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "unset")]
    pub prd: Option<PathBuf>,
    /// The branch it lands on.
    #[serde(default, skip_serializing_if = "unset")]
    pub base: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub branch: Option<String>,
    /// Set where `cwd` is outside git, so that there can be no worktree.
    #[serde(default, skip_serializing_if = "unset")]
    pub in_place: bool,

    #[serde(default, skip_serializing_if = "unset")]
    pub depends_on: Vec<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub parallel_group: Option<i64>,
    #[serde(default, skip_serializing_if = "unset")]
    pub quiet_machine: bool,
    #[serde(default, skip_serializing_if = "unset")]
    pub tag: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub estimate_minutes: Option<serde_json::Number>,
    #[serde(default, skip_serializing_if = "unset")]
    pub agent_type: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub is_fix_plan: bool,
    /// The job that this fix plan completes by landing.
    #[serde(default, skip_serializing_if = "unset")]
    pub fix_for: Option<Slug>,
    /// The job whose commits this one takes back.
    #[serde(default, skip_serializing_if = "unset")]
    pub reverts: Option<Slug>,
    /// Makes creation repeatable: a second spec with this key returns this job.
    #[serde(default, skip_serializing_if = "unset")]
    pub key: Option<String>,
    /// Which version of its PRD the row was last brought in line with.
    #[serde(default, skip_serializing_if = "unset")]
    pub prd_stamp: Option<String>,
    /// Copied in at the first claim, so that the agent can't change it.
    #[serde(default, skip_serializing_if = "unset")]
    pub gate: Option<Gate>,

    #[serde(default, skip_serializing_if = "unset")]
    pub queued_at: Option<Time>,
    #[serde(default, skip_serializing_if = "unset")]
    pub started_at: Option<Time>,
    #[serde(default, skip_serializing_if = "unset")]
    pub finished_at: Option<Time>,
    #[serde(default, skip_serializing_if = "unset")]
    pub not_before: Option<Time>,

    #[serde(default, skip_serializing_if = "unset")]
    pub run_id: Option<RunId>,
    #[serde(default, skip_serializing_if = "unset")]
    pub log: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "unset")]
    pub session_id: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub worktree: Option<PathBuf>,
    /// Present for as long as a process of the run may be alive, which can outlast a cancel.
    #[serde(default, skip_serializing_if = "unset")]
    pub runtime: Option<Runtime>,
    #[serde(default, skip_serializing_if = "unset")]
    pub next: Option<Next>,

    #[serde(default)]
    pub attempts: u32,
    #[serde(default, skip_serializing_if = "unset")]
    pub interruptions: u32,
    #[serde(default, skip_serializing_if = "unset")]
    pub agent_seconds: f64,
    #[serde(default, skip_serializing_if = "unset")]
    pub cost_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "unset")]
    pub landed_from: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub landed_commit: Option<String>,
    /// Whether our gate passed on what landed.
    #[serde(default, skip_serializing_if = "unset")]
    pub verified: Option<bool>,
    /// What the agent last said of its work.
    #[serde(default, skip_serializing_if = "unset")]
    pub summary: Option<String>,

    #[serde(default, skip_serializing_if = "unset")]
    pub reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "unset")]
    pub error: Option<String>,
    /// Why it waits. Never stored.
    #[serde(default, deserialize_with = "Hold::from_anything", skip_serializing_if = "unset")]
    pub hold: Option<Hold>,
    #[serde(default, skip_serializing_if = "unset")]
    pub work: Sparse<Work>,
    /// Keys that we don't know, kept as they came.
    #[serde(flatten)]
    pub extra: Object,
}

impl Job {
    pub fn new(slug: Slug, status: Status) -> Job {
        Job { slug, status, ..Job::default() }
    }

    /// The project's root. Rows that name no directory share the empty path.
    pub fn project(&self) -> &Path {
        self.project.as_deref().or(self.cwd.as_deref()).unwrap_or(Path::new(""))
    }

    pub fn cwd(&self) -> &Path {
        self.cwd.as_deref().unwrap_or(self.project())
    }

    pub fn id(&self) -> JobId {
        JobId { project: self.project().to_owned(), slug: self.slug.clone() }
    }

    pub fn title(&self) -> &str {
        self.title.as_deref().unwrap_or(self.slug.as_str())
    }

    pub fn next(&self) -> Next {
        self.next.unwrap_or(Next::Agent)
    }

    pub fn phase(&self) -> Option<Phase> {
        self.runtime.as_ref()?.phase
    }

    /// The gate as a PRD would give it: absent where the job has none at all.
    pub fn own_gate(&self) -> Option<Gate> {
        self.gate.clone().filter(|gate| *gate != Gate::Commands(Vec::new()))
    }

    /// What must pass. There is nothing with `gate: none`, or with no gate.
    pub fn gate_commands(&self) -> &[String] {
        match &self.gate {
            Some(Gate::Commands(commands)) => commands,
            _ => &[],
        }
    }

    /// The next launch starts a new session, with the whole prompt.
    pub fn forget_session(&mut self) {
        (self.session_id, self.work.briefed, self.work.session_usd) = (None, false, 0.0);
    }

    /// Keeps millionths of a dollar, so that sums of tenths print as tenths.
    pub fn add_cost(&mut self, usd: f64) {
        self.cost_usd = Some(((self.cost_usd.unwrap_or(0.0) + usd) * 1e6).round() / 1e6);
    }

    /// What a parked job goes back to after an investigation.
    pub fn standing(&self) -> Parked {
        let Job { status, reason, error, log, .. } = self.clone();
        Parked { status, reason, error, log }
    }
}

/// What a job's next run does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Next {
    Agent,
    Land,
    Investigate,
}

/// A job's gate. In JSON it is a list of commands, one command, or `"none"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "GateForm", into = "GateForm")]
pub enum Gate {
    /// The person chose to land on the agent's word.
    None,
    Commands(Vec<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a list of commands, or \"none\"")]
enum GateForm {
    One(String),
    Many(Vec<String>),
}

impl From<GateForm> for Gate {
    fn from(form: GateForm) -> Gate {
        match form {
            GateForm::One(word) if word.trim().eq_ignore_ascii_case("none") => Gate::None,
            GateForm::One(command) => Gate::Commands(vec![command]),
            GateForm::Many(commands) => Gate::Commands(commands),
        }
    }
}

impl From<Gate> for GateForm {
    fn from(gate: Gate) -> GateForm {
        match gate {
            Gate::None => GateForm::One("none".into()),
            Gate::Commands(commands) => GateForm::Many(commands),
        }
    }
}

/// Rows leave out what has its default value.
fn unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The word that a plain enum is in JSON.
pub fn word(value: &impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(word)) => word,
        _ => String::new(),
    }
}
