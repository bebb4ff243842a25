//! Takes back a fast-forward that the person's own git work slipped in ahead of.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::route::checkout_of;
use crate::exec::wait;
use crate::job::{Range, Slug};
use crate::repo::git::{RefEdits, git_dir};
use crate::repo::{Base, Repo};

/// What our fast-forward is called in a reflog.
pub fn action(slug: &Slug) -> String {
    format!("sm-run: land {slug}")
}

/// A merge advances whichever branch is checked out, from wherever that is. If the person switched
/// branch or dropped a commit just before, this puts back the branch and its files, and returns true.
pub fn undo_stray_merge(checkout: &Repo, base: &Base, range: &Range, slug: &Slug) -> Result<bool> {
    let Ok(Some(before)) = checkout.commit("ORIG_HEAD") else { return Ok(false) };
    let lost_commits = before != range.from && checkout.is_ancestor(&before, &range.from)?;
    if checkout.branch()?.as_ref() == Some(&base.name) && !lost_commits {
        return Ok(false);
    }
    // ORIG_HEAD and the branch are our merge's only if that is still the last thing that happened here.
    let ours = (range.to.clone(), format!("{}: Fast-forward", action(slug)));
    if checkout.last_reflog_entry("HEAD").map(|last| (last.commit, last.message)) != Some(ours) {
        return Ok(false);
    }
    // Files first: if this is cut short, the reflog still shows what is to be undone.
    let back = Range { from: range.to.clone(), to: before };
    checkout.switch_files(&back)?;
    checkout.update_refs(undoing(slug).advance("HEAD", &back)).map(|()| true)
}

/// If the person switched to the base just before we moved its ref, their files are still the old
/// ones, and their next commit would delete the job's work. This moves the ref back, and returns true.
pub fn undo_move_under_checkout(
    repo: &Repo,
    base: &Base,
    range: &Range,
    slug: &Slug,
) -> Result<bool> {
    // A switch that is under way has read the old tip too.
    let switching = git_dir(&repo.dir).join("index.lock");
    wait::until(Duration::from_secs(2), || (!switching.exists()).then_some(()));
    match checkout_of(repo, base)? {
        Some(top) if base.tip == range.to && has_none_of(repo, &top, range)? => {
            let back = Range { from: range.to.clone(), to: range.from.clone() };
            repo.update_refs(undoing(slug).advance(&base.local_ref(), &back)).map(|()| true)
        }
        _ => Ok(false),
    }
}

/// Whether a checkout's index lacks every change of `range`.
fn has_none_of(repo: &Repo, top: &Path, range: &Range) -> Result<bool> {
    let differing: HashSet<PathBuf> = repo.at(top).staged_against(&range.to)?.into_iter().collect();
    Ok(repo.changeset(range)?.paths().all(|path| differing.contains(path)))
}

fn undoing(slug: &Slug) -> RefEdits {
    RefEdits::logged_as(format!("sm-run: take back {slug}"))
}
