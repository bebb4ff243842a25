//! Runs a job's gate on its base alone, and records whether the project's gate is green there.

use std::collections::HashMap;

use anyhow::Result;

use super::gate::retrying;
use crate::agent;
use crate::config::{Config, Project};
use crate::exec::env::RunEnv;
use crate::job::{
    BASE_ROOM, CommandFailure, Commit, Event, Halt, Health, Interrupt, Job, Range, Room, Slug,
    StepResult,
};
use crate::policy::lifecycle::{Observation, observe};
use crate::policy::machine::base_health::{self, BaseFailure};
use crate::policy::machine::{MachineEvent, likeness};
use crate::policy::schedule::place::is_in_place;
use crate::repo::provision::{editable, environment, warm};
use crate::repo::room::RoomContext;
use crate::repo::room::prepare::check_out;
use crate::repo::shell::Shell;
use crate::repo::{self, Base, Repo, StatusScope, Worktree, confine};
use crate::store::{Lock, Store, tick_request};
use crate::util::error::or_report;

pub struct BaseGateResult {
    /// What the gate ran on; absent outside git.
    pub commit: Option<Commit>,
    pub red: Option<CommandFailure>,
}

pub fn has_moved_since_red(health: &Health) -> bool {
    let Some(red) = &health.red else { return false };
    let tip = Repo::new(&health.cwd).commit(&health.base);
    tip.ok().flatten().is_some_and(|tip| tip != red.commit)
}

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
        let mut event = None;
        match (checked.commit.clone().filter(|_| is_the_projects), &checked.red) {
            (Some(tip), Some(red)) => event = self.note_red(tip, red)?,
            (Some(tip), None) => note_green(self.store, self.job, &self.settings, tip)?,
            (None, _) => {}
        }
        Ok((checked, event))
    }

    /// Runs on `commit`, or else on the base's tip, and again if it is red or the machine slept.
    pub fn run_on(&self, commit: Option<&Commit>) -> StepResult<BaseGateResult> {
        let run = || loop {
            match self.run_once(commit) {
                Err(Halt::Interrupted(Interrupt::Slept)) => {}
                ran => return ran,
            }
        };
        retrying(self.settings.gate_retries, run, |checked| checked.red.as_ref())
    }

    /// Runs the gate in the kind of place where the job ran it.
    fn run_once(&self, commit: Option<&Commit>) -> StepResult<BaseGateResult> {
        let BaseGate { job, ref settings, .. } = *self;
        // A task's own gate may well be red until its work is done.
        let gate = if job.work.failed_projects_gate { settings.gate } else { job.gate_commands() };
        if is_in_place(job, job.workspace(), settings) {
            // Nothing provisions such a job's directory, so its gate may need any file that is there.
            let commit = if job.in_place { None } else { Repo::new(job.cwd()).commit("HEAD")? };
            let red = self.in_place(|shell| shell.lines("gate", gate, job.cwd()))?;
            return Ok(BaseGateResult { commit, red });
        }
        let (commit, red) = self.in_scratch_room(commit, |context, room| {
            let RoomContext { tree, shell, .. } = *context;
            context.provision(room, None)?;
            let red = context.run_gate(room, "gate", gate)?;
            if tree.is_whole()
                && let Ok(git) = tree.enter()
                && let Ok(status) = git.status(StatusScope::Ignored)
            {
                warm::leave(&git, &status, room, settings, shell.bounds.min_disk_mb);
            }
            Ok(red)
        })?;
        Ok(BaseGateResult { commit: Some(commit), red })
    }

    /// Runs each of `gates` in turn on the base's tip, after one set-up, and tells `seen` how it went.
    /// Nothing is recorded.
    pub fn try_each(
        &self,
        gates: &[&[String]],
        seen: &mut dyn FnMut(Option<CommandFailure>) -> Result<()>,
    ) -> StepResult<()> {
        let mut each = |run: &dyn Fn(&[String]) -> StepResult<_>| {
            gates.iter().try_for_each(|gate| Ok(seen(run(gate)?)?))
        };
        if is_in_place(self.job, self.job.workspace(), &self.settings) {
            return self.in_place(|shell| each(&|gate| shell.lines("gate", gate, self.job.cwd())));
        }
        let tried = self.in_scratch_room(None, |context, room| {
            context.provision(room, None)?;
            each(&|gate| context.run_gate(room, "gate", gate))
        });
        tried.map(drop)
    }

    /// The job, confined as the config says now.
    fn confined_job(&self) -> Result<Job> {
        let grants = confine::sandbox_grants(
            self.store,
            self.job,
            &self.settings,
            agent::folders(self.config),
        )?;
        let mut job = self.job.clone();
        observe(&mut job, Observation::Sandbox(grants));
        Ok(job)
    }

    /// Gives `work` a shell for the person's own directory.
    pub fn in_place<T>(&self, work: impl FnOnce(&Shell) -> StepResult<T>) -> StepResult<T> {
        let needs = confine::in_place(self.store, &self.confined_job()?);
        work(&Shell { needs: needs.as_ref(), prefix: "base-", ..*self.shell })
    }

    /// Gives `work` a room that is not yet set up, at `commit` or else at the base's tip. Returns
    /// that commit too.
    pub fn in_scratch_room<T>(
        &self,
        commit: Option<&Commit>,
        work: impl FnOnce(&RoomContext, &mut Room) -> StepResult<T>,
    ) -> StepResult<(Commit, T)> {
        let BaseGate { store, shell, ref settings, .. } = *self;
        let job = &Job { branch: Some("sm-job/the-base".into()), ..self.confined_job()? };
        let repo = Repo::of_run(job.project(), shell.env);
        let path = store.worktree(&job.id()).with_file_name(BASE_ROOM);
        let mut room = Room { path: Some(path), ..Room::default() };
        let tree = &Worktree::new(store, job, &room, &repo);
        let base = Base::latest(&repo, job, settings)?;
        let base = Base { tip: commit.cloned().unwrap_or(base.tip), ..base };
        let environments = editable::within_reach(job, settings);
        let variables = environment::for_room(store, job.own_checkout(), tree.top(), &environments);
        let env = &RunEnv { room: variables, ..shell.env.clone() };
        let needs = confine::in_room(store, job, tree.top());
        let shell = &Shell { env, needs: needs.as_ref(), prefix: "base-", ..*shell };
        let done = tree
            .add(&base.tip)
            .and_then(|()| check_out(tree, &base.tip, &base))
            .map_err(Halt::from)
            .and_then(|()| work(&RoomContext { tree, settings, shell }, &mut room));
        tree.remove(&tree.lock()?)?;
        Ok((base.tip, done?))
    }

    fn note_red(&self, commit: Commit, red: &CommandFailure) -> StepResult<Option<Event>> {
        let machine = self.store.machine()?;
        let since = match base_health::of(&machine, self.job, &self.settings) {
            Some(Health { red: Some(red), .. }) => red.since.clone(),
            Some(Health { green: Some(green), .. }) => self.first_red_job(green, &commit)?,
            _ => None,
        };
        let (error, likeness) = (red.with_last_line(), likeness::of(red, &self.job.slug));
        let (job, project, limits) = (self.job, &self.settings, &self.config.limits);
        let failure = BaseFailure { commit, error, likeness, since };
        let red = MachineEvent::BaseRed { job, project, failure, limits };
        Ok(self.store.lock()?.apply(red)?.new_hold)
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
pub fn note_green(store: &Store, job: &Job, project: &Project, commit: Commit) -> Result<()> {
    if store.lock()?.apply(MachineEvent::BaseGreen { job, project, commit })?.released {
        tick_request::spawn();
    }
    Ok(())
}
