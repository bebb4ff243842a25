//! Finds how a base can be moved, or what of the person's is in the way. It changes nothing.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::status::{Change, Status, changes};
use super::{Base, Workspace, common_dir, git_dir, names, operation, trouble};
use crate::job::Reason;
use crate::lifecycle::after_run::list;

/// How a base that nothing blocks is moved.
pub enum Route {
    /// It is checked out here.
    Checkout(PathBuf),
    Ref,
}

pub(super) fn blocked(detail: String) -> Error {
    trouble(Reason::LandingBlocked, detail)
}

impl Workspace<'_> {
    pub fn route(&self, base: &Base, commit: &str) -> Result<Route> {
        let top = self.checkout_of(base)?;
        if let Some(lock) = self.locks(base, top.as_deref()).first() {
            let lock = lock.display();
            return Err(blocked(format!("{lock} exists: another git is at work, or was killed")));
        }
        let Some(top) = top else { return Ok(Route::Ref) };
        let place = top.display();
        if let Some(operation) = operation(&git_dir(&top)) {
            return Err(blocked(format!("a `git {operation}` is in progress in {place}")));
        }
        let in_the_way = names(self.in_the_way(&top, &base.tip, commit)?);
        if !in_the_way.is_empty() {
            let paths = list(&in_the_way);
            return Err(blocked(format!("uncommitted files in {place} are in the way: {paths}")));
        }
        Ok(Route::Checkout(top))
    }

    /// The paths that `to` changes, and that in the checkout are not as `from` has them. Git would
    /// guard most of these, but would bring back a file that the person has deleted.
    pub(super) fn in_the_way(&self, top: &Path, from: &str, to: &str) -> Result<Vec<PathBuf>> {
        let changes = changes(&self.repo, from, to)?;
        let changed: HashSet<&Path> = changes.iter().map(|change| &*change.path).collect();
        let status = Status::of(&self.repo.at(top), &["-uno", "--ignore-submodules=all"])?;
        let dirty: HashSet<_> = status.into_paths().into_iter().collect();
        let is_occupied = |path: &Path| {
            // Below a link that the job replaces, what shows is some other directory's.
            top.join(path).symlink_metadata().is_ok_and(|entry| !entry.is_dir())
                && !path.ancestors().skip(1).any(|above| changed.contains(above))
        };
        let is_in_the_way = |change: &&Change| {
            dirty.contains(&change.path) || (change.is_added && is_occupied(&change.path))
        };
        Ok(changes.iter().filter(is_in_the_way).map(|change| change.path.clone()).collect())
    }

    /// The locks that exist, of those that moving `base` needs.
    pub(super) fn locks(&self, base: &Base, checkout: Option<&Path>) -> Vec<PathBuf> {
        let of_checkout =
            |top| ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].map(|name| git_dir(top).join(name));
        let of_ref = common_dir(self.job.project()).join(base.local_ref() + ".lock");
        let locks = checkout.into_iter().flat_map(of_checkout).chain([of_ref]);
        locks.filter(|lock| lock.exists()).collect()
    }

    /// The checkout that has `base` checked out. One that is rebasing or bisecting it counts,
    /// though git lists it as detached.
    pub(super) fn checkout_of(&self, base: &Base) -> Result<Option<PathBuf>> {
        let (mut tops, mut listed) = (Vec::new(), PathBuf::new());
        for field in self.repo.paths(["worktree", "list", "--porcelain", "-z"])? {
            let field = field.to_string_lossy();
            if let Some(path) = field.strip_prefix("worktree ") {
                listed = path.into();
            } else if field.strip_prefix("branch ") == Some(&base.local_ref())
                || (field == "detached" && will_return_to(&common_dir(&listed), base))
            {
                tops.extend(self.top_of(&listed)?);
            }
        }
        if tops.len() > 1 {
            let places = list(&names(&tops));
            return Err(blocked(format!("{} is checked out more than once: {places}", base.name)));
        }
        Ok(tops.pop())
    }

    /// The top of a checkout that git lists; `None` if it has been deleted.
    fn top_of(&self, listed: &Path) -> Result<Option<PathBuf>> {
        let project = self.job.project();
        if listed.join(".git").exists() {
            Ok(Some(listed.to_owned()))
        } else if !listed.join("HEAD").exists() {
            Ok(None)
        // A submodule's checkout is listed as its git directory.
        } else if project.join(".git").exists() {
            Ok(Some(project.to_owned()))
        } else {
            Ok(Some(self.repo.run(["rev-parse", "--show-toplevel"])?.into()))
        }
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
