//! `git status`, asked so that no setting of the person's can hide a file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use crate::host::git::Git;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Changed,
    Untracked,
    Ignored,
}

/// Paths are from the top of the checkout. A directory's ends in `/`.
pub(super) fn status(git: &Git, flags: &[&str]) -> Result<Vec<(Kind, PathBuf)>> {
    let always =
        ["status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=none"];
    let entries = git.paths(always.iter().chain(flags))?;
    let parsed = entries.iter().filter_map(|entry| {
        let (kind, path) = match entry.as_os_str().as_bytes() {
            [b'?', b'?', b' ', path @ ..] => (Kind::Untracked, path),
            [b'!', b'!', b' ', path @ ..] => (Kind::Ignored, path),
            [_, _, b' ', path @ ..] => (Kind::Changed, path),
            _ => return None,
        };
        Some((kind, OsStr::from_bytes(path).into()))
    });
    Ok(parsed.collect())
}

/// Every path that is changed or untracked.
pub fn dirty_paths(git: &Git) -> Result<Vec<PathBuf>> {
    Ok(status(git, &[])?.into_iter().map(|(_, path)| path).collect())
}
