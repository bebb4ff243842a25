//! Finds out what is in a workspace, and commits it if the agent or the person has not.
//!
//! A job's own commits are those after its fork point. This is where the fork point moves, wherever
//! the agent has taken HEAD.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::worktree::{Entered, Worktree};
use super::{branch, clean, leftovers, prepare, saves};
use crate::job::{Commit, Job, Range, Room, Workspace};
use crate::policy::declared;
use crate::policy::lifecycle::WorkspaceState;
use crate::repo::git::{StatusScope, git_dir, operation};
use crate::repo::{Base, Repo, confine, in_place};
use crate::store::Store;
use crate::util::paths::{is_under, names};

#[derive(Clone, Copy, Default)]
pub struct InspectOptions {
    /// First commit what is uncommitted.
    pub commits: bool,
    /// A person says that all of HEAD's history is the job's, whichever branch it is on.
    pub trusts_history: bool,
}

pub fn inspect(
    store: &Store,
    repo: &Repo,
    job: &Job,
    workspace: &mut Workspace,
    options: InspectOptions,
) -> Result<WorkspaceState> {
    match workspace {
        Workspace::Unchosen => Ok(WorkspaceState::default()),
        Workspace::InPlace(place) => {
            in_place::inspect(&confine::git_in_place(store, job, repo), job, place, options.commits)
        }
        Workspace::Room(room) => {
            inspect_room(&Worktree::new(store, job, room, repo).enter()?, room, options)
        }
    }
}

fn inspect_room(git: &Entered, room: &mut Room, options: InspectOptions) -> Result<WorkspaceState> {
    let tree = git.tree;
    prepare::keep_new_line_endings(git)?;
    let mut status = git.status(StatusScope::Untracked)?;

    let mut found = tree.artifacts(room).findings(&room.stale_artifacts);
    let unfinished = operation(&git_dir(tree.top()));
    // The job's work is neither what was provided for the agent nor an artifact.
    let is_own = |state, path: &Path| !clean::may_stay(tree, room, path, state);
    let dirty = status.paths(is_own);
    if options.commits && unfinished.is_none() && !dirty.is_empty() {
        // Our commit must not go on a branch of the person's that the agent switched to.
        if let Some(head) = status.head.filter(|_| status.branch != Some(tree.branch())) {
            git.detach_head(&head)?;
        }
        found.commit_error = leftovers::commit(git, tree.job, &dirty)?;
        status = git.status(StatusScope::Untracked)?;
    }
    // A gate would see the changes that the index was told to hide.
    if git.clear_assume_unchanged()? {
        status = git.status(StatusScope::Untracked)?;
    }
    found.uncommitted = names(status.paths(is_own));
    if let Some(operation) = unfinished {
        found.uncommitted.insert(0, format!("an unfinished `git {operation}`"));
        branch::catch_up(tree)?;
        return Ok(found);
    }
    let head = status.head.map_or_else(|| git.head(), Ok)?;
    if status.branch != Some(tree.branch()) {
        move_branch_to_head(git, room, &head, options.trusts_history)?;
    }
    branch::publish(tree, &head)?;
    found.moved_base = advance_fork(git, room, &head)?;
    let changes = tree.repo.changeset(&Range { from: fork(room)?, to: head.clone() })?;
    for file in &changes.files {
        found.has_result = true;
        if file.is_submodule {
            found.submodules.extend(names([&file.path]));
        }
        if file.is_added && is_under(&file.path, &room.foreign) {
            found.shared.extend(names([&file.path]));
        }
    }
    Ok(WorkspaceState { head: Some(head), ..found })
}

