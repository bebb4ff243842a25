//! Tries once to move a base, and finds out what happened. If the person's own git commands slipped
//! in just ahead of ours, the move is taken back.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::cut_short;
use super::route::{blocked, checkout_of};
use crate::exec::env::LANDING;
use crate::exec::wait;
use crate::job::{Cause, Job, Landing, Range, Reason, Route, Slug};
use crate::repo::git::{Output, RefEdits, common_dir, git_dir};
use crate::repo::{Base, Repo};
use crate::store::file;

pub enum Moved {
    /// The commit is on the base, and the ref is on disk.
    Yes,
    /// Someone else moved the base first.
    Overtaken,
    /// The base and the checkout are as they were, and another try may well succeed.
    NotYet(Cause),
}

/// The git that moves the base runs the hooks in the directory `hooks`, if there is one.
pub fn fast_forward(
    repo: &Repo,
    job: &Job,
    base: &Base,
    landing: &Landing,
    hooks: Option<&Path>,
) -> Result<Moved> {
    let range = landing.cleared.range();
    let git = &hooks.into_iter().fold(repo.clone(), Repo::with_hooks);
    let output = match &landing.route {
        Route::Ref => {
            let edits =
                RefEdits::logged_as(reflog_action(&job.slug)).advance(&base.local_ref(), &range);
            Some(landing_git(git, landing)?.try_update_refs(edits)?)
        }
        Route::Checkout(top) => merge(&git.at(top), job, base, landing)?,
    };
    let (base, was_undone) = undo_races(repo, job, landing)?;
    if has_landed(repo, &base, &range)? {
        return Ok(Moved::Yes);
    }
    let Some(output) = output.filter(|_| !was_undone) else {
        return Ok(retry_or_overtaken(&base, &range));
    };
    // Git checks that it would overwrite nothing before it writes anything.
    let refusals = ["would be overwritten", "would be removed", "would lose untracked"];
    if !refusals.iter().any(|words| output.stderr.contains(words)) {
        cut_short::undo(repo, job, landing)?;
    }
    let detail = format!("git would not move {}: {}", base.name, output.complaint());
    let was_killed = !output.status.success() && !cut_short::ended_by_itself(landing);
    if base.tip != range.from {
        Ok(Moved::Overtaken)
    } else if was_killed {
        Ok(Moved::NotYet(Cause::new(Reason::LandingBlocked, detail)))
    } else if has_switched_away(repo, &base, &landing.route)? {
        Ok(retry_or_overtaken(&base, &range))
    } else {
        Err(blocked(detail))
    }
}

/// Whether a fast-forward that an earlier supervisor began has reached the base. If not, whatever
/// it had written is undone.
pub fn recover(repo: &Repo, job: &Job, landing: &Landing) -> Result<bool> {
    let (base, _) = undo_races(repo, job, landing)?;
    if has_landed(repo, &base, &landing.cleared.range())? {
        // A git that was killed just after it moved the ref still holds the lock of HEAD.
        cut_short::remove_our_locks(repo, &base, landing)?;
        return Ok(true);
    }
    cut_short::undo(repo, job, landing).map(|()| false)
}

/// Runs the fast-forward, or returns `None` if the checkout is no longer at the base's gated tip.
fn merge(checkout: &Repo, job: &Job, base: &Base, landing: &Landing) -> Result<Option<Output>> {
    let range = landing.cleared.range();
    if checkout.commit("HEAD")?.as_ref() != Some(&range.from)
        || checkout.branch()?.as_ref() != Some(&base.name)
    {
        return Ok(None);
    }
    let git = landing_git(checkout, landing)?;
    git.fast_forward(&base.name, &range.to, &reflog_action(&job.slug)).map(Some)
}

/// A git that writes in the person's checkout, and so is never signalled.
fn landing_git(git: &Repo, landing: &Landing) -> Result<Repo> {
    file::remove(&landing.trace)?;
    Ok(git.clone().with_variables([(LANDING, "1")]).with_time_limit(None).traced_to(&landing.trace))
}

