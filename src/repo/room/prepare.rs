//! Makes a room, or finds it again.

use std::fs;

use anyhow::{Result, ensure};

use super::{branch, leftovers, line_ends, saves};
use crate::config::Project;
use crate::job::{Commit, Range, Room};
use crate::repo::Worktree;
use crate::repo::git::{Base, path_list};
use crate::repo::provision::files::remove;
use crate::repo::provision::set_up::furnish;
use crate::repo::shell::Shell;

/// Where the room has no `path`, whatever is at that path is thrown away, so its loss must be stored
/// first. Returns whether the job's worktree and branch were both gone, so that it begins again.
pub fn room(tree: &Worktree, room: &mut Room, settings: &Project, shell: &Shell) -> Result<bool> {
    let base = Base::fetched(&tree.repo, tree.job)?;
    leftovers::check_can_commit(&tree.repo, &base.tip)?;
    if room.path.is_some() {
        tree.reclaim()?;
        branch::refresh(tree, &base, None)?;
        branch::follow_person(tree)?;
        room.base_seen.get_or_insert(base.tip);
        fs::create_dir_all(tree.top().join(&room.subdir))?;
        return Ok(false);
    }

    let has_run = room.fork.is_some() && room.seed.is_none();
    let earlier = tree.repo.commit(&tree.branch_ref())?.filter(|_| has_run);
    let own = earlier.clone().or(room.seed.clone());
    let start = own.clone().unwrap_or(base.tip.clone());
    tree.add(&start)?;
    branch::begin(tree, &start, &base)?;
    check_out(tree, &start, &base)?;
    let work = room.fork.clone().zip(own).map(|(from, to)| Range { from, to });
    furnish(tree, room, work.as_ref(), settings, shell)?;
    if earlier.is_some() {
        saves::put_back(tree)?;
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
    branch::refresh(tree, base, Some(&base.tip))?;
    let git = tree.git()?;
    let on_every_core = git.clone().with_setting("checkout.workers=0");
    on_every_core.run(["reset", "--quiet", "--hard", "--no-recurse-submodules"])?;
    let spared = line_ends::spare(tree)?;
    if !spared.is_empty() {
        spared.iter().try_for_each(|path| remove(&tree.top().join(path)))?;
        git.with_input(path_list("", &spared)).try_run([
            "checkout-index",
            "-u",
            "-z",
            "--stdin",
        ])?;
    }
    tree.update_submodules()?;

    let hook = tree.hooks()?.join("post-checkout");
    if hook.exists() {
        let nothing = "0".repeat(start.len());
        let ran = git.try_run([
            "hook",
            "run",
            "--ignore-missing",
            "post-checkout",
            "--",
            &nothing,
            start,
            "1",
        ])?;
        ensure!(ran.status.success(), "your hook {} failed: {}", hook.display(), ran.complaint());
    }
    Ok(())
}
