//! Replays the job's own commits, and no others, on the base.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::resolve::{self, Conflict};
use super::worktree::{Entered, Worktree};
use super::{branch, clean, leftovers, prepare, saves, stamp};
use crate::config::Project;
use crate::job::{Commit, Range, Room};
use crate::repo::provision::files::remove;
use crate::repo::{Base, Changeset};
use crate::util::paths::is_under;
use crate::util::text;

pub enum Rebased {
    Done(Commit),
    /// The worktree is as it was.
    Conflict(Conflict),
}

/// What the caller's rules for secrets mean for a rebase.
#[derive(Clone, Copy)]
pub struct Secrets {
    /// Some commit holds a secret, so the commits must be squashed.
    pub in_history: bool,
    /// Whether a commit's message holds a secret, which must then be masked.
    pub in_message: fn(&str) -> bool,
}

/// The worktree must be at `own.to`, and the caller must have stored that commit, because recovery
/// from a crash here goes back to it.
pub fn rebase(
    tree: &Worktree,
    room: &mut Room,
    own: &Range,
    base: &Base,
    secrets: Secrets,
    project: &Project,
) -> Result<Rebased> {
    let git = tree.enter()?;
    let Some(git_dir) = tree.git_dir() else { bail!("the room's repository is gone") };
    if !git_dir.restore_refs(base)? {
        branch::follow_base(tree, base)?;
    }
    let changes = tree.repo.changeset(own)?;
    let must_squash = secrets.in_history || must_squash(&changes, room);

    let mut tip = own.to.clone();
    if must_squash || own.from != base.tip {
        tree.repo.fetch_missing_files([&own.from, &base.tip])?;
        saves::keep(&tree.repo, tree.job, &own.to)?;
        if must_squash {
            git.squash(&own.from, &squash_message(tree, &changes))?;
        }
        match replay(&git, room, own, &base.tip, project)? {
            Rebased::Done(replayed) => tip = replayed,
            conflict => return branch::publish(tree, &own.to).map(|()| conflict),
        }
        git_dir.fetch_into_user_repo(&tip, &[])?;
    }
    let range = Range { from: base.tip.clone(), to: tip };
    // What has been pushed is stamped already, and others may be building on it.
    let commits = match &tree.job.work.forge.pushed {
        Some(pushed) if tree.repo.commit(&pushed.to)?.is_some() => {
            tree.repo.commits_beyond(&range.to, &[&range.from, &pushed.to])?
        }
        _ => tree.repo.commits_with_parents(&range)?,
    };
    stamp_and_publish(&git, room, &range.to, &commits, secrets).map(Rebased::Done)
}

/// Stamps `commits`, which lead to the room's `tip`, and moves the job's branch to the result.
pub(super) fn stamp_and_publish(
    git: &Entered,
    room: &mut Room,
    tip: &Commit,
    commits: &[(Commit, Vec<Commit>)],
    secrets: Secrets,
) -> Result<Commit> {
    let Worktree { repo, job, .. } = git.tree;
    let may_be_unsigned = job.sandboxed == Some(true) && room.signed.as_ref() != Some(tip);
    let stamped = stamp::stamp(repo, &job.slug, tip, commits, may_be_unsigned, secrets.in_message)?;
    if stamped != *tip {
        git.point_at(&stamped)?;
        room.signed = Some(stamped.clone());
    }
    branch::publish_fetched(git.tree, &stamped)?;
    Ok(stamped)
}

fn replay(
    git: &Entered,
    room: &mut Room,
    own: &Range,
    onto: &Commit,
    project: &Project,
) -> Result<Rebased> {
    if !room.foreign.is_empty() {
        remove_newly_tracked(git.tree, room, &git.tree.repo.changed_paths(&own.from, onto)?)?;
    }
    let Some(stopped) = resolve::rebase(git, &own.from, onto, project).transpose() else {
        room.base_seen = Some(onto.clone());
        git.update_submodules()?;
        prepare::keep_new_line_endings(git)?;
        return git.head().map(Rebased::Done);
    };
    clean::restore(git.tree, room, &own.to)?;
    let conflict = stopped?;
    room.base_seen = Some(onto.clone());
    Ok(Rebased::Conflict(conflict))
}

/// Removes what set-up left at a path that the base has since begun to track.
pub(super) fn remove_newly_tracked(
    tree: &Worktree,
    room: &mut Room,
    changed: &[PathBuf],
) -> Result<()> {
    let is_taken = |left: &mut PathBuf| changed.iter().any(|path| path.starts_with(&left));
    for path in room.foreign.extract_if(.., is_taken).collect::<Vec<_>>() {
        remove(&tree.top().join(path))?;
        room.setup_digest = None;
    }
    Ok(())
}

/// Only linear history is replayed commit by commit: a rebase drops what was changed inside a merge,
/// and history with a root of its own would replace the base's. Nor may a copied file that one commit
/// adds and the next removes reach the base.
fn must_squash(changes: &Changeset, room: &Room) -> bool {
    !changes.is_linear() || touches_foreign(changes, room)
}

pub(super) fn touches_foreign(changes: &Changeset, room: &Room) -> bool {
    let mut touched = changes.commits.iter().flat_map(|commit| &commit.files);
    touched.any(|file| is_under(&file.path, &room.foreign))
}

fn squash_message(tree: &Worktree, changes: &Changeset) -> String {
    let commits = changes.commits.iter().filter(|commit| commit.info.parents.len() < 2);
    let subjects: String = commits.map(|commit| format!("* {}\n", commit.info.subject())).collect();
    format!("{}\n\n{}", leftovers::subject(tree.job), text::printable(&subjects))
}
