//! Makes a room, or finds it again.

use std::fs;

use anyhow::{Result, ensure};

use super::{branch, leftovers, line_ends, saves};
use crate::config::Project;
use crate::job::{Commit, Range, Room};
use crate::repo::provision::set_up::provision;
use crate::repo::shell::Shell;
use crate::repo::{Base, Worktree};

/// If the room has no `path`, whatever is at its usual path is thrown away, so the caller must have
/// stored the loss of any earlier room. Returns whether the job's worktree and branch were both gone,
/// so that it begins again.
pub fn room(tree: &Worktree, room: &mut Room, settings: &Project, shell: &Shell) -> Result<bool> {
    let base = Base::fetched(&tree.repo, tree.job)?;
    leftovers::check_can_commit(&tree.repo, &base.tip)?;
    if room.path.is_some() {
        let git = tree.enter()?;
        branch::follow_base(tree, &base)?;
        branch::follow_person(&git)?;
        room.base_seen.get_or_insert(base.tip);
        fs::create_dir_all(tree.top().join(&room.subdir))?;
        return Ok(false);
    }

    let has_run = room.fork.is_some() && room.seed.is_none();
    let earlier = tree.repo.commit(&tree.branch_ref())?.filter(|_| has_run);
    let own = earlier.clone().or(room.seed.clone());
    let start = own.clone().unwrap_or(base.tip.clone());
    tree.add(&start)?;
    branch::create(tree, &start, &base)?;
    check_out(tree, &start, &base)?;
    let work = room.fork.clone().zip(own).map(|(from, to)| Range { from, to });
    provision(tree, room, work.as_ref(), settings, shell)?;
    if earlier.is_some() {
        saves::restore_uncommitted(&tree.enter()?)?;
    } else {
        room.stale_artifacts = tree.artifacts(room).stamps();
        if room.seed.take().is_none() {
            room.fork = Some(start);
        }
    }
    room.base_seen = Some(base.tip);
    room.path = Some(tree.top().to_owned());
    Ok(has_run && earlier.is_none())
}

/// Fills a worktree that has just been added, as `git worktree add` would.
pub fn check_out(tree: &Worktree, start: &Commit, base: &Base) -> Result<()> {
    let git = tree.enter()?;
    tree.git_dir().map_or(Ok(()), |git_dir| git_dir.copy_refs(Some(base)))?;
    git.populate()?;
    line_ends::mark_and_rewrite(&git)?;
    git.update_submodules()?;
    let hook = tree.hooks()?.join("post-checkout");
    if hook.exists() {
        let ran = git.run_post_checkout_hook(start)?;
        ensure!(ran.status.success(), "your hook {} failed: {}", hook.display(), ran.complaint());
    }
    Ok(())
}
