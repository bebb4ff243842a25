//! Takes the step of a job's stage, and reports its failure like any other outcome.

use std::io::ErrorKind;

use anyhow::{Error, Result, bail};

use super::line::{self, Overtaken};
use super::{Run, Told, agent, back_off, base, brief, check, collect, land, prepare, report};
use crate::exec::env::end_run;
use crate::exec::keeper::Overrun;
use crate::exec::sys::disk::is_full;
use crate::job::{Reason, Site, Stage, Why};
use crate::policy::lifecycle::Report;
use crate::repo::room::{branch, clean};
use crate::repo::shell::Slept;
use crate::util::error::{io_kind, or_report};
use crate::verify::gate;

pub fn take(run: &mut Run) -> Report {
    // What a step learns of the site counts even if the step then fails.
    let mut site = run.job.site().clone();
    let report = line::keep_up(run).and_then(|()| step(run, &mut site));
    if site != *run.job.site() {
        run.job.set_site(site);
    }
    let report = report.or_else(|error| {
        if error.is::<Overtaken>() {
            clear_up(run).map(|()| Report::BaseMoved)
        } else if error.is::<Slept>() {
            clear_up(run).map(|()| take(run))
        } else {
            Err(error)
        }
    });
    report.unwrap_or_else(|error| trouble(run, &error))
}

/// After a gate that was cut short.
fn clear_up(run: &Run) -> Result<()> {
    if let (Stage::Check { candidate, .. } | Stage::Examine { candidate, .. }, Some(room)) =
        (run.job.stage(), run.job.site().room())
    {
        end_run(&run.env.run);
        let tree = run.worktree(room);
        gate::clean_submodules(&tree)?;
        clean::restore(&tree, room, &candidate.tip)?;
    }
    Ok(())
}

fn step(run: &mut Run, site: &mut Site) -> Result<Report> {
    match (run.job.stage().clone(), site) {
        (Stage::Prepare(_), site) => prepare::prepare(run, site),
        (Stage::Brief(purpose), _) => match line::regain_slot(run)? {
            Some(hold) => Ok(Report::Held(Why::new(hold.reason, hold.detail))),
            None => brief::brief(run, purpose),
        },
        (Stage::Agent(launch), _) => agent::watch(run, &launch),
        (Stage::Collect(occasion), site) => collect::collect(run, site, &occasion),
        (Stage::Rebase { approval, own, is_again, .. }, Site::Apart(room)) => {
            check::rebase(run, room, &approval, &own, is_again)
        }
        (Stage::Check { candidate, .. }, Site::Apart(room)) => check::gate(run, room, &candidate),
        (Stage::Examine { candidate, .. }, Site::Apart(room)) => {
            check::examine(run, room, &candidate)
        }
        (Stage::Wait { candidate, .. }, _) => line::wait(run, &candidate),
        (Stage::CheckInPlace(_), _) => check::gate_in_place(run),
        (Stage::CheckBase { candidate, is_final, .. }, _) => base::check(run, &candidate, is_final),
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
    run.seat = None;
    end_run(&run.env.run);
    // A person may go into the worktree now. Until `Prepare` is through, one may have been there.
    let restore = run.job.stage().restore_point();
    let restore = restore.filter(|_| !matches!(run.job.stage(), Stage::Prepare(_)));
    let is_restored = restore.zip(run.job.site().room()).is_some_and(|(tip, room)| {
        let tree = run.worktree(room);
        let is_restored = or_report(clean::restore(&tree, room, &tip)).is_some();
        // Its branch must not keep the commits of the jobs that were ahead of it.
        if is_restored && tree.is_whole() {
            or_report(branch::catch_up(&tree));
        }
        is_restored
    });
    if error.is::<Told>() {
        return Report::Told;
    }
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
