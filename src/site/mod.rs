//! Where a job's agent works: a room of its own, or the person's directory.
//!
//! Everything here can be done twice, and nothing destroys work that it hasn't first saved under
//! `refs/sm/`. What must be remembered goes in the job's [`Site`](crate::job::Site), which the
//! caller stores.

mod artifacts;
pub mod base_gate;
pub mod clean;
mod files;
mod furnish;
pub mod gate;
mod history;
pub mod in_place;
pub mod inspect;
mod installs;
mod leftovers;
mod place;
pub mod prepare;
pub mod rebase;
pub mod retire;
pub mod saves;
pub mod shell;
mod worktree;

pub use artifacts::Artifacts;
pub use place::{cwd, is_in_place, is_ready, repository};
pub use worktree::Worktree;
