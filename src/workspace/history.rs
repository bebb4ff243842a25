//! Tells the job's own commits from everyone else's, wherever the agent has taken HEAD.
//!
//! The job's commits are those after its fork point, so this is where the fork point moves.

use std::collections::HashSet;

use anyhow::Result;

use super::Workspace;

impl Workspace<'_> {
    /// Puts the job's branch at `head`, where the agent strayed to, and HEAD back on the branch.
    pub(super) fn take_head(&mut self, head: &str) -> Result<()> {
        let fork = self.fork()?;
        let tip = self.branch_tip()?.unwrap_or(fork.clone());
        // What a branch held before the agent switched to it is not the job's, unless a person says so.
        if self.job.work.approval.is_none()
            && let Some(found) = self.newest_made_elsewhere(head, &tip)?
            && (tip == fork || !self.tree.is_ancestor(&tip, &found)?)
            && !self.tree.is_ancestor(&found, &fork)?
        {
            self.state.fork = Some(found);
            // Stored here and now: once HEAD is back on the branch, nothing shows that it strayed.
            self.store
                .update(&self.job.id(), |job| job.work.tree.fork = self.state.fork.clone())?;
        }
        if tip != fork && tip != head {
            self.keep(&tip)?;
        }
        self.tree.run(["update-ref", &self.branch_ref(), head])?;
        self.tree.run(["symbolic-ref", "HEAD", &self.branch_ref()]).map(drop)
    }

    fn newest_made_elsewhere(&self, head: &str, tip: &str) -> Result<Option<String>> {
        let line = self.tree.run(["rev-list", "--first-parent", &format!("{tip}..{head}")])?;
        let made = self.commits_made_here()?;
        Ok(line.lines().find(|commit| !made.contains(*commit)).map(String::from))
    }

    /// Moves the fork point past any of the base that the agent rebased on or merged. Returns
    /// whether the base has gained commits that were made in this worktree.
    pub(super) fn follow_base(&mut self, head: &str) -> Result<bool> {
        let mut fork = self.fork()?;
        let seen = self.state.base_seen.clone().unwrap_or(fork.clone());
        // A base that is missing is reported when the job comes to land.
        let base = self.known_base().map_or(seen.clone(), |base| base.tip);
        let has_moved_base = base != seen && {
            let gained = self.tree.run(["rev-list", &format!("{seen}..{base}")])?;
            let made = self.commits_made_here()?;
            gained.lines().any(|commit| made.contains(commit))
        };
        if !has_moved_base {
            let mut in_history = self.tree.is_ancestor(&fork, head)?;
            // `seen` first: the person may have dropped it from the base since the agent took it in.
            for tip in [&seen, &base] {
                if !(in_history && *tip == fork)
                    && let Some(shared) = self.tree.ask(["merge-base", tip, head])?
                    && (!in_history || self.tree.is_ancestor(&fork, &shared)?)
                {
                    (fork, in_history) = (shared, true);
                }
            }
        }
        (self.state.fork, self.state.base_seen) = (Some(fork), Some(base));
        Ok(has_moved_base)
    }

    /// From the worktree's own reflog, leaving out the commits that it only moved to.
    fn commits_made_here(&self) -> Result<HashSet<String>> {
        let walk =
            ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"];
        let log = self.tree.run(walk)?;
        let entries = log.lines().filter_map(|line| line.split_once(' '));
        Ok(entries.filter(|(_, action)| makes_a_commit(action)).map(|(id, _)| id.into()).collect())
    }
}

fn makes_a_commit(reflog_entry: &str) -> bool {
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
