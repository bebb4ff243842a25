//! Catches up with what happened to stopped jobs while no supervisor watched.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::ticker::IN_TICK;
use crate::config::{Config, Land, variable};
use crate::job::{Below, Check, CheckResult, Commit, Job, JobId, Range, Reason, Status};
use crate::policy::lifecycle::{Input, Notice};
use crate::policy::machine::{MachineEvent, base_health};
use crate::repo::land::edited::keep_own_unless_same;
use crate::repo::land::merged::merged_by;
use crate::repo::room::branch;
use crate::repo::{self, Base, Repo, Worktree};
use crate::run;
use crate::store::Store;
use crate::store::tick_request::touch;
use crate::util::error::{or_report, warn};
use crate::util::paths::is_among;
use crate::util::text;
use crate::verify::withhold;

/// Returns the jobs that it changed. The caller holds no lock.
pub fn settle(store: &Store, jobs: &[Job]) -> Vec<Job> {
    settle_with(store, jobs, variable(IN_TICK).is_none())
}

/// Exists when a tick has left a remote base for [`fetch_and_settle`] to fetch.
pub fn fetch_flag(store: &Store) -> PathBuf {
    store.lock_file("fetch.asked")
}

/// Fetches the remote base of each job in review, and returns the jobs that were merged there.
pub fn fetch_and_settle(store: &Store) -> Result<Vec<Job>> {
    let mut jobs = store.jobs()?.jobs;
    jobs.retain(|job| job.status == Status::NeedsReview);
    Ok(settle_with(store, &jobs, true))
}

/// Completes the stacks that a person has merged since the last tick, in the projects of `jobs`.
pub fn settle_stacks(store: &Store, jobs: &[Job]) -> Result<()> {
    for root in jobs.iter().map(Job::project).unique() {
        let mut stacked = store.project(root).jobs()?.jobs;
        stacked.retain(|job| job.is_stacked() && may_be_merged(job));
        settle_with(store, &stacked, false);
    }
    Ok(())
}

fn settle_with(store: &Store, jobs: &[Job], may_fetch: bool) -> Vec<Job> {
    let mut bases = Bases { may_fetch, ..Bases::default() };
    let mut settle_one = |job: &Job| match job.status {
        _ if job.is_stopping() => run::stop_unsupervised(store, job).map(Vec::from_iter),
        Status::Pending if !job.stage().awaited().is_empty() => {
            release_if_clean(store, job).map(Vec::from_iter)
        }
        // `sm-forge` learns of a pull request's merge.
        _ if job.awaits_forge() && job.pull_request.is_some() && bases.is_by_request(job) => {
            Ok(Vec::new())
        }
        _ if may_be_merged(job) => complete_if_merged(store, job, &mut bases),
        _ => Ok(Vec::new()),
    };
    let each = jobs.iter().map(|job| settle_one(job).with_context(|| job.slug.to_string()));
    each.filter_map(or_report).flatten().collect()
}

/// The agent's own move of the base is no merge by a person.
fn may_be_merged(job: &Job) -> bool {
    job.status == Status::NeedsReview && job.reason != Some(Reason::BaseMoved)
}

fn release_if_clean(store: &Store, job: &Job) -> Result<Option<Job>> {
    let dirty = Repo::new(job.cwd()).dirty_paths()?;
    if job.stage().awaited().iter().any(|path| is_among(path, &dirty)) {
        return Ok(None);
    }
    notify_if_unchanged(store, job, Notice::PathsClean)
}

#[derive(Default)]
struct Bases {
    may_fetch: bool,
    /// Each project and base is fetched once, however many jobs wait on it.
    fetched: HashSet<(PathBuf, Option<String>)>,
    /// Keeps each project's repository open, so that its jobs share one `git cat-file`.
    open: HashMap<PathBuf, Repo>,
    config: OnceCell<Config>,
}

impl Bases {
    fn is_by_request(&self, job: &Job) -> bool {
        let config = self.config.get_or_init(|| Config::load().unwrap_or_default());
        config.project(job.project()).land == Land::Pr
    }

