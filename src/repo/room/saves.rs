//! Keeps a job's work under `refs/sm/<slug>/`, safe from garbage collection.

use std::path::PathBuf;

use anyhow::Result;

use crate::job::{Commit, Job, Room};
use crate::repo::Worktree;
use crate::repo::git::{Kind, Repo, common_dir, stage, with_index_of};
use crate::util::paths::is_under;

/// The author of a commit that holds uncommitted work. Saving must not depend on the person's identity.
const SAVER: &str = "sm-tools";

/// Returns the ref that keeps it.
pub fn keep(repo: &Repo, job: &Job, commit: &Commit) -> Result<String> {
    let name = format!("{}/{commit:.12}", job.slug.saves_ref());
    repo.run(["update-ref", &name, commit])?;
    Ok(name)
}

/// The same, for a commit that may be only in the room.
pub fn keep_from(tree: &Worktree, commit: &Commit) -> Result<String> {
    tree.private().map_or(Ok(()), |private| private.send_home(commit))?;
    keep(&tree.repo, tree.job, commit)
}

/// Also names it as what the job's last worktree held.
pub fn keep_as_last(tree: &Worktree, commit: &Commit) -> Result<()> {
    keep_from(tree, commit)?;
    tree.repo.run(["update-ref", &last_ref(tree.job), commit]).map(drop)
}

fn last_ref(job: &Job) -> String {
    format!("{}/last", job.slug.saves_ref())
}

/// HEAD if the worktree is clean; else a commit on top of it that holds everything unignored, but
/// for what was copied, linked or installed.
pub fn snapshot(tree: &Worktree, room: &Room) -> Result<Commit> {
    let mut status = tree.status(&[])?;
    let head = status.head.take().map_or_else(|| tree.git()?.head(), Ok)?;
    status.entries.retain(|(kind, path)| *kind == Kind::Changed || !is_under(path, &room.foreign));
    let dirty = status.into_paths();
    if dirty.is_empty() {
        return Ok(head);
    }
    with_index_of(&tree.git()?, &head, |aside| commit_aside(aside, tree.job, &head, &dirty))
}

/// Saves the files of a damaged worktree that differ from `tip`. One that is missing is taken for
/// part of the damage.
pub fn salvage(tree: &Worktree, room: &Room, tip: &Commit) -> Result<()> {
    let home = common_dir(tree.job.project());
    let git = tree.sandboxed().also_writing(home.join("objects")).also_writing(home.join("lfs"));
    let git = git.at(tree.top()).with_hooks("/dev/null").with_env("GIT_DIR", home);
    let saved = with_index_of(&git.with_env("GIT_WORK_TREE", tree.top()), tip, |aside| {
        let mut paths =
            aside.paths(["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
        paths.retain(|path| {
            !is_under(path, &room.foreign) && tree.top().join(path).symlink_metadata().is_ok()
        });
        commit_aside(aside, tree.job, tip, &paths)
    })?;
    keep_as_last(tree, &saved)
}

/// Commits `paths` on top of `parent`, which `aside`'s index holds, moving no branch.
fn commit_aside(aside: &Repo, job: &Job, parent: &Commit, paths: &[PathBuf]) -> Result<Commit> {
    stage(aside, paths)?;
    let tree = aside.run(["write-tree"])?;
    let identity =
        ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
    let saver = identity.into_iter().fold(aside.clone(), |git, name| git.with_env(name, SAVER));
    let message = format!("Uncommitted work of {}", job.slug);
    let commit = ["commit-tree", "--no-gpg-sign", "-p", parent, "-m", &message, &tree];
    saver.run(commit).map(Commit::new)
}

/// Puts back, uncommitted, what was uncommitted when this branch's last worktree went.
pub fn put_back(tree: &Worktree) -> Result<()> {
    let Some(last) = tree.repo.commit(&last_ref(tree.job))? else { return Ok(()) };
    let origin =
        tree.repo.run(["rev-list", "-n1", "--no-commit-header", "--format=%an %P", &last])?;
    if origin == format!("{SAVER} {}", tree.git()?.head()?) {
        tree.git()?.run(["restore", "--worktree", "--source", &last, "--", "."])?;
    }
    Ok(())
}
