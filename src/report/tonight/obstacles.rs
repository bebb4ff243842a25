//! Finds what will stop a waiting job, from its task and its repository and, with `--gate`, by
//! running its gate on its base.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Tonight;
use super::planned::{PlannedJob, Planner};
use crate::config::Config;
use crate::intake::create;
use crate::job::{Cause, CommandFailure, Gate, Hold, Job, Next, Reason};
use crate::policy::declared;
use crate::policy::schedule::place::is_in_place;
use crate::prd::Spec;
use crate::prd::gate::includes;
use crate::repo::{self, Base, GitStatus, Repo, StatusScope};
use crate::report::trouble::Trouble;
use crate::util::paths::{list, names};

/// What git has said so far, so that it is asked only once about each base and each checkout.
#[derive(Default)]
pub struct GitAnswers {
    /// Whether each base is remote, or the hold for a base that can't be used.
    bases: HashMap<(PathBuf, Option<String>), Result<bool, Hold>>,
    checkouts: HashMap<PathBuf, GitStatus>,
}

impl Planner<'_> {
    /// The obstacles in a job's task, which is `spec`, in its `gate` and in its repository.
    pub fn inspect(&mut self, job: &Job, spec: &Result<Spec>, gate: &Gate) -> Vec<Hold> {
        let (of_task, of_files) = match spec {
            Err(error) => (Some(Hold::new(Reason::PrdUnreadable, format!("{error:#}"))), None),
            Ok(spec) if only_reports(spec) => (None, None),
            Ok(spec) => (
                of_gate(gate).filter(|_| job.next() == Next::Agent),
                self.of_files(job, &spec.files),
            ),
        };
        [of_task, self.of_base(job), of_files].into_iter().flatten().collect()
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
        let to_hold = |error| Hold::new(Cause::reason_of(&error), format!("{error:#}"));
        let find =
            || Base::known(&repo::repository(job), job).map(|it| it.is_remote).map_err(to_hold);
        let key = (job.project().to_owned(), job.base.clone());
        self.git.bases.entry(key).or_insert_with(find).clone()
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
        let status = self.git.checkouts.entry(top.to_owned()).or_insert_with(read);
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

/// Whether the job is a report, which runs no gate and lands nothing.
pub fn only_reports(spec: &Spec) -> bool {
    spec.report && !spec.is_artifact()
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
        let is_untriable = |it: &Trouble| {
            matches!(it.reason, Reason::BaseMissing | Reason::GateBroken | Reason::SetupFailed)
        };
        if !planned.obstacles.iter().any(is_untriable)
            && let Err(error) = try_gate(planned, config, run)
        {
            let detail = format!("its gate could not be tried: {error:#}");
            planned.obstacles.push(Trouble::plain(Reason::SetupFailed, detail));
        }
    }
}

/// Tries the project's part of the gate first, to tell its failure from one of the task's own.
fn try_gate(planned: &mut PlannedJob, config: &Config, run: Runner) -> Result<()> {
    let commands = match &planned.gate {
        Gate::Commands(commands) if !commands.is_empty() => commands,
        _ => return Ok(()),
    };
    let mut run = |lines: &[String]| {
        run(&Job { gate: Some(Gate::Commands(lines.to_vec())), ..planned.job.clone() })
    };
    let shared = config.project(planned.job.project()).gate;
    let red = if includes(commands, shared) { run(shared)? } else { None };
    let is_the_projects = red.is_some();
    let red = if is_the_projects { red } else { run(commands)? };
    planned.on_base = Some(if red.is_some() { "red" } else { "green" });
    planned.obstacles.extend(red.and_then(|red| obstacle(&red, is_the_projects)));
    Ok(())
}

/// The obstacle for a red gate. A task's own gate is expected to be red until the work is done, so
/// it is none.
fn obstacle(red: &CommandFailure, is_the_projects: bool) -> Option<Trouble> {
    let (reason, what) = match red.cannot_run {
        _ if red.denial.is_some() => (Reason::SandboxDenied, "its gate is red"),
        true => (Reason::GateBroken, "its gate can't run"),
        false if is_the_projects => (Reason::GateRed, "the project's gate is red"),
        false => return None,
    };
    Some(Trouble::plain(reason, format!("{what} on the base: {}", red.with_last_line())))
}
