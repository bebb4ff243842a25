//! Replays the job's own commits, and no others, on the base.

use std::collections::HashMap;
use std::iter::successors;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::clean::remove;
use super::status::touched_by;
use super::{Workspace, names};

pub enum Rebased {
    /// The new tip. The state has it and the new fork point: store that before going on.
    Done(String),
    /// These paths conflict. The worktree is as it was.
    Conflict(Vec<String>),
}

impl Workspace<'_> {
    /// `tip` must have been recorded, and stored: it is what a crash here goes back to.
    pub fn rebase(&mut self, tip: &str, onto: &str) -> Result<Rebased> {
        let fork = self.fork()?;
        let squash = self.must_squash(&fork, tip)?;
        if !squash && fork == onto {
            return Ok(Rebased::Done(tip.to_owned()));
        }
        self.keep(tip)?;
        if squash {
            self.squash(&fork, tip)?;
        }
        self.make_way(&fork, onto)?;
        let plainly = [
            "--strategy=ort",
            "--empty=drop",
            "--no-update-refs",
            "--no-autosquash",
            "--no-autostash",
            "--no-fork-point",
            "--no-rerere-autoupdate",
        ];
        let output = self.tree.try_run(
            ["rebase", "--quiet"].into_iter().chain(plainly).chain(["--onto", onto, &fork]),
        )?;
        if !output.status.success() {
            let unmerged =
                self.tree.paths(["diff-files", "-z", "--name-only", "--diff-filter=U"])?;
            self.restore()?;
            if unmerged.is_empty() {
                bail!("git rebase failed: {}", output.complaint());
            }
            let mut paths = names(unmerged);
            paths.dedup();
            self.state.base_seen = Some(onto.to_owned());
            return Ok(Rebased::Conflict(paths));
        }
        let tip = self.head()?;
        self.state.tip = Some(tip.clone());
        (self.state.fork, self.state.base_seen) = (Some(onto.to_owned()), Some(onto.to_owned()));
        self.update_submodules()?;
        Ok(Rebased::Done(tip))
    }

    /// Removes what set-up left at a path that the base has since begun to track.
    fn make_way(&mut self, fork: &str, onto: &str) -> Result<()> {
        if self.state.foreign.is_empty() {
            return Ok(());
        }
        let changed = self.changed(fork, onto)?;
        let is_taken = |left: &mut PathBuf| changed.iter().any(|path| path.starts_with(&left));
        for path in self.state.foreign.extract_if(.., is_taken).collect::<Vec<_>>() {
            remove(self.top().join(path).components().as_path())?;
            self.state.setup_digest = None;
        }
        Ok(())
    }

    /// Only a straight line of commits from the fork point is replayed one by one: a rebase drops
    /// what was changed inside a merge, and history with a root of its own would replace the base's.
    /// Nor may a copied secret that one commit adds and the next removes reach the base.
    fn must_squash(&self, fork: &str, tip: &str) -> Result<bool> {
        let lines = self.tree.run(["rev-list", "--parents", &format!("{fork}..{tip}")])?;
        let parents: HashMap<_, _> =
            lines.lines().filter_map(|line| line.split_once(' ')).collect();
        // A merge's two parents, as one word, name no commit.
        let oldest = successors(Some(tip), |commit| parents.get(commit).copied()).last();
        if oldest != Some(fork) {
            return Ok(true);
        }
        if self.state.foreign.is_empty() {
            return Ok(false);
        }
        let touched = touched_by(&self.tree, parents.into_keys())?;
        Ok(touched.iter().any(|path| self.is_foreign(path)))
    }

    fn squash(&self, fork: &str, tip: &str) -> Result<()> {
        let subjects = self.tree.run([
            "rev-list",
            "--reverse",
            "--no-merges",
            "--no-commit-header",
            "--format=* %s",
            &format!("{fork}..{tip}"),
        ])?;
        self.tree.run(["reset", "--quiet", "--soft", fork])?;
        let message = format!("{}\n\n{subjects}\n", self.subject());
        let commit = [
            "commit",
            "--quiet",
            "--no-verify",
            "--allow-empty",
            "--cleanup=whitespace",
            "--file=-",
        ];
        self.tree.with_input(message).run(commit).map(drop)
    }

    /// Whether the job's commits, all told, change nothing.
    pub fn is_empty(&self, tip: &str) -> Result<bool> {
        Ok(self.changed(&self.fork()?, tip)?.is_empty())
    }

    /// Whether commits that reached the base after the job was queued touch every file it declares.
    pub fn base_touched_its_files(&self) -> Result<bool> {
        let (files, Some(queued)) = (&self.job.work.files, self.job.queued_at) else {
            return Ok(false);
        };
        if files.is_empty() || !self.is_in_git() {
            return Ok(false);
        }
        let tip = if self.state.in_place { self.head()? } else { self.base()?.tip };
        // Commit times are whole seconds, so one in the very second of queueing proves nothing.
        let since = format!("--max-age={}", queued.0.as_second() + 1);
        let commits = self.repo.run(["rev-list", &since, &tip])?;
        let touched = touched_by(&self.repo, commits.lines())?;
        let is_touched = |file: &String| {
            let file = file.trim_start_matches("./");
            touched.iter().any(|path| {
                path.starts_with(file) || path.starts_with(self.state.subdir.join(file))
            })
        };
        Ok(files.iter().all(is_touched))
    }

    /// Makes a commit on top of `to` that takes back everything after `from`.
    pub fn reversal(&self, from: &str, to: &str, message: &str) -> Result<String> {
        let commit = self.repo.with_input(message).run([
            "commit-tree",
            self.signing()?,
            "-p",
            to,
            &format!("{from}^{{tree}}"),
        ])?;
        self.keep(&commit)?;
        Ok(commit)
    }
}
