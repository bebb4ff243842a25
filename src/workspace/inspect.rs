//! Finds out what an agent did, whichever branch it did it on.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::setup::storable;
use super::status::{Kind, status};
use super::{Workspace, git_dir, names, operation, pathspecs};
use crate::decide::after_run::Findings;
use crate::store::file;

impl Workspace<'_> {
    /// What the job has to show. Outside git only its artifacts can be seen.
    pub fn inspect(&mut self) -> Result<Findings> {
        let artifacts = &self.job.work.artifacts;
        let missing = artifacts.iter().filter(|name| self.written_artifact(name).is_none());
        let mut found =
            Findings { missing_artifacts: missing.cloned().collect(), ..Findings::default() };
        found.has_result = found.missing_artifacts.len() < artifacts.len();
        if !self.is_in_git() {
            return Ok(found);
        }
        let dirty = self.own_dirty_paths()?;
        found.uncommitted = names(&dirty);
        if let Some(operation) = self.unfinished() {
            found.uncommitted.insert(0, format!("an unfinished `git {operation}`"));
            return Ok(found);
        }

        let head = self.head()?;
        if self.state.in_place {
            found.foreign = names(&self.state.foreign);
            self.state.dirty = dirty.into_iter().map(storable).collect();
            self.state.base_seen = Some(head.clone());
            found.has_result |= !self.changed(&self.fork()?, &head)?.is_empty();
            return Ok(found);
        }
        self.take_head(&head)?;
        found.moved_base = self.follow_base(&head)?;
        // Each change is two entries: its modes and hashes, then its path.
        let changes = self.tree.paths([
            "diff-tree",
            "-r",
            "-z",
            "--ignore-submodules=none",
            &self.fork()?,
            &head,
        ])?;
        for [modes, path] in changes.as_chunks().0 {
            found.has_result = true;
            if modes.to_string_lossy().split(' ').nth(1) == Some("160000") {
                found.submodules.extend(names([path]));
            }
            if self.is_foreign(path) {
                found.shared.extend(names([path]));
            }
        }
        Ok(found)
    }

    /// What git is in the middle of in the worktree.
    fn unfinished(&self) -> Option<&'static str> {
        operation(&git_dir(self.top()))
    }

    /// What is uncommitted, less what was there before the agent and the artifacts that it wrote.
    pub(super) fn own_dirty_paths(&self) -> Result<Vec<PathBuf>> {
        let is_own = |kind: Kind, path: &Path| match kind {
            Kind::Changed if !self.state.in_place => true,
            Kind::Changed => !self.is_foreign(path),
            _ => !self.is_foreign(path) && !self.is_artifact(path),
        };
        let entries = status(&self.tree, &[])?.into_iter();
        Ok(entries.filter(|(kind, path)| is_own(*kind, path)).map(|(_, path)| path).collect())
    }

    /// Commits what was left uncommitted. Returns git's complaint if it won't, as when a hook objects.
    pub fn commit_leftovers(&self) -> Result<Option<String>> {
        if !self.is_in_git() || self.unfinished().is_some() {
            return Ok(None);
        }
        let dirty = self.own_dirty_paths()?;
        if dirty.is_empty() {
            return Ok(None);
        }
        self.stage(&self.tree, &dirty)?;
        let commit = ["commit", "--quiet", "--cleanup=whitespace", "-m", &self.subject()];
        let output = match self.state.in_place {
            // What the person has staged stays staged.
            true => {
                let only = ["--only", "--pathspec-from-file=-", "--pathspec-file-nul"];
                self.tree.with_input(pathspecs(&dirty)).try_run(commit.into_iter().chain(only))?
            }
            false => self.tree.try_run(commit)?,
        };
        anyhow::ensure!(
            output.status.success() || !self.is_disk_full(),
            "git commit failed: {}",
            output.complaint()
        );
        Ok((!output.status.success()).then(|| output.complaint()))
    }

    /// Puts paths in `git`'s index as they are on disk, be they there or not.
    pub(super) fn stage(&self, git: &crate::host::git::Git, paths: &[PathBuf]) -> Result<()> {
        let whole = paths.iter().map(|path| path.components().collect::<PathBuf>());
        let list: Vec<u8> =
            whole.flat_map(|path| [path.as_os_str().as_encoded_bytes(), b"\0"].concat()).collect();
        git.with_input(list)
            .run(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
            .map(drop)
    }

    pub fn is_disk_full(&self) -> bool {
        [self.store.root(), self.top(), self.job.project()]
            .into_iter()
            .any(crate::host::keeper::is_full)
    }

    /// Puts the job's branch where the worktree's HEAD is, and HEAD back on the branch.
    fn take_head(&self, head: &str) -> Result<()> {
        if self.tree.branch()? == Some(self.branch()) {
            return Ok(());
        }
        if let Some(tip) = self.branch_tip()? {
            self.keep(&tip)?;
        }
        self.tree.run(["update-ref", &self.branch_ref(), head])?;
        self.tree.run(["symbolic-ref", "HEAD", &self.branch_ref()]).map(drop)
    }

    /// Moves the fork point past any of the base that the agent rebased on or merged. Returns
    /// whether the base has gained commits that were made in this worktree.
    fn follow_base(&mut self, head: &str) -> Result<bool> {
        let mut fork = self.fork()?;
        let seen = self.state.base_seen.clone().unwrap_or(fork.clone());
        // A base that is missing is reported when the job comes to land.
        let base = self.known_base().map_or(seen.clone(), |base| base.tip);
        self.state.base_seen = Some(base.clone());
        if base != seen {
            let gained = self.tree.run(["rev-list", &base, &format!("^{seen}")])?;
            let made = self.commits_made_here();
            if gained.lines().any(|commit| made.contains(commit)) {
                return Ok(true);
            }
        }
        let mut in_history = self.tree.is_ancestor(&fork, head)?;
        // `seen` first: the person may have dropped it from the base since the agent took it in.
        for tip in [&seen, &base] {
            if in_history && *tip == fork {
                continue;
            }
            if let Some(shared) = self.tree.ask(["merge-base", tip, head])?
                && (!in_history || self.tree.is_ancestor(&fork, &shared)?)
            {
                (fork, in_history) = (shared, true);
            }
        }
        self.state.fork = Some(fork);
        Ok(false)
    }

    /// From the worktree's own reflog, leaving out the commits that it only moved to.
    fn commits_made_here(&self) -> HashSet<String> {
        let made = |action: &str| {
            let (verb, rest) = action.split_once(':').unwrap_or((action, ""));
            let starts = ["commit", "cherry-pick", "revert", "am"];
            let ends = ["(pick)", "(squash)", "(fixup)", "(reword)", "(edit)", "(continue)"];
            let creates = starts.iter().any(|s| verb.starts_with(s))
                || ends.iter().any(|e| verb.ends_with(e));
            (creates && rest != " fast-forward") || rest.starts_with(" Merge made")
        };
        let log = fs::read(git_dir(self.top()).join("logs/HEAD")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let entries =
            log.lines().filter_map(|line| line.split_once('\t')).filter(|(_, action)| made(action));
        entries.filter_map(|(ids, _)| ids.split(' ').nth(1).map(String::from)).collect()
    }

    pub(super) fn is_artifact(&self, path: &Path) -> bool {
        let path = self.top().join(path);
        self.job.work.artifacts.iter().any(|name| self.artifact_places(name).contains(&path))
    }

    /// An artifact's path is from `cwd` or from the top, in the worktree or in the project.
    fn artifact_places(&self, name: &str) -> [PathBuf; 4] {
        let name = crate::config::expand_home(Path::new(name));
        [&self.cwd(), self.top(), self.job.cwd(), self.job.project()].map(|dir| dir.join(&name))
    }

    fn written_artifact(&self, name: &str) -> Option<PathBuf> {
        let is_new = |path: &PathBuf| {
            stamp(path).is_some_and(|now| self.state.stale_artifacts.get(path) != Some(&now))
        };
        self.artifact_places(name).into_iter().find(is_new)
    }

    pub(super) fn note_stale_artifacts(&mut self) {
        let places = self.job.work.artifacts.iter().flat_map(|name| self.artifact_places(name));
        self.state.stale_artifacts =
            places.filter_map(|path| Some((path.clone(), stamp(&path)?))).collect();
    }

    /// Copies the artifacts that are in the worktree, and would go with it, into `directory`.
    pub fn keep_artifacts(&self, directory: &Path) -> Result<()> {
        let written = self.job.work.artifacts.iter().filter_map(|name| self.written_artifact(name));
        for path in written.filter(|_| !self.state.in_place) {
            let Some(inside) = path
                .strip_prefix(self.top())
                .ok()
                .filter(|inside| crate::config::is_inside(inside))
            else {
                continue;
            };
            let kept = directory.join(inside);
            kept.parent().map_or(Ok(()), file::make_dir)?;
            fs::copy(&path, &kept)
                .and_then(|_| file::sync(&kept))
                .with_context(|| format!("cannot keep {}", path.display()))?;
        }
        Ok(())
    }
}

/// Tells one version of a non-empty file from another.
fn stamp(path: &Path) -> Option<String> {
    let file = path.metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
    Some(format!("{} {}.{}", file.len(), file.mtime(), file.mtime_nsec()))
}
