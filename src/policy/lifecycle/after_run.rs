//! Decides what follows an agent's run, from its verdict and what it left in the workspace.

use super::accounts::exhausted;
use super::{LaunchResult, Rules, WorkspaceState, journal, landing, moves};
use crate::config::Limits;
use crate::job::{
    AgentOutcome, Approval, Approver, Cause, Classification, Completion, Job, Launch,
    LaunchSummary, Outcome, Purpose, Reason, Refund, ResumePoint, Stage, Stop, Verdict,
};
use crate::policy::machine::usage::trouble_of;
use crate::util::paths::{is_among, list};
use crate::util::text::{one_line, unpunctuated};
use crate::util::time::brief;

/// How many runs in a row someone else's dirty files may block before the job is parked.
const MAX_BLOCKED_RUNS: u32 = 3;

/// How many runs in a row may end in an error that we can't place before the job is parked.
const MAX_UNKNOWN_ERRORS: u32 = 5;

#[derive(Clone, Debug, PartialEq)]
enum Decision {
    /// Rebase, gate and land.
    Land,
    /// The agent passed but changed nothing. Someone else may have done the work.
    NothingChanged,
    /// The task only asked for findings, and the agent gave them.
    Reported,
    /// Resume the session now, and spend an attempt.
    SendBack(Cause),
    /// Resume the session now with the person's message, at no cost.
    Tell,
    /// Other jobs failed the same way, so the agent is at fault. Wait for it, at no cost.
    Refund(Cause),
    /// Continue now, in a new session.
    Restart(Cause),
    /// Resume the session in a later run, and spend an interruption.
    Resume(Cause),
    /// The job is not at fault. Try again later, at no cost.
    Wait(Cause),
    /// Like `Wait`, after an error that we can't place. The job is parked if those keep coming.
    Retry(Cause),
    /// Like `Wait`, but the job is parked if the disk keeps filling up under it.
    FilledDisk(Cause),
    /// Wait until someone else's changes to these paths are committed or gone.
    AwaitClean(Vec<String>),
    /// The agent says that it can't do the task. The next one of the ladder may.
    GiveUp(Cause),
    Park(Cause),
}

pub fn ending(launch: &Launch, ended: &LaunchResult) -> LaunchSummary {
    let has_finished = ended.run.outcome == Outcome::Success && !ended.disk_full;
    LaunchSummary {
        outcome: agent_outcome(&ended.run),
        failure: failure(launch, &ended.run),
        worked: ended.run.worked,
        stop: ended.flooded.then_some(Stop::Flood).or(launch.stop),
        replied: ended.run.replied,
        disk_full: ended.disk_full,
        needs_commit: ended.leaves_commit && has_finished,
    }
}

/// The error message of a launch that ended without a verdict on its task.
fn failure(launch: &Launch, run: &Classification) -> Option<String> {
    match &agent_outcome(run) {
        AgentOutcome::Error(error)
        | AgentOutcome::UnknownError(error)
        | AgentOutcome::SessionCorrupt(error) => Some(error.clone()),
        AgentOutcome::NoVerdict => {
            let words = one_line(run.summary.as_deref().unwrap_or("nothing"));
            Some(format!("the agent gave no verdict, and said: {words}"))
        }
        // A `command` agent has no other way to report an error.
        AgentOutcome::Fail(why) if !launch.kind.profile().follows_protocol => {
            run.summary.as_ref().and(Some(why.clone()))
        }
        _ => None,
    }
}

/// Whether the launch failed before any tool call or change. If the workspace already held work,
/// only tool calls can show that the agent did anything.
pub fn is_false_start(job: &Job, ending: &LaunchSummary, found: &WorkspaceState) -> bool {
    let may_have_changed = found.holds_work() && (ending.needs_commit || !job.work.had_work);
    ending.failure.is_some() && !ending.worked && !may_have_changed
}

