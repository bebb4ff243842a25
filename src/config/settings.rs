//! The tables of the config, and their defaults.

use std::path::Path;
use std::time::Duration;

use jiff::ZonedDateTime;
use jiff::civil::Time as Clock;
use serde::Deserialize;

use super::agents::{Agent, NamedAgents};
use super::phone::Phone;
use super::project::{Overrides, Project, Reviewer, SandboxMode};
use super::tables::{ProjectTable, Tables};
use crate::util::text::clip;
use crate::util::time::{Time, deserialize_duration};

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub notify: Vec<String>,
    pub notify_digest: bool,
    pub notify_on: NotifyOn,
    pub phone: Phone,
    pub schedule: Schedule,
    pub machine: Capacity,
    pub agent: Agent,
    pub(super) agents: NamedAgents,
    pub limits: Limits,
    pub retention: Retention,
    pub kg: Kg,
    pub(super) project: Overrides,
    pub projects: Tables,
}

impl Config {
    /// The settings of the project whose root is `root`.
    pub fn project(&self, root: &Path) -> Project<'_> {
        self.projects.overrides(root).unwrap_or(&self.project).over(&self.project)
    }

    /// Whether `notify` or the phone gets a digest when the queue has drained.
    pub fn sends_digest(&self) -> bool {
        self.notify_digest || self.phone.url.is_some()
    }

    /// `[agent]`, then the others by name.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        [&self.agent].into_iter().chain(&self.agents.0)
    }

    /// The agent of this name or, with none, `[agent]`.
    pub fn agent_named(&self, name: Option<&str>) -> Option<&Agent> {
        self.agents().find(|agent| name.is_none_or(|name| name == agent.name))
    }

    /// A message that no agent has this name, which lists those that exist.
    pub fn no_agent(&self, name: &str) -> String {
        let known: Vec<_> = self.agents().map(|agent| &*agent.name).collect();
        format!("there is no agent `{}`; the config has {}", clip(name, 60), known.join(", "))
    }

    /// A copy of this config in which `agent` is `[agent]` and there are no others.
    pub fn running(&self, agent: &Agent) -> Config {
        let agent = Agent { fallback: Vec::new(), escalate: Vec::new(), ..agent.clone() };
        Config { agent, agents: NamedAgents::default(), ..self.clone() }
    }

    /// When to review. A `command` agent may not know how, so it reviews only if the user asks for
    /// that.
    pub fn reviewer(&self, root: &Path, author: Option<&str>) -> Reviewer {
        let project = self.project(root);
        let mut asked = self.agent_named(author).into_iter().chain([&self.agent]);
        let can_review = project.reviewer_agent.is_some()
            || asked.any(|agent| agent.kind.profile().follows_protocol);
        project.reviewer.unwrap_or(if can_review { Reviewer::Always } else { Reviewer::Never })
    }

    /// `[project]`'s own `sandbox`, if it has one.
    pub fn sandbox(&self) -> Option<SandboxMode> {
        self.project.sandbox
    }

    /// The headings of the tables that choose `mode`. `[project]` does so by default too.
    pub fn tables_with_sandbox(&self, mode: SandboxMode) -> Vec<String> {
        let is_usual = self.sandbox().unwrap_or(SandboxMode::On) == mode;
        let chooses = |table: &&ProjectTable| table.overrides.sandbox == Some(mode);
        let own = self.projects.iter().filter(chooses).map(ProjectTable::heading);
        is_usual.then(|| "[project]".to_owned()).into_iter().chain(own).collect()
    }

    /// Every `gate` and `setup`, each with a description for messages.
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

/// What the person wants to hear of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum NotifyOn {
    /// Also the jobs that complete
    #[default]
    All,
    /// Only what waits for a person
    NeedsYou,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// A job starts once its dependencies are completed; its group is only a priority
    Dependencies,
    /// As well, only a project's lowest pending group may start
    Groups,
}

/// The `[machine]` table.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Machine"))]
#[serde(default, deny_unknown_fields)]
pub struct Capacity {
    /// Absent means a default that depends on the machine's memory; likewise for `job_mb`.
    pub reserve_mb: Option<u64>,
    pub job_mb: Option<u64>,
    pub max_load_per_core: f64,
    pub min_disk_mb: u64,
    /// In percent.
    #[serde(deserialize_with = "percent")]
    pub min_battery: u8,
    pub keep_awake: bool,
}

