//! Runs a gate on the base alone, and records whether the project's gate is green there.

use std::collections::HashMap;

use anyhow::Result;

use super::Run;
use crate::agent;
use crate::config::{Config, Project};
use crate::job::{
    BuiltOn, Candidate, Cause, Commit, Event, Halt, Health, Interrupt, Job, Range, Reason, Slug,
    StepResult,
};
use crate::policy::lifecycle::StepOutcome;
use crate::policy::machine::MachineEvent;
use crate::policy::machine::base_health::{self, BaseFailure};
use crate::repo::shell::Shell;
use crate::repo::{self, Base};
use crate::store::{Lock, Store, tick_request};
use crate::util::error::{or_report, warn};
use crate::util::time::Time;
use crate::verify::base_gate::{self, BaseGateResult};
use crate::verify::gate::retrying;

/// One job's gate, to be run on its base. The caller holds a gate slot.
pub struct BaseGate<'a> {
    store: &'a Store,
    config: &'a Config,
    job: &'a Job,
    shell: &'a Shell<'a>,
    settings: Project<'a>,
    _lock: Lock,
}

impl<'a> BaseGate<'a> {
    /// Waits for the project's one scratch worktree.
    pub fn open(
        store: &'a Store,
        config: &'a Config,
        job: &'a Job,
        shell: &'a Shell<'a>,
    ) -> StepResult<Self> {
        let lock =
            Lock::take_while(&store.project(job.project()).base_lock(), shell.check_interrupt)?;
        let settings = config.project(job.project());
        Ok(BaseGate { store, config, job, shell, settings, _lock: lock })
    }

    /// Runs the gate on the base's tip. Returns an event too if the base has just turned red.
    pub fn run(&self) -> StepResult<(BaseGateResult, Option<Event>)> {
        let checked = self.run_on(None)?;
        let is_the_projects = base_health::has_the_projects_gate(self.job, &self.settings);
        let event = match (checked.commit.clone().filter(|_| is_the_projects), &checked.red) {
            (Some(tip), Some(red)) => self.note_red(tip, red.with_last_line())?,
            (Some(tip), None) => {
                note_green(self.store, self.job, &self.settings, tip).map(|()| None)?
            }
            (None, _) => None,
        };
        Ok((checked, event))
    }

    fn run_on(&self, commit: Option<&Commit>) -> StepResult<BaseGateResult> {
        let run = || loop {
            let logins = agent::logins(self.config);
            match base_gate::run(self.store, self.job, &self.settings, logins, self.shell, commit) {
                Err(Halt::Interrupted(Interrupt::Slept)) => {}
                ran => return ran,
            }
        };
        retrying(self.settings.gate_retries, run, |checked| checked.red.as_ref())
    }

    fn health(&self) -> Result<Option<Health>> {
        Ok(base_health::of(&self.store.machine()?, self.job, &self.settings).cloned())
    }

    fn note_red(&self, commit: Commit, error: String) -> StepResult<Option<Event>> {
        let Some(before) = self.health()? else { return Ok(None) };
        let since = match &before.red {
            Some(red) => red.since.clone(),
            None => self.first_red_job(&before.green, &commit)?,
        };
        let (job, project, limits) = (self.job, &self.settings, &self.config.limits);
        let failure = BaseFailure { commit, error, since };
        Ok(self
            .store
            .lock()?
            .apply(MachineEvent::BaseRed { job, project, failure, limits })?
            .new_hold)
    }

    /// Bisects the jobs that landed since the gate was last green. A job is not blamed if the base
    /// was already red before it, as a person's own commit can make it.
    fn first_red_job(&self, green: &Commit, tip: &Commit) -> StepResult<Option<Slug>> {
        let jobs = self.store.project(self.job.project()).jobs()?.jobs;
        let by_commit: HashMap<&str, &Job> =
            jobs.iter().filter_map(|job| Some((job.landed_commit.as_deref()?, job))).collect();
        let since = Range { from: green.clone(), to: tip.clone() };
        // The green commit may be gone, if the base was rewritten.
        let commits = repo::repository(self.job).first_parents(&since, &[]).unwrap_or_default();
        let landed: Vec<&str> =
            commits.iter().map(|id| &**id).filter(|id| by_commit.contains_key(id)).collect();
        let is_green = |id: &str| {
            let run = || or_report(self.run_on(Some(&Commit::new(id))).map_err(Halt::into_error));
            *id != **tip && run().is_some_and(|checked| checked.red.is_none())
        };
        let first = landed.partition_point(|id| is_green(id));
        let last_green = landed[..first].last().copied().unwrap_or(green);
        let culprit = landed.get(first).map(|id| by_commit[id]).filter(|job| {
            job.landed_from.as_deref().is_none_or(|from| from == last_green || is_green(from))
        });
        (self.shell.check_interrupt)()?;
        Ok(culprit.map(|job| job.slug.clone()))
    }
}