fn agent_outcome(run: &Classification) -> AgentOutcome {
    use AgentOutcome::*;
    let error = || run.error.clone().unwrap_or_else(|| "the agent gave no cause".into());
    let reason = run.verdict_reason.as_deref();
    let question =
        || reason.or(run.summary.as_deref()).map_or("it did not say what".into(), one_line);
    match (run.verdict, run.outcome) {
        (Some(Verdict::Pass), _) => Pass,
        (Some(Verdict::Fail), _) => Fail(reason.unwrap_or("it gave no reason").into()),
        (Some(Verdict::Question), _) => Question(question()),
        (Some(Verdict::BlockedByForeignWip), _) => Blocked(run.foreign_wip_paths.clone()),
        (None, Outcome::Failed) if run.is_session_corrupt => SessionCorrupt(error()),
        (None, Outcome::Failed) if run.is_permanent => Error(error()),
        (None, Outcome::Failed) => UnknownError(error()),
        (None, Outcome::Budget) => OverBudget(error()),
        (None, Outcome::Success) => NoVerdict,
        (None, Outcome::MaxTurns) => OutOfTurns,
        (None, other) => trouble_of(other).map_or(Nothing, |it| Outage(Cause::new(it, error()))),
    }
}

/// Decides what follows a run, and carries that out.
pub fn judge(job: &mut Job, ending: &LaunchSummary, found: &WorkspaceState, rules: Rules) -> Stage {
    let decision = decide(job, ending, found, rules.limits);
    let earlier_feedback = job.work.feedback.clone();
    note_false_start(job, ending, found);
    let has_work = found.holds_work();
    job.work.had_work = has_work;
    // An agent that was cut off has yet to act on what it was told.
    let was_cut_off = matches!(
        decision,
        Decision::Wait(_)
            | Decision::Retry(_)
            | Decision::FilledDisk(_)
            | Decision::Resume(_)
            | Decision::Refund(_)
    ) || (decision == Decision::Tell && ending.outcome == AgentOutcome::Nothing);
    if !was_cut_off {
        let is_blocked = matches!(decision, Decision::AwaitClean(_));
        job.work.feedback = None;
        job.work.unknown_errors = 0;
        job.work.blocked_runs = if is_blocked { job.work.blocked_runs + 1 } else { 0 };
    }
    if matches!(decision, Decision::Land | Decision::NothingChanged) {
        journal::clear_evidence(job);
    }
    match decision {
        Decision::Land => landing::begin(job, Approval::new(Approver::Agent), found, rules),
        Decision::NothingChanged if found.base_has_its_files && !job.gate_commands().is_empty() => {
            landing::begin(job, Approval::new(Approver::IdleAgent), found, rules)
        }
        Decision::NothingChanged => moves::silent_no_op(""),
        Decision::Reported => Stage::Cleanup(Completion {
            reason: Reason::Reported,
            range: None,
            own: None,
            verified: false,
        }),
        Decision::SendBack(why) => moves::send_back(job, why, &found.commit_error, has_work, rules),
        Decision::GiveUp(why) => moves::give_up(job, why, &found.commit_error, has_work, rules),
        Decision::Tell => moves::launch(job, Purpose::Work, rules.limits),
        Decision::Refund(why) => {
            moves::refund_attempts(job);
            moves::wait(ResumePoint::default(), why)
        }
        Decision::Restart(why) => {
            job.forget_session();
            let stage = moves::send_back(job, why, "", has_work, rules);
            // The corrupt session never acted on its feedback, so the new session gets that too.
            let both = earlier_feedback.into_iter().chain(job.work.feedback.take());
            job.work.feedback =
                both.reduce(|a, b| if a.ends_with(&b) { a } else { format!("{a}\n\n{b}") });
            stage
        }
        Decision::Resume(why) => moves::resume_later(job, why, has_work, rules.limits),
        Decision::Wait(why) => moves::wait(ResumePoint::default(), why),
        Decision::Retry(why) => {
            job.work.unknown_errors += 1;
            moves::wait(ResumePoint::default(), why)
        }
        Decision::FilledDisk(why) => match moves::note_full_disk(job, &why) {
            Some(why) => moves::park(why, has_work),
            None => moves::wait(ResumePoint::default(), why),
        },
        Decision::AwaitClean(awaited) => {
            let detail = "someone else's uncommitted work is in its way";
            let why = Some(Cause::new(Reason::BlockedByForeignWip, detail));
            Stage::Queued { resume_point: ResumePoint::default(), why, awaited }
        }
        Decision::Park(why) => {
            // A question or a claim of being blocked needs a person's judgement even with no work.
            let has_work =
                has_work || matches!(why.reason, Reason::BlockedByForeignWip | Reason::Question);
            moves::park_with_feedback(job, why, &found.commit_error, has_work)
        }
    }
}

