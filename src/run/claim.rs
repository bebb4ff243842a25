//! The claim, in which a pending job becomes a running one. Every condition is checked again under
//! the store's lock, since a piped row may be stale.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Error, Result};

use crate::agent::Watch;
use crate::config::{Config, Order};
use crate::intake::create;
use crate::job::{Cause, Job, JobId, Next, Reason, RunId, Status};
use crate::policy::lifecycle::{Input, Notice, advance};
use crate::policy::machine::MachineEvent;
use crate::policy::schedule::holds::Holds;
use crate::policy::schedule::pick::{may_start, slot_number};
use crate::prd::gate;
use crate::queue::list;
use crate::queue::trust::TrustCheck;
use crate::repo::confine::gates_at_once;
use crate::store::{Lock, Store, Txn};
use crate::util::time::Time;

pub enum Claim {
    Ours(Box<Claimed>),
    NotNow(String),
}

pub struct Claimed {
    pub job: Job,
    pub run: RunId,
    pub lock: Lock,
    pub is_takeover: bool,
}

pub fn new_run_id() -> RunId {
    RunId::new(Time::now(), uuid::Uuid::new_v4().as_fields().0)
}

pub fn claim(store: &Store, config: &Config, id: &JobId) -> Result<Claim> {
    let listed = store.existing(id)?;
    if let Some(hold) = TrustCheck::new(store, config).hold(&listed) {
        return Ok(Claim::NotNow(hold.detail));
    }
    let run = new_run_id();
    let dir = store.run(&run);
    let lock = Lock::take(&dir.lock_file())?;
    let started = fs::write(dir.owner_file(), serde_json::to_string(id)? + "\n")
        .with_context(|| format!("cannot write in {}", dir.path.display()))
        .and_then(|()| start(&store.lock()?, config, id, &run));
    match started {
        Ok(Ok(job)) => Ok(Claim::Ours(Box::new(Claimed { job, run, lock, is_takeover: false }))),
        Ok(Err(why)) => {
            let _ = fs::remove_dir_all(&dir.path);
            Ok(Claim::NotNow(why))
        }
        Err(error) => {
            // The row may have been written despite the error. Its run directory must then stay,
            // for a takeover.
            if store.existing(id).is_ok_and(|job| job.run_id != Some(run)) {
                let _ = fs::remove_dir_all(&dir.path);
            }
            Err(error)
        }
    }
}

/// Returns the running job, or why it may not start.
fn start(txn: &Txn, config: &Config, id: &JobId, run: &RunId) -> Result<Result<Job, String>> {
    let mut job = txn.existing(id)?;
    if job.status != Status::Pending {
        return Ok(Err(format!("it is {}", job.status)));
    }
    if job.runtime.is_some() {
        return Ok(Err("its last run is still stopping".into()));
    }
    let now = Time::now();
    // With `Order::Dependencies`, only the job's dependencies and the jobs in slots can hold it.
    let others = match config.schedule.order {
        Order::Groups => txn.jobs()?.jobs,
        Order::Dependencies => [txn.jobs_in_slots()?, vec![job.clone()]].concat(),
    };
    let slot = slot_number(&job, &others, config);
    let machine = txn.machine()?;
    let holds = Holds::new(&machine, config, &others, now.local());
    let hold = holds.of(&job);
    let others = list::with_dependencies(txn, others)?;
    let unreadable = others.iter().find_map(|it| it.hold.clone().filter(|_| it.id() == *id));
    let gate_slots = |project: &_| gates_at_once(config, project);
    if let Some(hold) =
        hold.or(unreadable).or_else(|| may_start(&job, &others, config, &gate_slots))
    {
        return Ok(Err(hold.detail));
    }
    if let Err((reason, error)) = freeze_gate(txn, config, &mut job) {
        let why = Cause::new(reason, format!("{error:#}"));
        let unreadable = Notice::TaskUnreadable { why, until: now.plus(config.limits.backoff) };
        txn.advance(&mut job, Input::Queue(unreadable))?;
        return Err(error);
    }

    if job.next() != Next::Land
        && let Ok(agent) = holds.agent_for(&job)
    {
        txn.apply(MachineEvent::Claimed { run, agent, job: &job, config })?;
    }
    let claimed = Notice::Claimed { run: run.clone(), supervisor: own_pid(), slot };
    txn.advance(&mut job, Input::Queue(claimed))?;
    Ok(Ok(job))
}

/// Freezes the job's gate. Fails if the gate can't run, so that no agent is paid to work against
/// it.
fn freeze_gate(store: &Store, config: &Config, job: &mut Job) -> Result<(), (Reason, Error)> {
    let project = config.project(job.project());
    // A person may answer a red base by correcting the project's gate.
    if job.reason == Some(Reason::BaseRed) && !job.has_own_gate && job.gate.is_some() {
        job.gate = Some(gate::chosen(None, &project));
    }
    let is_frozen = job.gate.is_some();
    if !is_frozen {
        freeze(store, config, job).map_err(|error| (Reason::PrdUnreadable, error))?;
    }
    if job.next() == Next::Land {
        return Ok(());
    }
    let Err(error) = create::check_lines("its gate", job.gate_commands()) else { return Ok(()) };
    // Only a person may replace a gate that an agent has worked against.
    if is_frozen {
        return Err((Reason::PrdUnreadable, error));
    }
    let shared = project.gate;
    let is_configured =
        gate::includes(job.gate_commands(), shared) && create::check_lines("", shared).is_err();
    job.gate = None;
    Err((if is_configured { Reason::ConfigMismatch } else { Reason::PrdUnreadable }, error))
}

fn own_pid() -> i32 {
    std::process::id().cast_signed()
}

/// Copies the gate and the other acceptance rules from the PRD into the row, where the agent can't
/// change them.
pub fn freeze(store: &Store, config: &Config, job: &mut Job) -> Result<()> {
    let spec = create::read_prd_of(store, job)?.spec;
    job.work.artifacts = if spec.is_artifact() { spec.artifact_paths } else { Vec::new() };
    job.work.files = spec.files;
    job.has_own_gate = spec.gate.is_some();
    job.work.changes_tests = spec.changes_tests;
    job.work.is_report = spec.report;
    job.gate = Some(gate::chosen(spec.gate, &config.project(job.project())));
    Ok(())
}

/// Takes over a job whose supervisor has died. That needs only the run's lock.
pub fn take_over(store: &Store, id: &JobId) -> Result<Claim> {
    let seen = store.existing(id)?;
    if !seen.status.is_active() {
        return Ok(Claim::NotNow(format!("it is {}", seen.status)));
    }
    let run = seen.run_id.clone().unwrap_or_else(new_run_id);
    // Wait briefly, because a liveness check holds the lock for a moment.
    let Some(lock) = Lock::take_within(&store.run(&run).lock_file(), Duration::from_millis(250))?
    else {
        return Ok(Claim::NotNow("it has a supervisor".into()));
    };
    let txn = store.lock()?;
    let job = txn.existing(id)?;
    if !job.is_active_in(seen.run_id.as_ref()) {
        return Ok(Claim::NotNow("it has moved on".into()));
    }
    let died = Notice::SupervisorDied { run: run.clone(), successor: own_pid() };
    let job = advance(&job, Input::Queue(died), Time::now())?.job;
    // Ignore a failed save while the agent runs: it needs its watchdogs even on a full disk.
    let is_at_work = job.stage().launch().is_some_and(Watch::is_alive);
    txn.save(&job).or_else(|error| if is_at_work { Ok(()) } else { Err(error) })?;
    Ok(Claim::Ours(Box::new(Claimed { job, run, lock, is_takeover: true })))
}
