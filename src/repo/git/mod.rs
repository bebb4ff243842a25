//! The only code that runs git. Each file adds typed operations on one subject to [`Repo`].
//!
//! Nothing here knows what a job should do next.

mod bundle;
mod checkout;
mod command;
mod config;
mod conflicts;
mod history;
mod locks;
mod objects;
mod partial_clone;
mod patch;
mod refs;
mod remote;
mod running_hook;
mod working_copy;

pub use checkout::{
    Checkout, PROJECT_FILE, common_dir, git_dir, operation, project_root, worktree_records,
};
pub use command::{Output, Repo, left_by};
pub use config::ConfigEntry;
pub use conflicts::Version;
pub use locks::{GitLock, git_locks};
pub use objects::{CommitInfo, FileChange, TreeDiff};
pub use patch::DiffFormat;
pub use refs::{RefEdits, RefInfo, loose_ref, ref_stamp};
pub use remote::PushRefusal;
pub use running_hook::{RunningHook, give_up_on_hooks_once};
pub use working_copy::{
    GitStatus, IndexEntry, PathState, StatusScope, finish_fast_forward_command,
};