    /// Being offline is no failure of the tick.
    fn fetch(&mut self, store: &Store, repo: &Repo, job: &Job) -> Result<()> {
        // There, only `sm-forge` and the jobs themselves fetch.
        if self.is_by_request(job) {
            return Ok(());
        }
        if !self.may_fetch {
            return touch(&fetch_flag(store));
        }
        if self.fetched.insert((job.project().to_owned(), job.base.clone()))
            && let Err(error) = Base::fetched(repo, job)
        {
            warn(format_args!("{}: {error:#}", job.slug));
        }
        Ok(())
    }
}

/// What the last look for a merge saw. The job stores it as words, in this order.
struct MergeCheck {
    base_tip: String,
    job_tip: String,
    /// A digest of [`branch::refs_stamp`], taken before the look.
    refs: String,
    is_remote: bool,
}

impl MergeCheck {
    fn of(job: &Job) -> MergeCheck {
        let mut words = job.work.merge_checked.as_deref().unwrap_or_default().split(' ');
        let [base_tip, job_tip, refs] = [(); 3].map(|()| words.next().unwrap_or_default().into());
        MergeCheck { base_tip, job_tip, refs, is_remote: words.next() == Some("remote") }
    }

    fn store(&self, store: &Store, job: &Job) -> Result<()> {
        let MergeCheck { base_tip, job_tip, refs, is_remote } = self;
        let place = if *is_remote { "remote" } else { "local" };
        let txn = store.lock()?;
        if let Some(mut now) = txn.job(&job.id())?.filter(|now| now.stage() == job.stage()) {
            now.work.merge_checked = Some(format!("{base_tip} {job_tip} {refs} {place}"));
            txn.save(&now)?;
        }
        Ok(())
    }
}

/// Returns the jobs that it completed, the lowest of a stack first.
///
/// Runs no git unless the base is remote, or it or the job's branch has moved since the last look.
fn complete_if_merged(store: &Store, job: &Job, bases: &mut Bases) -> Result<Vec<Job>> {
    let Some((room, fork)) = job.workspace().room().zip(job.workspace().fork()) else {
        return Ok(Vec::new());
    };
    if !job.project().is_dir() {
        return Ok(Vec::new());
    }
    let repo = &bases
        .open
        .entry(job.project().to_owned())
        .or_insert_with(|| repo::repository(job))
        .clone();
    let tree = Worktree::new(store, job, room, repo);
    let stamp = || text::digest(branch::refs_stamp(&tree));
    let last = MergeCheck::of(job);
    let is_remote = match last.refs == stamp() {
        true if !last.is_remote => return Ok(Vec::new()),
        true => true,
        // A fetch brings back a remote-tracking branch that has been deleted.
        false => Base::known(repo, job)
            .map_or(job.base.as_ref().is_some_and(|it| it.contains('/')), |base| base.is_remote),
    };
    if is_remote {
        bases.fetch(store, repo, job)?;
    }
    let refs = stamp();
    if refs == last.refs {
        return Ok(Vec::new());
    }
    // A person may have committed in the room, and merging often deletes their copy of the branch.
    let tip = branch::catch_up(&tree)?;
    withhold::stopped_job(store, &Config::load().unwrap_or_default(), job, repo);
    let (Ok(base), Some(tip)) = (Base::known(repo, job), tip) else {
        return MergeCheck { refs, is_remote, ..last }.store(store, job).map(|()| Vec::new());
    };
    if (&*base.tip, &*tip) != (&last.base_tip, &last.job_tip) && *fork != base.tip {
        let from = later_fork(repo, &last.base_tip, fork, &tip).unwrap_or(fork.clone());
        if let Some(range) = merged_by(repo, &base, job, &Range { from, to: tip.clone() })? {
            if is_being_fixed(store, job)? {
                return Ok(Vec::new());
            }
            or_report(note_first_green(store, job));
            return complete_with_those_below(store, job, &tip, &range, bases);
        }
    }
    let check =
        MergeCheck { base_tip: base.tip.to_string(), job_tip: tip.to_string(), refs, is_remote };
    check.store(store, job).map(|()| Vec::new())
}

/// A running fix plan puts the job's work on the base a moment before it records that. The caller has
/// read the base already, so a fix that it saw there is either running still or has completed the job.
fn is_being_fixed(store: &Store, job: &Job) -> Result<bool> {
    let is_its_fix = |fix: &Job| fix.status.is_active() && fix.fix_for.as_ref() == Some(&job.slug);
    Ok(store.project(job.project()).jobs()?.jobs.iter().any(is_its_fix))
}

