//! What a plan is made of, and how it is carried out.
//!
//! A file is replaced by rename, so a reader never sees half of it. A symbolic link stays a link,
//! and a file keeps its mode and its owner.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::installed::Installed;
use super::{cron, systemd, uninstall};
use crate::store::{Store, file};
use crate::stream::{self, ClosedPipe};

/// One line of output, and the steps that bring it about.
#[derive(Serialize)]
pub struct Change {
    pub part: Part,
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    pub detail: String,
    applied: bool,
    #[serde(skip)]
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Store,
    Config,
    Cron,
    Systemd,
    GitHook,
    ClaudeHook,
    Shell,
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
    Rename { from: PathBuf, to: PathBuf },
    CreateStore,
    Record(Installed),
    Crontab(Vec<u8>),
    Systemctl(Vec<String>),
    RemoveWorktree(PathBuf),
    Purge,
}

impl Change {
    /// With no steps to take, whatever was intended is `keep`.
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

    fn take(&self) -> Result<()> {
        match self {
            Step::Write { path, bytes, mode } => replace(path, bytes, *mode)
                .with_context(|| format!("cannot write {}", path.display())),
            Step::Remove(path) => file::remove(path),
            Step::Rename { from, to } => file::rename(from, to),
            Step::CreateStore => Store::open()?.create(),
            Step::Record(installed) => installed.save(),
            Step::Crontab(table) => cron::write(table),
            Step::Systemctl(arguments) => systemd::systemctl(arguments),
            Step::RemoveWorktree(path) => uninstall::remove_worktree(path),
            Step::Purge => uninstall::purge(),
        }
    }
}

/// Makes the changes, unless this is a dry run, and prints each. A closed pipe stops none of them.
pub fn apply(changes: impl IntoIterator<Item = Change>, dry_run: bool) -> Result<()> {
    for mut change in changes {
        if !dry_run {
            change.steps.iter().try_for_each(Step::take)?;
            change.applied = !change.steps.is_empty();
        }
        match stream::print(&change) {
            Err(error) if !error.is::<ClosedPipe>() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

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
        // Only root may give a file away, and only root could be writing to another's.
        let _ = fchown(temporary.as_file(), Some(old.uid()), Some(old.gid()));
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    Ok(())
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
