//! A room's worktree and git's record of it: adding, mending and removing that one, and no other.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Artifacts;
use super::files::remove;
use crate::git::{Git, Status, common_dir, git_dir};
use crate::job::{Commit, Job, Room};
use crate::store::{Lock, Store, file};

pub struct Worktree<'a> {
    pub(super) store: &'a Store,
    pub(super) job: &'a Job,
    /// Git in the project's repository.
    pub repo: Git,
    /// Git at the top of the worktree.
    pub git: Git,
}

impl<'a> Worktree<'a> {
    /// `repo` carries the environment for every git that this runs.
    pub fn new(store: &'a Store, job: &'a Job, room: &Room, repo: &Git) -> Worktree<'a> {
        let top = room.path.clone().unwrap_or_else(|| store.worktree(&job.id()));
        Worktree { store, job, repo: repo.clone(), git: repo.at(top) }
    }

    pub fn top(&self) -> &Path {
        &self.git.dir
    }

    pub fn artifacts(&'a self, room: &'a Room) -> Artifacts<'a> {
        Artifacts { job: self.job, top: self.top(), subdir: &room.subdir }
    }

    pub fn branch(&self) -> String {
        self.job.branch.clone().unwrap_or_else(|| self.job.slug.branch())
    }

    pub(super) fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.branch())
    }

    /// The tip of the job's branch, if it has one.
    pub fn branch_tip(&self) -> Result<Option<Commit>> {
        self.repo.commit(&self.branch_ref())
    }

    /// The tip of the job's branch or, once that is deleted, where the worktree last saw it.
    pub fn last_tip(&self) -> Result<Option<Commit>> {
        let logged = || {
            let log = fs::read_to_string(self.records().first()?.join("logs/HEAD")).ok()?;
            let mut ids = log.lines().rev().filter_map(|line| line.split(' ').nth(1));
            ids.find(|id| id.contains(|c| c != '0')).map(String::from)
        };
        match self.branch_tip()? {
            Some(tip) => Ok(Some(tip)),
            None => logged().map_or(Ok(None), |id| self.repo.commit(&id)),
        }
    }

    /// Puts the branch at `tip` and HEAD on the branch, changing no file.
    pub(super) fn point_at(&self, tip: &Commit) -> Result<()> {
        self.git.run(["update-ref", &self.branch_ref(), tip])?;
        self.git.run(["symbolic-ref", "HEAD", &self.branch_ref()]).map(drop)
    }

    /// Whether our directory and a sound record of git's name each other. If not, a git that we ran
    /// there would fail for ever, or act on some other checkout.
    pub fn is_whole(&self) -> bool {
        let record = git_dir(self.top());
        let head = fs::read_to_string(record.join("HEAD")).unwrap_or_default();
        let is_id = head.len() >= 40 && head.trim_end().chars().all(|c| c.is_ascii_hexdigit());
        (is_id || head.starts_with("ref: refs/")) && self.is_our_record(&record)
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

    /// Held while a worktree or a branch is added or removed.
    pub(super) fn lock(&self) -> Result<Lock> {
        Lock::take(&self.store.project(self.job.project()).worktree_lock())
    }

    /// Replaces whatever is at our path with a worktree. `target` is git's words for what to check out.
    pub(super) fn add(&self, target: &[&str]) -> Result<()> {
        let lock = self.lock()?;
        self.remove(&lock)?;
        self.unlock()?;
        self.top().parent().map_or(Ok(()), file::make_dir)?;
        // The worktree's reflog is how we tell the job's commits from those that it merged.
        let add = ["-c", "core.logAllRefUpdates=true", "worktree", "add", "--quiet"];
        self.repo.run(add.iter().chain([&&*self.top().to_string_lossy()]).chain(target))?;
        self.update_submodules()
    }

    pub(super) fn has_submodules(&self) -> bool {
        self.top().join(".gitmodules").exists()
    }

    pub(super) fn update_submodules(&self) -> Result<()> {
        if self.has_submodules() {
            self.git.run(["submodule", "update", "--quiet", "--init", "--recursive"])?;
        }
        Ok(())
    }

    /// Removes our worktree and git's record of it. `worktree prune` would also forget the person's
    /// own on a disk that isn't mounted.
    pub(super) fn remove(&self, _held: &Lock) -> Result<()> {
        let above = real(self.top().parent().unwrap_or(self.top()));
        ensure!(
            above.starts_with(real(&self.store.worktrees_dir())),
            "{} is outside the store, so it is not ours to remove",
            self.top().display()
        );
        let records = self.records();
        // It goes in one step: half a tree must not pass for one whose files the job deleted.
        let doomed = self.beside("removing");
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
        let own_git_dir = self.is_whole().then(|| git_dir(self.top()));
        for directory in own_git_dir.into_iter().chain([common.join(self.job.slug.saves_ref())]) {
            let entries = fs::read_dir(directory).into_iter().flatten().flatten();
            let is_lock = |path: &PathBuf| path.extension().is_some_and(|end| end == "lock");
            locks.extend(entries.map(|entry| entry.path()).filter(is_lock));
        }
        locks.iter().try_for_each(|lock| remove(lock))
    }

    /// A worktree whose index can't be read, or whose HEAD names no commit, is mended first, which
    /// changes none of its files.
    pub(super) fn status(&self, flags: &[&str]) -> Result<Status> {
        let status = Status::of(&self.git, flags);
        if status.as_ref().is_ok_and(|status| status.head.is_some()) || !self.is_whole() {
            return status;
        }
        if self.git.commit("HEAD")?.is_none() {
            let tip = self.last_tip()?.or(self.job.site().fork().cloned());
            self.point_at(&tip.context("the worktree's HEAD names no commit")?)?;
        }
        if self.git.run(["ls-files", "--unmerged"]).is_err() {
            remove(&git_dir(self.top()).join("index"))?;
            self.git.run(["read-tree", "HEAD"])?;
        }
        Status::of(&self.git, flags)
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
