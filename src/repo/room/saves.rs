//! Keeps a job's work under `refs/sm/<slug>/`, safe from garbage collection.

use std::path::PathBuf;

use anyhow::Result;

use super::withheld;
use super::worktree::{Entered, Worktree};
use crate::job::{Commit, Job, Room};
use crate::repo::git::{GitStatus, PathState, RefEdits, Repo, common_dir};
use crate::util::paths::is_under;

/// The author of a commit that holds uncommitted work. Saving must not depend on the person's identity.
const SAVER: &str = "sm-tools";

pub fn ref_for(job: &Job, commit: &Commit) -> String {
    format!("{}/{commit:.12}", job.slug.saves_ref())
}

/// The ref for what the job's last worktree held.
fn last_ref(job: &Job) -> String {
    format!("{}/last", job.slug.saves_ref())
}

/// The name and the commit of each of the job's saves. It starts no git for a job that has none.
pub fn list(repo: &Repo, job: &Job) -> Result<Vec<(String, Commit)>> {
    let folder = job.slug.saves_ref();
    let refs =
        if repo.may_have_refs_in(&folder) { repo.list_refs(&[&folder])? } else { Vec::new() };
    Ok(refs.into_iter().map(|it| (it.name, Commit::new(it.id))).collect())
}

/// Saves a commit that the person's repository has.
pub fn keep(repo: &Repo, job: &Job, commit: &Commit) -> Result<()> {
    repo.set_ref(&ref_for(job, commit), commit)
}

/// Saves a commit that may be only in the room.
pub fn keep_from_room(tree: &Worktree, commit: &Commit) -> Result<()> {
    keep_as(tree, commit, &[ref_for(tree.job, commit)])
}

/// Saves a commit, and marks it as what the job's last worktree held.
pub fn keep_as_last(tree: &Worktree, commit: &Commit) -> Result<()> {
    keep_as(tree, commit, &[ref_for(tree.job, commit), last_ref(tree.job)])
}

fn keep_as(tree: &Worktree, commit: &Commit, refs: &[String]) -> Result<()> {
    match tree.git_dir() {
        Some(git_dir) => git_dir.fetch_into_user_repo(commit, refs),
        None => tree.repo.update_refs(RefEdits::default().set_all(refs, commit)),
    }
}

/// Returns HEAD if the worktree is clean. Otherwise it returns a new commit on top of HEAD that holds
/// every file which is not ignored, copied, linked or installed.
pub fn snapshot(git: &Entered, room: &Room, status: &GitStatus) -> Result<Commit> {
    let dirty = status.paths(|state, path| match state {
        PathState::Changed => true,
        PathState::Untracked => !is_under(path, &room.foreign),
        PathState::Ignored => false,
    });
    let head = status.head.clone().map_or_else(|| git.head(), Ok)?;
    if dirty.is_empty() {
        return Ok(head);
    }
    git.with_index_of(&head, |index| commit_paths(index, git.tree.job, &head, &dirty))
}

/// Saves the files of a damaged worktree that differ from `tip`. A missing file counts as part of
/// the damage, not as a deletion.
pub fn salvage(tree: &Worktree, room: &Room, tip: &Commit) -> Result<()> {
    let common = common_dir(tree.job.project());
    let git =
        tree.sandboxed().also_writing(common.join("objects")).also_writing(common.join("lfs"));
    let saved = git.with_work_tree(tree.top()).with_index_of(tip, |index| {
        let mut paths = [index.modified_files()?, index.untracked_files()?].concat();
        paths.retain(|path| {
            !is_under(path, &room.foreign) && tree.top().join(path).symlink_metadata().is_ok()
        });
        commit_paths(index, tree.job, tip, &paths)
    })?;
    keep_as_last(tree, &saved)
}

/// Commits `paths` on top of `parent`, which `index` holds. No branch moves.
fn commit_paths(index: &Repo, job: &Job, parent: &Commit, paths: &[PathBuf]) -> Result<Commit> {
    index.stage(paths)?;
    let message = format!("Uncommitted work of {}\n", job.slug);
    index.as_identity(SAVER).commit_tree(&index.write_tree()?, &[parent], message, false)
}

/// Puts back, uncommitted, the files that were uncommitted when the job's last worktree was removed.
pub fn restore_uncommitted(git: &Entered) -> Result<()> {
    withheld::restore(git.tree, &last_ref(git.tree.job))?;
    let Some(last) = git.tree.repo.commit(&last_ref(git.tree.job))? else { return Ok(()) };
    let saved = git.tree.repo.commit_info(&last)?;
    if saved.author.starts_with(format!("{SAVER} <").as_bytes()) && saved.parents == [git.head()?] {
        git.restore_files(&last)?;
    }
    Ok(())
}
