//! One project's settings: `[projects."PATH"]` over `[project]` over the defaults.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Config;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    Worktree,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Land {
    Auto,
    Review,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Overrides {
    isolation: Option<Isolation>,
    land: Option<Land>,
    gate: Option<Vec<String>>,
    setup: Option<Vec<String>>,
    pub(super) copy: Option<Vec<PathBuf>>,
    pub(super) link: Option<Vec<PathBuf>>,
    slots: Option<usize>,
    publish: Option<Vec<String>>,
    investigate: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub struct Project<'a> {
    pub isolation: Isolation,
    pub land: Land,
    pub gate: &'a [String],
    /// Absent means chosen from the lock file.
    pub setup: Option<&'a [String]>,
    pub copy: &'a [PathBuf],
    /// Absent means the virtual environments, where there is no set-up.
    pub link: Option<&'a [PathBuf]>,
    /// Absent means `schedule.project_slots`.
    pub slots: Option<usize>,
    pub publish: &'a [String],
    pub investigate: bool,
}

impl Config {
    /// The settings of the project whose root is `root`.
    pub fn project(&self, root: &Path) -> Project<'_> {
        let all = &self.project;
        let own = self.projects.get(root).unwrap_or(all);
        Project {
            isolation: own.isolation.or(all.isolation).unwrap_or(Isolation::Worktree),
            land: own.land.or(all.land).unwrap_or(Land::Auto),
            gate: own.gate.as_deref().or(all.gate.as_deref()).unwrap_or_default(),
            setup: own.setup.as_deref().or(all.setup.as_deref()),
            copy: own.copy.as_deref().or(all.copy.as_deref()).unwrap_or_default(),
            link: own.link.as_deref().or(all.link.as_deref()),
            slots: own.slots.or(all.slots),
            publish: own.publish.as_deref().or(all.publish.as_deref()).unwrap_or_default(),
            investigate: own.investigate.or(all.investigate).unwrap_or(false),
        }
    }
}
