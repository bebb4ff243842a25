//! What a supervisor holds while it has a job.

use std::time::Duration;

use anyhow::Result;

use crate::agent::Request;
use crate::config::{Config, Project};
use crate::exec::env::RunEnv;
use crate::exec::keeper::Bounds;
use crate::job::{Event, Job, Purpose, Reason, Room, RunId, Stage, Why};
use crate::policy::lifecycle::{Input, Report, Rules, advance};
use crate::policy::schedule::place::is_in_place;
use crate::repo::git::{Base, Repo};
use crate::repo::provision::environment;
use crate::repo::shell::Shell;
use crate::repo::{Worktree, confine};
use crate::store::{GateSlots, Lock, RunDir, Seat, Store};
use crate::util::time::Time;

pub struct Run<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub env: RunEnv,
    /// Ahead of the stored row until the next [`Run::store`].
    pub job: Job,
    /// What the person should be told, once no lock is held.
    pub news: Vec<Event>,
    pub(super) dir: RunDir,
    /// The project's repository.
    pub(super) repo: Repo,
    pub(super) handed_on: Option<HandedOn>,
    /// Its place in line.
    pub(super) seat: Option<Seat<'a>>,
    pub(super) gate_slots: GateSlots,
    /// When this supervisor last began to build a candidate.
    pub(super) built_at: Option<Time>,
    /// It has been in line since it last had an agent's slot.
    pub has_given_up_slot: bool,
    landing_lock: Option<Lock>,
}

/// What a step leaves for the very next one. Without it, that step is another supervisor's, which
/// may have been taken already.
pub(super) enum HandedOn {
    Request(Box<Request>),
    Base(Base),
}

pub enum Stored {
    /// It holds the event, if the job's status changed.
    Yes(Option<Event>),
    /// A person has cancelled or taken the job, so nothing was written.
    Withdrawn,
    /// It was about to land or to rest with a message unread, so nothing was written.
    Told,
}

/// The error that ends a step because the person has a message for the agent.
#[derive(Debug)]
pub struct Told;

impl std::fmt::Display for Told {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the person has a message for the agent")
    }
}

impl std::error::Error for Told {}