/// Undoes a landing that raced with the person. Returns the base as it then is, and whether
/// there was anything to undo.
fn undo_races(repo: &Repo, job: &Job, landing: &Landing) -> Result<(Base, bool)> {
    let base = Base::known(repo, job)?;
    let range = landing.cleared.range();
    let was_undone = match &landing.route {
        Route::Checkout(top) => undo_stray_merge(&repo.at(top), &base, &range, &job.slug)?,
        Route::Ref => undo_move_under_checkout(repo, &base, &range, &job.slug)?,
    };
    Ok((if was_undone { Base::known(repo, job)? } else { base }, was_undone))
}

fn has_landed(repo: &Repo, base: &Base, range: &Range) -> Result<bool> {
    let landed = repo.is_ancestor(&range.to, &base.tip)?;
    if landed {
        let path = common_dir(&repo.dir).join(base.local_ref());
        // A packed ref has no file of its own.
        path.ancestors().take(2).for_each(|path| drop(file::sync(path)));
    }
    Ok(landed)
}

/// Whether the checkout that had the base has switched to something else.
fn has_switched_away(repo: &Repo, base: &Base, route: &Route) -> Result<bool> {
    let Route::Checkout(top) = route else { return Ok(false) };
    Ok(repo.at(top).branch()?.as_ref() != Some(&base.name))
}

/// The result of a try that raced with the person's own git commands.
fn retry_or_overtaken(base: &Base, range: &Range) -> Moved {
    if base.tip != range.from {
        return Moved::Overtaken;
    }
    let detail =
        format!("a checkout kept switching to or from {} as it was being moved", base.name);
    Moved::NotYet(Cause::new(Reason::BaseBusy, detail))
}

/// Syncs the loose objects of `range` to disk, since the person's own git may not have.
pub fn sync_objects(repo: &Repo, range: &Range) -> Result<()> {
    let objects = common_dir(&repo.dir).join("objects");
    let changes = repo.changeset(range)?;
    // Git syncs a pack by itself.
    let loose = changes.new_objects().filter_map(|id| id.split_at_checked(2));
    let loose = loose.map(|(dir, name)| objects.join(dir).join(name));
    for path in loose.filter(|path| path.exists()) {
        path.ancestors()
            .take(2)
            .try_for_each(|path| file::optional(file::sync(path), path).map(drop))?;
    }
    Ok(file::sync(&objects)?)
}

/// What our fast-forward is called in a reflog.
fn reflog_action(slug: &Slug) -> String {
    format!("sm-run: land {slug}")
}

/// A merge advances whichever branch is checked out, from wherever that is. If the person switched
/// branch or dropped a commit just before, this puts back the branch and its files, and returns true.
fn undo_stray_merge(checkout: &Repo, base: &Base, range: &Range, slug: &Slug) -> Result<bool> {
    let Ok(Some(before)) = checkout.commit("ORIG_HEAD") else { return Ok(false) };
    let lost_commits = before != range.from && checkout.is_ancestor(&before, &range.from)?;
    if checkout.branch()?.as_ref() == Some(&base.name) && !lost_commits {
        return Ok(false);
    }
    // ORIG_HEAD and the branch are our merge's only if that is still the last thing that happened here.
    let ours = (range.to.clone(), format!("{}: Fast-forward", reflog_action(slug)));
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
fn undo_move_under_checkout(repo: &Repo, base: &Base, range: &Range, slug: &Slug) -> Result<bool> {
    // A switch that is under way has read the old tip too.
    let switching = git_dir(&repo.dir).join("index.lock");
    wait::until(Duration::from_secs(2), || (!switching.exists()).then_some(()));
    let Some(top) = checkout_of(repo, base)?.filter(|_| base.tip == range.to) else {
        return Ok(false);
    };
    let lacking: HashSet<PathBuf> = repo.at(top).staged_against(&range.to)?.into_iter().collect();
    if !repo.changeset(range)?.paths().all(|path| lacking.contains(path)) {
        return Ok(false);
    }
    let back = Range { from: range.to.clone(), to: range.from.clone() };
    repo.update_refs(undoing(slug).advance(&base.local_ref(), &back)).map(|()| true)
}

fn undoing(slug: &Slug) -> RefEdits {
    RefEdits::logged_as(format!("sm-run: take back {slug}"))
}
