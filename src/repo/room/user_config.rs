//! What a room takes from the person's repository: its settings and its hooks.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::repo::git::{ConfigEntry, Repo, common_dir};

/// Settings that describe the layout of a repository. A room has its own values for them.
const LAYOUT: [&str; 7] = [
    "core.bare",
    "core.fsmonitor",
    "core.logallrefupdates",
    "core.repositoryformatversion",
    "core.splitindex",
    "core.worktree",
    "gc.auto",
];

const SHARED_EXTENSIONS: [&str; 3] =
    ["extensions.objectformat", "extensions.compatobjectformat", "extensions.partialclone"];

pub struct UserRepoConfig {
    /// What a room's config must say for git to act there as it does in their repository.
    pub settings: Vec<ConfigEntry>,
    /// The directory of the person's hooks.
    pub hooks: PathBuf,
    /// `core.hooksPath` is set, so a room needs no copy of the hooks.
    pub has_hooks_path: bool,
    /// The URL of each submodule that the person has cloned, and the path of that clone.
    pub mirrors: Vec<(String, PathBuf)>,
}

impl UserRepoConfig {
    pub fn read(repo: &Repo) -> Result<UserRepoConfig> {
        let config = repo.config()?;
        let modules = common_dir(&repo.dir).join("modules");
        let mirror = |(_, ConfigEntry { key, value }): &(String, ConfigEntry)| {
            let name = key.strip_prefix("submodule.")?.strip_suffix(".url")?;
            value.clone().zip(Some(modules.join(name)).filter(|clone| clone.is_dir()))
        };
        let settings = for_a_room(config.entries.clone()).into_iter();
        Ok(UserRepoConfig {
            settings: settings.map(|entry| anchored(entry, &repo.dir)).collect(),
            hooks: repo.hooks_dir()?,
            has_hooks_path: config.get("core.hookspath").is_some(),
            mirrors: config.entries.iter().filter_map(mirror).collect(),
        })
    }
}

/// A room reads the global files by itself, but an `includeIf "gitdir:..."` in them, which often
/// holds an identity, doesn't match there. So all from the first such line on is repeated.
fn for_a_room(all: Vec<(String, ConfigEntry)>) -> Vec<ConfigEntry> {
    let is_read_anyway = |(scope, setting): &(String, ConfigEntry)| {
        !matches!(&**scope, "local" | "worktree") && setting.section() != "includeif"
    };
    let is_shared = |setting: &ConfigEntry| match setting.section() {
        "include" | "includeif" => false,
        "extensions" => SHARED_EXTENSIONS.contains(&&*setting.key),
        _ => !LAYOUT.contains(&&*setting.key),
    };
    let own = all.into_iter().skip_while(is_read_anyway).filter(|(scope, _)| scope != "command");
    own.map(|(_, setting)| setting).filter(is_shared).collect()
}

/// A remote such as `../app.git` is found from the top of their checkout, which is not the room's.
fn anchored(setting: ConfigEntry, top: &Path) -> ConfigEntry {
    let is_url = setting.section() == "remote"
        && [".url", ".pushurl"].iter().any(|end| setting.key.ends_with(end));
    // A URL with a colon names a host, and a bare word may be one that `insteadOf` rewrites.
    let is_path = |url: &&str| is_url && !url.contains(':') && top.join(url).exists();
    match setting.value.as_deref().filter(is_path).filter(|url| !url.is_empty()) {
        Some(url) => ConfigEntry::new(&setting.key, top.join(url).to_string_lossy()),
        None => setting,
    }
}
