//! The only code that runs git. Each file adds typed operations on one subject to [`Repo`].
//!
//! Nothing here knows what a job should do next.

// FOLLOW-UP: remove.
#![allow(dead_code)]

mod checkout;
mod command;
mod config;
pub mod history;
mod objects;
mod patch;
mod refs;
mod remote;
mod status;
mod working_copy;

pub use checkout::{
    Checkout, PROJECT_FILE, common_dir, git_dir, operation, project_root, worktree_records,
};
pub use command::{Output, Repo, left_by};
pub use config::ConfigEntry;

pub use objects::{CommitInfo, FileChange, TreeDiff};
pub use patch::DiffFormat;
pub use refs::{RefEdits, RefInfo, ref_stamp};
pub use status::{GitStatus, PathState, StatusScope};
pub use working_copy::finish_fast_forward_command;

// FOLLOW-UP: delete these.
pub use super::base::Base;
pub fn changed(repo: &Repo, from: &str, to: &str) -> anyhow::Result<Vec<std::path::PathBuf>> {
    repo.changed_paths(from, to)
}
pub fn check_version(repo: &Repo) -> anyhow::Result<String> {
    repo.check_version()
}
