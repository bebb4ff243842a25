//! Finds out what is in a workspace, and commits it if the agent or the person has not.

use std::path::PathBuf;

use anyhow::Result;

use super::worktree::{Entered, Worktree};
use super::{branch, clean, history, leftovers, line_ends};
use crate::job::{Job, Range, Room, Site};
use crate::policy::lifecycle::Findings;
use crate::repo::git::{GitStatus, PathState, RefEdits, StatusScope, git_dir, operation};
use crate::repo::{Base, Repo, confine, declared, in_place};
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
    match site {
        Site::Unchosen => Ok(Findings::default()),
        Site::InPlace(place) => {
            let repo = &confine::git_in_place(store, job, repo);
            let complaint = how.commits.then(|| in_place::commit_leftovers(repo, job, place));
            let complaint = complaint.transpose()?.unwrap_or_default();
            Ok(Findings { complaint, ..in_place::inspect(repo, job, place)? })
        }
        Site::Apart(room) => {
            inspect_room(&Worktree::new(store, job, room, repo).enter()?, room, how)
        }
    }
}

fn inspect_room(git: &Entered, room: &mut Room, how: How) -> Result<Findings> {
    let tree = git.tree;
    line_ends::mark_again(git)?;
    let mut status = git.status(StatusScope::Ignored)?;

    let mut found = tree.artifacts(room).findings(&room.stale_artifacts);
    let unfinished = operation(&git_dir(tree.top()));
    let dirty = own_paths(tree, room, &status);
    if how.commits && unfinished.is_none() && !dirty.is_empty() {
        // Our commit must not go on a branch of the person's that the agent switched to.
        if let Some(head) = status.head.filter(|_| status.branch != Some(tree.branch())) {
            git.update_refs(RefEdits::default().detach_head(&head))?;
        }
        found.complaint = leftovers::commit(git, tree.job, &dirty)?;
        status = git.status(StatusScope::Ignored)?;
    }
    // A gate would see the changes that the index was told to hide.
    if git.clear_assume_unchanged()? {
        status = git.status(StatusScope::Ignored)?;
    }
    found.uncommitted = names(own_paths(tree, room, &status));
    if let Some(operation) = unfinished {
        found.uncommitted.insert(0, format!("an unfinished `git {operation}`"));
        branch::catch_up(tree)?;
        return Ok(found);
    }
    let head = status.head.map_or_else(|| git.head(), Ok)?;
    if status.branch != Some(tree.branch()) {
        history::move_branch_to_head(git, room, &head, how.vouched)?;
    }
    branch::publish(tree, &head)?;
    found.moved_base = history::advance_fork(git, room, &head)?;
    let changes = tree.repo.changeset(&Range { from: history::fork(room)?, to: head.clone() })?;
    for file in &changes.files {
        found.has_result = true;
        if file.is_submodule {
            found.submodules.extend(names([&file.path]));
        }
        if file.is_added && is_under(&file.path, &room.foreign) {
            found.shared.extend(names([&file.path]));
        }
    }
    if status.entries.iter().all(|(state, path)| clean::may_stay(tree, room, path, *state)) {
        tree.note_clean(&head);
    }
    Ok(Findings { head: Some(head), ..found })
}

/// The uncommitted paths that are the job's work: not ignored, provided for the agent, or artifacts.
fn own_paths(tree: &Worktree, room: &Room, status: &GitStatus) -> Vec<PathBuf> {
    let is_own = |(state, path): &&(PathState, PathBuf)| {
        *state != PathState::Ignored && !clean::may_stay(tree, room, path, *state)
    };
    status.entries.iter().filter(is_own).map(|(_, path)| path.clone()).collect()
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
    let touched = repo.touched_by(&repo.commits_after(&tip, queued)?)?;
    // Any other job may well have touched a file that fits a pattern.
    let is_touched = |entry: &String| {
        !entry.contains('*')
            && touched
                .iter()
                .any(|path| declared::covers(entry, job.project(), site.subdir(), path))
    };
    Ok(files.iter().all(is_touched))
}
