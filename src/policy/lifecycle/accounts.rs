//! What a job has spent, and what it has left.

use std::time::Duration;

use super::{Ended, remarks};
use crate::config::{AgentKind, Limits};
use crate::job::{Classification, Outcome};
use crate::job::{Job, Launch, Purpose, Reason, SessionId, Stop, Why};
use crate::util::time::brief;

/// The agent time that a job has left.
pub fn time_left(job: &Job, limits: &Limits) -> Duration {
    let spent = Duration::try_from_secs_f64(job.agent_seconds).unwrap_or_default();
    limits.job_time.saturating_sub(spent)
}

/// The money that a job has left, if there is a limit. A `reset` gives it the whole limit again.
pub fn usd_left(job: &Job, limits: &Limits) -> Option<f64> {
    Some(limits.job_usd? - (job.cost_usd.unwrap_or(0.0) - job.work.reset_usd))
}

/// Why the job may have no more agent time.
pub(super) fn exhausted(job: &Job, limits: &Limits, stop: Option<Stop>) -> Option<Why> {
    if stop == Some(Stop::JobTime) || time_left(job, limits).is_zero() {
        let detail = format!("it has had its limits.job_time of {}", brief(limits.job_time));
        return Some(Why::new(Reason::JobTime, detail));
    }
    let spent = stop == Some(Stop::JobUsd) || usd_left(job, limits).is_some_and(|left| left <= 0.0);
    let cost = job.cost_usd.unwrap_or(0.0);
    spent.then(|| {
        Why::new(Reason::JobUsd, format!("it has cost ${cost:.2}, and reached limits.job_usd"))
    })
}

/// Whether the session that a launch resumed is missing, or is one that the model will not take.
/// Such a launch spent nothing, and its failure says nothing of the machine.
pub fn is_unresumable(launch: &Launch, run: &Classification) -> bool {
    launch.resumed && (run.resume_failed || (run.outcome == Outcome::Failed && !run.replied))
}

/// What a launch cost: what it reported, and by their tokens the replies that came after.
pub fn cost_of(job: &Job, launch: &Launch, run: &Classification) -> f64 {
    cost_so_far(job, launch, run.cost_usd, run.unreported_usd)
}

/// The tokens that a launch used, where its agent counts them. Codex reports the session's.
pub fn tokens_of(job: &Job, launch: &Launch, run: &Classification) -> u64 {
    let total = run.tokens.unwrap_or(0);
    let reports_the_session = launch.resumed && launch.kind == AgentKind::Codex;
    total.checked_sub(job.work.session_tokens).filter(|_| reports_the_session).unwrap_or(total)
}

/// A resumed session reports its `total`, unless it has started again from zero. OpenCode reports
/// only what each launch spent.
pub fn cost_so_far(job: &Job, launch: &Launch, total: Option<f64>, unreported: f64) -> f64 {
    let total = total.unwrap_or(0.0);
    let reports_the_session = launch.resumed && launch.kind != AgentKind::Opencode;
    let reported = match reports_the_session && total >= job.work.session_usd {
        true => (total - job.work.session_usd - job.work.prepaid_usd).max(0.0),
        false => total,
    };
    reported + unreported
}

/// Adds a launch that has ended to its job.
pub(super) fn count(job: &mut Job, launch: &Launch, ended: &Ended) {
    let run = &ended.run;
    let usd = cost_of(job, launch, run);
    if run.cost_usd.is_some() || usd > 0.0 {
        job.add_cost(usd);
    }
    job.tokens = job.tokens.saturating_add(tokens_of(job, launch, run));
    if let Some(log) = launch.purpose.authors_log() {
        job.log.clone_from(log);
        return;
    }
    let seconds = job.agent_seconds + ended.agent_time.as_secs_f64();
    job.agent_seconds = (seconds * 1000.0).ceil() / 1000.0;
    job.summary = run.summary.clone().or(job.summary.take());
    remarks::keep(job, run);
    if let Some(total) = run.cost_usd.filter(|total| *total > 0.0) {
        job.work.session_usd = total;
        job.work.prepaid_usd = 0.0;
    }
    job.work.session_tokens = run.tokens.unwrap_or(job.work.session_tokens);
    if ended.saved_its_cost {
        job.work.prepaid_usd += run.unreported_usd;
    }
    if run.replied {
        let given = job.work.messages_given;
        job.messages.iter_mut().take(given).for_each(|message| message.read = true);
        job.work.briefed = true;
        job.work.is_rewritten = false;
        job.work.backoffs = 0;
    }
    match &run.session_id {
        Some(id) if run.outcome != Outcome::LaunchFailed => {
            job.session_id = Some(SessionId::new(id));
        }
        _ => forget_unused_session(job, launch),
    }
}

/// The id of a session that never began may be used up, and there is nothing in it to resume.
pub(super) fn forget_unused_session(job: &mut Job, launch: &Launch) {
    if !launch.resumed && launch.purpose == Purpose::Work {
        job.forget_session();
    }
}
