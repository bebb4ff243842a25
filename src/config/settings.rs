//! The tables of the config, and their defaults.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::checks::Reviewer;
use super::hours::Hours;
use super::project::{Overrides, Project};
use super::sandbox::SandboxMode;
use super::tables::{Table, Tables};
use crate::base::time::deserialize_duration;

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub notify: Vec<String>,
    pub schedule: Schedule,
    pub machine: Capacity,
    pub agent: Agent,
    pub limits: Limits,
    pub retention: Retention,
    pub kg: Kg,
    pub(super) project: Overrides,
    pub projects: Tables,
}

impl Config {
    /// The settings of the project whose root is `root`.
    pub fn project(&self, root: &Path) -> Project<'_> {
        let own = self.projects.of(root).next().map(|table| &table.overrides);
        own.unwrap_or(&self.project).over(&self.project)
    }

    /// A `command` may not know what a review is, so it is asked only where the person says so.
    pub fn reviewer(&self, root: &Path) -> Reviewer {
        self.project(root).reviewer.unwrap_or(match self.agent.kind {
            AgentKind::Claude => Reviewer::Doubtful,
            AgentKind::Command => Reviewer::Never,
        })
    }

    /// `[project]`'s own `sandbox`, if it has one.
    pub fn sandbox(&self) -> Option<SandboxMode> {
        self.project.over(&self.project).sandbox
    }

    /// The headings of the tables that choose `mode`. `[project]` does so by default too.
    pub fn tables_with_sandbox(&self, mode: SandboxMode) -> Vec<String> {
        let is_usual = self.sandbox().unwrap_or(SandboxMode::Off) == mode;
        let chooses = |table: &&Table| table.overrides.over(&table.overrides).sandbox == Some(mode);
        let own = self.projects.iter().filter(chooses).map(Table::heading);
        is_usual.then(|| "[project]".to_owned()).into_iter().chain(own).collect()
    }

    /// Every `gate` and `setup`, each with words that say which it is.
    pub fn shell_lines(&self) -> Vec<(String, &[String])> {
        let own = self.projects.iter().map(|table| (table.heading(), &table.overrides));
        let mut found = Vec::new();
        for (heading, overrides) in [("[project]".to_owned(), &self.project)].into_iter().chain(own)
        {
            let settings = overrides.over(overrides);
            found.push((format!("the gate of {heading}"), settings.gate));
            found.push((format!("the setup of {heading}"), settings.setup.unwrap_or_default()));
        }
        found
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Schedule {
    pub slots: usize,
    pub project_slots: usize,
    pub order: Order,
    pub hours: Option<Hours>,
}

impl Default for Schedule {
    fn default() -> Self {
        Schedule { slots: 3, project_slots: 2, order: Order::Dependencies, hours: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// A job starts once its dependencies are completed; its group is only a priority
    Dependencies,
    /// As well, only a project's lowest pending group may start
    Groups,
}

/// The `[machine]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capacity {
    /// Absent means a default that depends on the machine's memory; likewise `job_mb`.
    pub reserve_mb: Option<u64>,
    pub job_mb: Option<u64>,
    pub max_load_per_core: f64,
    pub min_disk_mb: u64,
}

impl Default for Capacity {
    fn default() -> Self {
        Capacity { reserve_mb: None, job_mb: None, max_load_per_core: 0.85, min_disk_mb: 1000 }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub kind: AgentKind,
    pub command: Vec<String>,
    pub launcher: Vec<String>,
    pub model: String,
    pub permission_mode: String,
    pub billing: Billing,
}

impl Default for Agent {
    fn default() -> Self {
        Agent {
            kind: AgentKind::Claude,
            command: vec!["claude".into()],
            launcher: Vec::new(),
            model: "sonnet".into(),
            permission_mode: "bypassPermissions".into(),
            billing: Billing::Subscription,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Claude,
    Command,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Billing {
    Subscription,
    Api,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub attempts: u32,
    pub interruptions: u32,
    #[serde(deserialize_with = "deserialize_duration")]
    pub idle: Duration,
    #[serde(deserialize_with = "deserialize_duration")]
    pub after_result: Duration,
    #[serde(deserialize_with = "deserialize_duration")]
    pub job_time: Duration,
    pub log_mb: u64,
    pub job_usd: Option<f64>,
    pub daily_usd: Option<f64>,
    pub five_hour_share: f64,
    pub weekly_share: f64,
    pub overage: bool,
    #[serde(deserialize_with = "deserialize_duration")]
    pub reset_margin: Duration,
    #[serde(deserialize_with = "deserialize_duration")]
    pub backoff: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            attempts: 3,
            interruptions: 5,
            idle: 20 * MINUTE,
            after_result: Duration::from_secs(90),
            job_time: 4 * 60 * MINUTE,
            log_mb: 500,
            job_usd: None,
            daily_usd: None,
            five_hour_share: 0.9,
            weekly_share: 0.8,
            overage: false,
            reset_margin: Duration::from_secs(30),
            backoff: MINUTE,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(deserialize_with = "deserialize_duration")]
    pub history_after: Duration,
    #[serde(deserialize_with = "deserialize_duration")]
    pub runs_max_age: Duration,
    pub runs_keep: usize,
}

impl Default for Retention {
    fn default() -> Self {
        Retention { history_after: 7 * DAY, runs_max_age: 14 * DAY, runs_keep: 3 }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kg {
    pub extractor: Extractor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Extractor {
    /// A small model, through Claude Code
    #[default]
    Claude,
    /// No model: identifiers, paths, names and repeated phrases
    Lexical,
}
