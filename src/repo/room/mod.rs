//! A room: the worktree and private repository in which one job works.

pub mod branch;
pub mod clean;
mod git_dir;
mod history;
pub mod inspect;
pub mod leftovers;
mod line_ends;
mod migrate;
pub mod prepare;
pub mod rebase;
pub mod retire;
pub mod saves;
mod stamp;
mod user_config;
pub mod worktree;
