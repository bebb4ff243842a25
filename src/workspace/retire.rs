//! Removes a worktree, having first saved whatever only it holds.

use std::fs;

use anyhow::{Result, ensure};

use super::{Workspace, git_dir};
use crate::job::Job;
use crate::store::{Lock, Store};

/// Removes a stopped job's worktree, and its branch if that is merged. An error means that the
/// worktree was kept.
pub fn retire(store: &Store, job: &Job) -> Result<()> {
    Workspace::of(store, job).retire()
}

impl Workspace<'_> {
    pub fn retire(&self) -> Result<()> {
        if self.state.in_place || self.job.in_place {
            return Ok(());
        }
        let base = self.known_base().ok();
        let is_merged = |commit: &str| {
            base.as_ref().map_or(Ok(false), |base| self.repo.is_ancestor(commit, &base.tip))
        };
        if self.has_worktree() && self.state.prepared {
            self.check_no_nested_work()?;
            let snapshot = self.snapshot()?;
            if !is_merged(&snapshot)? {
                self.keep(&snapshot)?;
                self.repo.run(["update-ref", &self.saved_ref("last"), &snapshot])?;
            }
        }
        let _lock = Lock::take(&self.store.project(self.job.project()).worktree_lock())?;
        self.remove_worktree()?;
        if let Some(tip) = self.branch_tip()?
            && is_merged(&tip)?
        {
            // Git refuses if the person has it checked out, and then it is theirs to keep.
            self.repo.try_run(["branch", "--quiet", "-D", "--", &self.branch()])?;
        }
        Ok(())
    }

    /// A commit of ours can't hold what is inside another repository.
    fn check_no_nested_work(&self) -> Result<()> {
        if self.top().join(".gitmodules").exists() {
            let own_work = "git status --porcelain -uall; git rev-list -n1 HEAD --branches --not --remotes --tags";
            let found =
                self.tree.run(["submodule", "--quiet", "foreach", "--recursive", own_work])?;
            ensure!(
                found.is_empty(),
                "a submodule in {} holds work that exists nowhere else",
                self.top().display()
            );
        }
        // One with its own `.git` directory was made there, rather than checked out as a submodule.
        let tracked =
            self.tree.paths(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
        let nested = tracked
            .iter()
            .find(|path| !self.is_foreign(path) && self.top().join(path).join(".git").is_dir());
        nested.map_or(Ok(()), |path| {
            anyhow::bail!("{} is a repository of its own", self.top().join(path).display())
        })
    }

    /// HEAD if the worktree is clean; else a commit on top of it that holds everything unignored.
    pub fn snapshot(&self) -> Result<String> {
        let (head, dirty) = (self.head()?, self.own_dirty_paths()?);
        if dirty.is_empty() {
            return Ok(head);
        }
        let index = git_dir(self.top()).join("sm-snapshot-index");
        let aside = self.tree.clone().with_env("GIT_INDEX_FILE", &index);
        aside.run(["read-tree", &head])?;
        self.stage(&aside, &dirty)?;
        let tree = aside.run(["write-tree"])?;
        fs::remove_file(index)?;
        // Saving must not depend on the person's identity or key.
        let names =
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let anonymous =
            names.into_iter().fold(self.tree.clone(), |git, name| git.with_env(name, "sm-tools"));
        anonymous.run([
            "commit-tree",
            "--no-gpg-sign",
            "-p",
            &head,
            "-m",
            &format!("Uncommitted work of {}", self.job.slug),
            &tree,
        ])
    }

    /// Puts back, uncommitted, what was uncommitted when this branch's last worktree was retired.
    pub(super) fn restore_saved(&self) -> Result<()> {
        let last = self.saved_ref("last");
        if self.repo.commit(&format!("{last}^"))? == Some(self.head()?) {
            self.tree.run(["restore", "--worktree", "--source", &last, "--", "."])?;
        }
        Ok(())
    }
}
