//! `sm-status tonight --gate`: runs each waiting job's gate on its base.

use anyhow::Result;

use super::plan::Tonight;
use super::planned::PlannedJob;
use crate::config::Config;
use crate::job::{Gate, Job, Reason, Red};
use crate::prd::gate::includes;
use crate::report::trouble::Trouble;

/// Runs a job's gate on its base.
type Runner<'a> = &'a mut dyn FnMut(&Job) -> Result<Option<Red>>;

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
) -> Result<Option<(Red, bool)>> {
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
fn obstacle(red: &Red, is_the_projects: bool) -> Option<Trouble> {
    let (reason, what) = match red.cannot_run {
        true => (Reason::GateBroken, "its gate can't run"),
        false if is_the_projects => (Reason::GateRed, "the project's gate is red"),
        false => return None,
    };
    Some(Trouble::plain(reason, format!("{what} on the base: {}", red.with_last_line())))
}
