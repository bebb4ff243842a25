//! Finds out what an agent did, and commits it for one that doesn't do so itself.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::setup::storable;
use super::status::{Kind, Status, changes};
use super::{Workspace, git_dir, names, operation, path_list, stage};
use crate::lifecycle::after_run::Findings;

impl Workspace<'_> {
    /// What the job has to show. Outside git only its artifacts can be seen.
    pub fn inspect(&mut self) -> Result<Findings> {
        let mut found =
            Findings { missing_artifacts: self.missing_artifacts(), ..Findings::default() };
        found.has_result = found.missing_artifacts.len() < self.job.work.artifacts.len();
        if !self.is_in_git() {
            return Ok(found);
        }
        let status = self.whole_status()?;
        let dirty = self.own_paths(&status);
        found.uncommitted = names(&dirty);
        if let Some(operation) = self.unfinished() {
            found.uncommitted.insert(0, format!("an unfinished `git {operation}`"));
            return Ok(found);
        }

        let head = status.head.map_or_else(|| self.head(), Ok)?;
        if self.state.in_place {
            found.foreign = names(&self.state.foreign);
            self.state.dirty = dirty.into_iter().map(storable).collect();
            self.state.base_seen = Some(head.clone());
            found.has_result |= !self.is_empty(&head)?;
            return Ok(found);
        }
        if status.branch != Some(self.branch()) {
            self.take_head(&head)?;
        }
        found.moved_base = self.follow_base(&head)?;
        for change in changes(&self.repo, &self.fork()?, &head)? {
            found.has_result = true;
            if change.is_submodule {
                found.submodules.extend(names([&change.path]));
            }
            if change.is_added && self.is_foreign(&change.path) {
                found.shared.extend(names([&change.path]));
            }
        }
        Ok(found)
    }

    /// What git is in the middle of in the worktree.
    fn unfinished(&self) -> Option<&'static str> {
        operation(&git_dir(self.top()))
    }

    /// The status, with the changes that a worktree's index was told to overlook: a gate would see them.
    fn whole_status(&self) -> Result<Status> {
        let status = self.status(&[])?;
        if self.state.in_place || !self.stop_overlooking()? {
            return Ok(status);
        }
        self.status(&[])
    }

    /// Clears `assume-unchanged` and `skip-worktree`. Returns whether any file had either.
    fn stop_overlooking(&self) -> Result<bool> {
        let is_sparse = git_dir(self.top()).join("info/sparse-checkout").exists();
        let overlooked = |entry: &PathBuf| match entry.as_os_str().as_bytes() {
            [b'S', ..] if is_sparse => None,
            [b'h' | b's' | b'S', b' ', path @ ..] => Some(PathBuf::from(OsStr::from_bytes(path))),
            _ => None,
        };
        let entries = self.tree.paths(["ls-files", "-z", "-v"])?;
        let paths: Vec<_> = entries.iter().filter_map(overlooked).collect();
        if paths.is_empty() {
            return Ok(false);
        }
        let git = self.tree.with_input(path_list("", &paths));
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
            git.run(["update-index", flag, "-z", "--stdin"])?;
        }
        Ok(true)
    }

    /// What is uncommitted, less what was there before the agent and the artifacts that it wrote.
    fn own_paths(&self, status: &Status) -> Vec<PathBuf> {
        let is_own = |kind: Kind, path: &Path| match kind {
            Kind::Changed => !(self.state.in_place && self.is_foreign(path)),
            _ => !self.is_foreign(path) && !self.is_artifact(path),
        };
        let own = status.entries.iter().filter(|(kind, path)| is_own(*kind, path));
        own.map(|(_, path)| path.clone()).collect()
    }

    /// Commits what was left uncommitted. Returns git's complaint if it won't, as when a hook objects.
    pub fn commit_leftovers(&self) -> Result<Option<String>> {
        if !self.is_in_git() || self.unfinished().is_some() {
            return Ok(None);
        }
        let status = self.status(&[])?;
        let dirty = self.own_paths(&status);
        if dirty.is_empty() {
            return Ok(None);
        }
        // Our commit must not go on a branch of the person's that the agent switched to.
        if let Some(head) = status.head.filter(|_| !self.state.in_place)
            && status.branch != Some(self.branch())
        {
            self.tree.run(["update-ref", "--no-deref", "HEAD", &head])?;
        }
        if let Err(error) = stage(&self.tree, &dirty) {
            return self.complaint(format!("{error:#}"));
        }
        let subject = self.subject();
        let mut commit = vec!["commit", "--quiet", "--cleanup=whitespace", "-m", &subject];
        let mut git = self.tree.clone();
        if self.state.in_place {
            // What the person has staged stays staged.
            commit.extend(["--only", "--pathspec-from-file=-", "--pathspec-file-nul"]);
            git = git.with_input(path_list(":(literal)", &dirty));
        }
        match git.try_run(commit)? {
            output if output.status.success() => Ok(None),
            output => self.complaint(output.complaint()),
        }
    }

    /// What git won't commit is the job's to put right, unless the disk is full.
    fn complaint(&self, words: String) -> Result<Option<String>> {
        ensure!(!self.is_disk_full(), "git could not commit: {words}");
        Ok(Some(words))
    }

    pub fn is_disk_full(&self) -> bool {
        [self.store.root(), self.top(), self.job.project()]
            .into_iter()
            .any(crate::exec::keeper::is_full)
    }
}
