//! Matches each `[projects."PATH"]` table to its project.
//!
//! A table applies only to the project whose root it names. A near miss holds the project's jobs,
//! rather than being guessed at or ignored: the table may be all that keeps a job from landing.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::paths::expand_home;
use super::project::Overrides;
use super::shared_file::{SHARED_FILE, SharedSettings, TRUST_COMMAND, Trusted, TrustedCopy};

#[derive(Clone, Debug)]
pub(super) struct ProjectTable {
    /// PATH as it was written.
    pub key: String,
    pub overrides: Overrides,
    /// PATH with no `~` and, if it exists, no symbolic link.
    path: PathBuf,
    found: PathKind,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(with = "BTreeMap<String, Overrides>", inline)
)]
#[serde(from = "BTreeMap<String, Overrides>")]
pub struct Tables {
    own: Vec<ProjectTable>,
    /// The trusted `.sm.toml` files, by project root.
    shared: BTreeMap<PathBuf, SharedSettings>,
}

impl From<BTreeMap<String, Overrides>> for Tables {
    /// Each path is assumed to be a repository's root until `locate` checks the disk.
    fn from(tables: BTreeMap<String, Overrides>) -> Tables {
        let table = |(key, overrides): (String, Overrides)| ProjectTable {
            path: PathBuf::from(&key),
            found: PathKind::Repository,
            key,
            overrides,
        };
        Tables { own: tables.into_iter().map(table).collect(), shared: BTreeMap::new() }
    }
}

impl Tables {
    pub(super) fn locate(&mut self) {
        for table in &mut self.own {
            (table.path, table.found) = locate(&table.path);
        }
    }

    /// Adds the settings of each trusted `.sm.toml`. `config` is the user's whole config.
    pub(super) fn add_trusted(&mut self, trusted: &Trusted, config: &toml::Table) -> Result<()> {
        let keys = |table: Option<&toml::Value>| {
            table.and_then(|it| it.as_table().cloned()).unwrap_or_default()
        };
        let all = keys(config.get("project"));
        for (project, copy) in &trusted.0 {
            let own = self.of(project).next().and_then(|own| config.get("projects")?.get(&own.key));
            self.shared.insert(project.clone(), SharedSettings::of(copy, &all, &keys(own))?);
        }
        Ok(())
    }

    /// The settings of `project` that override `[project]`.
    pub(super) fn overrides(&self, project: &Path) -> Option<&Overrides> {
        let shared = self.shared.get(project).map(|shared| &shared.overrides);
        shared.or_else(|| self.of(project).next().map(|table| &table.overrides))
    }

    /// The settings of every project that has a table or a trusted `.sm.toml`.
    pub(super) fn all_overrides(&self) -> impl Iterator<Item = &Overrides> {
        let shared = self.shared.values().map(|shared| &shared.overrides);
        self.own.iter().map(|table| &table.overrides).chain(shared)
    }

    /// The keys of a trusted `.sm.toml` that the user's config overrides.
    pub fn overruled(&self, project: &Path) -> &[String] {
        self.shared.get(project).map_or(&[], |shared| &shared.overruled)
    }

    /// Whether the value of `key` for `project` comes from its `.sm.toml`.
    pub fn is_shared(&self, project: &Path, key: &str) -> bool {
        self.shared.get(project).is_some_and(|shared| shared.applied.iter().any(|it| it == key))
    }

    /// A message if `project` has a `.sm.toml` that was never trusted. Reads the disk.
    pub fn untrusted(&self, project: &Path) -> Option<String> {
        let file = project.join(SHARED_FILE);
        (!self.shared.contains_key(project) && file.exists()).then(|| {
            format!(
                "{} is not used until you read it, and run `{TRUST_COMMAND}` there",
                file.display()
            )
        })
    }

    /// The `.sm.toml` of `project` that the user has trusted.
    pub fn trusted(&self, project: &Path) -> Option<&TrustedCopy> {
        self.shared.get(project).map(|shared| &shared.copy)
    }

