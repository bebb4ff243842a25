//! Replays the job's own commits, and no others, on the base.

use std::collections::HashMap;
use std::iter::successors;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{branch, clean, leftovers, line_ends, saves, stamp};
use crate::config::{Project, Rule};
use crate::job::{Commit, Range, Room};
use crate::repo::Worktree;
use crate::repo::git::{Base, changed, touched_by};
use crate::repo::provision::files::remove;
use crate::util::paths::{is_under, names};
use crate::util::text;
use crate::verify::examine;

pub enum Rebased {
    Done(Commit),
    /// These paths conflict. The worktree is as it was.
    Conflict(Vec<String>),
}

/// The worktree is at the end of `own`, which must have been stored: a crash here goes back to it.
pub fn rebase(
    tree: &Worktree,
    room: &mut Room,
    own: &Range,
    base: &Base,
    settings: &Project,
) -> Result<Rebased> {
    tree.reclaim()?;
    branch::refresh(tree, base, room.base_seen.as_ref())?;
    let mut tip = match replay(tree, room, own, &base.tip, settings)? {
        Rebased::Done(tip) => tip,
        conflict => return branch::publish(tree, &own.to).map(|()| conflict),
    };
    if tip != own.to {
        branch::send_home(tree, &tip)?;
    }
    let may_be_unsigned = tree.job.sandboxed == Some(true) && room.signed.as_ref() != Some(&tip);
    let line = Range { from: base.tip.clone(), to: tip.clone() };
    let stamped = stamp::stamp(&tree.repo, &tree.job.slug, &line, may_be_unsigned)?;
    if stamped != tip {
        tip = stamped;
        tree.point_at(&tip)?;
        room.signed = Some(tip.clone());
    }
    branch::publish_sent(tree, &tip)?;
    Ok(Rebased::Done(tip))
}

fn replay(
    tree: &Worktree,
    room: &mut Room,
    own: &Range,
    onto: &Commit,
    settings: &Project,
) -> Result<Rebased> {
    let must_squash = must_squash(tree, room, own, settings)?;
    if !must_squash && own.from == *onto {
        return Ok(Rebased::Done(own.to.clone()));
    }
    saves::keep(&tree.repo, tree.job, &own.to)?;
    if must_squash {
        squash(tree, own)?;
    }
    make_way(tree, room, &own.from, onto)?;
    let plainly = [
        "--strategy=ort",
        "--empty=drop",
        "--no-update-refs",
        "--no-autosquash",
        "--no-autostash",
        "--no-fork-point",
        "--no-rerere-autoupdate",
    ];
    let words = ["rebase", "--quiet"].into_iter().chain(plainly).chain(["--onto", onto, &own.from]);
    // With `strip`, a line of a message that starts with `#` would be taken for a comment.
    let output = tree.git()?.with_setting("commit.cleanup=verbatim").try_run(words)?;
    if output.status.success() {
        room.base_seen = Some(onto.clone());
        tree.update_submodules()?;
        if tree.top().join(".gitattributes").exists() {
            line_ends::spare(tree)?;
        }
        return tree.git()?.head().map(Rebased::Done);
    }
    let mut unmerged =
        names(tree.git()?.paths(["diff-files", "-z", "--name-only", "--diff-filter=U"])?);
    clean::restore(tree, room, &own.to)?;
    if unmerged.is_empty() {
        bail!("git rebase failed: {}", output.complaint());
    }
    unmerged.dedup();
    room.base_seen = Some(onto.clone());
    Ok(Rebased::Conflict(unmerged))
}

/// Removes what set-up left at a path that the base has since begun to track.
fn make_way(tree: &Worktree, room: &mut Room, fork: &Commit, onto: &Commit) -> Result<()> {
    if room.foreign.is_empty() {
        return Ok(());
    }
    let changed = changed(&tree.repo, fork, onto)?;
    let is_taken = |left: &mut PathBuf| changed.iter().any(|path| path.starts_with(&left));
    for path in room.foreign.extract_if(.., is_taken).collect::<Vec<_>>() {
        remove(tree.top().join(path).components().as_path())?;
        room.setup_digest = None;
    }
    Ok(())
}

/// Only a straight line of commits from the fork point is replayed one by one: a rebase drops what
/// was changed inside a merge, and history with a root of its own would replace the base's. Nor may
/// a secret that one commit adds and the next removes reach the base.
fn must_squash(tree: &Worktree, room: &Room, own: &Range, settings: &Project) -> Result<bool> {
    let lines = tree.git()?.run(["rev-list", "--parents", &own.to_string()])?;
    let parents: HashMap<_, _> = lines.lines().filter_map(|line| line.split_once(' ')).collect();
    // A merge's two parents, as one word, name no commit.
    let oldest = successors(Some(&*own.to), |commit| parents.get(commit).copied()).last();
    if oldest != Some(&own.from) {
        return Ok(true);
    }
    if parents.len() > 1
        && settings.has_rule(Rule::SecretCommitted)
        && examine::has_secret(&tree.repo, own)?
    {
        return Ok(true);
    }
    if room.foreign.is_empty() {
        return Ok(false);
    }
    let touched = touched_by(&tree.git()?, parents.into_keys())?;
    Ok(touched.iter().any(|path| is_under(path, &room.foreign)))
}

fn squash(tree: &Worktree, own: &Range) -> Result<()> {
    let list = ["rev-list", "--reverse", "--no-merges", "--no-commit-header", "--format=* %s"];
    let subjects = tree.git()?.run(list.into_iter().chain([&*own.to_string()]))?;
    tree.git()?.run(["reset", "--quiet", "--soft", &own.from])?;
    let subjects = text::printable(&subjects);
    let message = format!("{}\n\n{subjects}\n", leftovers::subject(tree.job));
    let commit =
        ["commit", "--quiet", "--no-verify", "--allow-empty", "--cleanup=whitespace", "--file=-"];
    tree.git()?.with_input(message).run(commit).map(drop)
}
