//! Finds out what is in a site, and commits it for an agent or a person that has not.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{branch, history, leftovers, line_ends};
use crate::job::{Job, Room, Site};
use crate::policy::lifecycle::Findings;
use crate::repo::git::{
    Base, Kind, Repo, Status, changes, git_dir, operation, path_list, touched_by,
};
use crate::repo::{Worktree, confine, declared, in_place};
use crate::store::Store;
use crate::util::paths::{is_under, names};

#[derive(Clone, Copy, Default)]
pub struct How {
    /// First commit what is uncommitted.
    pub commits: bool,
    /// A person says that all of HEAD's history is the job's, whichever branch it is on.
    pub vouched: bool,
}

pub fn site(store: &Store, repo: &Repo, job: &Job, site: &mut Site, how: How) -> Result<Findings> {
    let mut complaint = String::new();
    let found = match site {
        Site::Unchosen => Findings::default(),
        Site::InPlace(place) => {
            let repo = &confine::git_in_place(store, job, repo);
            if how.commits {
                complaint = in_place::commit_leftovers(repo, job, place)?;
            }
            in_place::inspect(repo, job, place)?
        }
        Site::Apart(room) => {
            let tree = Worktree::new(store, job, room, repo);
            tree.reclaim()?;
            if tree.top().join(".gitattributes").exists() {
                line_ends::spare(&tree)?;
            }
            if how.commits {
                complaint = commit_leftovers(&tree, room)?;
            }
            inspect(&tree, room, how.vouched)?
        }
    };
    Ok(Findings { complaint, ..found })
}

fn inspect(tree: &Worktree, room: &mut Room, vouched: bool) -> Result<Findings> {
    let mut found = tree.artifacts(room).findings(&room.stale_artifacts);
    let mut status = tree.status(&[])?;
    // A gate would see the changes that the index was told to overlook.
    if stop_overlooking(&tree.git()?)? {
        status = tree.status(&[])?;
    }
    found.uncommitted = names(own_paths(tree, room, &status));
    if let Some(operation) = operation(&git_dir(tree.top())) {
        found.uncommitted.insert(0, format!("an unfinished `git {operation}`"));
        branch::catch_up(tree)?;
        return Ok(found);
    }

    let head = status.head.map_or_else(|| tree.git()?.head(), Ok)?;
    if status.branch != Some(tree.branch()) {
        history::take_head(tree, room, &head, vouched)?;
    }
    branch::publish(tree, &head)?;
    found.moved_base = history::follow_base(tree, room, &head)?;
    for change in changes(&tree.repo, &history::fork(room)?, &head)? {
        found.has_result = true;
        if change.is_submodule {
            found.submodules.extend(names([&change.path]));
        }
        if change.is_added && is_under(&change.path, &room.foreign) {
            found.shared.extend(names([&change.path]));
        }
    }
    Ok(Findings { head: Some(head), ..found })
}

/// Clears `assume-unchanged` and `skip-worktree`. Returns whether any file had either.
fn stop_overlooking(git: &Repo) -> Result<bool> {
    let is_sparse = git_dir(&git.dir).join("info/sparse-checkout").exists();
    let overlooked = |entry: &PathBuf| match entry.as_os_str().as_bytes() {
        [b'S', ..] if is_sparse => None,
        [b'h' | b's' | b'S', b' ', path @ ..] => Some(PathBuf::from(OsStr::from_bytes(path))),
        _ => None,
    };
    let entries = git.paths(["ls-files", "-z", "-v"])?;
    let paths: Vec<_> = entries.iter().filter_map(overlooked).collect();
    if paths.is_empty() {
        return Ok(false);
    }
    let git = git.with_input(path_list("", &paths));
    for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
        git.run(["update-index", flag, "-z", "--stdin"])?;
    }
    Ok(true)
}

/// What is uncommitted, less what was put there for the agent and the artifacts that it wrote.
fn own_paths(tree: &Worktree, room: &Room, status: &Status) -> Vec<PathBuf> {
    let is_extra =
        |path: &Path| is_under(path, &room.foreign) || tree.artifacts(room).includes(path);
    let own =
        status.entries.iter().filter(|(kind, path)| *kind == Kind::Changed || !is_extra(path));
    own.map(|(_, path)| path.clone()).collect()
}

/// Returns git's complaint if it won't.
fn commit_leftovers(tree: &Worktree, room: &Room) -> Result<String> {
    if operation(&git_dir(tree.top())).is_some() {
        return Ok(String::new());
    }
    let status = tree.status(&[])?;
    let dirty = own_paths(tree, room, &status);
    if dirty.is_empty() {
        return Ok(String::new());
    }
    // Our commit must not go on a branch of the person's that the agent switched to.
    if let Some(head) = status.head.filter(|_| status.branch != Some(tree.branch())) {
        tree.git()?.run(["update-ref", "--no-deref", "HEAD", &head])?;
    }
    leftovers::commit(&tree.git()?, tree.job, &dirty)
}

/// Whether commits that reached the base after the job was queued touch every file it declares.
pub fn base_has_its_files(repo: &Repo, job: &Job, site: &Site) -> Result<bool> {
    let files = &job.work.files;
    let Some(queued) = job.queued_at.filter(|_| !files.is_empty()) else { return Ok(false) };
    let tip = match site {
        Site::InPlace(place) => place.commits.clone().map(|commits| commits.to),
        _ => Some(Base::fetched(repo, job)?.tip),
    };
    let Some(tip) = tip else { return Ok(false) };
    // Commit times are whole seconds, so one in the very second of queueing proves nothing.
    let since = format!("--max-age={}", queued.0.as_second() + 1);
    let commits = repo.run(["rev-list", &since, &tip])?;
    let touched = touched_by(repo, commits.lines())?;
    // Any other job may well have touched a file that fits a pattern.
    let is_touched = |entry: &String| {
        !entry.contains('*')
            && touched
                .iter()
                .any(|path| declared::covers(entry, job.project(), site.subdir(), path))
    };
    Ok(files.iter().all(is_touched))
}
