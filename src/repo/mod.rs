//! The repository layer: all that reads or changes a git repository or a job's workspace.
//!
//! Every operation can be repeated after a crash, and none destroys work that it has not first saved
//! under `refs/sm/` or, if it holds a secret, in the store.

mod artifacts;
mod base;
mod changeset;
pub mod checkout_changes;
pub mod confine;
mod git;
pub mod in_place;
pub mod land;
pub mod provision;
pub mod publish_checkout;
pub mod review_copy;
pub mod room;
pub mod shared_file;
pub mod shell;
pub mod union;
mod workspace;

pub use artifacts::Artifacts;
pub use base::Base;
pub use changeset::Changeset;
pub use git::{
    Checkout, DiffFormat, FileChange, GitStatus, PushRefusal, RefEdits, RefInfo, Repo, StatusScope,
    common_dir, git_dir, left_by, operation, project_root,
};
pub use git::{GitLock, RunningHook, git_locks, give_up_on_hooks_once};
pub use provision::installs::install_for;
pub use provision::share::ignored_but_wanted;
pub use room::stamp::TRAILER;
pub use room::worktree::{Entered, Worktree};
pub use workspace::{cwd, is_ready, repository};
