//! Removes a worktree, having first saved whatever only it holds.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::{Worktree, repository, saves};
use crate::base::error::warn;
use crate::base::paths::is_under;
use crate::git::Base;
use crate::job::{Commit, Job, Room, RunId, Site};
use crate::store::{Store, file};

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
    tree.unlock()?;
    let base = Base::known(&tree.repo, tree.job).ok();
    let is_merged = |commit: &Commit| {
        base.as_ref().map_or(Ok(false), |base| tree.repo.is_ancestor(commit, &base.tip))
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
    if let Some(commit) = held
        && !is_merged(&commit)?
    {
        saves::keep_as_last(tree, &commit)?;
    }
    let lock = tree.lock()?;
    tree.remove(&lock)?;
    if let Some(tip) = tree.branch_tip()?
        && is_merged(&tip)?
    {
        // Git refuses if the person has it checked out, and then it is theirs to keep.
        tree.repo.try_run(["branch", "--quiet", "-D", "--", &tree.branch()])?;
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
    tree.unlock()?;
    let tip = restore.cloned().or(tree.last_tip()?);
    for commit in recorded_head(tree).into_iter().chain(tree.branch_tip()?) {
        saves::keep(&tree.repo, tree.job, &commit)?;
    }
    if let Some(tip) = &tip
        && tree.branch_tip()?.as_ref() != Some(tip)
    {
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
    if tree.has_submodules() {
        let own_work =
            "git status --porcelain -uall; git rev-list -n1 HEAD --branches --not --remotes --tags";
        let found = tree.git.run(["submodule", "--quiet", "foreach", "--recursive", own_work])?;
        ensure!(
            found.is_empty(),
            "a submodule in {} holds work that exists nowhere else",
            top.display()
        );
    }
    // One with its own `.git` directory was made there, rather than checked out as a submodule.
    let is_nested =
        |path: &&PathBuf| !is_under(path, &room.foreign) && top.join(path).join(".git").is_dir();
    let unignored =
        tree.git.paths(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
    if let Some(path) = unignored.iter().find(is_nested) {
        bail!("{} is a repository of its own", top.join(path).display());
    }
    Ok(())
}
