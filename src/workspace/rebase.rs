//! Replays the job's own commits, and no others, on the base.

use anyhow::{Result, bail};

use super::{Workspace, names};

pub enum Rebased {
    /// The state has the new fork point and tip. Store it before going on.
    Done,
    /// These paths conflict. The worktree is as it was.
    Conflict(Vec<String>),
}

impl Workspace<'_> {
    /// The tip must have been recorded, and stored: it is what a crash here goes back to.
    pub fn rebase(&mut self, onto: &str) -> Result<Rebased> {
        let (fork, tip) = (self.fork()?, self.head()?);
        let squash = self.must_squash(&fork, &tip)?;
        if !squash && fork == onto {
            return Ok(Rebased::Done);
        }
        self.keep(&tip)?;
        if squash {
            self.squash(&fork, &tip)?;
        }
        let plainly = [
            "--merge",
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
        self.state.tip = Some(self.head()?);
        (self.state.fork, self.state.base_seen) = (Some(onto.to_owned()), Some(onto.to_owned()));
        Ok(Rebased::Done)
    }

    /// A rebase drops what was changed inside a merge; and a copied secret that one commit adds
    /// and the next removes must not reach the base's history.
    fn must_squash(&self, fork: &str, tip: &str) -> Result<bool> {
        let range = format!("{fork}..{tip}");
        if !self.tree.run(["rev-list", "--merges", "-n1", &range])?.is_empty() {
            return Ok(true);
        }
        if self.state.foreign.is_empty() {
            return Ok(false);
        }
        let commits = self.tree.run(["rev-list", &range])? + "\n";
        let touched = self.tree.with_input(commits).paths([
            "diff-tree",
            "--stdin",
            "-r",
            "-z",
            "--name-only",
            "--no-commit-id",
        ])?;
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
        let commits = self.repo.run(["rev-list", &since, &tip])? + "\n";
        let touched = self.repo.with_input(commits).paths([
            "diff-tree",
            "--stdin",
            "-r",
            "-z",
            "--name-only",
            "--no-commit-id",
        ])?;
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
            "-p",
            to,
            &format!("{from}^{{tree}}"),
        ])?;
        self.keep(&commit)?;
        Ok(commit)
    }
}
