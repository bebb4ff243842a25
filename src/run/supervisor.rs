//! `Run`: the supervisor's state, which every step is given.

use std::time::Duration;

use anyhow::Result;

use crate::agent::LaunchRequest;
use crate::config::{Config, Project};
use crate::exec::env::RunEnv;
use crate::exec::keeper::Bounds;
use crate::job::{Event, Interrupt, Job, Room, RunId, Stage, StepResult};
use crate::policy::lifecycle::{
    Input, Observation, Rules, StepOutcome, Transition, advance, observe,
};
use crate::policy::schedule::place::is_in_place;
use crate::repo::provision::{editable, environment};
use crate::repo::review_copy::ReviewCopy;
use crate::repo::shell::Shell;
use crate::repo::{Base, Repo, Worktree, confine};
use crate::store::{GateSlots, LineEntry, Lock, RunDir, Store};
use crate::util::time::Time;

pub struct Run<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub env: RunEnv,
    /// Private, so that steps can only read the job. May be newer than the stored row.
    job: Job,
    /// Events to notify the person of, once no lock is held.
    pub notifications: Vec<Event>,
    pub dir: RunDir,
    /// The project's repository.
    pub repo: Repo,
    pub handoff: Option<Handoff>,
    /// The job's entry in the line.
    pub line_entry: Option<LineEntry<'a>>,
    pub gate_slots: GateSlots,
    /// When this supervisor last began to build a candidate.
    pub built_at: Option<Time>,
    /// The job has joined the line since it last held an agent's slot.
    pub has_given_up_slot: bool,
    landing_lock: Option<Lock>,
}

/// What a step passes to the very next one. If it is missing, the next step is being resumed after
/// a crash, and may already have been taken.
pub enum Handoff {
    /// A reviewer starts in its copy, and any other agent in the job's workspace.
    LaunchRequest(Box<LaunchRequest>, Option<Box<ReviewCopy>>),
    Base(Base),
}

pub enum Stored {
    /// The job was stored. Contains the event, if its status changed.
    Yes(Option<Event>),
    /// The new stage is kept only in memory.
    NotNeeded,
    /// A person has cancelled or taken the job, so nothing was written.
    Withdrawn,
    Failed(anyhow::Error),
}

impl<'a> Run<'a> {
    pub fn new(store: &'a Store, config: &'a Config, job: Job, run: RunId) -> Run<'a> {
        let slot = job.runtime.as_ref().and_then(|runtime| runtime.slot).unwrap_or_default();
        let dir = store.run(&run);
        let project = job.own_checkout().to_owned();
        let settings = config.project(job.project());
        let room = match is_in_place(&job, job.workspace(), &settings) {
            true => Vec::new(),
            false => {
                let environments = editable::within_reach(&job, &settings);
                environment::for_room(store, &project, &store.worktree(&job.id()), &environments)
            }
        };
        let env = RunEnv { run, slug: job.slug.clone(), slot, project, room };
        let repo = Repo::of_run(job.project(), &env);
        Run {
            store,
            config,
            env,
            notifications: Vec::new(),
            dir,
            repo,
            handoff: None,
            line_entry: None,
            gate_slots: gate_slots(store, config, &job),
            built_at: None,
            has_given_up_slot: false,
            landing_lock: None,
            job,
        }
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    /// Records a fact on the job, which is kept even if the step then fails.
    pub fn observe(&mut self, observation: Observation) {
        observe(&mut self.job, observation);
    }

    /// Applies a step's outcome, and stores the job if its new stage requires that. The job advances
    /// in memory even if the write fails.
    pub fn advance(&mut self, outcome: StepOutcome) -> Result<Stored> {
        let mut next = self.transition(outcome.clone(), false)?;
        let stored = match next.job.stage().must_be_stored() {
            true => self.store(&mut next, outcome).unwrap_or_else(Stored::Failed),
            false => Stored::NotNeeded,
        };
        self.job = next.job;
        if !matches!(self.job.stage(), Stage::Route(_) | Stage::Land(_)) {
            self.landing_lock = None;
        }
        Ok(stored)
    }

    fn transition(&self, outcome: StepOutcome, is_paused: bool) -> Result<Transition> {
        let settings = self.settings();
        let rules = Rules { is_paused, ..Rules::new(self.config, &settings, &self.job) };
        advance(&self.job, Input::Step(outcome, rules), Time::now())
    }

