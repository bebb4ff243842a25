//! Catches up with what happened to stopped jobs while no supervisor watched.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::config::Config;
use crate::job::{Check, Commit, Job, Range, Reason, Showing, Status};
use crate::policy::lifecycle::{Input, Notice};
use crate::policy::machine::base_health;
use crate::repo::git::{Base, Repo, dirty_paths};
use crate::repo::land::merged::merged_by;
use crate::repo::room::branch;
use crate::repo::{self, Worktree};
use crate::run;
use crate::store::Store;
use crate::util::error::{or_report, warn};
use crate::util::paths::is_among;
use crate::util::time::Time;

/// Returns the jobs that it changed. The caller holds no lock.
pub fn settle(store: &Store, jobs: &[Job]) -> Vec<Job> {
    let mut bases = Bases::default();
    let mut settle_one = |job: &Job| match job.status {
        _ if job.is_stopping() => run::stop_unsupervised(store, job),
        Status::Pending if !job.stage().awaited().is_empty() => release_if_clean(store, job),
        // The agent's own move of the base is no merge by a person.
        Status::NeedsReview if job.reason != Some(Reason::BaseMoved) => {
            complete_if_merged(store, job, &mut bases)
        }
        _ => Ok(None),
    };
    jobs.iter()
        .filter_map(|job| {
            or_report(settle_one(job).with_context(|| job.slug.to_string())).flatten()
        })
        .collect()
}

fn release_if_clean(store: &Store, job: &Job) -> Result<Option<Job>> {
    let dirty = dirty_paths(&Repo::new(job.cwd()))?;
    if job.stage().awaited().iter().any(|path| is_among(path, &dirty)) {
        return Ok(None);
    }
    tell_if_unmoved(store, job, Notice::PathsClean)
}

/// Each base is fetched once, however many jobs wait on it.
type Bases = HashMap<(PathBuf, Option<String>), Option<Base>>;

fn complete_if_merged(store: &Store, job: &Job, bases: &mut Bases) -> Result<Option<Job>> {
    let Some((room, fork)) = job.site().room().zip(job.site().fork()) else { return Ok(None) };
    if !job.project().is_dir() {
        return Ok(None);
    }
    let repo = repo::repository(job);
    // Being offline is no failure of the tick.
    let fetch = || {
        Base::fetched(&repo, job)
            .inspect_err(|error| warn(format_args!("{}: {error:#}", job.slug)))
            .or_else(|_| Base::known(&repo, job))
            .ok()
    };
    let Some(base) =
        bases.entry((job.project().to_owned(), job.base.clone())).or_insert_with(fetch)
    else {
        return Ok(None);
    };
    // A person may have committed in the room, and merging often deletes their copy of the branch.
    let Some(tip) = branch::catch_up(&Worktree::new(store, job, room, &repo))? else {
        return Ok(None);
    };
    let checked = Some(format!("{} {tip}", base.tip));
    if job.work.merge_checked == checked || *fork == base.tip {
        return Ok(None);
    }
    let from = later_fork(&repo, job, fork, &tip).unwrap_or(fork.clone());
    if let Some(range) = merged_by(&repo, base, &Range { from, to: tip })? {
        or_report(note_first_green(store, job));
        return tell_if_unmoved(store, job, Notice::Merged(range));
    }
    let txn = store.lock()?;
    if let Some(mut now) = txn.job(&job.id())?.filter(|now| now.stage() == job.stage()) {
        now.work.merge_checked = checked;
        txn.save(&now)?;
    }
    Ok(None)
}

/// Where the job's own commits begin, if a person has rebased them on the base as we last saw it.
fn later_fork(repo: &Repo, job: &Job, fork: &Commit, tip: &Commit) -> Option<Commit> {
    let (seen, _) = job.work.merge_checked.as_ref()?.split_once(' ')?;
    let shared = Commit::new(repo.ask(["merge-base", seen, tip]).ok()??);
    (shared != *tip && repo.is_ancestor(fork, &shared).ok()?).then_some(shared)
}

/// Where a person does all the merging, nothing else shows that the project's gate was ever green. It is
/// old news, so it replaces no other.
fn note_first_green(store: &Store, job: &Job) -> Result<()> {
    let config = Config::load()?;
    let project = config.project(job.project());
    let gate =
        job.evidence.iter().find(|it| it.check == Check::Gate && it.result != Showing::Failed);
    let gated =
        gate.and_then(|it| it.commit.as_ref()).filter(|_| base_health::vouches(job, &project));
    let Some(gated) = gated else { return Ok(()) };
    store.lock()?.update_machine(|machine| {
        if base_health::of(machine, job, &project).is_none() {
            base_health::note_green(machine, job, &project, gated.clone(), Time::now());
        }
    })
}

/// What was found out with no lock is only true of the job as it then was.
fn tell_if_unmoved(store: &Store, seen: &Job, notice: Notice) -> Result<Option<Job>> {
    let txn = store.lock()?;
    let is_unmoved = |job: &Job| job.stage() == seen.stage() && job.run_id == seen.run_id;
    let Some(mut job) = txn.job(&seen.id())?.filter(is_unmoved) else { return Ok(None) };
    txn.advance(&mut job, Input::Queue(notice))?;
    Ok(Some(job))
}
