//! `machine.json`: what holds for every job on this machine.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Reason, RunId};
use crate::base::time::Time;
use crate::config::AgentKind;
use crate::stream::Object;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    #[serde(skip_serializing_if = "unset")]
    pub paused: Option<Pause>,
    /// Limits and outages. One stays past its `until` until a job has had a reply.
    #[serde(skip_serializing_if = "unset")]
    pub holds: Vec<Stoppage>,
    /// Agent runs in a row that ended in an outage.
    #[serde(skip_serializing_if = "unset")]
    pub failures: u32,
    /// The agent that had those failures. Absent means the queue's.
    #[serde(skip_serializing_if = "unset")]
    pub failures_of: Option<AgentKind>,
    #[serde(skip_serializing_if = "unset")]
    pub usage: Option<Usage>,
    /// The agent whose plan that reading is of. Absent means the queue's.
    #[serde(skip_serializing_if = "unset")]
    pub usage_of: Option<AgentKind>,
    /// Dollars by local day.
    #[serde(skip_serializing_if = "unset")]
    pub spend: BTreeMap<Date, f64>,
    /// When a run that an API key paid for last ended.
    #[serde(skip_serializing_if = "unset")]
    pub billed_at: Option<Time>,
    /// The latest launches that this file has counted, so that a takeover counts none twice.
    #[serde(skip_serializing_if = "unset")]
    pub counted: Vec<String>,
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub at: Time,
    /// Running jobs stop too.
    pub now: bool,
}

/// A stored hold: on every job, unless it names an agent, a model or a project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stoppage {
    pub reason: Reason,
    pub detail: String,
    pub until: Time,
    /// The agent that met the trouble.
    #[serde(default, skip_serializing_if = "unset")]
    pub agent: Option<AgentKind>,
    #[serde(default, skip_serializing_if = "unset")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "unset")]
    pub project: Option<PathBuf>,
    /// How many times in a row it has been set; the back-off doubles with each.
    #[serde(default)]
    pub repeats: u32,
    /// The run that went first when it ended.
    #[serde(default, skip_serializing_if = "unset")]
    pub probe: Option<RunId>,
}

/// A reading of the plan's usage windows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    #[serde(skip_serializing_if = "unset")]
    pub five_hour: Option<Window>,
    #[serde(skip_serializing_if = "unset")]
    pub seven_day: Option<Window>,
    /// The plan is charging extra.
    pub is_using_overage: bool,
    /// When the window that the reading is about resets.
    #[serde(skip_serializing_if = "unset")]
    pub resets_at: Option<Time>,
    /// When it was taken.
    #[serde(skip_serializing_if = "unset")]
    pub at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// The share used, from 0 to 1.
    pub utilization: f64,
    #[serde(default, skip_serializing_if = "unset")]
    pub resets_at: Option<Time>,
}
