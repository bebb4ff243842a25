//! Decides who must fix a fault in approved work: the agent, a person or, for a flaky gate, nobody.

use super::{Rules, moves};
use crate::config::Project;
use crate::job::{
    Approval, Approver, Candidate, Cause, CommandFailure, Commit, Denial, Job, Reason, Stage,
};
use crate::policy::machine::{base_health, likeness};
use crate::prd::gate;
use crate::util::paths::list;

pub fn should_retry_gate(job: &Job, red: &CommandFailure, project: &Project) -> bool {
    !red.cannot_run && job.work.gate_reruns < project.gate_retries
}

/// Handles a red gate. `candidate` is `None` for a job that runs in place.
pub fn red_gate(
    job: &mut Job,
    approval: Approval,
    candidate: Option<Candidate>,
    red: CommandFailure,
    rules: Rules,
) -> Stage {
    if red.denial == Some(Denial::Certain) {
        return denied(job, &red);
    }
    if should_retry_gate(job, &red, rules.project) {
        job.work.gate_reruns += 1;
        return match candidate {
            Some(candidate) => Stage::Check { approval, candidate },
            None => Stage::CheckInPlace(approval),
        };
    }
    let mut why = Cause::new(Reason::GateRed, format!("the gate is red: {}", red.sentence()));
    if !red.undone.is_empty() {
        why.detail += &format!(
            "; it ran as in a fresh clone, without what was added or changed in {}, so commit or declare what it needs",
            list(&red.undone)
        );
    }
    let is_final = approval.by != Approver::IdleAgent
        && (red.cannot_run
            || red.denial.is_some()
            || approval.is_by_person()
            || moves::no_attempt_left(job, &why, rules).is_some());
    job.work.failed_projects_gate =
        gate::was_added(&red.command, job.gate_commands(), rules.project);
    let may_be_the_base = is_final || base_health::is_held_by_red_base(job, rules.project);
    let Some(candidate) = candidate.filter(|_| may_be_the_base) else {
        return after_base_check(job, &approval, why, &red.output, None, rules);
    };
    let is_comparable = !red.in_setup && red.denial.is_none();
    job.work.gate_failure = is_comparable.then(|| likeness::of(&red, &job.slug));
    if red.cannot_run {
        why.reason = Reason::GateBroken;
    }
    let CommandFailure { output, in_setup, .. } = red;
    Stage::CheckBase { approval, candidate, why, output, is_final, in_setup }
}

/// Handles a conflict of the commits that follow `from`. If they have been rebased since the last
/// conflict, the agent resolved that one and the job has only lost a race, which costs no attempt.
pub fn conflict(
    job: &mut Job,
    approval: &Approval,
    why: Cause,
    command: &str,
    from: Commit,
    rules: Rules,
) -> Stage {
    let has_lost_a_race = job.work.conflicted_from.as_ref().is_some_and(|earlier| *earlier != from);
    job.work.conflicted_from = Some(from);
    if has_lost_a_race && !approval.is_by_person() {
        return moves::send_back_free(job, why, command, rules.limits);
    }
    reject(job, approval, why, command, rules)
}

/// Only the person can allow what the sandbox denied, so neither a retry nor the agent would help.
fn denied(job: &mut Job, red: &CommandFailure) -> Stage {
    let why = Cause::new(Reason::SandboxDenied, format!("the gate is red: {}", red.sentence()));
    moves::park_with_feedback(job, why, &red.output, true)
}

/// Whether `cause`, which kept the gate from passing on the base, excuses the job's own red gate.
pub fn is_the_bases_fault(cause: &Cause, failed_in_setup: bool) -> bool {
    cause.reason == Reason::BaseRed || (cause.reason == Reason::SetupFailed && failed_in_setup)
}

/// Handles a red gate once the base has been checked. `on_base` is the same gate's failure on a
/// base where it has never been seen to pass.
pub fn after_base_check(
    job: &mut Job,
    approval: &Approval,
    mut why: Cause,
    output: &str,
    on_base: Option<CommandFailure>,
    rules: Rules,
) -> Stage {
    let is_compared = job.work.gate_failure.take().is_some()
        && base_health::is_held_by_red_base(job, rules.project);
    if approval.by == Approver::IdleAgent {
        job.work.failed_projects_gate = false;
        return moves::silent_no_op(", and its gate is red");
    }
    if let Some(red) = on_base.as_ref().filter(|red| red.denial.is_some()) {
        return denied(job, red);
    }
    if why.reason == Reason::GateBroken {
        if let Some(red) = on_base.as_ref().filter(|red| red.cannot_run) {
            let detail = format!("its gate cannot run, even on the base: {}", red.with_last_line());
            return moves::park(Cause::new(why.reason, detail), true);
        }
        why.reason = Reason::GateRed;
    }
    if let Some(red) = on_base {
        why.detail += "; it is red on base too";
        if is_compared {
            why.detail += &format!(", but fails differently there: {}", red.with_last_line());
        }
    }
    reject(job, approval, why, output, rules)
}

/// Sends the work back to the agent. Work that a person accepted is parked instead, so that no
/// agent changes it without their knowledge.
pub fn reject(
    job: &mut Job,
    approval: &Approval,
    why: Cause,
    evidence: &str,
    rules: Rules,
) -> Stage {
    job.work.failed_projects_gate = false;
    if approval.is_by_person() {
        return moves::park_with_feedback(job, why, evidence, true);
    }
    moves::send_back(job, why, evidence, true, rules)
}
