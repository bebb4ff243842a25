//! A scratch checkout in which a command can publish a job's branch without running its code.
//!
//! HEAD is the job's branch, but the files are the base's. It is a linked worktree of the person's
//! repository, so a push updates their remote-tracking branch, which the next `--force-with-lease`
//! needs. It is not registered under `worktrees/`, so one that a crash leaves locks no branch.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::git::{ConfigEntry, Repo, common_dir};
use super::provision::files::remove;
use super::room::worktree::link_to_git_dir;
use super::{Base, Worktree};
use crate::job::Commit;
use crate::store::file;

/// It is removed when it is dropped.
pub struct PublishCheckout {
    pub top: PathBuf,
    git_dir: PathBuf,
    /// The person's repository.
    repo: Repo,
}

impl PublishCheckout {
    /// Replaces whatever is at `top`. The job's branch must be at `tip`, the commit that was gated.
    pub fn create(tree: &Worktree, top: PathBuf, base: &Base, tip: &Commit) -> Result<Self> {
        let repo = tree.repo.clone();
        ensure!(
            repo.commit(&tree.branch_ref())?.as_ref() == Some(tip),
            "{} can't be published, as it is not at the commit that passed the gate; if you have it \
             checked out, switch to another branch",
            tree.branch()
        );
        let common = common_dir(&repo.dir);
        // Inside the person's git directory, their `includeIf "gitdir:..."` sections apply.
        let git_dir = common.join(format!("sm-publish-{}", tree.job.slug));
        let checkout = PublishCheckout { top, git_dir, repo };
        checkout.remove()?;
        let write = |name, text: String| file::write(&checkout.git_dir.join(name), text.as_bytes());
        write("commondir", format!("{}\n", common.display()))?;
        write("HEAD", format!("ref: {}\n", tree.branch_ref()))?;
        link_to_git_dir(&checkout.top, &checkout.git_dir)?;
        let git = checkout.repo.at(&checkout.top);
        if common.join("reftable").is_dir() {
            file::make_dir(&checkout.git_dir.join("reftable"))?;
            git.attach_head(&tree.branch_ref())?;
        }
        if let Ok(patterns) = fs::read_to_string(common.join("info/sparse-checkout")) {
            write("info/sparse-checkout", patterns)?;
        }
        git.populate_with_files_of(&base.tip)?;
        Ok(checkout)
    }

    /// The settings by which a remote such as `../app.git` is found from here too.
    pub fn git_settings(&self) -> Result<Vec<(String, String)>> {
        let config = self.repo.config()?;
        let anchor = |(_, entry): &(String, ConfigEntry)| {
            let path = entry.remote_path(&self.repo.dir)?;
            Some((format!("url.{}.insteadOf", path.display()), entry.value.clone()?))
        };
        Ok(config.entries.iter().filter_map(anchor).collect())
    }

    fn remove(&self) -> Result<()> {
        remove(&self.top).and_then(|()| remove(&self.git_dir))
    }
}

impl Drop for PublishCheckout {
    fn drop(&mut self) {
        let _ = self.remove();
    }
}
