//! `BackOff`: finds when a job that met trouble may try again, by what else waits for the same.

use anyhow::Result;

use super::Run;
use crate::job::{Event, Job, Reason, Status, Stoppage, Why};
use crate::policy::lifecycle::Report;
use crate::policy::machine::usage::{self, Cause};
use crate::policy::schedule::backoff::retry_at;
use crate::policy::schedule::dependencies::Graph;
use crate::policy::schedule::holds::covers;
use crate::queue::list;
use crate::util::time::Time;

pub fn back_off(run: &Run, Why { reason, detail, .. }: Why) -> Result<Report> {
    let limits = &run.config.limits;
    let now = Time::now();
    let txn = run.store.lock()?;
    // Set-up is the project's, so its other jobs would fail the same way.
    if reason == Reason::SetupFailed && run.owns(&txn.existing(&run.job.id())?) {
        let project = Some(run.job.project().to_owned());
        let reason = reason.clone();
        let cause = Cause { reason, detail, until: None, agent: None, model: None, project };
        let held = txn.update_machine(|machine| usage::hold(machine, cause, limits, now))?;
        held.inspect(|held| txn.log(&Event::of_hold(held, now)));
    }
    let until = retry_at(
        &txn.machine()?,
        &reason,
        run.job.work.backoffs,
        limits,
        now,
        |held| covers(held, &run.job, run.config),
        |held| others_waiting(run, held).unwrap_or_default(),
    );
    Ok(Report::BackedOff { until })
}

/// How many other jobs could go first when `held` ends.
fn others_waiting(run: &Run, held: &Stoppage) -> Result<u32> {
    let jobs = list::with_dependencies(run.store, run.store.jobs()?.jobs)?;
    let rows: Vec<&Job> = jobs.iter().collect();
    let graph = Graph::new(&rows);
    let waiting = jobs.iter().enumerate().filter(|(row, job)| {
        job.status == Status::Pending && graph.hold(*row).is_none() && covers(held, job, run.config)
    });
    Ok(u32::try_from(waiting.count()).unwrap_or(u32::MAX))
}
