//! When a stuck job moves up its ladder, and what it takes along.

use super::Rules;
use super::accounts::exhausted;
use crate::job::{Job, Reason};

/// How often an agent's work may fail before the job moves up.
const MAX_FAILURES: u32 = 2;

/// Whether work that comes back for this reason has failed: a gate, a check or a reviewer found it
/// wrong.
fn is_failure(reason: &Reason) -> bool {
    use Reason::*;
    matches!(reason, GateRed | CiRed | ReviewRejected | TestsWeakened)
        || matches!(
            reason,
            ConflictMarkers | SecretCommitted | SharedPathCommitted | ArtifactMissing
        )
}

/// The agent above the job's, if the job has the time and the money for it.
pub fn next_step<'a>(job: &Job, rules: Rules<'a>) -> Option<&'a str> {
    rules.next_step.filter(|_| exhausted(job, rules.limits, None).is_none())
}

/// The agent that gets the work in place of its author, if it is to come back for `reason`. A step
/// that has no attempt left also gives way to the next, unless `reason` is a conflict.
pub fn step_for<'a>(job: &Job, reason: &Reason, rules: Rules<'a>) -> Option<&'a str> {
    let earlier = job.work.failures.get(job.agent_name()).copied().unwrap_or(0);
    let has_failed_enough = is_failure(reason) && earlier + 1 >= MAX_FAILURES;
    let is_spent = job.attempts >= rules.limits.attempts && *reason != Reason::MergeConflict;
    next_step(job, rules).filter(|_| has_failed_enough || is_spent)
}

/// Spends an attempt on work that goes back to its author for `reason`.
pub fn spend_attempt(job: &mut Job, reason: &Reason) {
    job.attempts += 1;
    if is_failure(reason) {
        let author = job.agent_name().to_owned();
        *job.work.failures.entry(author).or_default() += 1;
    }
}

/// Gives the job to the agent `to`, in a new session and with attempts of its own. What the last agent
/// said of its work is dropped, since that work may be.
pub fn move_up(job: &mut Job, to: &str) {
    job.escalated_to = Some(to.to_owned());
    job.forget_session();
    job.renew_attempts();
    job.summary = None;
    job.notes.clear();
    job.findings = None;
    job.work.has_just_moved_up = true;
    job.work.before_false_starts = None;
}
