//! Finds what will stop a waiting job, from its task and its repository and, with `--gate`, by
//! running its gate on its base.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Tonight;
use super::planned::PlannedJob;
use crate::config::Config;
use crate::intake::create;
use crate::job::{Cause, CommandFailure, Gate, Hold, Job, Next, Reason};
use crate::policy::declared;
use crate::policy::schedule::place::is_in_place;
use crate::prd::Spec;
use crate::prd::gate::{self, includes};
use crate::repo::{self, Base, GitStatus, Repo, StatusScope};
use crate::report::trouble::Trouble;
use crate::store::Store;
use crate::util::paths::{list, names};

pub struct JobInspection {
    /// The gate that the job will have to pass.
    pub gate: Gate,
    /// Whether the job is a report, which runs no gate and lands nothing.
    pub only_reports: bool,
    pub obstacles: Vec<Hold>,
}

/// Finds obstacles, asking git only once about each base and each checkout.
pub struct ObstacleFinder<'a> {
    store: &'a Store,
    config: &'a Config,
    /// Whether each base is remote, or the hold for a base that can't be used.
    bases: HashMap<(PathBuf, Option<String>), Result<bool, Hold>>,
    checkouts: HashMap<PathBuf, GitStatus>,
}

impl<'a> ObstacleFinder<'a> {
    pub fn new(store: &'a Store, config: &'a Config) -> Self {
        ObstacleFinder { store, config, bases: HashMap::new(), checkouts: HashMap::new() }
    }

    pub fn inspect(&mut self, job: &Job) -> JobInspection {
        let mut obstacles = Vec::new();
        let spec = create::read_prd_of(self.store, job).map(|prd| prd.spec);
        let is_read = spec.is_ok();
        let spec = spec.unwrap_or_else(|error| {
            obstacles.push(Hold::new(Reason::PrdUnreadable, format!("{error:#}")));
            Spec::default()
        });
        let only_reports = spec.report && !spec.is_artifact();
        let settings = self.config.project(job.project());
        let gate = job.gate.clone().unwrap_or_else(|| gate::chosen(spec.gate.clone(), &settings));
        let is_judged = is_read && !only_reports && job.next() == Next::Agent;
        obstacles.extend(of_gate(&gate).filter(|_| is_judged));
        obstacles.extend(self.of_base(job));
        obstacles.extend(self.of_files(job, &spec.files).filter(|_| !only_reports));
        JobInspection { gate, only_reports, obstacles }
    }

    fn of_base(&mut self, job: &Job) -> Option<Hold> {
        if !job.project().is_dir() {
            let detail = format!("the project {} does not exist", job.project().display());
            return Some(Hold::new(Reason::SetupFailed, detail));
        }
        self.is_remote(job).err()
    }

    pub fn is_in_place(&self, job: &Job) -> bool {
        is_in_place(job, job.workspace(), &self.config.project(job.project()))
    }

    /// Whether the job's base is remote, or the hold if the base can't be used.
    pub fn is_remote(&mut self, job: &Job) -> Result<bool, Hold> {
        if self.is_in_place(job) {
            return Ok(false);
        }
        let to_hold = |error: anyhow::Error| {
            let reason =
                error.downcast_ref::<Cause>().map_or(Reason::GitFailed, |why| why.reason.clone());
            Hold::new(reason, format!("{error:#}"))
        };
        let find =
            || Base::known(&repo::repository(job), job).map(|it| it.is_remote).map_err(to_hold);
        self.bases.entry((job.project().to_owned(), job.base.clone())).or_insert_with(find).clone()
    }

    /// The hold for listed files that are dirty in the user's checkout. Git won't land over such a
    /// file, and an agent in a room doesn't see its changes.
    fn of_files(&mut self, job: &Job, files: &[String]) -> Option<Hold> {
        if files.is_empty() || job.in_place {
            return None;
        }
        let is_in_place = self.is_in_place(job);
        let top = job.own_checkout();
        let read = || Repo::new(top).status(StatusScope::Untracked).unwrap_or_default();
        let status = self.checkouts.entry(top.to_owned()).or_insert_with(read);
        if status.branch != job.base && !is_in_place {
            return None;
        }
        let subdir = job.cwd().strip_prefix(top).unwrap_or(Path::new(""));
        let is_declared =
            |path: &&PathBuf| files.iter().any(|file| declared::covers(file, top, subdir, path));
        let dirty = names(status.entries.iter().map(|(_, path)| path).filter(is_declared));
        let reason = if is_in_place { Reason::BlockedByForeignWip } else { Reason::LandingBlocked };
        let detail = format!(
            "it is to change what is dirty or untracked in {}: {}; commit or stash that",
            top.display(),
            list(&dirty)
        );
        (!dirty.is_empty()).then(|| Hold::new(reason, detail))
    }
}

fn of_gate(gate: &Gate) -> Option<Hold> {
    let Gate::Commands(commands) = gate else { return None };
    if commands.is_empty() {
        return Some(Hold::new(Reason::NoGate, "it has no gate, so its work will wait for you"));
    }
    let error = create::check_lines("its gate", commands).err()?;
    Some(Hold::new(Reason::GateBroken, format!("{error:#}")))
}

/// Runs a job's gate on its base.
type Runner<'a> = &'a mut dyn FnMut(&Job) -> Result<Option<CommandFailure>>;

pub fn try_gates(tonight: &mut Tonight, config: &Config, run: Runner) {
    for planned in tonight.jobs.iter_mut().filter(|planned| !planned.only_reports) {
        let Gate::Commands(commands) = &planned.gate else { continue };
        let is_untriable = |it: &Trouble| {
            matches!(it.reason, Reason::BaseMissing | Reason::GateBroken | Reason::SetupFailed)
        };
        if commands.is_empty() || planned.obstacles.iter().any(is_untriable) {
            continue;
        }
        match try_one(planned, commands, config, run) {
            Ok(None) => planned.on_base = Some("green"),
            Ok(Some((red, is_the_projects))) => {
                planned.on_base = Some("red");
                planned.obstacles.extend(obstacle(&red, is_the_projects));
            }
            Err(error) => {
                let detail = format!("its gate could not be tried: {error:#}");
                planned.obstacles.push(Trouble::plain(Reason::SetupFailed, detail));
            }
        }
    }
}

/// Returns the failure, if any, and whether it is in the project's part of the gate.
fn try_one(
    planned: &PlannedJob,
    commands: &[String],
    config: &Config,
    run: Runner,
) -> Result<Option<(CommandFailure, bool)>> {
    let with = |lines: &[String]| Job {
        gate: Some(Gate::Commands(lines.to_vec())),
        ..planned.job.clone()
    };
    let shared = config.project(planned.job.project()).gate;
    if includes(commands, shared)
        && let Some(red) = run(&with(shared))?
    {
        return Ok(Some((red, true)));
    }
    Ok(run(&with(commands))?.map(|red| (red, false)))
}

/// The obstacle for a red gate. A task's own gate is expected to be red until the work is done, so
/// it is none.
fn obstacle(red: &CommandFailure, is_the_projects: bool) -> Option<Trouble> {
    let (reason, what) = match red.cannot_run {
        true => (Reason::GateBroken, "its gate can't run"),
        false if is_the_projects => (Reason::GateRed, "the project's gate is red"),
        false => return None,
    };
    Some(Trouble::plain(reason, format!("{what} on the base: {}", red.with_last_line())))
}