/// Remembers what to refund, in case the failure turns out to be the agent's fault.
fn note_false_start(job: &mut Job, ending: &LaunchSummary, found: &WorkspaceState) {
    if is_false_start(job, ending, found) {
        let refund = Refund { attempts: job.attempts, feedback: job.work.feedback.clone() };
        job.work.before_false_starts.get_or_insert(refund);
    } else if ending.replied || ending.worked {
        job.work.before_false_starts = None;
        job.work.refunded_for = None;
    }
}

/// The first rule that applies wins. `job` already includes this launch's time and cost.
fn decide(job: &Job, ending: &LaunchSummary, found: &WorkspaceState, limits: &Limits) -> Decision {
    use Decision::{FilledDisk, Land, NothingChanged, Park, Restart, Resume, SendBack, Wait};
    let fault = fault_in(found);

    if found.moved_base {
        let detail = "its commits reached the base branch without passing the gate";
        return Park(Cause::new(Reason::BaseMoved, detail));
    }
    if let Some(words) = ending.failure.as_ref().filter(|_| found.is_agents_fault) {
        return Decision::Refund(Cause::new(Reason::AgentError, words));
    }
    let can_go_on =
        !matches!(ending.outcome, AgentOutcome::Outage(_) | AgentOutcome::SessionCorrupt(_))
            && !matches!(ending.stop, Some(Stop::Person | Stop::Flood))
            && !ending.disk_full;
    if job.has_new_message() && can_go_on {
        return Decision::Tell;
    }
    if ending.outcome == AgentOutcome::Pass && job.only_reports() {
        return reported(job, found);
    }
    if ending.outcome == AgentOutcome::Pass && found.has_result && fault.is_none() {
        let moves_a_submodule = format!("it moves a submodule: {}", list(&found.submodules));
        return match found.submodules[..] {
            [] => Land,
            _ => Park(Cause::new(Reason::SubmoduleChanged, moves_a_submodule)),
        };
    }
    if ending.stop == Some(Stop::Flood) {
        let detail =
            format!("the agent printed more than limits.log_mb ({} MB) allows", limits.log_mb);
        return Park(Cause::new(Reason::Flooded, detail));
    }
    if ending.disk_full {
        return FilledDisk(Cause::new(Reason::DiskFull, "the disk filled up while the agent ran"));
    }
    if ending.stop == Some(Stop::JobTime) && !ending.replied {
        return Wait(Cause::new(Reason::Transient, "the model never answered"));
    }
    // Park with the agent's question even if the job is out of time or money.
    let is_asking = matches!(ending.outcome, AgentOutcome::Question(_));
    if let Some(why) = exhausted(job, limits, ending.stop).filter(|_| !is_asking) {
        return Park(why);
    }
    match (&ending.outcome, ending.stop) {
        (AgentOutcome::Pass, _) => fault.map_or(NothingChanged, SendBack),
        (AgentOutcome::Fail(why), _) => {
            Decision::GiveUp(Cause::new(Reason::AgentFail, format!("the agent failed: {why}")))
        }
        (AgentOutcome::Question(asked), _) => {
            Park(Cause::new(Reason::Question, format!("{}{asked}", Job::ASKS)))
        }
        (AgentOutcome::Blocked(paths), _) => blocked(job, paths, found),
        (AgentOutcome::Error(error), _) => Park(Cause::new(Reason::AgentError, error)),
        (AgentOutcome::UnknownError(error), _) => unknown_error(job, error),
        (AgentOutcome::SessionCorrupt(error), _) => Restart(Cause::new(Reason::AgentError, error)),
        (AgentOutcome::OverBudget(error), _) => Park(Cause::new(Reason::JobUsd, error)),
        (AgentOutcome::NoVerdict, _) => {
            SendBack(Cause::new(Reason::NoVerdict, "the agent ended without a verdict"))
        }
        (AgentOutcome::OutOfTurns, _) => {
            SendBack(Cause::new(Reason::MaxTurns, "the agent ran out of turns"))
        }
        (AgentOutcome::Outage(why), _) => Wait(why.clone()),
        (AgentOutcome::Nothing, Some(Stop::Person)) => {
            Wait(Cause::new(Reason::Paused, "a person stopped it"))
        }
        // Another run would only wait for it again.
        (AgentOutcome::Nothing, Some(Stop::Hook)) => {
            let detail = format!(
                "the agent waited {} for a git hook that hangs; mend the hook, then reset the job",
                brief(limits.idle)
            );
            Park(Cause::new(Reason::Idle, detail))
        }
        (AgentOutcome::Nothing, Some(Stop::Idle)) => {
            let detail = format!("the agent printed nothing for {}", brief(limits.idle));
            Resume(Cause::new(Reason::Idle, detail))
        }
        (AgentOutcome::Nothing, _) => {
            Resume(Cause::new(Reason::Interrupted, "the agent was killed before it finished"))
        }
    }
}

