//! Makes a room, or finds it again.

use std::fs;

use anyhow::Result;

use super::furnish::furnish;
use super::shell::Shell;
use super::{Worktree, leftovers, saves};
use crate::config::Project;
use crate::git::Base;
use crate::job::Room;

/// Where the room has no `path`, whatever is at that path is thrown away, so its loss must be stored
/// first. Returns whether the job's worktree and branch were both gone, so that it begins again.
pub fn room(tree: &Worktree, room: &mut Room, settings: &Project, shell: &Shell) -> Result<bool> {
    let base = Base::fetched(&tree.repo, tree.job)?;
    leftovers::check_can_commit(&tree.repo, &base.tip)?;
    if room.path.is_some() {
        room.base_seen.get_or_insert(base.tip);
        tree.unlock()?;
        fs::create_dir_all(tree.top().join(&room.subdir))?;
        return Ok(false);
    }

    let has_run = room.fork.is_some() && room.seed.is_none();
    let earlier = tree.branch_tip()?;
    let has_branch = earlier.is_some();
    if has_run && has_branch {
        tree.add(&[&tree.branch()])?;
        furnish(tree, room, settings, shell)?;
        saves::put_back(tree)?;
    } else {
        let start = room.seed.clone().unwrap_or(base.tip.clone());
        if let Some(earlier) = earlier.filter(|tip| *tip != start) {
            saves::keep(&tree.repo, tree.job, &earlier)?;
        }
        tree.add(&["--no-track", "-B", &tree.branch(), &start])?;
        furnish(tree, room, settings, shell)?;
        room.stale_artifacts = tree.artifacts(room).stamps();
        if room.seed.take().is_none() {
            room.fork = Some(start);
        }
    }
    room.base_seen = Some(base.tip);
    room.path = Some(tree.top().to_owned());
    Ok(has_run && !has_branch)
}