impl<'a> Run<'a> {
    pub fn new(store: &'a Store, config: &'a Config, job: Job, run: RunId) -> Run<'a> {
        let slot = job.runtime.as_ref().and_then(|runtime| runtime.slot).unwrap_or_default();
        let dir = store.run(&run);
        let project = job.own_checkout().to_owned();
        let room = match is_in_place(&job, job.site(), &config.project(job.project())) {
            true => Vec::new(),
            false => environment::for_room(store, &project, &store.worktree(&job.id())),
        };
        let env = RunEnv { run, slug: job.slug.clone(), slot, project, room };
        let repo = Repo::of_run(job.project(), &env).confined();
        Run {
            store,
            config,
            env,
            news: Vec::new(),
            dir,
            repo,
            handed_on: None,
            seat: None,
            gate_slots: gate_slots(store, config, &job),
            built_at: None,
            has_given_up_slot: false,
            landing_lock: None,
            job,
        }
    }

    /// Moves the job on, in memory.
    pub fn advance(&mut self, report: Report) -> Result<()> {
        let settings = self.settings();
        let rules = Rules::new(self.config, &settings, &self.job);
        self.job = advance(&self.job, Input::Step(report, rules), Time::now())?.job;
        if !matches!(self.job.stage(), Stage::Route(_) | Stage::Land(_)) {
            self.landing_lock = None;
        }
        Ok(())
    }

    /// Stores the job, if it is still ours. A cancel, a pause and a message take the same lock, so each either
    /// comes before a landing or is too late for it.
    pub fn store(&mut self) -> Result<Stored> {
        let txn = self.store.lock()?;
        let stored = txn.existing(&self.job.id())?;
        if !self.owns(&stored) {
            return Ok(Stored::Withdrawn);
        }
        self.take_messages(&stored);
        if self.must_hear_first() {
            return Ok(Stored::Told);
        }
        let begins_landing = matches!(self.handed_on, Some(HandedOn::Base(_)));
        if begins_landing && txn.machine()?.stopped_at(&self.job).is_some() {
            return Err(stopped());
        }
        if stored.status == self.job.status {
            return txn.save(&self.job).map(|()| Stored::Yes(None));
        }
        txn.save_move(stored.status, &self.job).map(|event| Stored::Yes(Some(event)))
    }

    /// Copies in what has been added to the stored row since we last looked.
    pub(super) fn take_messages(&mut self, stored: &Job) {
        let known = self.job.messages.len();
        self.job.messages.extend(stored.messages.iter().skip(known).cloned());
    }

    fn must_hear_first(&self) -> bool {
        match self.job.stage() {
            Stage::Land(_) | Stage::Cleanup(_) | Stage::Done { .. } => {
                self.job.unread_messages().next().is_some()
            }
            // These can't have an agent, or must not, until a person has looked.
            Stage::Parked(_) => {
                let is_final = matches!(
                    self.job.reason,
                    Some(Reason::JobTime | Reason::JobUsd | Reason::BaseMoved)
                );
                self.job.has_new_message() && !is_final
            }
            _ => false,
        }
    }

    /// Whether a new message makes the step pointless. Set-up is still needed, and a landing that
    /// has begun takes none.
    fn is_overtaken_by(&self, stored: &Job) -> bool {
        let is_new = stored.messages.iter().skip(self.job.work.messages_given).any(|it| !it.read);
        is_new
            && match self.job.stage() {
                Stage::Agent(launch) => !matches!(launch.purpose, Purpose::Investigate { .. }),
                Stage::Publish { .. } | Stage::Land(_) | Stage::Cleanup(_) => false,
                stage => stage.is_landing() || matches!(stage, Stage::CheckInPlace(_)),
            }
    }

    pub(super) fn owns(&self, stored: &Job) -> bool {
        stored.status.is_active() && stored.run_id.as_ref() == Some(&self.env.run)
    }

    /// Fails once a person wants the run to stop, or has a message for it. A file that can't be read just now stops nothing.
    pub(super) fn may_go_on(&self) -> Result<()> {
        let stored = self.store.job(&self.job.id());
        let is_told = matches!(&stored, Ok(Some(job)) if self.is_overtaken_by(job));
        let is_withdrawn = stored.is_ok_and(|job| job.is_none_or(|job| !self.owns(&job)));
        let pause = self.store.machine().ok().and_then(|machine| machine.stopped_at(&self.job));
        if is_withdrawn || pause.is_some() {
            return Err(stopped());
        }
        if is_told { Err(Told.into()) } else { Ok(()) }
    }

    /// Lets go of all that other jobs may be waiting for.
    pub fn stand_aside(&mut self) {
        self.seat = None;
        self.gate_slots.release();
        self.landing_lock = None;
    }

    /// Waits for one, or for all of them if the gate is to run `alone`.
    pub(super) fn take_gate_slots(&mut self, alone: bool) -> Result<()> {
        let none = gate_slots(self.store, self.config, &self.job);
        let mut slots = std::mem::replace(&mut self.gate_slots, none);
        let may_go_on = || self.may_go_on();
        if alone { slots.all(may_go_on) } else { slots.one(may_go_on) }?;
        self.gate_slots = slots;
        Ok(())
    }

    /// It is held from the last look at the base to the fast-forward.
    pub(super) fn take_landing_lock(&mut self) -> Result<()> {
        let path = self.store.project(self.job.project()).landing_lock();
        while self.landing_lock.is_none() {
            // A fast-forward that may have happened must be seen to, whoever wants it stopped.
            if !matches!(self.job.stage(), Stage::Land(_)) {
                self.may_go_on()?;
            }
            self.landing_lock = Lock::take_within(&path, Duration::from_millis(100))?;
        }
        Ok(())
    }

    pub(super) fn settings(&self) -> Project<'a> {
        self.config.project(self.job.project())
    }

    pub(super) fn worktree(&self, room: &Room) -> Worktree<'_> {
        Worktree::new(self.store, &self.job, room, &self.repo)
    }

    pub(super) fn with_shell<T>(&self, work: impl FnOnce(&Shell) -> T) -> T {
        let needs = confine::needs(self.store, &self.job);
        work(&Shell {
            needs: needs.as_ref(),
            env: &self.env,
            dir: &self.dir.path,
            prefix: "",
            bounds: Bounds::of(self.config),
            may_go_on: &|| self.may_go_on(),
        })
    }
}

fn gate_slots(store: &Store, config: &Config, job: &Job) -> GateSlots {
    GateSlots::new(store.project(job.project()), config.project(job.project()).gates_at_once())
}

fn stopped() -> anyhow::Error {
    Why::trouble(Reason::Paused, "a person stopped the run")
}