fn unknown_error(job: &Job, error: &str) -> Decision {
    let (error, runs) = (unpunctuated(error), job.work.unknown_errors + 1);
    if runs < MAX_UNKNOWN_ERRORS {
        let detail = format!("{error}; that may pass (try {runs} of {MAX_UNKNOWN_ERRORS})");
        Decision::Retry(Cause::new(Reason::Transient, detail))
    } else {
        let detail = format!("{error}; {runs} runs in a row have ended in an error");
        Decision::Park(Cause::new(Reason::AgentError, detail))
    }
}

fn reported(job: &Job, found: &WorkspaceState) -> Decision {
    if found.holds_work() {
        let detail = "it was only to report, and changed files";
        Decision::Park(Cause::new(Reason::ReportChanged, detail))
    } else if job.findings.is_none() {
        let detail = "the agent said PASS but reported nothing";
        Decision::SendBack(Cause::new(Reason::SilentNoOp, detail))
    } else {
        Decision::Reported
    }
}

fn blocked(job: &Job, paths: &[String], found: &WorkspaceState) -> Decision {
    let named = list(paths);
    if paths.is_empty() || !paths.iter().all(|path| is_among(path, &found.foreign)) {
        let detail = format!("the agent blamed files that were not dirty before it began: {named}");
        Decision::Park(Cause::new(Reason::AgentFail, detail))
    } else if job.work.blocked_runs + 1 >= MAX_BLOCKED_RUNS {
        let detail =
            format!("uncommitted work blocked it {MAX_BLOCKED_RUNS} times in a row: {named}");
        Decision::Park(Cause::new(Reason::BlockedByForeignWip, detail))
    } else {
        Decision::AwaitClean(paths.to_vec())
    }
}

/// The problem that keeps finished work from going to the gate, if any.
pub fn fault_in(found: &WorkspaceState) -> Option<Cause> {
    let faults = [
        (&found.uncommitted, Reason::UncommittedChanges, "left uncommitted"),
        (&found.shared, Reason::SharedPathCommitted, "committed, but not the job's to commit"),
        (&found.missing_artifacts, Reason::ArtifactMissing, "not written, or empty"),
    ];
    let (paths, reason, what) = faults.into_iter().find(|(paths, ..)| !paths.is_empty())?;
    Some(Cause::new(reason, format!("{what}: {}", list(paths))))
}
