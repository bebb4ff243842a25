//! The job's worktree and git's record of it: adding, mending and removing that one, and no other.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::clean::remove;
use super::status::Status;
use super::{Workspace, common_dir, git_dir};
use crate::git::Checkout;
use crate::store::{Lock, file};

impl Workspace<'_> {
    /// Whether our directory and a sound record of git's name each other. If not, a git that we ran
    /// there would fail for ever, or act on some other checkout.
    pub(super) fn has_worktree(&self) -> bool {
        let record = git_dir(self.top());
        let head = fs::read_to_string(record.join("HEAD")).unwrap_or_default();
        let is_id = head.len() >= 40 && head.trim_end().chars().all(|c| c.is_ascii_hexdigit());
        !self.state.in_place
            && (is_id || head.starts_with("ref: refs/"))
            && self.is_our_record(&record)
    }

    /// Whether a worktree that was made for the job has since been deleted or broken.
    pub(super) fn is_damaged(&self) -> bool {
        self.state.prepared && !self.state.in_place && !self.has_worktree()
    }

    fn is_our_record(&self, record: &Path) -> bool {
        fs::read_to_string(record.join("gitdir")).is_ok_and(|link| {
            real(&record.join(link.trim_end_matches('\n'))) == real(self.top()).join(".git")
        })
    }

    /// Git's records of a worktree at our path. They outlast the directory.
    pub(super) fn records(&self) -> Vec<PathBuf> {
        let all = fs::read_dir(common_dir(self.job.project()).join("worktrees"));
        let all = all.into_iter().flatten().flatten().map(|entry| entry.path());
        all.filter(|record| self.is_our_record(record)).collect()
    }

    /// Replaces whatever is at our path with a worktree. `target` is git's words for what to check out.
    pub(super) fn add_worktree(&mut self, target: &[&str]) -> Result<()> {
        let _lock = Lock::take(&self.store.project(self.job.project()).worktree_lock())?;
        self.remove_worktree()?;
        self.unlock()?;
        self.top().parent().map_or(Ok(()), file::make_dir)?;
        // The worktree's reflog is how we tell the job's commits from those that it merged.
        let add = ["-c", "core.logAllRefUpdates=true", "worktree", "add", "--quiet"];
        self.repo.run(add.iter().chain([&&*self.top().to_string_lossy()]).chain(target))?;
        self.update_submodules()?;
        self.state.subdir = self.subdir()?;
        Ok(fs::create_dir_all(self.cwd())?)
    }

    /// Where `cwd` is in its checkout, which may be a linked worktree of the person's.
    fn subdir(&self) -> Result<PathBuf> {
        let (cwd, project) = (self.job.cwd(), self.job.project());
        if cwd == project {
            return Ok(PathBuf::new());
        }
        let checkout = if cwd.is_dir() { Checkout::of(cwd)? } else { None };
        let known = checkout.and_then(|checkout| cwd.strip_prefix(checkout.top).ok());
        // It has gone, with a branch or a whole checkout: take as much of its end as the worktree has.
        let likeliest = || {
            let ends = cwd.ancestors().filter_map(|top| cwd.strip_prefix(top).ok());
            ends.filter(|end| self.top().join(end).is_dir()).last()
        };
        Ok(known.or_else(likeliest).map(Path::to_owned).unwrap_or_default())
    }

    pub(super) fn update_submodules(&self) -> Result<()> {
        if self.top().join(".gitmodules").exists() {
            self.tree.run(["submodule", "update", "--quiet", "--init", "--recursive"])?;
        }
        Ok(())
    }

    /// Removes our worktree and git's record of it. `worktree prune` would also forget the person's
    /// own on a disk that isn't mounted. The caller holds the worktree lock.
    pub(super) fn remove_worktree(&self) -> Result<()> {
        let above = real(self.top().parent().unwrap_or(self.top()));
        ensure!(
            above.starts_with(real(&self.store.worktrees_dir())),
            "{} is outside the store, so it is not ours to remove",
            self.top().display()
        );
        // It goes in one step: half a tree must not pass for one whose files the job deleted.
        let (records, doomed) = (self.records(), self.beside("removing"));
        remove(&doomed)?;
        file::optional(fs::rename(self.top(), &doomed), self.top())?;
        records.iter().chain([&doomed]).try_for_each(|path| remove(path))
    }

    /// A path next to the worktree's, and so on its file system.
    pub(super) fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.top().as_os_str().to_owned();
        path.push(format!("~{suffix}"));
        path.into()
    }

    /// Removes the locks that a killed git left on what only this job writes.
    pub fn unlock(&self) -> Result<()> {
        let common = common_dir(self.job.project());
        let mut locks = vec![common.join(self.branch_ref() + ".lock")];
        let own_git_dir = self.has_worktree().then(|| git_dir(self.top()));
        for directory in own_git_dir.into_iter().chain([common.join(self.saved_ref(""))]) {
            let entries = fs::read_dir(directory).into_iter().flatten().flatten();
            let is_lock = |path: &PathBuf| path.extension().is_some_and(|end| end == "lock");
            locks.extend(entries.map(|entry| entry.path()).filter(is_lock));
        }
        locks.iter().try_for_each(|lock| remove(lock))
    }

    /// The status of the workspace. A worktree whose index can't be read, or whose HEAD names no
    /// commit, is mended first, which changes none of its files.
    pub(super) fn status(&self, flags: &[&str]) -> Result<Status> {
        let status = Status::of(&self.tree, flags);
        if status.as_ref().is_ok_and(|status| status.head.is_some()) || !self.has_worktree() {
            return status;
        }
        if self.tree.commit("HEAD")?.is_none() {
            let tip = self.last_tip()?.map_or_else(|| self.fork(), Ok)?;
            self.tree.run(["update-ref", &self.branch_ref(), &tip])?;
            self.tree.run(["symbolic-ref", "HEAD", &self.branch_ref()])?;
        }
        if self.tree.run(["ls-files", "--unmerged"]).is_err() {
            remove(&git_dir(self.top()).join("index"))?;
            self.tree.run(["read-tree", "HEAD"])?;
        }
        Status::of(&self.tree, flags)
    }
}

/// `path` with no symbolic link in as much of it as exists.
fn real(path: &Path) -> PathBuf {
    let resolved = |known: &Path| {
        let rest = path.strip_prefix(known).ok()?.components();
        Some(known.canonicalize().ok()?.components().chain(rest).collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned())
}
