//! Runs gates again on the tip of the base, since a later job may have broken an earlier one.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde::Serialize;

use super::claim::{freeze, new_run_id};
use super::notify;
use crate::config::Config;
use crate::exec::env::RunEnv;
use crate::exec::interrupt;
use crate::exec::keeper::Bounds;
use crate::job::{
    CommandFailure, Commit, Event, EventKind, Halt, Interrupt, Job, JobId, Reason, Status,
    StepResult,
};
use crate::policy::schedule::dependencies::Graph;
use crate::policy::schedule::pick::spare_slot_number;
use crate::queue::list;
use crate::repo::shell::Shell;
use crate::repo::{self, Base, confine};
use crate::store::{GateSlots, Store, file};
use crate::util::error::refusal;
use crate::util::time::Time;
use crate::verify::base_gate::{BaseGate, BaseGateResult};
use crate::verify::sources;

/// What `sm-gate` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    #[serde(flatten)]
    job: JobId,
    base: Option<String>,
    /// What the gate ran on; null outside git.
    commit: Option<Commit>,
    gate: Vec<String>,
    pub passed: bool,
    /// Which command failed, and how.
    error: Option<String>,
    output: Option<String>,
    #[serde(skip)]
    pub red: Option<CommandFailure>,
}

/// Runs gates on their bases, each distinct one once.
pub struct Checker<'a> {
    store: &'a Store,
    config: &'a Config,
    /// The results so far, by [`gate_key`].
    known: HashMap<String, Checked>,
}

impl<'a> Checker<'a> {
    pub fn new(store: &'a Store, config: &'a Config) -> Self {
        Checker { store, config, known: HashMap::new() }
    }

    /// `None` for a job with no gate.
    pub fn check(&mut self, job: &Job) -> Result<Option<Checked>> {
        let mut job = job.clone();
        if job.gate.is_none() {
            freeze(self.store, self.config, &mut job)?;
        }
        let commands = job.gate_commands();
        if commands.is_empty() {
            return Ok(None);
        }
        if let Some(known) = self.known.get(&gate_key(&job)) {
            return Ok(Some(Checked { job: job.id(), ..known.clone() }));
        }
        if !job.project().is_dir() {
            let what = format!("{} does not exist", job.project().display());
            return Err(refusal(what, "check the row's `cwd`"));
        }
        let (BaseGateResult { commit, red }, _) =
            on_base(self.store, self.config, &job, |gate| gate.run())?;
        let checked = Checked {
            job: job.id(),
            base: job.base.clone(),
            commit,
            gate: commands.to_vec(),
            passed: red.is_none(),
            error: red.as_ref().map(CommandFailure::sentence),
            output: red.as_ref().map(|red| red.output.clone()),
            red,
        };
        self.known.insert(gate_key(&job), checked.clone());
        Ok(Some(checked))
    }
}

/// Gives `work` the base of `job`, with the slot and the package sources that the job's own gate gets.
pub fn on_base<T>(
    store: &Store,
    config: &Config,
    job: &Job,
    work: impl FnOnce(&BaseGate) -> StepResult<T>,
) -> Result<T> {
    store.create()?;
    let logs = tempfile::Builder::new().prefix("sm-gate-").tempdir()?;
    let slot = spare_slot_number(config);
    let project = job.own_checkout().to_owned();
    let env = RunEnv { run: new_run_id(), slug: job.slug.clone(), slot, project, room: Vec::new() };
    let started = Time::now();
    let check_interrupt = || match store.machine().ok().and_then(|machine| machine.stopped_at(job))
    {
        Some(at) if at >= started => Err(Interrupt::Stopped),
        _ if interrupt::waiting().is_some() => Err(Interrupt::Stopped),
        _ => Ok(()),
    };
    let shell = Shell {
        needs: None,
        env: &env,
        dir: logs.path(),
        prefix: "",
        bounds: Bounds::of(config),
        check_interrupt: &check_interrupt,
    };
    let count = confine::gates_at_once(config, job.project());
    let mut gate_slots = GateSlots::new(store.project(job.project()), count);
    gate_slots.one(check_interrupt).map_err(Halt::into_error)?;
    sources::learn_if_due(store, config, job, &shell).map_err(Halt::into_error)?;
    BaseGate::open(store, config, job, &shell)
        .and_then(|gate| work(&gate))
        .map_err(Halt::into_error)
}

/// Equal for two jobs whose gates would do the same thing.
fn gate_key(job: &Job) -> String {
    format!("{:?}", (job.project(), job.cwd(), &job.base, &job.gate, job.workspace().is_in_place()))
}

/// After a project's last job, checks the jobs that landed since its last check.
pub(super) fn if_drained(store: &Store, config: &Config, ended: &Job) -> Result<()> {
    if ended.status == Status::Pending || ended.in_place {
        return Ok(());
    }
    let project = store.project(ended.project());
    let jobs = list::with_dependencies(store, project.jobs()?.jobs)?;
    if !has_drained(&jobs, config) {
        return Ok(());
    }
    let marker = project.path.join("last-check.json");
    let since = {
        // Two jobs that end together make one check.
        let _txn = store.lock()?;
        let since: Option<Time> = file::read_json(&marker)?;
        file::write_json(&marker, &Time::now())?;
        since
    };
    let is_new = |job: &&Job| {
        job.verified == Some(true) && job.landed_commit.is_some() && job.finished_at > since
    };
    let landed: Vec<&Job> =
        jobs.iter().filter(|job| job.status == Status::Completed).filter(is_new).collect();

    // Skip the gate of the job that landed last, which has just passed on the tip.
    let mut tips = HashMap::new();
    for job in &landed {
        if !tips.contains_key(&job.base) {
            tips.insert(&job.base, Base::known(&repo::repository(job), job)?.tip.to_string());
        }
    }
    let on_tip = landed.iter().filter(|job| job.landed_commit.as_ref() == tips.get(&job.base));
    let proven: Vec<String> = on_tip.map(|job| gate_key(job)).collect();
    let mut checker = Checker::new(store, config);
    let mut notified = HashSet::new();
    for job in landed.into_iter().filter(|job| !proven.contains(&gate_key(job))) {
        let Some(checked) = checker.check(job)? else { continue };
        let event = event_for(job, &checked);
        store.lock()?.log(&event);
        if !checked.passed && notified.insert(gate_key(job)) {
            notify::send(config, &[event]);
        }
    }
    Ok(())
}

/// Whether no job is running, and every pending one is held by its dependencies.
fn has_drained(jobs: &[Job], config: &Config) -> bool {
    let rows: Vec<&Job> = jobs.iter().collect();
    let graph = Graph::with_stacks(&rows, config);
    let is_live = |(row, job): (usize, &Job)| {
        job.status.is_active() || (job.status == Status::Pending && graph.hold(row).is_none())
    };
    !jobs.iter().enumerate().any(is_live)
}

fn event_for(job: &Job, checked: &Checked) -> Event {
    let (base, commit) = (checked.base.as_deref(), checked.commit.as_deref());
    let place = format!("{} at {:.12}", base.unwrap_or_default(), commit.unwrap_or_default());
    let detail = match &checked.error {
        Some(error) => format!("its gate is now red on {place}: {error}"),
        None => format!("its gate is still green on {place}"),
    };
    Event {
        project: Some(job.project().to_owned()),
        slug: Some(job.slug.clone()),
        title: job.title.clone(),
        reason: (!checked.passed).then_some(Reason::GateRed),
        detail: Some(detail),
        ..Event::new(EventKind::Checked, Time::now())
    }
}
