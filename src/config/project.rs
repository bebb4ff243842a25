//! One project's settings: `[projects."PATH"]` over `[project]` over the defaults.

use std::collections::BTreeSet;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use glob::Pattern;
use serde::{Deserialize, Deserializer, Serialize};

use super::forge::{ForgeKind, Merge};
use super::network::Destination;
use super::paths::expand_home;
use crate::util::time::deserialize_duration;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    Worktree,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Land {
    Auto,
    Review,
    /// By a pull request.
    Pr,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Project"))]
#[serde(deny_unknown_fields)]
pub(super) struct Overrides {
    isolation: Option<Isolation>,
    land: Option<Land>,
    base: Option<String>,
    forge: Option<ForgeKind>,
    merge: Option<Merge>,
    #[serde(default, deserialize_with = "lines_or_list")]
    gate: Option<Vec<String>>,
    gate_always: Option<bool>,
    #[serde(default, deserialize_with = "lines_or_list")]
    setup: Option<Vec<String>>,
    #[serde(default, deserialize_with = "lines_or_list")]
    pub(super) copy: Option<Vec<PathBuf>>,
    #[serde(default, deserialize_with = "lines_or_list")]
    pub(super) link: Option<Vec<PathBuf>>,
    slots: Option<usize>,
    gate_slots: Option<NonZeroU8>,
    gate_retries: Option<u32>,
    #[serde(default, deserialize_with = "some_duration")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    mutation_time: Option<Duration>,
    avoid_overlap: Option<bool>,
    union_paths: Option<Vec<Glob>>,
    warm_rooms: Option<usize>,
    stack: Option<bool>,
    publish: Option<Vec<String>>,
    landing_hooks: Option<bool>,
    investigate: Option<bool>,
    reviewer: Option<Reviewer>,
    reviewer_agent: Option<String>,
    reviewer_model: Option<String>,
    skip_rules: Option<Vec<Rule>>,
    test_paths: Option<Vec<Glob>>,
    pub(super) sandbox: Option<SandboxMode>,
    #[serde(default, deserialize_with = "lines_or_list")]
    sandbox_write: Option<Vec<PathBuf>>,
    #[serde(default, deserialize_with = "lines_or_list")]
    sandbox_read: Option<Vec<PathBuf>>,
    #[serde(default, deserialize_with = "lines_or_list")]
    sandbox_hide: Option<Vec<PathBuf>>,
    #[serde(default, deserialize_with = "lines_or_list")]
    network: Option<Vec<Destination>>,
    #[serde(default, deserialize_with = "lines_or_list")]
    pass_env: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Project<'a> {
    pub isolation: Isolation,
    pub land: Land,
    /// The base of a new task that names none. `None` means the branch that is checked out.
    pub base: Option<&'a str>,
    /// `None` is enough for github.com.
    pub forge: Option<ForgeKind>,
    pub merge: Merge,
    pub gate: &'a [String],
    pub gate_always: bool,
    /// `None` means commands chosen from the lock files.
    pub setup: Option<&'a [String]>,
    pub copy: &'a [PathBuf],
    /// `None` means the virtual environments, if there is no set-up.
    pub link: Option<&'a [PathBuf]>,
    /// `None` means `schedule.project_slots`.
    pub slots: Option<usize>,
    /// `None` leaves it to `repo::confine::gates_at_once`.
    pub gate_slots: Option<NonZeroU8>,
    pub gate_retries: u32,
    /// The time for a job's runs of the gate with its source undone or mutated.
    pub mutation_time: Duration,
    pub avoid_overlap: bool,
    pub union_paths: &'a [Glob],
    pub warm_rooms: usize,
    stack: bool,
    pub publish: &'a [String],
    /// Whether a fast-forward runs the person's hooks.
    pub landing_hooks: bool,
    pub investigate: bool,
    /// `None` means `doubtful`, unless the agent is a `command`.
    pub reviewer: Option<Reviewer>,
    /// `None` means the agent that wrote the work; likewise for `reviewer_model`.
    pub reviewer_agent: Option<&'a str>,
    pub reviewer_model: Option<&'a str>,
    skip_rules: &'a [Rule],
    pub test_paths: &'a [Glob],
    pub sandbox: SandboxMode,
    /// The project's own table, then `[project]`.
    tables: [&'a Overrides; 2],
}

impl Project<'_> {
    pub fn stacks(&self) -> bool {
        self.stack
    }

    pub fn has_rule(&self, rule: Rule) -> bool {
        !self.skip_rules.contains(&rule)
    }

    /// A project's lists add to those of `[project]`, so that setting `sandbox_hide` never unhides
    /// a path. But a project with a `network` of its own is open only if that says so.
    pub fn sandbox_config(&self) -> SandboxConfig {
        fn both<T: Clone + Ord>(lists: [&Option<Vec<T>>; 2]) -> Vec<T> {
            BTreeSet::from_iter(lists.into_iter().flatten().flatten().cloned())
                .into_iter()
                .collect()
        }
        let paths = |list: fn(&Overrides) -> &Option<Vec<PathBuf>>| {
            let mut paths = both(self.tables.map(list));
            paths.retain(|path| !path.as_os_str().is_empty());
            paths
        };
        let mut network = both(self.tables.map(|table| &table.network));
        if let Some(own) = &self.tables[0].network {
            network.retain(|entry| !entry.is_open() || own.contains(entry));
        }
        SandboxConfig {
            write: paths(|table| &table.sandbox_write),
            read: paths(|table| &table.sandbox_read),
            hide: paths(|table| &table.sandbox_hide),
            network,
            pass_env: both(self.tables.map(|table| &table.pass_env)),
        }
    }
}

impl Overrides {
    /// Resolves these settings, taking each missing key from `all` and then from the defaults.
    pub(super) fn over<'a>(&'a self, all: &'a Overrides) -> Project<'a> {
        Project {
            isolation: self.isolation.or(all.isolation).unwrap_or(Isolation::Worktree),
            land: self.land.or(all.land).unwrap_or(Land::Auto),
            base: self.base.as_deref().or(all.base.as_deref()).filter(|base| !base.is_empty()),
            forge: self.forge.or(all.forge),
            merge: self.merge.or(all.merge).unwrap_or(Merge::Never),
            gate: self.gate.as_deref().or(all.gate.as_deref()).unwrap_or_default(),
            gate_always: self.gate_always.or(all.gate_always).unwrap_or(true),
            setup: self.setup.as_deref().or(all.setup.as_deref()),
            copy: self.copy.as_deref().or(all.copy.as_deref()).unwrap_or_default(),
            link: self.link.as_deref().or(all.link.as_deref()),
            slots: self.slots.or(all.slots),
            gate_slots: self.gate_slots.or(all.gate_slots),
            gate_retries: self.gate_retries.or(all.gate_retries).unwrap_or(1),
            mutation_time: self
                .mutation_time
                .or(all.mutation_time)
                .unwrap_or(Duration::from_secs(600)),
            avoid_overlap: self.avoid_overlap.or(all.avoid_overlap).unwrap_or(true),
            union_paths: self
                .union_paths
                .as_deref()
                .or(all.union_paths.as_deref())
                .unwrap_or_default(),
            warm_rooms: self.warm_rooms.or(all.warm_rooms).unwrap_or(3),
            stack: self.stack.or(all.stack).unwrap_or(true),
            publish: self.publish.as_deref().or(all.publish.as_deref()).unwrap_or_default(),
            landing_hooks: self.landing_hooks.or(all.landing_hooks).unwrap_or(false),
            investigate: self.investigate.or(all.investigate).unwrap_or(false),
            reviewer: self.reviewer.or(all.reviewer),
            reviewer_agent: self.reviewer_agent.as_deref().or(all.reviewer_agent.as_deref()),
            reviewer_model: self.reviewer_model.as_deref().or(all.reviewer_model.as_deref()),
            skip_rules: self
                .skip_rules
                .as_deref()
                .or(all.skip_rules.as_deref())
                .unwrap_or_default(),
            test_paths: self
                .test_paths
                .as_deref()
                .or(all.test_paths.as_deref())
                .unwrap_or_default(),
            sandbox: self.sandbox.or(all.sandbox).unwrap_or(SandboxMode::On),
            tables: [self, all],
        }
    }
}

/// A list, or a string whose lines are its items.
fn lines_or_list<'de, D: Deserializer<'de>, T: FromStr<Err: std::fmt::Display>>(
    input: D,
) -> Result<Option<Vec<T>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Form {
        Lines(String),
        List(Vec<String>),
    }
    let items = match Form::deserialize(input)? {
        Form::Lines(text) => text.trim_end().lines().map(String::from).collect(),
        Form::List(items) => items,
    };
    let parse = |item: &String| item.parse().map_err(serde::de::Error::custom);
    items.iter().map(parse).collect::<Result<_, _>>().map(Some)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Rule {
    TestsWeakened,
    ConflictMarkers,
    SecretCommitted,
    CheckSilenced,
    AnswerFaked,
    TaskNotKept,
}

fn some_duration<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    deserialize_duration(input).map(Some)
}