    /// A message if the trusted `.sm.toml` of `project` can't be used.
    pub fn unusable(&self, project: &Path) -> Option<String> {
        self.shared.get(project)?.fault.clone()
    }

    /// The path of the table whose heading a message quotes.
    pub fn quoted_in(&self, message: &str) -> Option<&Path> {
        self.iter().find(|table| message.contains(&table.heading())).map(|table| &*table.path)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &ProjectTable> + Clone {
        self.own.iter()
    }

    /// The tables that name `project`.
    pub(super) fn of(&self, project: &Path) -> impl Iterator<Item = &ProjectTable> {
        // Lengths rule out most paths far more quickly than their components do.
        let length = project.components().as_path().as_os_str().len();
        self.iter().filter(move |table| {
            table.path.components().as_path().as_os_str().len() == length && table.path == project
        })
    }

    /// Why the jobs of `project` must wait: a table seems to be meant for it, and doesn't apply,
    /// or its trusted `.sm.toml` can't be used.
    pub fn mismatch(&self, project: &Path) -> Option<String> {
        self.unusable(project).or_else(|| self.near_miss(project))
    }

    fn near_miss(&self, project: &Path) -> Option<String> {
        let mut own = self.of(project);
        let first = own.next();
        if let Some((first, second)) = first.zip(own.next()) {
            return Some(duplicate_message(first, second));
        }
        self.iter().find_map(|table| {
            let how = table.near_miss(project, first.is_some())?;
            Some(format!(
                "{} in the config {how}, so its settings don't apply; name the project as [projects.{:?}]",
                table.heading(),
                project
            ))
        })
    }

    /// For each table that applies to no project, the one that it seems meant for, and a message. A
    /// directory outside git counts as a project only if it `has_jobs`.
    pub fn unmatched(&self, has_jobs: impl Fn(&Path) -> bool) -> Vec<(&Path, String)> {
        let fault = |table: &ProjectTable| {
            let why = match &table.found {
                PathKind::Repository => None,
                PathKind::Directory if has_jobs(&table.path) => None,
                PathKind::Directory => Some("it is outside git, and has had no job".to_owned()),
                PathKind::Missing => Some("there is no such directory".to_owned()),
                PathKind::Near { project, how } => Some(format!("it {how} {}", project.display())),
            };
            match why {
                Some(why) => Some(format!("{} matches no repository: {why}", table.heading())),
                None => {
                    let first = self.of(&table.path).next()?;
                    (first.key != table.key).then(|| duplicate_message(first, table))
                }
            }
        };
        self.iter().filter_map(|table| Some((table.meant_project(), fault(table)?))).collect()
    }
}

impl ProjectTable {
    pub fn heading(&self) -> String {
        format!("[projects.{:?}]", self.key)
    }

    fn meant_project(&self) -> &Path {
        if let PathKind::Near { project, .. } = &self.found { project } else { &self.path }
    }

