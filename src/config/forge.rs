//! The settings for pull requests, and the variables that hold a forge's token.

use std::env;
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;

use super::{Config, Land, Project};

pub const GITEA_TOKEN: &str = "GITEA_TOKEN";

/// Gitea's, and those that `gh help environment` lists.
const TOKEN_VARIABLES: [&str; 5] =
    [GITEA_TOKEN, "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

static WITHHOLDS_TOKENS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ForgeKind {
    Github,
    /// Gitea or Forgejo.
    #[serde(alias = "forgejo")]
    #[value(alias = "forgejo")]
    Gitea,
}

/// When we ask the forge to merge a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Merge {
    Never,
    Approved,
}

impl Config {
    /// Whether any project lands by pull request.
    pub fn has_pull_requests(&self) -> bool {
        self.all_settings().any(|project| project.land == Land::Pr)
    }

    /// If any project uses a forge, keeps its tokens from the jobs of every project.
    pub(super) fn withhold_forge_tokens(&self) {
        let uses_forge = self.all_settings().any(|it| it.land == Land::Pr || it.forge.is_some());
        WITHHOLDS_TOKENS.store(uses_forge, Ordering::Relaxed);
    }

    fn all_settings(&self) -> impl Iterator<Item = Project<'_>> {
        let tables = self.projects.all_overrides().chain([&self.project]);
        tables.map(|table| table.over(&self.project))
    }
}

/// The variables that no process of a job inherits, sandboxed or not.
pub fn withheld_variables() -> &'static [&'static str] {
    if WITHHOLDS_TOKENS.load(Ordering::Relaxed) { &TOKEN_VARIABLES } else { &[] }
}

/// The values of [`withheld_variables`], for a process that talks to the forge for the person.
pub fn forge_tokens() -> impl Iterator<Item = (&'static str, OsString)> {
    withheld_variables().iter().filter_map(|name| Some((*name, env::var_os(name)?)))
}
