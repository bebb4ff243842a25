//! Finds how a base can be moved, or which of the person's changes block it. Read-only.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::cut_short;
use crate::job::{Cause, Range, Reason, Route};
use crate::repo::git::{FileChange, StatusScope, git_dir, operation};
use crate::repo::{Base, Repo};
use crate::util::paths::list;

pub fn blocked(detail: String) -> Error {
    Cause::trouble(Reason::LandingBlocked, detail)
}

pub fn route(repo: &Repo, base: &Base, range: &Range) -> Result<Route> {
    let top = checkout_of(repo, base)?;
    if let Some(lock) = cut_short::git_locks(repo, base, top.as_deref()).first() {
        let lock = lock.display();
        return Err(blocked(format!("{lock} exists: another git is at work, or was killed")));
    }
    let Some(top) = top else { return Ok(Route::Ref) };
    let place = top.display();
    if let Some(operation) = operation(&git_dir(&top)) {
        return Err(blocked(format!("a `git {operation}` is in progress in {place}")));
    }
    let in_the_way = in_the_way(&repo.at(&top), range)?;
    if !in_the_way.is_empty() {
        let paths = list(&in_the_way);
        return Err(blocked(format!("uncommitted files in {place} are in the way: {paths}")));
    }
    Ok(Route::Checkout(top))
}

/// The paths that `range` changes, and that differ from HEAD in the checkout. Git would
/// guard most of these, but would bring back a file that the person has deleted.
pub fn in_the_way(checkout: &Repo, range: &Range) -> Result<Vec<PathBuf>> {
    let changes = checkout.changeset(range)?;
    let changed: HashSet<&Path> = changes.paths().collect();
    let status = checkout.status(StatusScope::Tracked)?;
    let dirty: HashSet<_> = status.entries.into_iter().map(|(_, path)| path).collect();
    let is_occupied = |path: &Path| {
        // Paths under a symlink that the job replaces belong to another directory.
        checkout.dir.join(path).symlink_metadata().is_ok_and(|entry| !entry.is_dir())
            && !path.ancestors().skip(1).any(|above| changed.contains(above))
    };
    let is_in_the_way = |change: &&FileChange| {
        dirty.contains(&change.path) || (change.is_added && is_occupied(&change.path))
    };
    Ok(changes.files.iter().filter(is_in_the_way).map(|change| change.path.clone()).collect())
}

/// The checkout that has `base` checked out, if any. More than one is an error.
pub fn checkout_of(repo: &Repo, base: &Base) -> Result<Option<PathBuf>> {
    let mut tops = repo.checkouts_of(&base.name)?;
    if tops.len() > 1 {
        let places = list(&tops);
        return Err(blocked(format!("{} is checked out more than once: {places}", base.name)));
    }
    Ok(tops.pop())
}
