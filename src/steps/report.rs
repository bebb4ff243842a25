//! `Report`: writes why a job is parked, before anyone can see that it is.

use std::fs::File;

use super::Run;
use crate::advice::diagnosis::{RecoveryAction, diagnose};
use crate::base::error::warn;
use crate::base::time::Time;
use crate::job::{Job, Parked};
use crate::lifecycle::Report;
use crate::{report, transcript};

pub fn write(run: &Run, parked: Parked) -> Report {
    let job = Job { finished_at: Some(Time::now()), ..run.job.clone() }.into_parked(&parked);
    if let Err(error) = report::write_for(run.store, &job) {
        warn(format_args!("no report was written: {error:#}"));
    }
    let read = |log| transcript::classify(File::open(log).ok()?, &Time::now().local()).ok();
    let diagnosis =
        diagnose(&job.log.as_ref().and_then(read).unwrap_or_default(), job.reason.as_ref());
    Report::Reported { is_puzzling: diagnosis.recovery_action == RecoveryAction::Investigate }
}
