//! Tells the job's own commits from everyone else's, wherever the agent has taken HEAD.
//!
//! The job's commits are those after its fork point, so this is where the fork point moves.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::saves;
use super::worktree::Entered;
use crate::job::{Commit, Range, Room, Site};
use crate::repo::{Base, Repo};

pub fn fork(room: &Room) -> Result<Commit> {
    room.fork.clone().context("it has no recorded fork point")
}

/// For when the agent has left the job's branch: puts the branch at `head`, and HEAD back on it.
/// Commits that another branch had before the agent switched to it are not the job's, unless
/// `trusts_history`.
pub fn move_branch_to_head(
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
        tree.store.save_site(&tree.job.id(), Site::Apart(room.clone()))?;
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
pub fn advance_fork(git: &Entered, room: &mut Room, head: &Commit) -> Result<bool> {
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
    let entries = git.reflog("HEAD", None)?.into_iter();
    Ok(entries
        .filter(|entry| entry.made_a_commit())
        .map(|entry| entry.commit.to_string())
        .collect())
}