    /// Decides `next` again under the store's lock, and stores it. A cancel, a pause and a message
    /// take the same lock, so each of them either comes before a landing or is too late for it.
    fn store(&mut self, next: &mut Transition, outcome: StepOutcome) -> Result<Stored> {
        let txn = self.store.lock()?;
        let stored = txn.existing(&self.job.id())?;
        if !self.owns(&stored) {
            return Ok(Stored::Withdrawn);
        }
        self.observe(Observation::Shown(stored.work.shown.clone()));
        self.observe(Observation::Messages(stored.messages));
        let is_paused = matches!(outcome, StepOutcome::Routed { .. })
            && txn.machine()?.stopped_at(&self.job).is_some();
        *next = self.transition(outcome, is_paused)?;
        txn.commit(stored.status, next).map(Stored::Yes)
    }

    pub fn owns(&self, stored: &Job) -> bool {
        stored.is_active_in(Some(&self.env.run))
    }

    /// Returns an `Interrupt` if a person wants the run to stop, or has a message for its agent.
    /// Read errors are ignored.
    pub fn check_interrupt(&self) -> Result<(), Interrupt> {
        let stored = self.store.job(&self.job.id());
        let has_message = stored.iter().flatten().any(|stored| {
            stored.messages.iter().skip(self.job.work.messages_given).any(|it| !it.read)
        });
        if is_stopped(self.store, &self.job, &self.env.run, &stored) {
            Err(Interrupt::Stopped)
        } else if has_message && self.job.stage().is_interrupted_by_message() {
            Err(Interrupt::Message)
        } else {
            Ok(())
        }
    }

    /// Tells whether a person wants the run to stop, on any thread.
    pub fn stop_check(&self) -> impl Fn() -> bool + Send + Sync + 'static {
        let (store, job, run) = (self.store.clone(), self.job.clone(), self.env.run.clone());
        move || is_stopped(&store, &job, &run, &store.job(&job.id()))
    }

    /// Releases every lock that other jobs may be waiting for.
    pub fn release_locks(&mut self) {
        self.line_entry = None;
        self.gate_slots.release();
        self.landing_lock = None;
    }

    /// Waits for one gate slot, or for all of them if the gate is to run `alone`.
    pub fn take_gate_slots(&mut self, alone: bool) -> StepResult<()> {
        let none = gate_slots(self.store, self.config, &self.job);
        let mut slots = std::mem::replace(&mut self.gate_slots, none);
        let check_interrupt = || self.check_interrupt();
        if alone { slots.all(check_interrupt) } else { slots.one(check_interrupt) }?;
        self.gate_slots = slots;
        Ok(())
    }

    /// Takes the lock that is held from the last read of the base until the fast-forward is done.
    pub fn take_landing_lock(&mut self) -> StepResult<()> {
        let path = self.store.project(self.job.project()).landing_lock();
        while self.landing_lock.is_none() {
            // A fast-forward that may have happened must be recovered, even if a person wants the
            // job stopped.
            if !matches!(self.job.stage(), Stage::Land(_)) {
                self.check_interrupt()?;
            }
            self.landing_lock = Lock::take_within(&path, Duration::from_millis(100))?;
        }
        Ok(())
    }

    pub fn settings(&self) -> Project<'a> {
        self.config.project(self.job.project())
    }

    pub fn worktree(&self, room: &Room) -> Worktree<'_> {
        Worktree::new(self.store, &self.job, room, &self.repo)
    }

    pub fn with_shell<T>(&self, work: impl FnOnce(&Shell) -> T) -> T {
        let needs = confine::needs(self.store, &self.job);
        work(&Shell {
            needs: needs.as_ref(),
            env: &self.env,
            dir: &self.dir.path,
            prefix: "",
            bounds: Bounds::of(self.config),
            check_interrupt: &|| self.check_interrupt(),
        })
    }
}

/// Whether a person has paused the job at once, or withdrawn it from `run`.
fn is_stopped(store: &Store, job: &Job, run: &RunId, stored: &Result<Option<Job>>) -> bool {
    stored.as_ref().is_ok_and(|job| job.as_ref().is_none_or(|job| !job.is_active_in(Some(run))))
        || store.machine().is_ok_and(|machine| machine.stopped_at(job).is_some())
}

fn gate_slots(store: &Store, config: &Config, job: &Job) -> GateSlots {
    GateSlots::new(store.project(job.project()), confine::gates_at_once(config, job.project()))
}
