//! The step of `WriteReport`: writes the failure report before the job is shown as parked.

use std::fs::File;

use super::Run;
use crate::agent::transcript;
use crate::job::{Job, Parked};
use crate::policy::advice::diagnosis::{RecoveryAction, diagnose};
use crate::policy::lifecycle::StepOutcome;
use crate::report;
use crate::util::error::warn;
use crate::util::time::Time;

pub fn write(run: &Run, parked: Parked) -> StepOutcome {
    let job = Job { finished_at: Some(Time::now()), ..run.job().clone() }.into_parked(&parked);
    if let Err(error) = report::write_for(run.store, &job) {
        warn(format_args!("no report was written: {error:#}"));
    }
    let read = |log| transcript::classify(File::open(log).ok()?, &Time::now().local()).ok();
    let diagnosis =
        diagnose(&job.log.as_ref().and_then(read).unwrap_or_default(), job.reason.as_ref());
    StepOutcome::ReportWritten {
        needs_investigation: diagnosis.recovery_action == RecoveryAction::Investigate,
    }
}
