//! Removes a worktree, having first saved whatever only it holds.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::status::Kind;
use super::{Workspace, common_dir, stage, with_index_of};
use crate::base::error::warn;
use crate::git::Git;
use crate::job::{Job, RunId};
use crate::store::{Lock, Store, file};

/// The author of a commit that holds uncommitted work. Saving must not depend on the person's identity.
const SAVER: &str = "sm-tools";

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
        self.unlock()?;
        let base = self.known_base().ok();
        let is_merged = |commit: &str| {
            base.as_ref().map_or(Ok(false), |base| self.repo.is_ancestor(commit, &base.tip))
        };
        let held = if self.is_damaged() {
            let top = self.top();
            ensure!(
                !top.exists(),
                "{} is no longer a worktree, so it can't be saved",
                top.display()
            );
            self.recorded_head()
        } else if self.state.prepared {
            self.check_no_nested_work()?;
            Some(self.snapshot()?)
        } else {
            None
        };
        if let Some(commit) = held
            && !is_merged(&commit)?
        {
            self.keep_as_last(&commit)?;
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

    fn keep_as_last(&self, commit: &str) -> Result<()> {
        self.keep(commit)?;
        self.repo.run(["update-ref", &self.saved_ref("last"), commit]).map(drop)
    }

    /// Where HEAD was in a worktree that is gone, if git still knows.
    fn recorded_head(&self) -> Option<String> {
        let record = self.records().pop()?;
        self.repo.clone().with_env("GIT_DIR", record).commit("HEAD").ok()?
    }

    /// Saves what can be saved of a damaged worktree, for the next one to start from, and moves
    /// what is left of its directory out of the way.
    pub(super) fn set_aside(&self, run: Option<&RunId>) -> Result<()> {
        self.unlock()?;
        let tip = self.state.tip.clone().or(self.last_tip()?);
        for commit in self.recorded_head().into_iter().chain(self.branch_tip()?) {
            self.keep(&commit)?;
        }
        if let Some(tip) = &tip
            && self.branch_tip()?.as_ref() != Some(tip)
        {
            self.repo.run(["update-ref", &self.branch_ref(), tip])?;
        }
        if self.top().symlink_metadata().is_err() {
            return Ok(());
        }
        // While a tip is recorded, whatever differs from it is a gate's or a rebase's.
        if let Some(tip) = tip.filter(|_| self.state.tip.is_none())
            && let Err(error) = self.salvage(&tip)
        {
            warn(format_args!("its uncommitted files are not carried over: {error:#}"));
        }
        let aside = self.beside(&format!("damaged-{}", run.map_or("", RunId::as_str)));
        warn(format_args!("the worktree was damaged, and is now {}", aside.display()));
        file::rename(self.top(), &aside)
    }

    /// Saves the files that differ from `tip`. One that is missing is taken for part of the damage.
    fn salvage(&self, tip: &str) -> Result<()> {
        let git = self.tree.clone().with_env("GIT_DIR", common_dir(self.job.project()));
        let saved = with_index_of(&git.with_env("GIT_WORK_TREE", self.top()), tip, |aside| {
            let mut paths =
                aside.paths(["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
            paths.retain(|path| {
                !self.is_foreign(path) && self.top().join(path).symlink_metadata().is_ok()
            });
            self.commit_aside(aside, tip, &paths)
        })?;
        self.keep_as_last(&saved)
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
        let is_nested =
            |path: &&PathBuf| !self.is_foreign(path) && self.top().join(path).join(".git").is_dir();
        let unignored =
            self.tree.paths(["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
        if let Some(path) = unignored.iter().find(is_nested) {
            bail!("{} is a repository of its own", self.top().join(path).display());
        }
        Ok(())
    }

    /// HEAD if the worktree is clean; else a commit on top of it that holds everything unignored,
    /// but for what was copied, linked or installed.
    pub fn snapshot(&self) -> Result<String> {
        let mut status = self.status(&[])?;
        let head = status.head.take().map_or_else(|| self.head(), Ok)?;
        status.entries.retain(|(kind, path)| *kind == Kind::Changed || !self.is_foreign(path));
        let dirty = status.into_paths();
        if dirty.is_empty() {
            return Ok(head);
        }
        with_index_of(&self.tree, &head, |aside| self.commit_aside(aside, &head, &dirty))
    }

    /// Commits `paths` on top of `parent`, which `aside`'s index holds, moving no branch.
    fn commit_aside(&self, aside: &Git, parent: &str, paths: &[PathBuf]) -> Result<String> {
        stage(aside, paths)?;
        let tree = aside.run(["write-tree"])?;
        let identity =
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let saver = identity.into_iter().fold(aside.clone(), |git, name| git.with_env(name, SAVER));
        let message = format!("Uncommitted work of {}", self.job.slug);
        saver.run(["commit-tree", "--no-gpg-sign", "-p", parent, "-m", &message, &tree])
    }

    /// Puts back, uncommitted, what was uncommitted when this branch's last worktree went.
    pub(super) fn restore_saved(&self) -> Result<()> {
        let Some(last) = self.repo.commit(&self.saved_ref("last"))? else { return Ok(()) };
        let origin =
            self.repo.run(["rev-list", "-n1", "--no-commit-header", "--format=%an %P", &last])?;
        if origin == format!("{SAVER} {}", self.head()?) {
            self.tree.run(["restore", "--worktree", "--source", &last, "--", "."])?;
        }
        Ok(())
    }
}
