//! Why a job is in its status, and why a pending one waits.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::json::unset;
use super::{Slug, Status, word};
use crate::config::{AgentKind, TrustChange};
use crate::util::time::Time;

/// The code in a row's `reason` and in a hold's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{}", word(self))]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    // Completed.
    Landed,
    /// The job wrote its artifacts, and had no commit to land.
    Delivered,
    /// The task asked only for findings, and the agent gave them.
    Reported,
    AlreadySatisfied,
    /// A person merged the job's branch.
    Merged,
    /// The job's fix plan landed.
    Fixed,
    MarkedDone,

    // Sent back to the agent, and parked once its attempts are spent.
    GateRed,
    MergeConflict,
    UncommittedChanges,
    NoVerdict,
    MaxTurns,
    SharedPathCommitted,
    ArtifactMissing,
    ConflictMarkers,
    SecretCommitted,
    TestsWeakened,
    ReviewRejected,

    // Queued again by what happened to its pull request.
    CiRed,
    /// A member has asked for changes, or has answered the job's question.
    ChangesRequested,
    /// Someone else has pushed to the job's branch.
    BranchPushed,
    Reopened,

    // Parked.
    AgentFail,
    /// The agent asks what only a person can decide.
    Question,
    /// The task asked only for findings, but the agent changed files.
    ReportChanged,
    AgentError,
    JobTime,
    JobUsd,
    Interrupted,
    Idle,
    /// The agent printed more than `limits.log_mb`.
    Flooded,
    SilentNoOp,
    NoGate,
    /// The shell can't run one of the gate's commands, even on the base.
    GateBroken,
    /// The gate is red because the sandbox denied it a host or a path.
    SandboxDenied,
    AwaitingApproval,
    PublishFailed,
    BaseMoved,
    SubmoduleChanged,
    /// The work changes the project's `.sm.toml`.
    SettingsChanged,
    BlockedByForeignWip,
    Taken,

    // Not the job's fault: it waits and is tried again.
    RateLimited,
    Transient,
    Auth,
    Billing,
    LaunchFailed,
    SetupFailed,
    GitFailed,
    DiskFull,
    BaseMissing,
    BaseBusy,
    /// The project's gate has turned red on the base itself.
    BaseRed,
    LandingBlocked,
    LandingInterrupted,
    PrdUnreadable,
    /// The config's table for the job's project doesn't apply, or gives the job a gate that can't
    /// run.
    ConfigMismatch,
    /// The config demands a sandbox, and the system has none.
    NoSandbox,

    // Skipped, cancelled or quarantined.
    PrdMissing,
    Cancelled,
    Reverted,
    /// The job's pull request was closed.
    Closed,
    /// The job landed, and its base no longer has its commits.
    Gone,
    Draft,
    /// A PRD that appeared without a job.
    Unadopted,
    Imported,

    // Only ever a hold.
    Paused,
    UsageShare,
    Overage,
    DailyUsd,
    Hours,
    /// One job goes first after a limit or an outage.
    Probe,
    Dependency,
    UnresolvedDependency,
    DependencyCycle,
    Wave,
    /// Another job declares the same files, or has an earlier turn at them.
    Overlap,
    /// Too many finished jobs wait for the gate.
    LineFull,
    Slots,
    ProjectSlots,
    /// Another job is running in the same directory.
    InPlace,
    QuietMachine,
    Memory,
    Load,
    Battery,
    Disk,

    /// A reason set by a user's filter, or by another scheduler.
    #[serde(untagged)]
    Other(String),
}

/// A reason, and the sentence that goes with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Cause {
    pub reason: Reason,
    #[serde(default, skip_serializing_if = "unset")]
    pub detail: String,
    /// A command that fixes the problem. `detail` then ends with it too.
    #[serde(default, skip_serializing_if = "unset")]
    pub repair: Option<String>,
}

impl Cause {
    pub fn new(reason: Reason, detail: impl Into<String>) -> Cause {
        Cause { reason, detail: detail.into(), repair: None }
    }

    pub fn with_repair(self, command: String) -> Cause {
        Cause { detail: format!("{self}: {command}"), repair: Some(command), ..self }
    }

    /// An error that is not the job's fault, and makes the job wait with this reason.
    pub fn trouble(reason: Reason, detail: impl Into<String>) -> anyhow::Error {
        Cause::new(reason, detail).into()
    }

    /// The reason that [`Cause::trouble`] gave `error`. Any other error counts as git's.
    pub fn reason_of(error: &anyhow::Error) -> Reason {
        error.downcast_ref().map_or(Reason::GitFailed, |why: &Cause| why.reason.clone())
    }
}

/// Why a pending job waits. Any stage of the pipeline may set one.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "unset")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    pub reason: Reason,
    #[serde(default)]
    pub detail: String,
    pub until: Option<Time>,
    /// The job at the root of the chain that this one waits for.
    pub root_slug: Option<Slug>,
    /// Absent means the waiting job's own project. Boxed to keep `Hold` small, as it is often an
    /// `Err`.
    #[serde(skip)]
    pub root_project: Option<Box<PathBuf>>,
    pub root_status: Option<Status>,
    /// What was paused, where that is less than the queue.
    pub scope: Option<Scope>,
    /// The agent that is held, where the config has several.
    pub agent: Option<String>,
    #[serde(skip)]
    pub agent_kind: Option<AgentKind>,
    /// How the person's trust in the project's `.sm.toml` must change for the hold to end.
    #[serde(skip)]
    pub needs_trust: Option<Box<TrustChange>>,
    /// The job lacks a slot, but one more would not start it.
    #[serde(skip)]
    pub is_machine_full: bool,
}

/// A project, or one job of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Scope {
    pub project: PathBuf,
    #[serde(default, skip_serializing_if = "unset")]
    pub slug: Option<Slug>,
}

impl Hold {
    pub fn new(reason: Reason, detail: impl Into<String>) -> Hold {
        Hold {
            reason,
            detail: detail.into(),
            until: None,
            root_slug: None,
            root_project: None,
            root_status: None,
            scope: None,
            agent: None,
            agent_kind: None,
            needs_trust: None,
            is_machine_full: false,
        }
    }

    pub fn until(self, until: Time) -> Hold {
        Hold { until: Some(until), ..self }
    }

    /// Reads a value of any shape as a hold, because `.hold = "not today"` from a filter must not
    /// start the job.
    pub(super) fn from_anything<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Option<Hold>, D::Error> {
        let veto = |detail: String| Hold::new(Reason::Other("vetoed".into()), detail);
        Ok(match Value::deserialize(input)? {
            Value::Null | Value::Bool(false) => None,
            Value::String(detail) => Some(veto(detail)),
            other => Some(Hold::deserialize(&other).unwrap_or_else(|_| veto(other.to_string()))),
        })
    }
}
