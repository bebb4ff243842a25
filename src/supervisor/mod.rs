//! The supervisor: one detached process that takes one job from its claim to its end.
//!
//! It holds the run's lock throughout, so the run is alive exactly while the kernel says so. It
//! stores what it is about to do before doing it, and works only from what is stored. So a new
//! supervisor that takes over from a dead one needs no code of its own: it calls [`Run::work`] too.

mod agent_run;
mod claim;
mod ending;
mod investigate;
mod landing;
mod notify;
mod process;
pub mod recheck;

use std::fmt;
use std::time::Duration;

use anyhow::Result;

use crate::config::{Config, Project};
use crate::exec::env::{self, RunEnv};
use crate::exec::wait;
use crate::job::{Event, Job, Next, Phase};
use crate::store::{RunDir, Store, Txn};
use crate::workspace::Workspace;
use crate::workspace::shell::Shell;
use ending::Ending;
pub use process::{NAME, Started, main, start};

/// A person wants the run to stop.
#[derive(Debug)]
enum Halt {
    /// The job was cancelled or taken, and is no longer ours to move.
    Withdrawn,
    Paused,
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a person stopped the run")
    }
}

impl std::error::Error for Halt {}

/// What doesn't change during a run.
struct Context<'a> {
    store: &'a Store,
    config: &'a Config,
    settings: Project<'a>,
    id: crate::job::JobId,
    env: RunEnv,
    dir: RunDir,
}

impl Context<'_> {
    fn is_ours(&self, job: &Job) -> bool {
        job.status.is_active() && job.run_id.as_ref() == Some(&self.env.run)
    }

    /// Fails with a [`Halt`] if there is one. A file that can't be read just now stops nothing.
    fn may_go_on(&self) -> Result<()> {
        if self.store.job(&self.id).is_ok_and(|job| job.is_none_or(|job| !self.is_ours(&job))) {
            return Err(Halt::Withdrawn.into());
        }
        if self.store.machine().is_ok_and(|machine| machine.paused.is_some_and(|pause| pause.now)) {
            return Err(Halt::Paused.into());
        }
        Ok(())
    }

    fn with_shell<T>(&self, work: impl FnOnce(&Shell) -> T) -> T {
        work(&Shell { env: &self.env, dir: &self.dir.path, may_go_on: &|| self.may_go_on() })
    }
}

struct Run<'a> {
    context: &'a Context<'a>,
    /// Ahead of the stored row until the next [`Run::save`], which stores all its changes at once.
    job: Job,
    space: Workspace<'a>,
    /// What the person should be told, once no lock is held.
    news: Vec<Event>,
}

impl<'a> Run<'a> {
    fn new(context: &'a Context<'a>, job: Job) -> Run<'a> {
        let space = Workspace::new(context.store, &job, &context.env.git(job.project()));
        Run { context, job, space, news: Vec::new() }
    }

    /// Does whatever the stored row says is left to do.
    fn work(&mut self, is_takeover: bool) -> Result<Ending> {
        if is_takeover {
            self.wait_out_git();
        }
        let mut adopted = self.adopt()?;
        if adopted.is_none() {
            if is_takeover {
                env::end_run(&self.context.env.run);
            }
            if let Some(ending) = self.recover_landing()? {
                return Ok(ending);
            }
            self.prepare()?;
            if self.job.next() == Next::Land
                && let Some(ending) = self.look_again()?
            {
                return Ok(ending);
            }
        }
        loop {
            let ending = match self.job.next() {
                Next::Agent => self.run_agent(adopted.take())?,
                Next::Investigate => self.investigate(adopted.take())?,
                Next::Land => self.land()?,
            };
            if let Some(ending) = ending {
                return Ok(ending);
            }
        }
    }

    /// A git outlives its supervisor. One that is landing is never signalled, however long it takes.
    fn wait_out_git(&self) {
        let patience = if self.job.phase() == Some(Phase::Land) {
            Duration::MAX
        } else {
            Duration::from_secs(60)
        };
        let gits = env::gits_of(&self.context.env.run);
        wait::until(patience, || (!gits.iter().any(|git| git.is_alive())).then_some(()));
    }

    fn prepare(&mut self) -> Result<()> {
        let context = self.context;
        if self.space.state.discard {
            self.space.discard()?;
            self.save()?;
        }
        if self.space.state.prepared && !self.space.is_ready() {
            self.space.forget_damaged(&context.env.run)?;
            self.save()?;
        }
        self.space.save_and_restore()?;
        self.space.state.tip = None;
        context.with_shell(|shell| self.space.prepare(&context.settings, shell))
    }

    /// Records a phase, before it is entered.
    fn enter(&mut self, phase: Phase) -> Result<()> {
        self.job.runtime.get_or_insert_default().phase = Some(phase);
        self.save()
    }

    /// Stores the run's progress. Then fails with [`Halt::Withdrawn`] if the job is no longer ours.
    fn save(&mut self) -> Result<()> {
        let txn = self.context.store.lock()?;
        self.catch_up(&txn)?;
        txn.save(&self.job)?;
        if self.context.is_ours(&self.job) { Ok(()) } else { Err(Halt::Withdrawn.into()) }
    }

    /// Makes `job` the stored row plus our progress. A person changes nothing else of a running job
    /// but its status. A row that has been replaced by another run's is not ours to write at all.
    fn catch_up(&mut self, txn: &Txn) -> Result<()> {
        let Job { status, reason, error, finished_at, run_id, .. } =
            txn.existing(&self.context.id)?;
        if run_id != self.job.run_id {
            return Err(Halt::Withdrawn.into());
        }
        (self.job.status, self.job.reason, self.job.error) = (status, reason, error);
        self.job.finished_at = finished_at;
        self.sync_tree();
        Ok(())
    }

    fn sync_tree(&mut self) {
        let state = &self.space.state;
        self.job.worktree =
            (state.prepared && !state.in_place).then(|| self.space.top().to_owned());
        self.job.work.tree = state.clone();
    }
}
