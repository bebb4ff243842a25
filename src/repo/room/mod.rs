//! A room: the worktree and private repository in which one job works.

pub mod branch;
pub mod clean;
mod git_dir;
pub mod inspect;
pub mod leftovers;
mod migrate;
pub mod prepare;
pub mod rebase;
pub mod resolve;
pub mod retire;
pub mod saves;
pub mod shared_branch;
pub(super) mod stamp;
pub mod withheld;
pub mod worktree;

use super::shell::Shell;
use crate::config::Project;

/// A room, with all that it takes to run set-up or a gate in it.
pub struct RoomContext<'a> {
    pub tree: &'a worktree::Worktree<'a>,
    pub settings: &'a Project<'a>,
    pub shell: &'a Shell<'a>,
}
