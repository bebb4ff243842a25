//! Removes a worktree, having first saved whatever only it holds.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use walkdir::WalkDir;

use super::{branch, saves};
use crate::job::{Commit, Job, Room, RunId, Status, Workspace};
use crate::repo::git::{GitStatus, PathState, StatusScope};
use crate::repo::{Base, Entered, Worktree, repository};
use crate::store::{Store, file};
use crate::util::error::warn;
use crate::util::paths::is_under;

/// Removes a stopped job's worktree, and its branch if that is merged. An error means that the
/// worktree was kept.
pub fn of_job(store: &Store, job: &Job) -> Result<()> {
    let room = match job.workspace() {
        Workspace::Room(room) => room,
        Workspace::Unchosen if !job.in_place => &Room::default(),
        _ => return Ok(()),
    };
    retire(&Worktree::new(store, job, room, &repository(job)), room, |_, _| ())
}

/// Once a whole room's work is in a commit, `take_products` may move ignored files out of it.
pub fn retire(
    tree: &Worktree,
    room: &Room,
    take_products: impl FnOnce(&Entered, &GitStatus),
) -> Result<()> {
    let git = tree.enter()?;
    let base = Base::known(&tree.repo, tree.job).ok();
    // A commit that the person's repository lacks is not merged, and no remote is asked for it.
    let local = tree.repo.clone().offline();
    let is_merged = |commit: &Commit| {
        let base = base.as_ref().filter(|_| matches!(local.commit(commit), Ok(Some(_))));
        base.map_or(Ok(false), |base| tree.repo.is_ancestor(commit, &base.tip))
    };
    let held = if room.path.is_none() {
        None
    } else if tree.is_whole() {
        let status = git.status(StatusScope::Ignored)?;
        check_no_nested_work(&git, room, &status)?;
        let snapshot = saves::snapshot(&git, room, &status)?;
        take_products(&git, &status);
        Some(snapshot)
    } else {
        let top = tree.top();
        ensure!(!top.exists(), "{} is no longer a worktree, so it can't be saved", top.display());
        recorded_head(tree)
    };
    let mut may_resume = false;
    if let Some(commit) = held
        && !is_merged(&commit)?
    {
        saves::keep_as_last(tree, &commit)?;
        // A `reset` finds uncommitted work by the branch that it was made on.
        let status = tree.job.stage().status();
        may_resume = status.is_finished() && status != Status::Completed;
    }
    if room.path.is_some() {
        keep_branches(tree, is_merged)?;
    }
    let lock = tree.lock()?;
    tree.remove(&lock)?;
    let tip = tree.branch_tip()?.filter(|_| !may_resume);
    let is_merged = tip.as_ref().map_or(Ok(false), is_merged)?;
    branch::delete(tree, tip.as_ref().filter(|_| is_merged))
}

/// Publishes the job's branch, and saves any other branch or stash that only its room has.
fn keep_branches(tree: &Worktree, is_merged: impl Fn(&Commit) -> Result<bool>) -> Result<()> {
    let Some(git_dir) = tree.git_dir() else { return Ok(()) };
    if let Some(tip) = tree.branch_tip()?
        && !is_merged(&tip)?
    {
        branch::publish(tree, &tip)?;
    }
    for commit in git_dir.other_work(&tree.refs(), &tree.branch_ref())? {
        if !is_merged(&commit)? {
            saves::keep_from_room(tree, &commit)?;
        }
    }
    Ok(())
}

/// Where HEAD was in a worktree that is gone, if git still knows.
fn recorded_head(tree: &Worktree) -> Option<Commit> {
    tree.sandboxed().with_git_dir(tree.git_dir()?.dir).commit("HEAD").ok()?
}

/// Saves what it can of a damaged worktree for the next room to start from, and moves the remains
/// out of the way. With a `restore` point, later changes were a gate's or a rebase's, and are not saved.
pub fn set_aside(tree: &Worktree, room: &Room, restore: Option<&Commit>) -> Result<()> {
    tree.enter()?;
    let head = recorded_head(tree);
    // Git reads nothing of a repository whose HEAD is damaged.
    if let Some(git_dir) = tree.git_dir().filter(|_| head.is_none()) {
        git_dir.write("HEAD", format!("ref: {}\n", tree.branch_ref()))?;
    }
    let tip = restore.cloned().or(tree.last_tip()?);
    keep_branches(tree, |_| Ok(false))?;
    for commit in head.into_iter().chain(tree.branch_tip()?).chain(tip.clone()) {
        saves::keep_from_room(tree, &commit)?;
    }
    if let Some(tip) = &tip {
        tree.repo.set_ref(&tree.branch_ref(), tip)?;
    }
    if tree.top().symlink_metadata().is_err() {
        return Ok(());
    }
    if let Some(tip) = tip.filter(|_| restore.is_none())
        && let Err(error) = saves::salvage(tree, room, &tip)
    {
        warn(format_args!("its uncommitted files are not carried over: {error:#}"));
    }
    let mut name = format!("damaged-{}", tree.job.run_id.as_ref().map_or("", RunId::as_str));
    while tree.beside(&name).exists() {
        name.push('+');
    }
    warn(format_args!("the worktree was damaged, and is now {}", tree.beside(&name).display()));
    file::rename(tree.top(), &tree.beside(&name))
}

/// Fails if a submodule or a nested repository has work, which no commit of ours could save.
fn check_no_nested_work(git: &Entered, room: &Room, status: &GitStatus) -> Result<()> {
    for inner in git.submodules()? {
        ensure!(
            inner.dirty_paths()?.is_empty() && !inner.has_unpushed_commits()?,
            "the submodule {} holds work that exists nowhere else",
            inner.dir.display()
        );
    }
    // A directory with its own `.git` directory was made there, not checked out as a submodule.
    // Ignored paths and set-up's files don't count, and can be most of the room, so they are not walked.
    let ignored = status.paths(|state, _| state == PathState::Ignored);
    let skipped = ignored.iter().chain(&room.foreign);
    let skipped: HashSet<PathBuf> = skipped.map(|path| git.dir.join(path)).collect();
    let walk = WalkDir::new(&git.dir).into_iter();
    let mut entries = walk.filter_entry(|entry| !skipped.contains(entry.path())).flatten();
    if entries.any(|entry| entry.file_name() == ".git" && entry.file_type().is_dir()) {
        let is_nested = |path: &PathBuf| {
            !is_under(path, &room.foreign) && git.dir.join(path).join(".git").is_dir()
        };
        let files = [git.tracked_files()?, git.untracked_files()?].concat();
        if let Some(path) = files.into_iter().find(is_nested) {
            bail!("{} is a repository of its own", git.dir.join(path).display());
        }
    }
    Ok(())
}