/// When a second agent judges a job's work.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Reviewer {
    Doubtful,
    Always,
    Never,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(pub Pattern);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Glob, String> {
        let glob = Pattern::new(text.trim_start_matches("./"));
        glob.map(Glob).map_err(|error| format!("{text:?} is no glob: {}", error.msg))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum SandboxMode {
    Off,
    /// Jobs wait where the system can't confine them.
    On,
    /// Jobs run unconfined where the system can't confine them.
    Auto,
}

impl TryFrom<toml::Value> for SandboxMode {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match (value.as_bool(), value.as_str()) {
            (Some(true), _) => Ok(SandboxMode::On),
            (Some(false), _) => Ok(SandboxMode::Off),
            (_, Some("auto")) => Ok(SandboxMode::Auto),
            _ => Err("expected true, false or \"auto\""),
        }
    }
}

/// What a person adds to the sandbox's own rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxConfig {
    pub write: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub hide: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub network: Vec<Destination>,
    #[serde(rename = "passEnv", skip_serializing_if = "Vec::is_empty")]
    pub pass_env: Vec<String>,
}

impl SandboxConfig {
    /// Makes each path absolute. A relative one starts at `directory`.
    pub fn anchored(mut self, directory: &Path) -> SandboxConfig {
        for path in self.write.iter_mut().chain(&mut self.read).chain(&mut self.hide) {
            *path = directory.join(expand_home(path));
        }
        self
    }

    pub fn is_open(&self) -> bool {
        self.network.iter().any(Destination::is_open)
    }
}

/// Whether one of the `patterns` of `pass_env` matches a variable's name.
pub fn is_passed(patterns: &[String], name: &str) -> bool {
    let matches = |it: &str| it.contains('*') && Pattern::new(it).is_ok_and(|it| it.matches(name));
    patterns.iter().any(|it| it == name || matches(it))
}