/// Whether commits that reached the base after the job was queued touch every file it declares.
pub fn base_has_its_files(repo: &Repo, job: &Job, workspace: &Workspace) -> Result<bool> {
    let files = &job.work.files;
    let Some(queued) = job.queued_at.filter(|_| !files.is_empty()) else { return Ok(false) };
    let tip = match workspace {
        Workspace::InPlace(place) => place.commits.clone().map(|commits| commits.to),
        _ => Some(Base::fetched(repo, job)?.tip),
    };
    let Some(tip) = tip else { return Ok(false) };
    // Commit times are whole seconds, so one in the very second of queueing proves nothing.
    let touched = repo.touched_by(&repo.commits_after(&tip, queued)?)?;
    // Any other job may well have touched a file that fits a pattern.
    let is_touched = |entry: &String| {
        let covers =
            |path: &PathBuf| declared::covers(entry, job.project(), workspace.subdir(), path);
        !entry.contains('*') && touched.iter().any(covers)
    };
    Ok(files.iter().all(is_touched))
}

fn fork(room: &Room) -> Result<Commit> {
    room.fork.clone().context("it has no recorded fork point")
}

/// For when the agent has left the job's branch: puts the branch at `head`, and HEAD back on it.
/// Commits that another branch had before the agent switched to it are not the job's, unless
/// `trusts_history`.
fn move_branch_to_head(
    git: &Entered,
    room: &mut Room,
    head: &Commit,
    trusts_history: bool,
) -> Result<()> {
    let tree = git.tree;
    let fork = fork(room)?;
    let tip = tree.branch_tip()?.unwrap_or(fork.clone());
    if !trusts_history
        && let Some(found) = newest_made_elsewhere(git, head, &tip)?
        && (tip == fork || !git.is_ancestor(&tip, &found)?)
        && !git.is_ancestor(&found, &fork)?
    {
        room.fork = Some(found);
        // Stored at once, because nothing shows that HEAD had left once it is back on the branch.
        tree.store.save_workspace(&tree.job.id(), Workspace::Room(room.clone()))?;
    }
    if tip != fork && tip != *head {
        saves::keep_from_room(tree, &tip)?;
    }
    git.point_at(head)
}

fn newest_made_elsewhere(git: &Repo, head: &Commit, tip: &Commit) -> Result<Option<Commit>> {
    let line = git.first_parents(&Range { from: tip.clone(), to: head.clone() }, &[])?;
    let made = commits_made_here(git)?;
    Ok(line.into_iter().rfind(|commit| !made.contains(&**commit)))
}

/// Moves the fork point past any commits of the base, or of the stack below, that the agent rebased
/// on or merged. The person's repository must have `head`. Returns whether the base has gained
/// commits that were made in this room.
fn advance_fork(git: &Entered, room: &mut Room, head: &Commit) -> Result<bool> {
    let repo = &git.tree.repo;
    let mut fork = fork(room)?;
    let seen = room.base_seen.clone().unwrap_or(fork.clone());
    // A base that is missing is reported when the job comes to land.
    let base = Base::known(repo, git.tree.job).map_or(seen.clone(), |base| base.tip);
    let has_moved_base = base != seen && {
        let gained = repo.commits_with_parents(&Range { from: seen.clone(), to: base.clone() })?;
        let made = commits_made_here(git)?;
        gained.iter().any(|(commit, _)| made.contains(&**commit))
    };
    if !has_moved_base {
        let mut in_history = repo.is_ancestor(&fork, head)?;
        let below = room.below.iter().map(|below| &below.commit);
        // `seen` first: the person may have dropped it from the base since the agent took it in.
        for tip in [&seen, &base].into_iter().chain(below) {
            if !(in_history && *tip == fork)
                && let Some(shared) = repo.merge_base(tip, head)?
                && (!in_history || repo.is_ancestor(&fork, &shared)?)
            {
                fork = shared;
                in_history = true;
            }
        }
    }
    room.fork = Some(fork);
    room.base_seen = Some(base);
    Ok(has_moved_base)
}

/// The commits that the room's reflog shows to have been made there, not only checked out.
fn commits_made_here(git: &Repo) -> Result<HashSet<String>> {
    let made = git.reflog("HEAD", None)?.into_iter().filter(|entry| entry.made_a_commit());
    Ok(made.map(|entry| entry.commit.to_string()).collect())
}
