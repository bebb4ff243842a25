//! The step of `WriteReport`: writes the failure report before the job is shown as parked.

use super::Run;
use crate::config::AgentKind;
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
    let log = job.log.as_deref().and_then(AgentKind::read_log).unwrap_or_default();
    let action = diagnose(&log, job.reason.as_ref()).recovery_action;
    StepOutcome::ReportWritten { needs_investigation: action == RecoveryAction::Investigate }
}
