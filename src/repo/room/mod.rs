//! A room: the worktree and private repository in which one job works.

pub mod branch;
pub mod clean;
pub mod git_dir;
pub mod history;
pub mod inspect;
pub mod leftovers;
pub mod line_ends;
pub mod prepare;
pub mod rebase;
pub mod retire;
pub mod saves;
pub mod stamp;
pub mod user_config;
pub mod worktree;
