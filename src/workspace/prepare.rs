//! Makes the place where the agent works: a worktree, or the person's own directory.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::shell::Shell;
use super::status::dirty_paths;
use super::{Workspace, common_dir, git_dir, trouble};
use crate::config::{Isolation, Project};
use crate::host::git::Checkout;
use crate::job::{Reason, RunId, Tree};
use crate::store::{Lock, file};

impl Workspace<'_> {
    /// Saves and removes the work of a job that starts over. Store the state before going on.
    pub fn discard(&mut self) -> Result<()> {
        if !self.state.in_place {
            self.retire()?;
        }
        self.job.worktree = None;
        self.job.work.tree = Tree::default();
        *self = Workspace::new(self.store, &self.job, &self.repo);
        Ok(())
    }

    /// Forgets a worktree that is no longer one. What is left of it is moved aside, not removed.
    pub fn forget_damaged(&mut self, run: &RunId) -> Result<()> {
        if self.top().exists() {
            file::rename(self.top(), &self.store.run(run).path.join("damaged-worktree"))?;
        }
        self.state.prepared = false;
        Ok(())
    }

    /// Readies the workspace for a run. Where it is not [ready](Self::is_ready), whatever is at its
    /// path is thrown away, so `prepared` must be stored as false first.
    pub fn prepare(&mut self, settings: &Project, shell: &Shell) -> Result<()> {
        if !self.job.project().is_dir() {
            let detail = format!("the project {} does not exist", self.job.project().display());
            return Err(trouble(Reason::SetupFailed, detail));
        }
        let is_new = !self.state.prepared && self.state.fork.is_none();
        if self.state.in_place
            || (is_new && (self.job.in_place || settings.isolation == Isolation::None))
        {
            return self.prepare_in_place();
        }
        let base = self.base()?;
        self.check_can_commit(&base.tip)?;
        if self.is_ready() {
            self.state.base_seen.get_or_insert(base.tip);
            self.unlock()?;
            return Ok(fs::create_dir_all(self.cwd())?);
        }

        let reuse =
            self.state.fork.is_some() && self.state.seed.is_none() && self.branch_tip()?.is_some();
        let start = self.state.seed.clone().unwrap_or(base.tip.clone());
        self.add_worktree(|this| match reuse {
            true => Ok(vec![this.branch()]),
            false => {
                if let Some(earlier) = this.branch_tip()?.filter(|tip| *tip != start) {
                    this.keep(&earlier)?;
                }
                Ok(["--no-track", "-B", &this.branch(), &start].map(String::from).into())
            }
        })?;
        self.furnish(settings, shell)?;
        if reuse {
            self.restore_saved()?;
        } else {
            self.note_stale_artifacts();
            if self.state.seed.take().is_none() {
                self.state.fork = Some(start);
            }
        }
        (self.state.base_seen, self.state.tip) = (Some(base.tip), None);
        self.state.prepared = true;
        Ok(())
    }

    /// A missing identity or key would stop a rebase halfway, after the agent has been paid for.
    fn check_can_commit(&self, commit: &str) -> Result<()> {
        let signs = self
            .repo
            .ask(["config", "--type=bool", "commit.gpgsign"])?
            .is_some_and(|value| value == "true");
        let signing = if signs { "--gpg-sign" } else { "--no-gpg-sign" };
        let trial = self.repo.try_run([
            "commit-tree",
            signing,
            "-m",
            "trial",
            &format!("{commit}^{{tree}}"),
        ])?;
        if trial.status.success() {
            return Ok(());
        }
        Err(trouble(Reason::GitFailed, format!("git cannot make a commit: {}", trial.complaint())))
    }

    /// Replaces whatever is at our path with a worktree. `target` gives git's words for what to check out.
    pub(super) fn add_worktree(
        &mut self,
        target: impl FnOnce(&Self) -> Result<Vec<String>>,
    ) -> Result<()> {
        self.state.subdir = self.subdir()?;
        let _lock = Lock::take(&self.store.project(self.job.project()).worktree_lock())?;
        self.remove_worktree()?;
        self.unlock()?;
        self.top().parent().map_or(Ok(()), file::make_dir)?;
        // The worktree's reflog is how we tell the job's commits from those that it merged.
        let add =
            ["-c", "core.logAllRefUpdates=true", "worktree", "add", "--quiet"].map(String::from);
        let path = self.top().to_string_lossy().into_owned();
        self.repo.run(add.into_iter().chain([path]).chain(target(self)?))?;
        if self.top().join(".gitmodules").exists() {
            self.tree.run(["submodule", "update", "--quiet", "--init", "--recursive"])?;
        }
        Ok(fs::create_dir_all(self.cwd())?)
    }

    /// Removes our worktree and git's record of it, and no other: `worktree prune` would also
    /// forget the person's own on a disk that isn't mounted. The caller holds the worktree lock.
    pub(super) fn remove_worktree(&self) -> Result<()> {
        let worktrees = self.store.worktrees_dir();
        let inside = self.top().strip_prefix(&worktrees).map_err(|_| {
            anyhow::anyhow!(
                "{} is outside the store, so it is not ours to remove",
                self.top().display()
            )
        })?;
        let real = worktrees.canonicalize().unwrap_or(worktrees.clone()).join(inside).join(".git");
        let records = fs::read_dir(common_dir(self.job.project()).join("worktrees"))
            .into_iter()
            .flatten()
            .flatten();
        let is_ours = |record: &PathBuf| {
            let target = fs::read_to_string(record.join("gitdir")).unwrap_or_default();
            let target = record.join(target.trim_end_matches('\n'));
            target == real || target.canonicalize().is_ok_and(|target| target == real)
        };
        let records: Vec<PathBuf> = records.map(|entry| entry.path()).filter(is_ours).collect();
        // Half a tree must not pass for one whose files the job deleted.
        let _ = fs::remove_file(self.top().join(".git"));
        records.iter().map(PathBuf::as_path).chain([self.top()]).try_for_each(super::clean::remove)
    }

    /// Removes the locks that a killed git left on what only this job writes.
    pub fn unlock(&self) -> Result<()> {
        let mut locks = vec![common_dir(self.job.project()).join(self.branch_ref() + ".lock")];
        if self.has_worktree() {
            let entries = fs::read_dir(git_dir(self.top())).into_iter().flatten().flatten();
            locks.extend(
                entries
                    .map(|entry| entry.path())
                    .filter(|path| path.extension().is_some_and(|e| e == "lock")),
            );
        }
        locks.iter().try_for_each(|lock| super::clean::remove(lock))
    }

    /// Where `cwd` is in its checkout, which may be a linked worktree of the person's.
    fn subdir(&self) -> Result<PathBuf> {
        let (cwd, project) = (self.job.cwd(), self.job.project());
        let checkout = if cwd == project || !cwd.is_dir() { None } else { Checkout::of(cwd)? };
        let top = checkout.as_ref().map_or(project, |checkout| &checkout.top);
        Ok(cwd.strip_prefix(top).unwrap_or(Path::new("")).to_owned())
    }

    /// The tree is the person's: we note what is dirty, and never stash, reset or clean it.
    fn prepare_in_place(&mut self) -> Result<()> {
        let cwd = self.job.cwd().to_owned();
        if !cwd.is_dir() {
            return Err(trouble(Reason::SetupFailed, format!("{} does not exist", cwd.display())));
        }
        let checkout = Checkout::of(&cwd)?;
        self.tree = self.repo.at(checkout.as_ref().map_or(&cwd, |checkout| &checkout.top));
        self.state.subdir = cwd.strip_prefix(self.top()).unwrap_or(Path::new("")).to_owned();
        if checkout.is_some() {
            let unborn =
                || trouble(Reason::BaseMissing, format!("{} has no commit yet", cwd.display()));
            let head = self.tree.commit("HEAD")?.ok_or_else(unborn)?;
            self.check_can_commit(&head)?;
            // Until the job has a commit, those made between its runs are the person's.
            if self.state.base_seen == self.state.fork {
                (self.state.fork, self.state.base_seen) = (Some(head.clone()), Some(head));
            }
            let dirty = dirty_paths(&self.tree)?.into_iter();
            self.state.foreign = dirty
                .filter(|path| !self.state.dirty.contains(path))
                .map(super::setup::storable)
                .collect();
        }
        if !self.state.prepared {
            self.note_stale_artifacts();
        }
        (self.state.in_place, self.state.prepared) = (true, true);
        Ok(())
    }
}
