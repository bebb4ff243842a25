//! Which project each `[projects."PATH"]` is for, and which tables are for none.
//!
//! A table applies only to the project whose root it names. One that comes close is never guessed
//! at, and never passed over: it may be all that stands between a job and its base.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::locate::{Found, locate};
use super::project::Overrides;
use super::shared_file::{SHARED_FILE, Shared, TRUST_COMMAND, Trusted};

#[derive(Clone, Debug)]
pub(super) struct Table {
    /// PATH as it was written.
    pub key: String,
    pub overrides: Overrides,
    /// PATH with no `~` and, if it exists, no symbolic link.
    path: PathBuf,
    found: Found,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(with = "BTreeMap<String, Overrides>", inline)
)]
#[serde(from = "BTreeMap<String, Overrides>")]
pub struct Tables {
    own: Vec<Table>,
    /// By project.
    shared: BTreeMap<PathBuf, Shared>,
}

impl From<BTreeMap<String, Overrides>> for Tables {
    /// Until the disk is asked, each table is taken at its word.
    fn from(tables: BTreeMap<String, Overrides>) -> Tables {
        let table = |(key, overrides): (String, Overrides)| Table {
            path: PathBuf::from(&key),
            found: Found::Repository,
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

    /// Takes in each trusted `.sm.toml`. `config` is all of the person's own.
    pub(super) fn add_trusted(&mut self, trusted: &Trusted, config: &toml::Table) -> Result<()> {
        let keys = |table: Option<&toml::Value>| {
            table.and_then(|it| it.as_table().cloned()).unwrap_or_default()
        };
        let all = keys(config.get("project"));
        for (project, copy) in &trusted.0 {
            let own = self.of(project).next().and_then(|own| config.get("projects")?.get(&own.key));
            self.shared.insert(project.clone(), Shared::of(copy, &all, &keys(own))?);
        }
        Ok(())
    }

    /// What `project` has over `[project]`.
    pub(super) fn overrides(&self, project: &Path) -> Option<&Overrides> {
        let shared = self.shared.get(project).map(|shared| &shared.overrides);
        shared.or_else(|| self.of(project).next().map(|table| &table.overrides))
    }

    /// The keys of a trusted `.sm.toml` that the person's own config sets otherwise.
    pub fn overruled(&self, project: &Path) -> &[String] {
        self.shared.get(project).map_or(&[], |shared| &shared.overruled)
    }

    /// What to say of a `.sm.toml` in `project` that was never trusted. It looks at the disk.
    pub fn untrusted(&self, project: &Path) -> Option<String> {
        let file = project.join(SHARED_FILE);
        (!self.shared.contains_key(project) && file.exists()).then(|| {
            format!(
                "{} is not used until you read it, and run `{TRUST_COMMAND}` there",
                file.display()
            )
        })
    }

    /// What to say of one that was trusted, and is now otherwise.
    pub fn changed(&self, project: &Path) -> Option<String> {
        self.shared.get(project)?.change.clone()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Table> + Clone {
        self.own.iter()
    }

    /// The tables that name `project`.
    pub(super) fn of(&self, project: &Path) -> impl Iterator<Item = &Table> {
        // Lengths rule out most paths far more quickly than their components do.
        let length = project.components().as_path().as_os_str().len();
        self.iter().filter(move |table| {
            table.path.components().as_path().as_os_str().len() == length && table.path == project
        })
    }

    /// Why the jobs of `project` must wait: a table seems to be meant for it, and doesn't apply,
    /// or its `.sm.toml` has changed.
    pub fn mismatch(&self, project: &Path) -> Option<String> {
        self.changed(project).or_else(|| self.near_miss(project))
    }

    fn near_miss(&self, project: &Path) -> Option<String> {
        let mut own = self.of(project);
        let first = own.next();
        if let Some((first, second)) = first.zip(own.next()) {
            return Some(twice(first, second));
        }
        self.iter().find_map(|table| {
            let how = table.nearness(project, first.is_some())?;
            Some(format!(
                "{} in the config {how}, so its settings don't apply; name the project as [projects.{:?}]",
                table.heading(),
                project
            ))
        })
    }

    /// What is wrong with each table that applies to no project. A directory outside git is a
    /// project only if it `has_jobs`.
    pub fn unmatched(&self, has_jobs: impl Fn(&Path) -> bool) -> Vec<String> {
        let fault = |table: &Table| {
            let why = match &table.found {
                Found::Repository => None,
                Found::Directory if has_jobs(&table.path) => None,
                Found::Directory => Some("it is outside git, and has had no job".to_owned()),
                Found::Missing => Some("there is no such directory".to_owned()),
                Found::Near { project, how } => Some(format!("it {how} {}", project.display())),
            };
            match why {
                Some(why) => Some(format!("{} matches no repository: {why}", table.heading())),
                None => {
                    let first = self.of(&table.path).next()?;
                    (first.key != table.key).then(|| twice(first, table))
                }
            }
        };
        self.iter().filter_map(fault).collect()
    }
}

impl Table {
    pub fn heading(&self) -> String {
        format!("[projects.{:?}]", self.key)
    }

    /// How it comes close to naming `project`. A table of the project's own settles the less likely cases.
    fn nearness(&self, project: &Path, has_own_table: bool) -> Option<String> {
        let path = &self.path;
        let how = match &self.found {
            _ if path == project => return None,
            Found::Near { project: meant, how } if meant == project => how,
            _ if has_own_table => return None,
            // A bare repository that is kept in a hidden folder, with its worktrees beside it.
            Found::Repository if project == path.join(".bare") => "is the folder above",
            Found::Repository => return None,
            Found::Directory if project.starts_with(path) => "is a folder above",
            Found::Directory if path.starts_with(project) => "is a folder inside",
            Found::Directory => return None,
            _ if is_a_slip(path, project) => "is nearly the path of",
            _ if is_a_pattern(path, project) => "is a pattern, not the path of",
            _ => return None,
        };
        Some(format!("{how} this project"))
    }
}

fn twice(first: &Table, second: &Table) -> String {
    format!(
        "{} and {} in the config name one project; merge them",
        first.heading(),
        second.heading()
    )
}

fn is_a_slip(path: &Path, project: &Path) -> bool {
    let [path, project] = [path, project].map(|path| path.to_string_lossy().to_lowercase());
    let path = path.trim_end().trim_end_matches('/').trim_end_matches(".git");
    path.len().abs_diff(project.len()) <= 4 && strsim::osa_distance(path, &project) <= 1
}

fn is_a_pattern(path: &Path, project: &Path) -> bool {
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']));
    pattern.and_then(|text| glob::Pattern::new(text).ok()).is_some_and(|p| p.matches_path(project))
}
