//! Removes a worktree, having first saved whatever only it holds.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::{branch, saves};
use crate::job::{Commit, Job, Room, RunId, Site, Status};
use crate::repo::git::{Base, dirty_paths, submodules};
use crate::repo::{Worktree, repository};
use crate::store::{Store, file};
use crate::util::error::warn;
use crate::util::paths::is_under;

/// Removes a stopped job's worktree, and its branch if that is merged. An error means that the
/// worktree was kept.
pub fn of_job(store: &Store, job: &Job) -> Result<()> {
    let room = match job.site() {
        Site::Apart(room) => room,
        Site::Unchosen if !job.in_place => &Room::default(),
        _ => return Ok(()),
    };
    retire(&Worktree::new(store, job, room, &repository(job)), room)
}

pub fn retire(tree: &Worktree, room: &Room) -> Result<()> {
    tree.reclaim()?;
    let base = Base::known(&tree.repo, tree.job).ok();
    let is_merged = |commit: &Commit| {
        base.as_ref().map_or(Ok(false), |base| tree.refs().is_ancestor(commit, &base.tip))
    };
    let held = if room.path.is_none() {
        None
    } else if tree.is_whole() {
        check_no_nested_work(tree, room)?;
        Some(saves::snapshot(tree, room)?)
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
    branch::unpin(tree)?;
    if let Some(tip) = tree.branch_tip()?.filter(|_| !may_resume)
        && is_merged(&tip)?
    {
        // Git refuses if the person has it checked out, and then it is theirs to keep.
        tree.repo.try_run(["branch", "--quiet", "-D", "--", &tree.branch()])?;
    }
    Ok(())
}

/// Sends home the job's branch, and saves any other branch or stash that only its room has.
fn keep_branches(tree: &Worktree, is_merged: impl Fn(&Commit) -> Result<bool>) -> Result<()> {
    let Some(private) = tree.private() else { return Ok(()) };
    if let Some(tip) = tree.branch_tip()?
        && !is_merged(&tip)?
    {
        branch::publish(tree, &tip)?;
    }
    for commit in private.other_work(&tree.refs(), &tree.branch_ref())? {
        if !is_merged(&commit)? {
            saves::keep_from(tree, &commit)?;
        }
    }
    Ok(())
}

/// Where HEAD was in a worktree that is gone, if git still knows.
fn recorded_head(tree: &Worktree) -> Option<Commit> {
    let record = tree.records().pop()?;
    tree.repo.clone().with_env("GIT_DIR", record).commit("HEAD").ok()?
}

/// Saves what can be saved of a damaged worktree, for the next one to start from, and moves what is
/// left of its directory out of the way. What differs from a `restore` point is a gate's or a rebase's.
pub fn set_aside(tree: &Worktree, room: &Room, restore: Option<&Commit>) -> Result<()> {
    tree.reclaim()?;
    let head = recorded_head(tree);
    // Git reads nothing of a repository whose HEAD is damaged.
    if let Some(private) = tree.private().filter(|_| head.is_none()) {
        private.write("HEAD", format!("ref: {}\n", tree.branch_ref()))?;
    }
    let tip = restore.cloned().or(tree.last_tip()?);
    keep_branches(tree, |_| Ok(false))?;
    for commit in head.into_iter().chain(tree.branch_tip()?).chain(tip.clone()) {
        saves::keep_from(tree, &commit)?;
    }
    if let Some(tip) = &tip {
        tree.repo.run(["update-ref", &tree.branch_ref(), tip])?;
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

/// A commit of ours can't hold what is inside another repository.
fn check_no_nested_work(tree: &Worktree, room: &Room) -> Result<()> {
    let top = tree.top();
    for inner in submodules::checked_out(&tree.git()?)? {
        let unpushed = ["rev-list", "-n1", "HEAD", "--branches", "--not", "--remotes", "--tags"];
        ensure!(
            dirty_paths(&inner)?.is_empty() && inner.run(unpushed)?.is_empty(),
            "the submodule {} holds work that exists nowhere else",
            inner.dir.display()
        );
    }
    // One with its own `.git` directory was made there, rather than checked out as a submodule.
    let is_nested =
        |path: &&PathBuf| !is_under(path, &room.foreign) && top.join(path).join(".git").is_dir();
    let unignored =
        tree.git()?.paths(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
    if let Some(path) = unignored.iter().find(is_nested) {
        bail!("{} is a repository of its own", top.join(path).display());
    }
    Ok(())
}
