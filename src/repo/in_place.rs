//! A job in the person's own directory. We note what is dirty there, and never stash, reset or clean.

use std::path::Path;

use anyhow::Result;

use super::Artifacts;
use super::git::{Checkout, PathState, Repo, StatusScope, git_dir, operation};
use super::room::leftovers;
use crate::job::{Cause, InPlace, Job, Range, Reason};
use crate::policy::lifecycle::WorkspaceState;
use crate::util::paths::{is_under, names, storable};

/// Records the state of the directory before the agent starts. `earlier` is the last run's record.
pub fn prepare(repo: &Repo, job: &Job, earlier: Option<&InPlace>) -> Result<InPlace> {
    let cwd = job.cwd();
    if !cwd.is_dir() {
        let detail = format!("{} does not exist", cwd.display());
        return Err(Cause::trouble(Reason::SetupFailed, detail));
    }
    let checkout = Checkout::of(cwd)?;
    let top = checkout.as_ref().map_or(cwd, |checkout| &checkout.top);
    let mut place = earlier.cloned().unwrap_or_default();
    place.subdir = cwd.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
    if checkout.is_some() {
        let git = repo.at(top);
        let unborn =
            || Cause::trouble(Reason::BaseMissing, format!("{} has no commit yet", cwd.display()));
        let head = git.commit("HEAD")?.ok_or_else(unborn)?;
        leftovers::check_can_commit(repo, &head)?;
        // Until the job has a commit, those made between its runs are the person's.
        if place.commits.as_ref().is_none_or(|commits| commits.from == commits.to) {
            place.commits = Some(Range { from: head.clone(), to: head });
        }
        let dirty = git.dirty_paths()?.into_iter().map(|path| storable(&path));
        place.foreign = dirty.filter(|path| !place.dirty.contains(path)).collect();
    }
    if earlier.is_none() {
        place.stale_artifacts = artifacts(job, &place).stamps();
    }
    Ok(place)
}

/// Finds what the job has produced. Outside git, only its artifacts can be seen. With `commits`, it
/// first commits what the job left uncommitted.
pub fn inspect(
    repo: &Repo,
    job: &Job,
    place: &mut InPlace,
    commits: bool,
) -> Result<WorkspaceState> {
    let artifacts = artifacts(job, place);
    let mut found = artifacts.findings(&place.stale_artifacts);
    let Some(Range { from, .. }) = place.commits.clone() else { return Ok(found) };
    let git = repo.at(job.checkout(&place.subdir));
    // The job's work is neither an artifact nor what was dirty before the agent started.
    let is_own = |state, path: &Path| {
        let is_artifact = state != PathState::Changed && artifacts.includes(path);
        !is_under(path, &place.foreign) && !is_artifact
    };
    let mut status = git.status(StatusScope::Untracked)?;
    let mut dirty = status.paths(is_own);
    if commits && operation(&git_dir(&git.dir)).is_none() && !dirty.is_empty() {
        let with_hooks = git.clone().with_hooks(git.hooks_dir()?);
        found.commit_error = leftovers::commit(&with_hooks, job, &dirty)?;
        status = git.status(StatusScope::Untracked)?;
        dirty = status.paths(is_own);
    }
    found.uncommitted = names(&dirty);
    place.dirty = dirty.iter().map(|path| storable(path)).collect();
    if let Some(operation) = operation(&git_dir(&git.dir)) {
        found.uncommitted.insert(0, format!("an unfinished `git {operation}`"));
        return Ok(found);
    }
    let head = status.head.map_or_else(|| git.head(), Ok)?;
    found.foreign = names(&place.foreign);
    found.has_result |= !repo.changed_paths(&from, &head)?.is_empty();
    found.head = Some(head.clone());
    place.commits = Some(Range { from, to: head });
    Ok(found)
}

fn artifacts<'a>(job: &'a Job, place: &'a InPlace) -> Artifacts<'a> {
    Artifacts { job, top: job.checkout(&place.subdir), subdir: &place.subdir }
}
