//! Tells the job's own commits from everyone else's, wherever the agent has taken HEAD.
//!
//! The job's commits are those after its fork point, so this is where the fork point moves.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::saves;
use crate::job::{Commit, Room, Site};
use crate::repo::Worktree;
use crate::repo::git::{Base, Repo};

pub fn fork(room: &Room) -> Result<Commit> {
    room.fork.clone().context("it has no recorded fork point")
}

/// Puts the job's branch at `head`, where the agent strayed to, and HEAD back on the branch. What
/// a branch held before the agent switched to it is not the job's, unless a person `vouches` for it.
pub fn take_head(tree: &Worktree, room: &mut Room, head: &Commit, vouches: bool) -> Result<()> {
    let fork = fork(room)?;
    let tip = tree.branch_tip()?.unwrap_or(fork.clone());
    if !vouches
        && let Some(found) = newest_made_elsewhere(&tree.git()?, head, &tip)?
        && (tip == fork || !tree.git()?.is_ancestor(&tip, &found)?)
        && !tree.git()?.is_ancestor(&found, &fork)?
    {
        room.fork = Some(found);
        // Stored here and now: once HEAD is back on the branch, nothing shows that it strayed.
        tree.store.save_site(&tree.job.id(), Site::Apart(room.clone()))?;
    }
    if tip != fork && tip != *head {
        saves::keep_from(tree, &tip)?;
    }
    tree.point_at(head)
}

fn newest_made_elsewhere(git: &Repo, head: &Commit, tip: &Commit) -> Result<Option<Commit>> {
    let line = git.run(["rev-list", "--first-parent", &format!("{tip}..{head}")])?;
    let made = commits_made_here(git)?;
    Ok(line.lines().find(|commit| !made.contains(*commit)).map(Commit::new))
}

/// Moves the fork point past any of the base, or of the work below, that the agent rebased on or
/// merged. Returns whether the base has gained commits that were made in this worktree.
pub fn follow_base(tree: &Worktree, room: &mut Room, head: &Commit) -> Result<bool> {
    let git = &tree.git()?;
    let mut fork = fork(room)?;
    let seen = room.base_seen.clone().unwrap_or(fork.clone());
    // A base that is missing is reported when the job comes to land.
    let base = Base::known(&tree.repo, tree.job).map_or(seen.clone(), |base| base.tip);
    let has_moved_base = base != seen && {
        let gained = git.run(["rev-list", &format!("{seen}..{base}")])?;
        let made = commits_made_here(git)?;
        gained.lines().any(|commit| made.contains(commit))
    };
    if !has_moved_base {
        let mut in_history = git.is_ancestor(&fork, head)?;
        let below = room.below.iter().map(|below| &below.commit);
        // `seen` first: the person may have dropped it from the base since the agent took it in.
        for tip in [&seen, &base].into_iter().chain(below) {
            if !(in_history && *tip == fork)
                && let Some(shared) = git.ask(["merge-base", tip, head])?
                && (!in_history || git.is_ancestor(&fork, &shared)?)
            {
                fork = Commit::new(shared);
                in_history = true;
            }
        }
    }
    room.fork = Some(fork);
    room.base_seen = Some(base);
    Ok(has_moved_base)
}

/// From the worktree's own reflog, leaving out the commits that it only moved to.
fn commits_made_here(git: &Repo) -> Result<HashSet<String>> {
    let walk = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"];
    let log = git.run(walk)?;
    let entries = log.lines().filter_map(|line| line.split_once(' '));
    Ok(entries.filter(|(_, action)| makes_a_commit(action)).map(|(id, _)| id.into()).collect())
}

pub fn makes_a_commit(reflog_entry: &str) -> bool {
    let (verb, rest) = reflog_entry.split_once(':').unwrap_or((reflog_entry, ""));
    let commands = ["commit", "cherry-pick", "revert", "am"];
    let rebase_steps = ["(pick)", "(squash)", "(fixup)", "(reword)", "(edit)", "(continue)"];
    let commits = commands.iter().any(|command| verb.starts_with(command))
        || rebase_steps.iter().any(|step| verb.ends_with(step));
    (commits && rest != " fast-forward") || rest.starts_with(" Merge made")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_to_a_commit_is_not_making_it() {
        let table = [
            ("commit: a", true),
            ("commit (amend): a", true),
            ("pull --rebase (pick): a", true),
            ("merge main: Merge made by the 'ort' strategy.", true),
            ("merge main: Fast-forward", false),
            ("cherry-pick: fast-forward", false),
            ("rebase (start): checkout main", false),
            ("reset: moving to main", false),
            ("checkout: moving from commit to am", false),
            ("", false),
        ];
        for (entry, makes) in table {
            assert_eq!(makes_a_commit(entry), makes, "{entry}");
        }
    }
}
