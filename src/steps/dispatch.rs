//! Takes the step of a job's stage, and reports its failure like any other outcome.

use std::io::ErrorKind;

use anyhow::{Error, Result, bail};

use super::{Run, agent, back_off, brief, check, collect, land, prepare, report};
use crate::base::error::{io_kind, or_report};
use crate::exec::env::end_run;
use crate::exec::keeper::Overrun;
use crate::exec::sys::disk::is_full;
use crate::job::{Reason, Site, Stage, Why};
use crate::lifecycle::Report;
use crate::site::clean;

pub fn take(run: &mut Run) -> Report {
    // What a step learns of the site counts even if the step then fails.
    let mut site = run.job.site().clone();
    let report = step(run, &mut site);
    if site != *run.job.site() {
        run.job.set_site(site);
    }
    report.unwrap_or_else(|error| trouble(run, &error))
}

fn step(run: &mut Run, site: &mut Site) -> Result<Report> {
    match (run.job.stage().clone(), site) {
        (Stage::Prepare(_), site) => prepare::prepare(run, site),
        (Stage::Brief(purpose), _) => brief::brief(run, purpose),
        (Stage::Agent(launch), _) => agent::watch(run, &launch),
        (Stage::Collect(occasion), site) => collect::collect(run, site, &occasion),
        (Stage::Rebase { approval, own, tries }, Site::Apart(room)) => {
            check::rebase(run, room, &approval, &own, tries)
        }
        (Stage::Check { candidate, .. }, Site::Apart(room)) => check::gate(run, room, &candidate),
        (Stage::Examine { candidate, .. }, Site::Apart(room)) => {
            check::examine(run, room, &candidate)
        }
        (Stage::CheckInPlace(_), _) => check::gate_in_place(run),
        (Stage::CheckBase { .. }, _) => check::gate_on_base(run),
        (Stage::Publish { cleared, .. }, Site::Apart(room)) => land::publish(run, room, &cleared),
        (Stage::Route(cleared), _) => land::route(run, &cleared),
        (Stage::Land(landing), _) => land::land(run, &landing),
        (Stage::Cleanup(_), site) => Ok(land::clean_up(run, site)),
        (Stage::Report(parked), _) => Ok(report::write(run, parked)),
        (Stage::BackOff { why, .. }, _) => back_off::back_off(run, why),
        (stage, _) => bail!("there is no step for {stage:?} in this job's site"),
    }
}

/// No error fails a job: whatever went wrong around it, it waits and is tried again.
pub fn trouble(run: &mut Run, error: &Error) -> Report {
    run.handed_on = None;
    end_run(&run.env.run);
    // A person may go into the worktree now. Until `Prepare` is through, one may have been there.
    let restore = run.job.stage().restore_point();
    let restore = restore.filter(|_| !matches!(run.job.stage(), Stage::Prepare(_)));
    let is_restored = restore.zip(run.job.site().room()).is_some_and(|(tip, room)| {
        or_report(clean::restore(&run.worktree(room), room, &tip)).is_some()
    });
    let repair = error.downcast_ref::<Why>().and_then(|why| why.repair.clone());
    let why = Why { reason: reason_for(run, error), detail: format!("{error:#}"), repair };
    if error.downcast_ref() == Some(&Overrun::Disk) {
        return Report::FilledDisk { why, is_restored };
    }
    Report::Trouble { why, is_restored }
}

fn reason_for(run: &Run, error: &Error) -> Reason {
    let job = &run.job;
    let places = [run.store.root(), job.project()].into_iter().chain(job.worktree.as_deref());
    let is_disk_full = || {
        matches!(io_kind(error), Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
            || format!("{error:#}").contains("No space left on device")
            || places.clone().any(is_full)
    };
    match error.downcast_ref::<Why>().map(|why| why.reason.clone()) {
        Some(reason @ (Reason::Paused | Reason::LandingInterrupted)) => reason,
        _ if is_disk_full() => Reason::DiskFull,
        Some(reason) => reason,
        None if job.in_place => Reason::SetupFailed,
        None => Reason::GitFailed,
    }
}