/// Records that the project's gate has passed on the base at `commit`.
pub(super) fn note_green(
    store: &Store,
    job: &Job,
    project: &Project,
    commit: Commit,
) -> Result<()> {
    if store.lock()?.apply(MachineEvent::BaseGreen { job, project, commit })?.released {
        tick_request::spawn();
    }
    Ok(())
}

/// Fails while a red base holds the job.
pub(super) fn check_not_held(run: &Run) -> Result<()> {
    match base_health::hold(&run.store.machine()?, run.job(), &run.settings(), Time::now()) {
        Some(hold) => Err(Cause::trouble(hold.reason, hold.detail)),
        None => Ok(()),
    }
}

fn health_for(run: &Run) -> Result<Option<Health>> {
    let settings = run.settings();
    if !base_health::is_held_by_red_base(run.job(), &settings) {
        return Ok(None);
    }
    Ok(base_health::of(&run.store.machine()?, run.job(), &settings).cloned())
}

/// Runs the gate on the base, unless another job has meanwhile recorded a result that
/// `is_sufficient`.
fn try_base(
    run: &mut Run,
    is_sufficient: impl Fn(&Health) -> bool,
) -> StepResult<Option<BaseGateResult>> {
    run.take_gate_slots(false)?;
    let ran = run.with_shell(|shell| {
        let gate = BaseGate::open(run.store, run.config, run.job(), shell)?;
        check_not_held(run)?;
        if health_for(run)?.is_some_and(|health| is_sufficient(&health)) {
            return Ok(None);
        }
        gate.run().map(Some)
    })?;
    let Some((checked, event)) = ran else { return Ok(None) };
    run.notifications.extend(event);
    match health_for(run)? {
        Some(Health { base, red: Some(red), .. }) => {
            Err(Cause::trouble(Reason::BaseRed, base_health::sentence(&base, &red)).into())
        }
        _ => Ok(Some(checked)),
    }
}

/// Before a job starts on a base that was red, checks whether it is still red.
pub(super) fn recheck_if_red(run: &mut Run) -> StepResult<()> {
    if health_for(run)?.is_some_and(|health| health.red.is_some()) {
        try_base(run, |health| health.red.is_none())?;
        run.gate_slots.release();
    }
    Ok(())
}

/// Whether a base that could hold the job has moved since the candidate was built on it.
fn has_base_moved(run: &Run, candidate: &Candidate) -> Result<bool> {
    Ok(candidate.built_on == BuiltOn::Base
        && health_for(run)?.is_some()
        && Base::known(&run.repo, run.job())?.tip != candidate.onto)
}

fn run_on_commit(run: &mut Run, commit: &Commit) -> StepResult<BaseGateResult> {
    run.take_gate_slots(false)?;
    run.with_shell(|shell| {
        BaseGate::open(run.store, run.config, run.job(), shell)?.run_on(Some(commit))
    })
}

/// Runs the gate in this job's directory, on a commit where it passed in another directory of the
/// project. The same commands can do different things in each.
fn check_commit_green_elsewhere(run: &mut Run) -> StepResult<()> {
    let nearby = base_health::green_nearby(&run.store.machine()?, run.job(), &run.settings());
    let Some(commit) = nearby else { return Ok(()) };
    if run_on_commit(run, &commit)?.red.is_none() {
        note_green(run.store, run.job(), &run.settings(), commit)?;
    }
    Ok(())
}

/// The step of `CheckBase`: finds how the gate does on the base alone.
pub(super) fn check(
    run: &mut Run,
    candidate: &Candidate,
    is_final: bool,
) -> StepResult<StepOutcome> {
    if let Err(halt) = check_commit_green_elsewhere(run) {
        let Halt::Failed(error) = halt else { return Err(halt) };
        warn(format_args!("cannot run the gate on the base: {error:#}"));
        return Ok(StepOutcome::Ran(None));
    }
    // A gate can turn red with no commit, as when its database goes down.
    let built_at = run.built_at;
    let has_just_passed = |health: &Health| {
        health.red.is_none()
            && health.green == candidate.onto
            && built_at.is_some_and(|at| health.green_at >= at)
    };
    if !is_final && health_for(run)?.is_none_or(|health| has_just_passed(&health)) {
        return Ok(StepOutcome::Ran(None));
    }
    let tried = if has_base_moved(run, candidate)? {
        run_on_commit(run, &candidate.onto).map(|checked| StepOutcome::RanOnOldBase(checked.red))
    } else {
        let tried = try_base(run, |health| !is_final && has_just_passed(health));
        tried.map(|checked| StepOutcome::Ran(checked.and_then(|checked| checked.red)))
    };
    let Err(Halt::Failed(error)) = tried else { return tried };
    let reason = error.downcast_ref().map_or(Reason::GitFailed, |why: &Cause| why.reason.clone());
    if reason != Reason::BaseRed {
        warn(format_args!("cannot run the gate on the base: {error:#}"));
    }
    Ok(StepOutcome::BaseUnusable(Cause::new(reason, format!("{error:#}"))))
}
