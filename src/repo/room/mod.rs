//! A room: the worktree and private repository in which one job works.

pub mod branch;
pub mod clean;
mod git_dir;
pub mod inspect;
pub mod leftovers;
mod migrate;
pub mod prepare;
pub mod rebase;
pub mod retire;
pub mod saves;
mod stamp;
pub mod worktree;