fn percent<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    let percent = u8::deserialize(input).ok().filter(|percent| *percent <= 100);
    percent.ok_or_else(|| serde::de::Error::custom("expected a whole percentage, from 0 to 100"))
}

impl Default for Capacity {
    fn default() -> Self {
        Capacity {
            reserve_mb: None,
            job_mb: None,
            max_load_per_core: 0.85,
            min_disk_mb: 1000,
            min_battery: 0,
            keep_awake: true,
        }
    }
}

#[serde_with::apply(Duration => #[serde(deserialize_with = "deserialize_duration")])]
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub attempts: u32,
    pub interruptions: u32,
    pub idle: Duration,
    pub after_result: Duration,
    pub job_time: Duration,
    pub log_mb: u64,
    pub job_usd: Option<f64>,
    pub daily_usd: Option<f64>,
    pub five_hour_share: f64,
    pub weekly_share: f64,
    pub overage: bool,
    pub reset_margin: Duration,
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

#[serde_with::apply(Duration => #[serde(deserialize_with = "deserialize_duration")])]
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub history_after: Duration,
    pub runs_max_age: Duration,
    pub runs_keep: usize,
}

impl Default for Retention {
    fn default() -> Self {
        Retention { history_after: 7 * DAY, runs_max_age: 14 * DAY, runs_keep: 3 }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Kg {
    pub extractor: Extractor,
    /// Whether jobs and `sm-plan` are given the history of their files.
    pub context: bool,
    /// Whether that history may quote the user's own prompts.
    pub share_prompts: bool,
}

impl Default for Kg {
    fn default() -> Kg {
        Kg { extractor: Extractor::default(), context: true, share_prompts: false }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Extractor {
    /// A small model, through Claude Code
    #[default]
    Claude,
    /// No model: identifiers, paths, names and repeated phrases
    Lexical,
}

/// `schedule.hours`: the part of each day, in local time, in which jobs may start.
#[derive(Clone, Copy, Debug, Deserialize, derive_more::Display)]
#[display("{}-{}", from.strftime("%H:%M"), to.strftime("%H:%M"))]
#[serde(try_from = "String")]
pub struct Hours {
    from: Clock,
    to: Clock,
}

impl Hours {
    /// When the hours next open, or `None` while they are open.
    pub fn next_opening(&self, now: &ZonedDateTime) -> Option<Time> {
        let started = now.time() >= self.from;
        let ended = now.time() >= self.to;
        let open = if self.from < self.to { started && !ended } else { started || !ended };
        if open {
            return None;
        }
        let day = if started { now.date().tomorrow().ok()? } else { now.date() };
        let opening = day.to_datetime(self.from).to_zoned_datetime(now.time_zone().clone()).ok()?;
        Some(Time(opening.timestamp()))
    }
}

impl TryFrom<String> for Hours {
    type Error = String;

    fn try_from(text: String) -> Result<Hours, String> {
        let clock = |text: &str| match text.trim() {
            "24:00" => Some(Clock::midnight()),
            text => Clock::strptime("%H:%M", text).ok(),
        };
        text.split_once(['-', '–'])
            .and_then(|(from, to)| Some(Hours { from: clock(from)?, to: clock(to)? }))
            .ok_or_else(|| format!("`{text}` is not a span of hours such as \"22:00-07:00\""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_may_cross_midnight_and_follow_the_zone() {
        let cases = [
            ("22:00-07:00", "23:00", None),
            ("22:00-07:00", "06:59", None),
            ("22:00-07:00", "07:00", Some("2026-07-13T20:00:00Z")),
            ("9:00-17:00", "12:00", None),
            ("9:00-17:00", "18:00", Some("2026-07-14T07:00:00Z")),
            ("00:00-24:00", "18:00", None),
        ];
        for (hours, clock, opening) in cases {
            let now = format!("2026-07-13T{clock}[+02:00]").parse().unwrap();
            let found = Hours::try_from(hours.to_owned()).unwrap().next_opening(&now);
            assert_eq!(found, opening.map(|time| time.parse().unwrap()), "{hours} at {clock}");
        }
    }
}
