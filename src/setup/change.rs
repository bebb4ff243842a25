//! The changes that make up a plan, their steps, and the code that carries them out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{cron, launchd, systemd, uninstall};
use crate::store::{Store, file};
use crate::util::stream::{self, ClosedPipe};

/// One line of output, and the steps that bring it about.
#[derive(Serialize)]
pub struct Change {
    pub part: Part,
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    pub detail: String,
    pub applied: bool,
    #[serde(skip)]
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Store,
    Config,
    Cron,
    Systemd,
    Launchd,
    GitHook,
    ClaudeHook,
    Shell,
    Skill,
    Trust,
    Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Install,
    Remove,
    Keep,
}

pub enum Step {
    Write { path: PathBuf, bytes: Vec<u8>, mode: u32 },
    Remove(PathBuf),
    RemoveIfEmpty(PathBuf),
    Rename { from: PathBuf, to: PathBuf },
    CreateStore,
    Record(Installed),
    Crontab(Vec<u8>),
    Systemctl(Vec<String>),
    Launchctl(Vec<String>),
    RemoveWorktree(PathBuf),
    Purge,
}

impl Change {
    /// The action becomes `keep` if there are no steps.
    pub fn new(part: Part, action: Action, detail: impl Into<String>, steps: Vec<Step>) -> Change {
        let action = if steps.is_empty() { Action::Keep } else { action };
        Change { part, action, path: None, detail: detail.into(), applied: false, steps }
    }

    pub fn keep(part: Part, detail: impl Into<String>) -> Change {
        Change::new(part, Action::Keep, detail, Vec::new())
    }

    /// `None` where there is nothing to remove.
    pub fn removal(part: Part, detail: &str, path: &Path, steps: Vec<Step>) -> Option<Change> {
        (!steps.is_empty()).then(|| Change::new(part, Action::Remove, detail, steps).at(path))
    }

    pub fn at(self, path: impl Into<PathBuf>) -> Change {
        Change { path: Some(path.into()), ..self }
    }
}

impl Step {
    /// `None` where the file already holds `bytes`. `mode` is for a file that is new.
    pub fn write(path: &Path, bytes: impl Into<Vec<u8>>, mode: u32) -> Result<Option<Step>> {
        let bytes = bytes.into();
        let differs = file::read(path)?.as_ref() != Some(&bytes);
        Ok(differs.then(|| Step::Write { path: path.to_owned(), bytes, mode }))
    }

    /// `None` where there is no such file.
    pub fn remove(path: &Path) -> Option<Step> {
        path.symlink_metadata().is_ok().then(|| Step::Remove(path.to_owned()))
    }
}

/// Where a chain of symbolic links ends, whether or not a file is there.
pub fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        match fs::read_link(&path) {
            Ok(target) => path = path.parent().unwrap_or(Path::new("")).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(nix::errno::Errno::ELOOP.into())
}

/// Makes the changes, unless this is a dry run, and prints each. A closed pipe stops none of them.
pub fn apply(changes: impl IntoIterator<Item = Change>, dry_run: bool) -> Result<()> {
    for mut change in changes {
        if !dry_run {
            change.steps.iter().try_for_each(take)?;
            change.applied = !change.steps.is_empty();
        }
        match stream::print(&change) {
            Err(error) if !error.is::<ClosedPipe>() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

fn take(step: &Step) -> Result<()> {
    match step {
        Step::Write { path, bytes, mode } => {
            replace(path, bytes, *mode).with_context(|| format!("cannot write {}", path.display()))
        }
        Step::Remove(path) => file::remove(path),
        Step::RemoveIfEmpty(folder) => fs::remove_dir(folder).or(Ok(())),
        Step::Rename { from, to } => file::rename(from, to),
        Step::CreateStore => Store::open()?.create(),
        Step::Record(installed) => installed.save(),
        Step::Crontab(table) => cron::write(table),
        Step::Systemctl(arguments) => systemd::systemctl(arguments),
        Step::Launchctl(arguments) => launchd::launchctl(arguments),
        Step::RemoveWorktree(path) => uninstall::remove_worktree(path),
        Step::Purge => uninstall::remove_store(),
    }
}

/// Replaces a file by rename, so that a reader never sees half of it. A symbolic link stays a link,
/// and a file keeps its mode and its owner.
fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let path = link_target(path)?;
    let directory = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    let mut builder = tempfile::Builder::new();
    let old = fs::metadata(&path).ok();
    builder.permissions(Permissions::from_mode(old.as_ref().map_or(mode, |_| 0o600)));
    let mut temporary = builder.prefix(".sm-").tempfile_in(directory)?;
    temporary.write_all(bytes)?;
    if let Some(old) = old {
        // Only root can chown, but only root could be writing another user's file.
        let _ = fchown(temporary.as_file(), Some(old.uid()), Some(old.gid()));
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    Ok(())
}

pub const INSTALLED_FILE: &str = "setup.json";

/// Records what `uninstall` could not discover: which repositories have the hook, where the skill
/// is, and what Claude Code's settings were before we changed them.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Installed {
    /// Directories of hooks.
    pub git_hooks: BTreeSet<PathBuf>,
    /// Each settings file's earlier text, or `None` where we made the file.
    pub claude_settings: BTreeMap<PathBuf, Option<String>>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skills: BTreeSet<PathBuf>,
}

impl Installed {
    pub fn path() -> Result<PathBuf> {
        Ok(Store::open()?.root().join(INSTALLED_FILE))
    }

    pub fn load() -> Result<Installed> {
        Ok(file::read_json(&Installed::path()?)?.unwrap_or_default())
    }

    pub fn save(&self) -> Result<()> {
        Store::open()?.create()?;
        file::write_json(&Installed::path()?, self)
    }
}
