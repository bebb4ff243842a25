//! Where a job's agent works: a room of its own, or the person's directory.
//!
//! Everything here can be done twice, and nothing destroys work that it hasn't first saved under
//! `refs/sm/`. What must be remembered goes in the job's [`Site`](crate::job::Site), which the
//! caller stores.

mod artifacts;
pub mod base_gate;
pub mod branch;
mod cargo_target;
pub mod clean;
pub mod confine;
mod declared;
pub mod environment;
pub mod examine;
mod files;
pub mod furnish;
pub mod gate;
mod history;
pub mod in_place;
pub mod inspect;
mod installs;
mod leftovers;
mod line_ends;
mod links;
mod persons;
mod place;
pub mod prepare;
mod private;
mod products;
pub mod rebase;
pub mod retire;
pub mod saves;
mod share;
pub mod shell;
mod stamp;
pub mod trespass;
mod venv;
pub mod warm;
mod worktree;

pub use artifacts::Artifacts;
pub use installs::install_for;
pub use place::{cwd, is_ready, repository};
pub use share::ignored_but_wanted;
pub use worktree::Worktree;
