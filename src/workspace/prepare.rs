//! Makes the place where the agent works: a worktree, or the person's own directory.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::shell::Shell;
use super::status::dirty_paths;
use super::{Workspace, trouble};
use crate::config::{Isolation, Project};
use crate::git::Checkout;
use crate::job::{Reason, RunId, Tree};

impl Workspace<'_> {
    /// Saves and removes the work of a job that starts over. Store the state before going on.
    pub fn discard(&mut self) -> Result<()> {
        if self.is_damaged() {
            self.set_aside(self.job.run_id.as_ref())?;
        }
        self.retire()?;
        self.job.worktree = None;
        self.job.work.tree = Tree::default();
        *self = Workspace::new(self.store, &self.job, &self.repo);
        Ok(())
    }

    /// Forgets a worktree that is no longer one. What is left of it is saved, and moved aside.
    pub fn forget_damaged(&mut self, run: &RunId) -> Result<()> {
        self.check_project_exists()?;
        self.set_aside(Some(run))?;
        self.state.prepared = false;
        Ok(())
    }

    fn check_project_exists(&self) -> Result<()> {
        if self.job.project().is_dir() {
            return Ok(());
        }
        let detail = format!("the project {} does not exist", self.job.project().display());
        Err(trouble(Reason::SetupFailed, detail))
    }

    /// Readies the workspace for a run. Where it is not [ready](Self::is_ready), whatever is at its
    /// path is thrown away, so `prepared` must be stored as false first.
    pub fn prepare(&mut self, settings: &Project, shell: &Shell) -> Result<()> {
        self.check_project_exists()?;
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

        let has_run = self.state.fork.is_some() && self.state.seed.is_none();
        let earlier = self.branch_tip()?;
        if has_run && earlier.is_some() {
            self.add_worktree(&[&self.branch()])?;
            self.furnish(settings, shell)?;
            self.restore_saved()?;
        } else {
            let start = self.state.seed.clone().unwrap_or(base.tip.clone());
            if let Some(earlier) = earlier.filter(|tip| *tip != start) {
                self.keep(&earlier)?;
            }
            self.add_worktree(&["--no-track", "-B", &self.branch(), &start])?;
            self.furnish(settings, shell)?;
            self.note_stale_artifacts();
            if self.state.seed.take().is_none() {
                self.state.fork = Some(start);
            }
            self.has_lost_its_work = has_run;
        }
        (self.state.base_seen, self.state.tip) = (Some(base.tip), None);
        self.state.prepared = true;
        Ok(())
    }

    /// A missing identity or key would stop a rebase halfway, after the agent has been paid for.
    fn check_can_commit(&self, commit: &str) -> Result<()> {
        let tree = format!("{commit}^{{tree}}");
        let trial = self.repo.try_run(["commit-tree", self.signing()?, "-m", "trial", &tree])?;
        if trial.status.success() {
            return Ok(());
        }
        Err(trouble(Reason::GitFailed, format!("git cannot make a commit: {}", trial.complaint())))
    }

    /// The flag that makes `commit-tree` sign as `commit` would.
    pub(super) fn signing(&self) -> Result<&'static str> {
        let signs = self.repo.ask(["config", "--type=bool", "commit.gpgsign"])?;
        Ok(if signs.as_deref() == Some("true") { "--gpg-sign" } else { "--no-gpg-sign" })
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
