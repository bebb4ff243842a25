//! The contents of `machine.json`: the state that all jobs share.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Commit, Job, JobId, Reason, RunId, Scope, Slug};
use crate::config::{Account, AgentKind};
use crate::util::stream::Object;
use crate::util::time::Time;

#[serde_with::apply(_ => #[serde(skip_serializing_if = "unset")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    pub paused: Option<Pause>,
    /// The pauses of single projects and jobs. They are kept here because only a supervisor may
    /// write a running job's row.
    pub pauses: Vec<ScopedPause>,
    /// Limits and outages. A hold is kept after its `until`, until the model has answered a job.
    pub holds: Vec<StoredHold>,
    /// The bases on which a project's gate has been green, or has failed just as a job's did.
    pub bases: Vec<Health>,
    /// The usage of the default `[agent]`.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub agent_usage: AgentUsage,
    /// The usage of each `[agents.NAME]`.
    pub agents: BTreeMap<String, AgentUsage>,
    /// Jobs that have failed for what turned out to be their agent's fault, and are to be queued again.
    #[serde(rename = "excused")]
    pub refunds_due: Vec<JobId>,
    /// When a run that an API key paid for last ended.
    pub billed_at: Option<Time>,
    /// The keys of the most recently counted launches, so that a takeover does not count one twice.
    pub counted: Vec<String>,
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub extra: Object,
}

/// One agent's spending, plan usage and recent failures.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "unset")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentUsage {
    /// Agent runs in a row that ended in an outage.
    pub failures: u32,
    /// The kind of agent that had those failures. Absent means any.
    pub failures_of: Option<AgentKind>,
    pub usage: Option<Usage>,
    /// The kind of agent that `usage` was read from. Absent means any.
    pub usage_of: Option<AgentKind>,
    /// Dollars by local day.
    pub spend: BTreeMap<Date, f64>,
    /// Tokens by local day, for the agents that count them.
    pub tokens: BTreeMap<Date, u64>,
    #[serde(rename = "alike")]
    pub failure_streak: Option<FailureStreak>,
}

/// Consecutive jobs that failed with the same message before doing anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FailureStreak {
    /// A digest of that message.
    #[serde(rename = "likeness")]
    pub fingerprint: String,
    pub jobs: Vec<JobId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub at: Time,
    /// Running jobs stop too.
    pub now: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScopedPause {
    #[serde(flatten)]
    pub scope: Scope,
    #[serde(flatten)]
    pub pause: Pause,
}

impl From<JobId> for Scope {
    fn from(JobId { project, slug }: JobId) -> Scope {
        Scope { project, slug: Some(slug) }
    }
}

impl Scope {
    pub fn covers(&self, job: &Job) -> bool {
        self.slug.as_ref().is_none_or(|slug| *slug == job.slug) && self.project == job.project()
    }
}

impl Machine {
    pub fn agent_usage(&self, agent: Account) -> Option<&AgentUsage> {
        agent.name.map_or(Some(&self.agent_usage), |name| self.agents.get(name))
    }

    pub fn usage_mut(&mut self, agent: Account) -> &mut AgentUsage {
        agent.name.map_or(&mut self.agent_usage, |name| self.agents.entry(name.into()).or_default())
    }

    pub fn is_paused(&self, job: &Job) -> bool {
        self.paused.is_some() || self.pauses.iter().any(|scoped| scoped.scope.covers(job))
    }

    /// The time of the latest `pause --now` that covers the job.
    pub fn stopped_at(&self, job: &Job) -> Option<Time> {
        let own = self.pauses.iter().filter(|scoped| scoped.scope.covers(job));
        let all = own.map(|scoped| scoped.pause).chain(self.paused);
        all.filter(|pause| pause.now).map(|pause| pause.at).max()
    }
}

/// A stored hold: on a project, or else on one agent or one of its models.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "unset")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredHold {
    pub reason: Reason,
    pub detail: String,
    pub until: Time,
    /// The kind of agent that met the trouble.
    pub agent: Option<AgentKind>,
    /// Absent for `[agent]`.
    pub agent_name: Option<String>,
    pub model: Option<String>,
    /// A job that names no model met the limit, so `model` is the one in the agent's own config.
    #[serde(default, skip_serializing_if = "unset")]
    pub is_agents_default: bool,
    pub project: Option<PathBuf>,
    /// How many times in a row the hold has been set. The back-off doubles each time.
    #[serde(default)]
    pub repeats: u32,
    /// The run that tests whether the trouble is over, now that the hold has expired.
    pub probe: Option<RunId>,
}

impl StoredHold {
    /// A hold on `agent`, or on no agent in particular.
    pub fn new(reason: Reason, detail: String, agent: Option<Account>, until: Time) -> StoredHold {
        let agent_name = agent.and_then(|agent| agent.name).map(String::from);
        let agent = agent.map(|agent| agent.kind);
        StoredHold {
            reason,
            detail,
            until,
            agent,
            agent_name,
            model: None,
            is_agents_default: false,
            project: None,
            repeats: 0,
            probe: None,
        }
    }

    /// Whether the hold applies to a job that asks for `model`, or leaves the choice to its agent.
    pub fn is_on_model(&self, model: Option<&str>) -> bool {
        let Some(held) = &self.model else { return true };
        // A name with no version is a family's, such as `opus`.
        let is_family = !held.contains(|c: char| c.is_ascii_digit());
        model.map(str::to_lowercase).map_or(self.is_agents_default, |model| {
            if is_family { model.contains(held) } else { model.ends_with(held) }
        })
    }

    /// Whether the hold applies to this agent. A project's hold applies to every agent.
    pub fn is_on(&self, agent: Account) -> bool {
        self.project.is_some()
            || (self.agent_name.as_deref() == agent.name
                && self.agent.is_none_or(|kind| kind == agent.kind))
    }
}

/// A reading of the plan's usage windows.
#[serde_with::apply(Option => #[serde(skip_serializing_if = "unset")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub five_hour: Option<Window>,
    pub seven_day: Option<Window>,
    /// The plan is charging extra.
    pub is_using_overage: bool,
    /// When the window that the reading is about resets.
    pub resets_at: Option<Time>,
    /// When the reading was taken.
    pub at: Option<Time>,
}

impl Usage {
    /// This reading, with any window that it lacks taken from `older`.
    pub fn or(&self, older: &Usage) -> Usage {
        let five_hour = self.five_hour.or(older.five_hour);
        Usage { five_hour, seven_day: self.seven_day.or(older.seven_day), ..self.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// The share used, from 0 to 1.
    pub utilization: f64,
    #[serde(default, skip_serializing_if = "unset")]
    pub resets_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// Where the gate runs.
    pub cwd: PathBuf,
    pub base: String,
    /// A digest of the gate's commands.
    pub gate: String,
    /// The last commit that the gate passed on, if it ever has.
    pub green: Option<Commit>,
    /// When that was, or else when the gate first failed.
    pub green_at: Time,
    #[serde(default, skip_serializing_if = "unset")]
    pub red: Option<RedBase>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RedBase {
    pub commit: Commit,
    /// Which command failed, and how.
    pub error: String,
    /// From `likeness::of`.
    #[serde(default, skip_serializing_if = "unset")]
    pub likeness: String,
    /// The first landed job after which the gate is red.
    #[serde(default, skip_serializing_if = "unset")]
    pub since: Option<Slug>,
    /// When the gate is due to be tried there again.
    pub until: Time,
    /// How many times in a row the gate was red. The wait doubles each time.
    pub repeats: u32,
}
