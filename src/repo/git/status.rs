//! What differs: in a checkout, or between two commits. No setting of the person's can hide a file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use super::Repo;
use crate::job::Commit;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Changed,
    Untracked,
    Ignored,
}

#[derive(Default)]
pub struct Status {
    /// Absent on a branch that has no commit.
    pub head: Option<Commit>,
    pub branch: Option<String>,
    /// Paths are from the top of the checkout. A directory's ends in `/`.
    pub entries: Vec<(Kind, PathBuf)>,
}

impl Status {
    pub fn of(git: &Repo, flags: &[&str]) -> Result<Status> {
        let form = ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind"];
        let all = ["--no-renames", "-uall", "--ignore-submodules=none"];
        let mut status = Status::default();
        for line in git.paths(form.iter().chain(&all).chain(flags))? {
            let line = line.as_os_str().as_bytes();
            let header = |name: &str, nothing: &str| {
                let value = String::from_utf8_lossy(line.strip_prefix(name.as_bytes())?);
                (value != nothing).then(|| value.into_owned())
            };
            let (kind, fields_before_path) = match line.first() {
                Some(b'1') => (Kind::Changed, 8),
                Some(b'u') => (Kind::Changed, 10),
                Some(b'?') => (Kind::Untracked, 1),
                Some(b'!') => (Kind::Ignored, 1),
                _ => {
                    status.head =
                        status.head.or(header("# branch.oid ", "(initial)").map(Commit::new));
                    status.branch = status.branch.or(header("# branch.head ", "(detached)"));
                    continue;
                }
            };
            let path = line.splitn(fields_before_path + 1, |byte| *byte == b' ').last();
            status.entries.extend(path.map(|path| (kind, OsStr::from_bytes(path).into())));
        }
        Ok(status)
    }

    /// Whether any tracked file differs from HEAD.
    pub fn has_changes(&self) -> bool {
        self.entries.iter().any(|(kind, _)| *kind == Kind::Changed)
    }

    pub fn into_paths(self) -> Vec<PathBuf> {
        self.entries.into_iter().map(|(_, path)| path).collect()
    }
}

/// Every path that is changed or untracked.
pub fn dirty_paths(git: &Repo) -> Result<Vec<PathBuf>> {
    Ok(Status::of(git, &[])?.into_paths())
}

/// A path that differs between two commits.
pub struct Change {
    pub path: PathBuf,
    pub is_added: bool,
    /// On either side.
    pub is_submodule: bool,
}

pub fn changes(git: &Repo, from: &str, to: &str) -> Result<Vec<Change>> {
    if from == to {
        return Ok(Vec::new());
    }
    let fields = git.paths(["diff-tree", "-r", "-z", "--ignore-submodules=none", from, to])?;
    let change = |[summary, path]: &[PathBuf; 2]| {
        // It reads `:<old mode> <new mode> <old id> <new id> <letter>`.
        let summary = summary.to_string_lossy();
        Change {
            path: path.clone(),
            is_added: summary.ends_with('A'),
            is_submodule: summary.split([':', ' ']).any(|field| field == "160000"),
        }
    };
    Ok(fields.as_chunks().0.iter().map(change).collect())
}

/// The paths that differ between two commits.
pub fn changed(git: &Repo, from: &str, to: &str) -> Result<Vec<PathBuf>> {
    Ok(changes(git, from, to)?.into_iter().map(|change| change.path).collect())
}

/// Every path that any of `commits` touches. A merge touches what it brings in.
pub fn touched_by<'a>(git: &Repo, commits: impl Iterator<Item = &'a str>) -> Result<Vec<PathBuf>> {
    let each = ["diff-tree", "--stdin", "--root", "--diff-merges=first-parent", "--no-commit-id"];
    git.with_input(commits.flat_map(|commit| [commit, "\n"]).collect::<String>())
        .paths(each.into_iter().chain(["-r", "-z", "--name-only"]))
}
