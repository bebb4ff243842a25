//! Takes back a fast-forward that the person's own git work slipped in ahead of.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::route::checkout_of;
use crate::exec::wait;
use crate::job::{Range, Slug};
use crate::repo::git::{Base, Repo, changed, git_dir};

/// What our fast-forward is called in a reflog.
pub fn action(slug: &Slug) -> String {
    format!("sm-run: land {slug}")
}

/// A merge advances whichever branch is checked out, from wherever that is. If the person switched
/// branch or dropped a commit just before, this puts back the branch and its files, and says so.
pub fn undo_stray_merge(checkout: &Repo, base: &Base, range: &Range, slug: &Slug) -> Result<bool> {
    let now = checkout.try_run(["rev-parse", "ORIG_HEAD", "--symbolic-full-name", "HEAD"])?;
    let now = if now.status.success() { now.text() } else { String::new() };
    let Some((before, branch)) = now.split_once('\n') else { return Ok(false) };
    let lost_commits = before != &*range.from && checkout.is_ancestor(before, &range.from)?;
    if branch == base.local_ref() && !lost_commits {
        return Ok(false);
    }
    // Those were our merge's start and branch only if it is still the last thing that happened here.
    let last =
        ["log", "--walk-reflogs", "-1", "--no-show-signature", "--format=%H %gs", "HEAD", "--"];
    if checkout.try_run(last)?.text() != format!("{} {}: Fast-forward", range.to, action(slug)) {
        return Ok(false);
    }
    // The files first: if this is cut short, the reflog still shows what is to be undone.
    checkout.try_run(["update-index", "-q", "--refresh"])?;
    checkout.run(["read-tree", "--no-recurse-submodules", "-m", "-u", &range.to, before])?;
    checkout.run(["update-ref", "-m", &undoing(slug), "HEAD", before, &range.to])?;
    Ok(true)
}

/// If the person switched to the base just before we moved its ref, their files are still the old
/// ones, and their next commit would delete the job's work. This moves the ref back, and says so.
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
            let back =
                ["update-ref", "-m", &undoing(slug), &base.local_ref(), &range.from, &range.to];
            repo.run(back).map(|_| true)
        }
        _ => Ok(false),
    }
}

/// Whether a checkout's index lacks every change of `range`.
fn has_none_of(repo: &Repo, top: &Path, range: &Range) -> Result<bool> {
    let compare = ["diff-index", "--cached", "-z", "--name-only", "--ignore-submodules=none"];
    let differing = repo.at(top).paths(compare.into_iter().chain([&*range.to, "--"]))?;
    let differing: HashSet<PathBuf> = differing.into_iter().collect();
    Ok(changed(repo, &range.from, &range.to)?.iter().all(|path| differing.contains(path)))
}

fn undoing(slug: &Slug) -> String {
    format!("sm-run: take back {slug}")
}
