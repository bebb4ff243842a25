//! Store format 1 made each job a linked worktree of the person's repository. This turns such a
//! worktree into a room where it stands, so its files, its index and any unfinished rebase all stay.

use std::fs;

use anyhow::{Context, Result};

use super::branch;
use super::git_dir::RoomGitDir;
use super::worktree::{Worktree, link_to_git_dir};
use crate::repo::git::{git_dir, worktree_records};
use crate::repo::provision::files::{copy, remove};
use crate::sandbox::prepared::real;

/// The entries of a linked worktree's git directory that tie it to the person's repository.
const LINKS: [&str; 7] =
    ["HEAD", "commondir", "config.worktree", "gitdir", "locked", "refs", "reftable"];

/// Does nothing unless the person's repository has a linked worktree at the room's path.
pub(super) fn linked_worktree(tree: &Worktree) -> Result<()> {
    let find = || {
        let mut records = worktree_records(tree.job.project()).into_iter();
        records.find(|(_, top)| *top == real(tree.top())).map(|(record, _)| real(&record))
    };
    if tree.is_whole() || find().is_none() {
        return Ok(());
    }
    let _lock = tree.lock()?;
    let Some(record) = find() else { return Ok(()) };
    let linked = tree.repo.with_git_dir(&record);
    let is_in_use = real(&git_dir(tree.top())) == record;
    let submodules = if is_in_use { tree.repo.at(tree.top()).submodules() } else { Ok(Vec::new()) };
    let head = linked.commit("HEAD").unwrap_or_default();
    let tip = tree.repo.commit(&tree.branch_ref())?;
    let start = tip.as_ref().or(head.as_ref()).or(tree.job.workspace().fork());
    let start = start.context("it has no branch and no HEAD")?;

    // The new git directory appears whole or not at all.
    let finished = tree.planned_git_dir();
    let draft = RoomGitDir { dir: finished.dir.with_extension("new"), repo: &tree.repo };
    remove(&tree.store.room_of(tree.top()))?;
    draft.create(&tree.branch_ref(), start)?;
    for entry in fs::read_dir(&record)? {
        let name = entry?.file_name();
        if !LINKS.iter().any(|link| name == *link) {
            remove(&draft.dir.join(&name))?;
            copy(&record.join(&name), &draft.dir.join(&name))?;
        }
    }
    match (head, linked.symbolic_ref("HEAD").unwrap_or_default()) {
        (Some(head), Some(branch)) => {
            draft.write(&branch, format!("{head}\n"))?;
            draft.write("HEAD", format!("ref: {branch}\n"))?;
        }
        (Some(head), None) => draft.write("HEAD", format!("{head}\n"))?,
        (None, _) => {}
    }
    draft.reset_config(None)?;
    draft.copy_refs(None)?;
    fs::rename(&draft.dir, &finished.dir)?;
    for submodule in submodules.unwrap_or_default() {
        if let Ok(inside) = real(&git_dir(&submodule.dir)).strip_prefix(&record) {
            let moved = finished.dir.join(inside);
            tree.repo.set_config_in_file(&moved.join("config"), "core.worktree", &submodule.dir)?;
            link_to_git_dir(&submodule.dir, &moved)?;
        }
    }
    tip.iter().try_for_each(|tip| branch::pin_tip(tree, tip))?;
    // Without this file the record is no longer found. A crash just after it leaves a damaged room,
    // whose work is salvaged.
    remove(&record.join("gitdir"))?;
    if is_in_use {
        link_to_git_dir(tree.top(), &finished.dir)?;
    }
    remove(&record)
}