/// The branch of a merged job holds the work that it is built on. If the job changed that work's
/// lines, a squash leaves no other sign of it.
fn complete_with_those_below(
    store: &Store,
    job: &Job,
    tip: &Commit,
    merge: &Range,
    bases: &mut Bases,
) -> Result<Vec<Job>> {
    // The job itself goes last, so that after a crash it leads here again.
    let mut completed = complete_below(store, job, merge, bases)?;
    let merged = Notice::Merged { range: merge.clone(), own: keep_own_commits(job, tip, merge)? };
    completed.extend(notify_if_unchanged(store, job, merged)?);
    Ok(completed)
}

/// Completes the work that `job` is built on, which `merge` has brought to the base with it.
pub fn complete_those_below(store: &Store, job: &Job, merge: &Range) -> Result<()> {
    or_report(note_first_green(store, job));
    complete_below(store, job, merge, &mut Bases::default()).map(drop)
}

fn complete_below(store: &Store, job: &Job, merge: &Range, bases: &mut Bases) -> Result<Vec<Job>> {
    let mut completed = Vec::new();
    for Below { slug, commit } in job.workspace().below() {
        let lower = store.job(&JobId { slug: slug.clone(), ..job.id() })?;
        let Some(lower) = lower.filter(may_be_merged) else { continue };
        let by_itself = complete_if_merged(store, &lower, bases)?;
        let repo = repo::repository(&lower);
        let room = lower.workspace().room().map(|room| Worktree::new(store, &lower, room, &repo));
        if by_itself.is_empty()
            && let Some(tree) = room
            && tree.last_tip()?.as_ref() == Some(commit)
        {
            completed.extend(complete_with_those_below(store, &lower, commit, merge, bases)?);
        }
        completed.extend(by_itself);
    }
    Ok(completed)
}

/// Saves and returns the job's commits up to `tip`, if `merge` makes other changes than they do.
pub fn keep_own_commits(job: &Job, tip: &Commit, merge: &Range) -> Result<Option<Range>> {
    let Some(fork) = job.workspace().fork().filter(|_| merge.to != *tip || job.is_stacked()) else {
        return Ok(None);
    };
    let repo = repo::repository(job);
    let from = later_fork(&repo, &merge.from, fork, tip).unwrap_or(fork.clone());
    keep_own_unless_same(&repo, job, &Range { from, to: tip.clone() }, merge)
}

/// Where the job's own commits begin, if a person has rebased them on the base as we last saw it.
fn later_fork(repo: &Repo, last_base: &str, fork: &Commit, tip: &Commit) -> Option<Commit> {
    let shared = repo.merge_base(Some(last_base).filter(|it| !it.is_empty())?, tip).ok()??;
    (shared != *tip && repo.is_ancestor(fork, &shared).ok()?).then_some(shared)
}

/// Records that the project's gate passed on a merged job. Where a person does all the merging,
/// nothing else shows that the gate was ever green.
fn note_first_green(store: &Store, job: &Job) -> Result<()> {
    let config = Config::load()?;
    let project = config.project(job.project());
    let gate =
        job.evidence.iter().find(|it| it.check == Check::Gate && it.result != CheckResult::Failed);
    let gated = gate
        .and_then(|it| it.commit.as_ref())
        .filter(|_| base_health::covers_project_gate(job, &project));
    let Some(gated) = gated else { return Ok(()) };
    let event = MachineEvent::BaseWasGreen { job, project: &project, commit: gated.clone() };
    store.lock()?.apply(event).map(drop)
}

/// Applies `notice`, unless the job has changed since it was examined without the lock.
fn notify_if_unchanged(store: &Store, seen: &Job, notice: Notice) -> Result<Option<Job>> {
    let txn = store.lock()?;
    let is_unmoved = |job: &Job| job.stage() == seen.stage() && job.run_id == seen.run_id;
    let Some(mut job) = txn.job(&seen.id())?.filter(is_unmoved) else { return Ok(None) };
    txn.advance(&mut job, Input::Queue(notice))?;
    Ok(Some(job))
}
