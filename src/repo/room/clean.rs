//! Brings a worktree back to exactly one commit, so that a gate judges that commit and nothing else.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::saves;
use super::worktree::{Entered, Worktree};
use crate::job::{Commit, Room};
use crate::repo::git::{PathState, StatusScope, git_dir, operation};
use crate::repo::provision::files::remove;
use crate::util::error::warn;
use crate::util::paths::is_under;

/// Undoes whatever a rebase or a gate of ours has done since the worktree was at `tip`.
pub fn restore(tree: &Worktree, room: &Room, tip: &Commit) -> Result<()> {
    if tree.is_whole() {
        return_to(&tree.enter()?, room, tip)?;
    }
    Ok(())
}

/// Like [`restore`], but first saves any changes, as a person may have been in the worktree.
pub fn save_and_restore(tree: &Worktree, room: &Room, tip: &Commit) -> Result<()> {
    if !tree.is_whole() {
        return Ok(());
    }
    let git = tree.enter()?;
    let found = saves::snapshot(&git, room, &git.status(StatusScope::Untracked)?)?;
    if found != *tip {
        saves::keep_from_room(tree, &found)?;
        let name = saves::ref_for(tree.job, &found);
        warn(format_args!("what a cut-off rebase or gate left in the worktree is now {name}"));
    }
    return_to(&git, room, tip).map(drop)
}

/// Leaves the files of `tip`, set-up's files, artifacts and build caches, and removes all others.
/// Returns whether HEAD was still at `tip`.
pub fn return_to(git: &Entered, room: &Room, tip: &Commit) -> Result<bool> {
    let tree = git.tree;
    let mut status = git.status(StatusScope::Ignored)?;
    let unfinished = operation(&git_dir(tree.top()));
    let was_there = status.head.as_ref() == Some(tip);
    let is_on_branch = status.branch == Some(tree.branch());
    if !was_there || !is_on_branch || status.has_changes() || unfinished.is_some() {
        unfinished.map_or(Ok(()), |operation| git.quit_operation(operation))?;
        // Not `checkout -B`, which would run the person's hooks again.
        git.attach_head(&tree.branch_ref())?;
        git.reset_hard(tip)?;
        git.update_submodules()?;
        status = git.status(StatusScope::Ignored)?;
    }
    for (state, path) in status.entries {
        if state != PathState::Changed {
            remove_unless_kept(tree, room, &path, state)?;
        }
    }
    Ok(was_there)
}

/// Whether a gate may see a path that is not as HEAD has it.
pub(super) fn may_stay(tree: &Worktree, room: &Room, path: &Path, state: PathState) -> bool {
    let is_kept = || is_under(path, &room.foreign) || tree.artifacts(room).includes(path);
    match state {
        PathState::Changed => false,
        PathState::Untracked => is_kept(),
        PathState::Ignored => is_kept() || path.ancestors().any(|dir| is_cache(tree.top(), dir)),
    }
}

fn is_cache(top: &Path, dir: &Path) -> bool {
    !dir.as_os_str().is_empty() && top.join(dir).join("CACHEDIR.TAG").exists()
}

fn remove_unless_kept(tree: &Worktree, room: &Room, path: &Path, state: PathState) -> Result<()> {
    if may_stay(tree, room, path, state) {
        return Ok(());
    }
    // With its final slash, a link would be taken for the directory that it points to.
    let whole: PathBuf = tree.top().join(path).components().collect();
    if !whole.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
        return remove(&whole);
    }

    let _ = fs::set_permissions(&whole, fs::Permissions::from_mode(0o755));
    for entry in fs::read_dir(&whole)? {
        remove_unless_kept(tree, room, &path.join(entry?.file_name()), state)?;
    }
    // The directory stays if anything in it was kept.
    let _ = fs::remove_dir(&whole);
    Ok(())
}

/// The empty directories of the worktree, except those in set-up's files, build caches and submodules.
pub fn empty_directories(tree: &Worktree, room: &Room) -> Result<Vec<PathBuf>> {
    let top = tree.top();
    let inside = |entry: &DirEntry| entry.path().strip_prefix(top).unwrap_or(top).to_owned();
    let is_searched = |entry: &DirEntry| {
        let is_own = |dir: PathBuf| !is_under(&dir, &room.foreign) && !is_cache(top, &dir);
        entry.file_type().is_dir() && !entry.path().join(".git").exists() && is_own(inside(entry))
    };
    let is_empty = |it: &DirEntry| it.path().read_dir().is_ok_and(|mut it| it.next().is_none());
    let walk = WalkDir::new(top).min_depth(1).into_iter().filter_entry(is_searched);
    let mut found: Vec<_> = walk.flatten().filter(is_empty).map(|entry| inside(&entry)).collect();
    if !found.is_empty() {
        // A submodule that is not checked out is an empty directory too.
        let tracked: HashSet<PathBuf> = tree.enter()?.tracked_files()?.into_iter().collect();
        found.retain(|dir| !tracked.contains(dir));
    }
    Ok(found)
}
