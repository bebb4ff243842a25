//! `git status`, with options by which no setting of the person's can hide a file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use super::Repo;
use crate::job::Commit;

#[derive(Clone, Copy, PartialEq)]
pub enum PathState {
    Changed,
    Untracked,
    Ignored,
}

/// What a status lists besides changed files.
#[derive(Clone, Copy)]
pub enum StatusScope {
    /// Nothing else, and no submodules.
    Tracked,
    /// Each untracked file.
    Untracked,
    /// Each untracked file, and each path that matches an ignore pattern.
    Ignored,
    /// Like `Ignored`, with one entry for a directory that is wholly untracked.
    IgnoredByDirectory,
    /// Like `Ignored`, without looking inside submodules.
    IgnoredOutsideSubmodules,
}

#[derive(Default)]
pub struct GitStatus {
    /// Absent on a branch that has no commit.
    pub head: Option<Commit>,
    pub branch: Option<String>,
    /// Paths are from the top of the checkout. A directory's path ends in `/`.
    pub entries: Vec<(PathState, PathBuf)>,
}

impl GitStatus {
    /// Whether any tracked file differs from HEAD.
    pub fn has_changes(&self) -> bool {
        self.entries.iter().any(|(state, _)| *state == PathState::Changed)
    }

    pub fn into_paths(self) -> Vec<PathBuf> {
        self.entries.into_iter().map(|(_, path)| path).collect()
    }
}

impl Repo {
    pub fn status(&self, scope: StatusScope) -> Result<GitStatus> {
        let (untracked, ignored, submodules) = match scope {
            StatusScope::Tracked => ("no", "no", "all"),
            StatusScope::Untracked => ("all", "no", "none"),
            StatusScope::Ignored => ("all", "matching", "none"),
            StatusScope::IgnoredByDirectory => ("normal", "matching", "none"),
            StatusScope::IgnoredOutsideSubmodules => ("all", "matching", "dirty"),
        };
        let options = format!(
            "status --porcelain=v2 -z --branch --no-ahead-behind --no-renames -u{untracked} --ignored={ignored} --ignore-submodules={submodules}"
        );
        let mut status = GitStatus::default();
        for line in self.paths(options.split(' '))? {
            let line = line.as_os_str().as_bytes();
            let header = |name: &str, nothing: &str| {
                let value = String::from_utf8_lossy(line.strip_prefix(name.as_bytes())?);
                (value != nothing).then(|| value.into_owned())
            };
            let (state, fields_before_path) = match line.first() {
                Some(b'1') => (PathState::Changed, 8),
                Some(b'u') => (PathState::Changed, 10),
                Some(b'?') => (PathState::Untracked, 1),
                Some(b'!') => (PathState::Ignored, 1),
                _ => {
                    status.head =
                        status.head.or(header("# branch.oid ", "(initial)").map(Commit::new));
                    status.branch = status.branch.or(header("# branch.head ", "(detached)"));
                    continue;
                }
            };
            let path = line.splitn(fields_before_path + 1, |byte| *byte == b' ').last();
            status.entries.extend(path.map(|path| (state, OsStr::from_bytes(path).into())));
        }
        Ok(status)
    }

    /// Every path that is changed or untracked.
    pub fn dirty_paths(&self) -> Result<Vec<PathBuf>> {
        Ok(self.status(StatusScope::Untracked)?.into_paths())
    }
}
