//! What a room takes from the person's repository: its settings and its hooks.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::expand_home;
use crate::repo::git::settings::{self, Setting};
use crate::repo::git::{Repo, common_dir};

/// These say where a repository is and how it is laid out, so a room has its own.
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

pub struct Persons {
    /// What a room's config must say for git to act there as it does in their repository.
    pub settings: Vec<Setting>,
    /// Their hooks, as their own checkout has them.
    pub hooks: PathBuf,
    /// `core.hooksPath` says where those are.
    pub has_hooks_path: bool,
    /// For each submodule that they have cloned, a setting that fetches it from that clone.
    pub mirrors: Vec<String>,
}

impl Persons {
    pub fn read(repo: &Repo) -> Result<Persons> {
        let all = settings::in_force(repo)?;
        let common = common_dir(&repo.dir);
        let hooks_path = all.iter().rev().find(|(_, setting)| setting.key == "core.hookspath");
        let hooks_path = hooks_path.and_then(|(_, setting)| setting.value.as_deref());
        let mirror = |(_, Setting { key, value }): &(String, Setting)| {
            let name = key.strip_prefix("submodule.")?.strip_suffix(".url")?;
            let clone = Some(common.join("modules").join(name)).filter(|clone| clone.is_dir())?;
            Some(format!("url.{}.insteadOf={}", clone.display(), value.as_ref()?))
        };
        Ok(Persons {
            hooks: hooks_path
                .map_or(common.join("hooks"), |it| repo.dir.join(expand_home(Path::new(it)))),
            has_hooks_path: hooks_path.is_some(),
            mirrors: all.iter().filter_map(mirror).collect(),
            settings: for_a_room(all).into_iter().map(|it| anchored(it, &repo.dir)).collect(),
        })
    }
}

/// A room reads the global files by itself, but an `includeIf "gitdir:..."` in them, which often
/// holds an identity, doesn't match there. So all from the first such line on is repeated.
fn for_a_room(all: Vec<(String, Setting)>) -> Vec<Setting> {
    let is_read_anyway = |(scope, setting): &(String, Setting)| {
        !matches!(&**scope, "local" | "worktree") && setting.section() != "includeif"
    };
    let is_shared = |setting: &Setting| match setting.section() {
        "include" | "includeif" => false,
        "extensions" => SHARED_EXTENSIONS.contains(&&*setting.key),
        _ => !LAYOUT.contains(&&*setting.key),
    };
    let own = all.into_iter().skip_while(is_read_anyway).filter(|(scope, _)| scope != "command");
    own.map(|(_, setting)| setting).filter(is_shared).collect()
}

/// A remote such as `../app.git` is found from the top of their checkout, which is not the room's.
fn anchored(setting: Setting, top: &Path) -> Setting {
    let is_url = setting.section() == "remote"
        && [".url", ".pushurl"].iter().any(|end| setting.key.ends_with(end));
    // With a colon it names a host. A bare word may be one that `insteadOf` rewrites.
    let is_path = |url: &&str| is_url && !url.contains(':') && top.join(url).exists();
    match setting.value.as_deref().filter(is_path).filter(|url| !url.is_empty()) {
        Some(url) => Setting::new(&setting.key, top.join(url).to_string_lossy()),
        None => setting,
    }
}
