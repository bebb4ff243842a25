//! Finds how a base can be moved, or what of the person's is in the way. It changes nothing.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::locks;
use crate::job::{Range, Reason, Route, Why};
use crate::repo::git::{Base, Change, Repo, Status, changes, common_dir, git_dir, operation};
use crate::util::paths::list;

pub fn blocked(detail: String) -> Error {
    Why::trouble(Reason::LandingBlocked, detail)
}

pub fn route(repo: &Repo, base: &Base, range: &Range) -> Result<Route> {
    let top = checkout_of(repo, base)?;
    if let Some(lock) = locks::present(repo, base, top.as_deref()).first() {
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

/// The paths that `range` changes, and that in the checkout are not as its HEAD has them. Git would
/// guard most of these, but would bring back a file that the person has deleted.
pub fn in_the_way(checkout: &Repo, range: &Range) -> Result<Vec<PathBuf>> {
    let changes = changes(checkout, &range.from, &range.to)?;
    let changed: HashSet<&Path> = changes.iter().map(|change| &*change.path).collect();
    let status = Status::of(checkout, &["-uno", "--ignore-submodules=all"])?;
    let dirty: HashSet<_> = status.into_paths().into_iter().collect();
    let is_occupied = |path: &Path| {
        // Below a link that the job replaces, what shows is some other directory's.
        checkout.dir.join(path).symlink_metadata().is_ok_and(|entry| !entry.is_dir())
            && !path.ancestors().skip(1).any(|above| changed.contains(above))
    };
    let is_in_the_way = |change: &&Change| {
        dirty.contains(&change.path) || (change.is_added && is_occupied(&change.path))
    };
    Ok(changes.iter().filter(is_in_the_way).map(|change| change.path.clone()).collect())
}

/// The checkout that has `base` checked out. One that is rebasing or bisecting it counts, though
/// git lists it as detached.
pub fn checkout_of(repo: &Repo, base: &Base) -> Result<Option<PathBuf>> {
    let mut tops = Vec::new();
    let mut listed = PathBuf::new();
    for field in repo.paths(["worktree", "list", "--porcelain", "-z"])? {
        let field = field.to_string_lossy();
        if let Some(path) = field.strip_prefix("worktree ") {
            listed = path.into();
        } else if field.strip_prefix("branch ") == Some(&base.local_ref())
            || (field == "detached" && will_return_to(&common_dir(&listed), base))
        {
            tops.extend(top_of(repo, &listed)?);
        }
    }
    if tops.len() > 1 {
        let places = list(&tops);
        return Err(blocked(format!("{} is checked out more than once: {places}", base.name)));
    }
    Ok(tops.pop())
}

/// The top of a checkout that git lists; `None` if it has been deleted.
fn top_of(repo: &Repo, listed: &Path) -> Result<Option<PathBuf>> {
    if listed.join(".git").exists() {
        Ok(Some(listed.to_owned()))
    } else if !listed.join("HEAD").exists() {
        Ok(None)
    // A submodule's checkout is listed as its git directory.
    } else if repo.dir.join(".git").exists() {
        Ok(Some(repo.dir.clone()))
    } else {
        Ok(Some(repo.run(["rev-parse", "--show-toplevel"])?.into()))
    }
}

/// Whether a detached checkout is in an operation that ends by setting `base`.
fn will_return_to(git_dir: &Path, base: &Base) -> bool {
    let notes = [
        "rebase-merge/head-name",
        "rebase-merge/update-refs",
        "rebase-apply/head-name",
        "BISECT_START",
    ];
    notes
        .iter()
        .filter_map(|name| fs::read_to_string(git_dir.join(name)).ok())
        .any(|note| note.lines().any(|line| line == base.name || line == base.local_ref()))
}
