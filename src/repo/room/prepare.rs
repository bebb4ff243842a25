//! Makes a room, or finds it again.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::worktree::Entered;
use super::{RoomContext, branch, leftovers, saves, shared_branch, withheld};
use crate::config::config_home;
use crate::job::{Commit, Range, Room, StepResult};
use crate::repo::git::git_dir;
use crate::repo::provision::files::remove;
use crate::repo::{Base, Worktree};
use crate::util::error::or_report;

/// If the room has no `path`, whatever is at its usual path is thrown away, so the caller must have
/// stored the loss of any earlier room. Returns whether the job's worktree and branch were both gone,
/// so that it begins again.
pub fn room(context: &RoomContext, room: &mut Room) -> StepResult<bool> {
    let tree = context.tree;
    let base = Base::latest(&tree.repo, tree.job, context.settings)?;
    leftovers::check_can_commit(&tree.repo, &base.tip)?;
    withheld::restore_branch(tree)?;
    if room.path.is_some() {
        let git = tree.enter()?;
        tree.git_dir().map_or(Ok(()), |git_dir| git_dir.copy_hooks())?;
        // The agent may rebase on the base, but can do most of its work without.
        or_report(tree.repo.fetch_missing_files([&base.tip]));
        branch::follow_base(tree, &base)?;
        branch::follow_person(&git)?;
        shared_branch::follow_others(&git)?;
        room.base_seen.get_or_insert(base.tip);
        fs::create_dir_all(tree.top().join(&room.subdir))?;
        return Ok(false);
    }

    let has_run = room.fork.is_some() && room.seed.is_none();
    let earlier = tree.repo.commit(&tree.branch_ref())?.filter(|_| has_run);
    let own = earlier.clone().or(room.seed.clone());
    let start = own.clone().unwrap_or(base.tip.clone());
    // Set-up may be tried without the job's own commits.
    if let Some(fork) = room.fork.as_ref().filter(|_| own.is_some()) {
        tree.repo.fetch_missing_files([fork])?;
    }
    tree.add(&start)?;
    branch::create(tree, &start, &base)?;
    check_out(tree, &start, &base)?;
    let work = room.fork.clone().zip(own).map(|(from, to)| Range { from, to });
    context.provision(room, work.as_ref())?;
    if earlier.is_some() {
        let git = tree.enter()?;
        saves::restore_uncommitted(&git)?;
        shared_branch::follow_others(&git)?;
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
    tree.repo.fetch_missing_files([start, &base.tip])?;
    let git = tree.enter()?;
    tree.git_dir().map_or(Ok(()), |git_dir| git_dir.copy_refs(Some(base)))?;
    git.populate()?;
    keep_line_endings(&git)?;
    git.update_submodules()?;
    let hook = tree.repo.hooks_dir()?.join("post-checkout");
    if hook.exists() {
        let ran = git.run_post_checkout_hook(start)?;
        ensure!(ran.status.success(), "your hook {} failed: {}", hook.display(), ran.complaint());
    }
    Ok(())
}

/// A file that was committed with CRLF before an attribute made it `text` always looks changed to
/// git. This marks such files in a fresh checkout as not text, and writes them as they were committed.
fn keep_line_endings(git: &Entered) -> Result<()> {
    let mut files = WalkDir::new(&git.dir).into_iter().flatten();
    let has_attributes = git.tree.repo.config()?.get("core.attributesfile").is_some()
        || config_home().is_ok_and(|home| home.join("git/attributes").exists())
        || git_dir(&git.dir).join("info/attributes").exists()
        || git.dir.join(".gitattributes").exists()
        || files.any(|file| file.file_name() == ".gitattributes");
    let marked = if has_attributes { mark_as_not_text(git)? } else { Vec::new() };
    if !marked.is_empty() {
        marked.iter().try_for_each(|path| remove(&git.dir.join(path)))?;
        // A sparse checkout refuses the files that it leaves out.
        let _ = git.check_out_paths(&marked, None);
    }
    Ok(())
}

/// Like [`keep_line_endings`], for the files that new commits have brought.
pub fn keep_new_line_endings(git: &Entered) -> Result<()> {
    if git.dir.join(".gitattributes").exists() { mark_as_not_text(git).map(drop) } else { Ok(()) }
}

fn mark_as_not_text(git: &Entered) -> Result<Vec<PathBuf>> {
    let paths = git.unnormalized_files()?;
    if let Some(git_dir) = git.tree.git_dir().filter(|_| !paths.is_empty()) {
        git_dir.add_attributes(&paths.iter().map(|path| attribute(path)).collect::<String>())?;
    }
    Ok(paths.into_iter().map(PathBuf::from).collect())
}

/// A line of gitattributes for exactly one path: a pattern in C-style quotes.
fn attribute(path: &str) -> String {
    let escape = |text: String, c: char| text.replace(c, &format!("\\{c}"));
    let pattern = ['\\', '*', '?', '['].into_iter().fold(format!("/{path}"), escape);
    let quoted = ['\\', '"'].into_iter().fold(pattern, escape).replace('\n', r"\n");
    format!("\"{quoted}\" -text\n")
}
