//! Where a job's agent works, and how that work is checked and landed.
//!
//! Every step here can be taken twice, and none destroys work that it hasn't first saved under
//! `refs/sm/`. The state that a step needs is the job's [`Tree`], which the caller stores.

mod artifacts;
mod base;
pub mod check;
mod clean;
mod history;
mod inspect;
mod land;
pub mod merged;
mod prepare;
mod rebase;
mod retire;
mod route;
mod setup;
pub mod shell;
mod status;
mod worktree;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use crate::base::text;
use crate::git::Git;
use crate::job::{Job, Reason, Tree};
use crate::lifecycle::after_run::Why;
use crate::store::Store;
pub use base::Base;
pub use rebase::Rebased;
pub use retire::retire;
pub use status::dirty_paths;

pub struct Workspace<'a> {
    store: &'a Store,
    job: Job,
    pub state: Tree,
    /// The project's repository.
    repo: Git,
    /// The worktree or, in place, the top of the person's checkout.
    tree: Git,
    /// This run found the job's worktree and branch both gone, and began again from the base.
    pub has_lost_its_work: bool,
}

/// A failure that is the environment's, with the reason that the job waits under.
#[derive(Debug)]
pub struct Trouble(pub Why);

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.detail)
    }
}

impl std::error::Error for Trouble {}

pub fn trouble(reason: Reason, detail: impl Into<String>) -> Error {
    Trouble(Why::new(reason, detail)).into()
}

impl<'a> Workspace<'a> {
    /// `git` carries the environment for every git that this runs.
    pub fn new(store: &'a Store, job: &Job, git: &Git) -> Workspace<'a> {
        let state = job.work.tree.clone();
        let top = match state.in_place {
            true => persons_checkout(job, &state).to_owned(),
            false => job.worktree.clone().unwrap_or_else(|| store.worktree(&job.id())),
        };
        let git = git.clone().confined();
        let (repo, tree) = (git.at(job.project()), git.at(top));
        Workspace { store, job: job.clone(), state, repo, tree, has_lost_its_work: false }
    }

    /// For a tool that is no run.
    pub fn of(store: &'a Store, job: &Job) -> Workspace<'a> {
        Workspace::new(store, job, &Git::new(job.project()))
    }

    pub fn top(&self) -> &Path {
        &self.tree.dir
    }

    /// Where the agent and the gate run.
    pub fn cwd(&self) -> PathBuf {
        self.top().components().chain(self.state.subdir.components()).collect()
    }

    /// Whether git knows of the work. Only a job that runs in place can be outside it.
    pub fn is_in_git(&self) -> bool {
        !self.state.in_place || self.state.fork.is_some()
    }

    pub fn is_ready(&self) -> bool {
        let whole = self.state.in_place || self.has_worktree();
        self.state.prepared && !self.state.discard && whole
    }

    pub fn branch(&self) -> String {
        self.job.branch.clone().unwrap_or_else(|| self.job.slug.branch())
    }

    fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.branch())
    }

    /// The job's corner of `refs/sm/`.
    fn saved_ref(&self, name: &str) -> String {
        format!("{}/{name}", self.job.slug.saves_ref())
    }

    /// Keeps a commit safe from garbage collection, and returns the ref that does so.
    pub fn keep(&self, commit: &str) -> Result<String> {
        let name = self.saved_ref(commit.get(..12).unwrap_or(commit));
        self.repo.run(["update-ref", &name, commit])?;
        Ok(name)
    }

    pub fn head(&self) -> Result<String> {
        self.tree.run(["rev-parse", "--verify", "HEAD"])
    }

    /// The tip of the job's branch, if it has one.
    pub fn branch_tip(&self) -> Result<Option<String>> {
        self.repo.commit(&self.branch_ref())
    }

    fn fork(&self) -> Result<String> {
        self.state
            .fork
            .clone()
            .ok_or_else(|| anyhow::anyhow!("{} has no recorded fork point", self.job.slug))
    }

    /// The paths that differ between two commits.
    fn changed(&self, from: &str, to: &str) -> Result<Vec<PathBuf>> {
        let changes = status::changes(&self.repo, from, to)?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    fn subject(&self) -> String {
        text::clip(&text::one_line(self.job.title()), 200).into_owned()
    }
}

/// The top of the checkout that the job was queued in, which may be a linked worktree.
fn persons_checkout<'a>(job: &'a Job, state: &Tree) -> &'a Path {
    job.cwd().ancestors().nth(state.subdir.iter().count()).unwrap_or(job.cwd())
}

/// The directory that holds a checkout's HEAD, index and operations in progress.
fn git_dir(top: &Path) -> PathBuf {
    let entry = top.join(".git");
    let link = std::fs::read_to_string(&entry).unwrap_or_default();
    link.strip_prefix("gitdir: ").map_or(entry, |path| top.join(path.trim_end_matches('\n')))
}

/// The directory that a repository's worktrees share.
fn common_dir(project: &Path) -> PathBuf {
    if project.join(".git").exists() { git_dir(project) } else { project.to_owned() }
}

/// What git is in the middle of, in the checkout whose directory this is.
fn operation(git_dir: &Path) -> Option<&'static str> {
    let signs = [
        ("rebase-merge", "rebase"),
        ("rebase-apply/applying", "am"),
        ("rebase-apply", "rebase"),
        ("MERGE_HEAD", "merge"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
        ("BISECT_START", "bisect"),
    ];
    signs.into_iter().find(|(file, _)| git_dir.join(file).exists()).map(|(_, name)| name)
}

fn names(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<String> {
    paths.into_iter().map(|path| path.as_ref().display().to_string()).collect()
}

/// Paths as git reads them from stdin with `-z`, each after `prefix` and with no final slash.
fn path_list(prefix: &str, paths: &[PathBuf]) -> Vec<u8> {
    let entry = |path: &PathBuf| {
        let path = path.components().as_path().as_os_str();
        [prefix.as_bytes(), path.as_encoded_bytes(), b"\0"].concat()
    };
    paths.iter().flat_map(entry).collect()
}

/// Puts paths in `git`'s index as they are on disk, be they there or not.
fn stage(git: &Git, paths: &[PathBuf]) -> Result<()> {
    let update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    git.with_input(path_list("", paths)).run(update).map(drop)
}

/// Gives `work` a git whose index holds `commit`, leaving the checkout's own index alone.
fn with_index_of<T>(git: &Git, commit: &str, work: impl FnOnce(&Git) -> Result<T>) -> Result<T> {
    let scratch = tempfile::Builder::new().prefix("sm-index-").tempdir()?;
    let aside = git.clone().with_env("GIT_INDEX_FILE", scratch.path().join("index"));
    aside.run(["read-tree", commit])?;
    work(&aside)
}
