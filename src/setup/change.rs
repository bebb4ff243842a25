//! The changes that make up a plan, and their steps.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use serde::Serialize;

use super::installed::Installed;
use crate::store::file;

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