    /// Describes how this table nearly names `project`. If the project has its own table, only the
    /// surest cases count.
    fn near_miss(&self, project: &Path, has_own_table: bool) -> Option<String> {
        let path = &self.path;
        let how = match &self.found {
            _ if path == project => return None,
            PathKind::Near { project: meant, how } if meant == project => how,
            _ if has_own_table => return None,
            // A bare repository that is kept in a hidden folder, with its worktrees beside it.
            PathKind::Repository if project == path.join(".bare") => "is the folder above",
            PathKind::Repository => return None,
            PathKind::Directory if project.starts_with(path) => "is a folder above",
            PathKind::Directory if path.starts_with(project) => "is a folder inside",
            PathKind::Directory => return None,
            _ if is_typo_of(path, project) => "is nearly the path of",
            _ if is_glob_for(path, project) => "is a pattern, not the path of",
            _ => return None,
        };
        Some(format!("{how} this project"))
    }
}

fn duplicate_message(first: &ProjectTable, second: &ProjectTable) -> String {
    format!(
        "{} and {} in the config name one project; merge them",
        first.heading(),
        second.heading()
    )
}

fn is_typo_of(path: &Path, project: &Path) -> bool {
    let [path, project] = [path, project].map(|path| path.to_string_lossy().to_lowercase());
    let path = path.trim_end().trim_end_matches('/').trim_end_matches(".git");
    path.len().abs_diff(project.len()) <= 4 && strsim::osa_distance(path, &project) <= 1
}

fn is_glob_for(path: &Path, project: &Path) -> bool {
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']));
    pattern.and_then(|text| glob::Pattern::new(text).ok()).is_some_and(|p| p.matches_path(project))
}

#[derive(Clone, Debug, PartialEq)]
enum PathKind {
    /// A repository's root.
    Repository,
    /// A directory outside git.
    Directory,
    /// The path leads to a project, but is not its root. In a message, `how` precedes the project's
    /// name.
    Near {
        project: PathBuf,
        how: &'static str,
    },
    Missing,
}

/// Returns the canonical path, or the given one if it doesn't exist, and what is there. Every tool
/// loads the config, so this avoids running git.
fn locate(path: &Path) -> (PathBuf, PathKind) {
    let path = expand_home(path);
    let Some(real) = path.canonicalize().ok().filter(|real| real.is_dir()) else {
        let found = nearest(&path);
        return (path, found);
    };
    let found = match project_of(&real) {
        None => PathKind::Directory,
        Some(project) if project == real => PathKind::Repository,
        Some(project) if real.join(".git").exists() => {
            PathKind::Near { project, how: "is a linked worktree of" }
        }
        Some(project) => PathKind::Near { project, how: "is a folder inside" },
    };
    (real, found)
}

/// Follows a path that is not a directory as far as it exists, ignoring letter case.
fn nearest(path: &Path) -> PathKind {
    let mut reached = PathBuf::new();
    let mut is_whole = true;
    for name in path {
        match entry_in_any_case(&reached, name) {
            Some(next) => reached = next,
            None => {
                is_whole = false;
                break;
            }
        }
    }
    let Ok(real) = reached.canonicalize() else { return PathKind::Missing };
    match project_of(&real) {
        Some(project) if project != real || !is_whole => {
            PathKind::Near { project, how: "is a path inside" }
        }
        _ if is_whole => PathKind::Near { project: real, how: "differs in letter case from" },
        _ => PathKind::Missing,
    }
}

fn entry_in_any_case(directory: &Path, name: &OsStr) -> Option<PathBuf> {
    let lower = |name: &OsStr| name.to_string_lossy().to_lowercase();
    Some(directory.join(name)).filter(|exact| exact.is_dir()).or_else(|| {
        let mut entries = fs::read_dir(directory).ok()?.flatten();
        let entry = entries.find(|entry| lower(&entry.file_name()) == lower(name))?;
        Some(entry.path()).filter(|path| path.is_dir())
    })
}

/// The root of the main repository that holds a real directory, as gitrepository-layout(5) has it.
fn project_of(directory: &Path) -> Option<PathBuf> {
    let is_bare = |path: &Path| {
        !path.ends_with(".git") && path.join("HEAD").is_file() && path.join("objects").is_dir()
    };
    let top = directory.ancestors().find(|path| path.join(".git").exists() || is_bare(path))?;
    Some(match common_directory(top) {
        Some(common) if common.ends_with(".git") => common.parent()?.to_owned(),
        Some(bare) => bare,
        None => top.to_owned(),
    })
}

/// The git directory that a linked worktree shares with its main one.
fn common_directory(top: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(top.join(".git")).ok()?;
    let own = top.join(link.strip_prefix("gitdir: ")?.trim_end());
    let common = fs::read_to_string(own.join("commondir")).ok()?;
    own.join(common.trim_end()).canonicalize().ok()
}
