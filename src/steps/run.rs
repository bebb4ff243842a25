//! What a supervisor holds while it has a job.

use std::time::Duration;

use anyhow::Result;

use crate::agent::Request;
use crate::base::time::Time;
use crate::config::{Config, Project};
use crate::exec::env::RunEnv;
use crate::exec::keeper::Bounds;
use crate::git::{Base, Git};
use crate::job::{Event, Job, Reason, Room, RunId, Stage, Why};
use crate::lifecycle::{Input, Report, Rules, advance};
use crate::site::shell::Shell;
use crate::site::{self, Worktree, confine, environment};
use crate::store::{Lock, RunDir, Store};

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
    pub(super) repo: Git,
    pub(super) handed_on: Option<HandedOn>,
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
}

impl<'a> Run<'a> {
    pub fn new(store: &'a Store, config: &'a Config, job: Job, run: RunId) -> Run<'a> {
        let slot = job.runtime.as_ref().and_then(|runtime| runtime.slot).unwrap_or_default();
        let dir = store.run(&run);
        let project = job.own_checkout().to_owned();
        let room = match site::is_in_place(&job, job.site(), &config.project(job.project())) {
            true => Vec::new(),
            false => environment::for_room(store, &project, &store.worktree(&job.id())),
        };
        let env = RunEnv { run, slug: job.slug.clone(), slot, project, room };
        let repo = Git::of_run(job.project(), &env).confined();
        let news = Vec::new();
        Run { store, config, env, job, news, dir, repo, handed_on: None, landing_lock: None }
    }

    /// Moves the job on, in memory.
    pub fn advance(&mut self, report: Report) -> Result<()> {
        let settings = self.settings();
        let rules = Rules::new(self.config, &settings, self.job.project());
        self.job = advance(&self.job, Input::Step(report, rules), Time::now())?.job;
        if !self.job.stage().is_landing() {
            self.landing_lock = None;
        }
        Ok(())
    }

    /// Stores the job, if it is still ours. A cancel and a pause take the same lock, so each either
    /// comes before a landing or is too late for it.
    pub fn store(&mut self) -> Result<Stored> {
        let txn = self.store.lock()?;
        let stored = txn.existing(&self.job.id())?;
        if !self.owns(&stored) {
            return Ok(Stored::Withdrawn);
        }
        let begins_landing = matches!(self.handed_on, Some(HandedOn::Base(_)));
        if begins_landing && txn.machine()?.paused.is_some_and(|pause| pause.now) {
            return Err(stopped());
        }
        if stored.status == self.job.status {
            return txn.save(&self.job).map(|()| Stored::Yes(None));
        }
        txn.save_move(stored.status, &self.job).map(|event| Stored::Yes(Some(event)))
    }

    pub(super) fn owns(&self, stored: &Job) -> bool {
        stored.status.is_active() && stored.run_id.as_ref() == Some(&self.env.run)
    }

    /// Fails once a person wants the run to stop. A file that can't be read just now stops nothing.
    pub(super) fn may_go_on(&self) -> Result<()> {
        let stored = self.store.job(&self.job.id());
        let is_withdrawn = stored.is_ok_and(|job| job.is_none_or(|job| !self.owns(&job)));
        let pause = self.store.machine().ok().and_then(|machine| machine.paused);
        if is_withdrawn || pause.is_some_and(|pause| pause.now) { Err(stopped()) } else { Ok(()) }
    }

    /// It is held from a rebase to the fast-forward, so that what was gated is what lands.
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
            bounds: Bounds::of(self.config),
            may_go_on: &|| self.may_go_on(),
        })
    }
}

fn stopped() -> anyhow::Error {
    Why::trouble(Reason::Paused, "a person stopped the run")
}
