//! Brings a worktree back to exactly one commit, so that a gate judges that commit and nothing else.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::saves;
use crate::job::{Commit, Room};
use crate::repo::Worktree;
use crate::repo::git::{Kind, git_dir, operation};
use crate::repo::provision::files::remove;
use crate::util::error::warn;
use crate::util::paths::is_under;

/// Undoes whatever a rebase or a gate of ours has done since the worktree was at `tip`.
pub fn restore(tree: &Worktree, room: &Room, tip: &Commit) -> Result<()> {
    if tree.is_whole() { return_to(tree, room, tip).map(drop) } else { Ok(()) }
}

/// Like [`restore`], where a person may have been in the worktree meanwhile.
pub fn save_and_restore(tree: &Worktree, room: &Room, tip: &Commit) -> Result<()> {
    if tree.is_whole() {
        tree.reclaim()?;
        let found = saves::snapshot(tree, room)?;
        if found != *tip {
            let name = saves::keep_from(tree, &found)?;
            warn(format_args!("what a cut-off rebase or gate left in the worktree is now {name}"));
        }
    }
    restore(tree, room, tip)
}

/// Leaves `tip`'s files, and of the others only set-up's, artifacts and build caches. Returns
/// whether HEAD was still there.
pub fn return_to(tree: &Worktree, room: &Room, tip: &Commit) -> Result<bool> {
    const WITH_IGNORED: &[&str] = &["--ignored=matching"];
    tree.reclaim()?;
    let mut status = tree.status(WITH_IGNORED)?;
    let unfinished = operation(&git_dir(tree.top()));
    let was_there = status.head.as_ref() == Some(tip);
    let is_on_branch = status.branch == Some(tree.branch());
    if !was_there || !is_on_branch || status.has_changes() || unfinished.is_some() {
        match unfinished {
            Some("bisect") => drop(tree.git()?.run(["bisect", "reset", "HEAD"])?),
            Some(operation) => drop(tree.git()?.run([operation, "--quit"])?),
            None => {}
        }
        // Not `checkout -B`, which would run the person's hooks again.
        tree.git()?.run(["symbolic-ref", "HEAD", &tree.branch_ref()])?;
        tree.git()?.run(["reset", "--quiet", "--hard", tip])?;
        tree.update_submodules()?;
        status = tree.status(WITH_IGNORED)?;
    }
    for (kind, path) in status.entries {
        if kind == Kind::Untracked || (kind == Kind::Ignored && !is_in_cache(tree.top(), &path)) {
            remove_unless_kept(tree, room, &path, kind)?;
        }
    }
    Ok(was_there)
}

fn is_in_cache(top: &Path, path: &Path) -> bool {
    path.ancestors().any(|dir| is_cache(top, dir))
}

fn is_cache(top: &Path, dir: &Path) -> bool {
    !dir.as_os_str().is_empty() && top.join(dir).join("CACHEDIR.TAG").exists()
}

fn remove_unless_kept(tree: &Worktree, room: &Room, path: &Path, kind: Kind) -> Result<()> {
    if is_under(path, &room.foreign) || tree.artifacts(room).includes(path) {
        return Ok(());
    }
    // With its final slash, a link would be taken for the directory that it points to.
    let whole: PathBuf = tree.top().join(path).components().collect();
    if !whole.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
        return remove(&whole);
    }
    if kind == Kind::Ignored && is_cache(tree.top(), path) {
        return Ok(());
    }
    let _ = fs::set_permissions(&whole, fs::Permissions::from_mode(0o755));
    for entry in fs::read_dir(&whole)? {
        remove_unless_kept(tree, room, &path.join(entry?.file_name()), kind)?;
    }
    // It stays if anything in it did.
    let _ = fs::remove_dir(&whole);
    Ok(())
}

/// The directories that git has no file in, less set-up's and build caches. Each comes before the
/// one that holds it.
pub fn untracked_directories(tree: &Worktree, room: &Room) -> Result<Vec<PathBuf>> {
    let top = tree.top();
    let inside = |entry: &DirEntry| Some(entry.path().strip_prefix(top).ok()?.to_owned());
    let is_wanted = |entry: &DirEntry| {
        let is_ours = |dir: PathBuf| !is_under(&dir, &room.foreign) && !is_in_cache(top, &dir);
        entry.file_type().is_dir() && inside(entry).is_some_and(is_ours)
    };
    let mut found = Vec::new();
    for path in tree.git()?.paths(["ls-files", "-z", "--others", "--directory"])? {
        let walk = WalkDir::new(top.join(path)).follow_root_links(false).into_iter();
        found.extend(walk.filter_entry(is_wanted).flatten().filter_map(|entry| inside(&entry)));
    }
    found.reverse();
    Ok(found)
}
