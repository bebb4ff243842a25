//! Classifies a failed run, and says what is usually done about that class of failure.
//!
//! The job's `reason` takes precedence over its log. The log is consulted only where the reason
//! says that the run stopped, but not why.

use serde::Serialize;

use crate::job::{AnnotationKind, Classification, Outcome, Reason, Verdict};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    /// None where the work didn't fail: it passed, waits for approval, or met an outage.
    pub failure_class: Option<FailureClass>,
    pub recovery_action: RecoveryAction,
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureClass {
    AlreadyShipped,
    BlockedByForeignWip,
    UncommittedChanges,
    NoSentinel,
    GateRed,
    MergeConflict,
    AgentFail,
    StuckLoop,
    PostAcOverrun,
    SelfQueue,
    AbandonedBackgroundTask,
    TranscriptErrors,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RecoveryAction {
    Archive,
    ResumeAndCommit,
    VerifyAndClose,
    Investigate,
    /// There is no failure to recover from. In JSON, null.
    #[serde(untagged)]
    Nothing,
}

pub fn diagnose(log: &Classification, reason: Option<&Reason>) -> Diagnosis {
    let failure_class = reason.map_or_else(|| by_log(log), |reason| by_reason(reason, log));
    let (recovery_action, hint) = match failure_class.map(advice) {
        Some((action, hint)) => (action, Some(hint.to_owned())),
        None => (RecoveryAction::Nothing, outage_hint(log).filter(|_| reason.is_none())),
    };
    Diagnosis { failure_class, recovery_action, hint }
}

fn by_reason(reason: &Reason, log: &Classification) -> Option<FailureClass> {
    use FailureClass as Class;
    Some(match reason {
        Reason::AlreadySatisfied | Reason::BaseMoved => Class::AlreadyShipped,
        Reason::BlockedByForeignWip => Class::BlockedByForeignWip,
        Reason::UncommittedChanges => Class::UncommittedChanges,
        Reason::GateRed => Class::GateRed,
        Reason::MergeConflict => Class::MergeConflict,
        Reason::AgentFail => Class::AgentFail,
        Reason::NoVerdict => left_undone(log).unwrap_or(Class::NoSentinel),
        Reason::SilentNoOp => by_notes(log).or(said_done_before(log)).unwrap_or(Class::Unknown),
        Reason::AgentError
        | Reason::MaxTurns
        | Reason::JobTime
        | Reason::JobUsd
        | Reason::Interrupted
        | Reason::Idle
        | Reason::SharedPathCommitted
        | Reason::ConflictMarkers
        | Reason::SecretCommitted
        | Reason::TestsWeakened
        | Reason::ReviewRejected
        | Reason::ArtifactMissing => by_notes(log).unwrap_or(Class::Unknown),
        Reason::Imported | Reason::Other(_) => by_log(log).unwrap_or(Class::Unknown),
        _ => return None,
    })
}

fn by_log(log: &Classification) -> Option<FailureClass> {
    use FailureClass as Class;
    match log.verdict {
        Some(Verdict::Pass | Verdict::Question) => None,
        Some(Verdict::BlockedByForeignWip) => Some(Class::BlockedByForeignWip),
        Some(Verdict::Fail) => said_done_before(log).or(Some(Class::AgentFail)),
        None if log.outcome == Outcome::Success => left_undone(log).or(Some(Class::NoSentinel)),
        None if outage_hint(log).is_some() => None,
        None => by_notes(log).or(Some(Class::Unknown)),
    }
}

/// The class that each annotation points to, the most telling first.
const NOTED: [(AnnotationKind, FailureClass); 7] = [
    (AnnotationKind::SelfQueue, FailureClass::SelfQueue),
    (AnnotationKind::AbandonedBackgroundTask, FailureClass::AbandonedBackgroundTask),
    (AnnotationKind::StuckLoop, FailureClass::StuckLoop),
    (AnnotationKind::PostAcOverrun, FailureClass::PostAcOverrun),
    (AnnotationKind::Traceback, FailureClass::TranscriptErrors),
    (AnnotationKind::ToolError, FailureClass::TranscriptErrors),
    (AnnotationKind::PolicyDenial, FailureClass::TranscriptErrors),
];

fn by_notes(log: &Classification) -> Option<FailureClass> {
    let is_noted = |kind: &AnnotationKind| log.annotations.iter().any(|note| note.kind == *kind);
    NOTED.iter().find(|(kind, _)| is_noted(kind)).map(|(_, class)| *class)
}

/// The agent stopped because it expected something else to finish its work.
fn left_undone(log: &Classification) -> Option<FailureClass> {
    use FailureClass::{AbandonedBackgroundTask, SelfQueue};
    by_notes(log).filter(|class| matches!(class, SelfQueue | AbandonedBackgroundTask))
}

fn said_done_before(log: &Classification) -> Option<FailureClass> {
    let said = log.verdict_reason.as_ref().or(log.summary.as_ref())?.to_lowercase();
    let said = said.replace("already been", "already");
    let done = ["implemented", "done", "shipped", "merged", "landed", "fixed", "in place"];
    let says_so = done.iter().any(|word| said.contains(&format!("already {word}")));
    says_so.then_some(FailureClass::AlreadyShipped)
}

fn advice(class: FailureClass) -> (RecoveryAction, &'static str) {
    use FailureClass::*;
    let action = match class {
        AlreadyShipped | BlockedByForeignWip => RecoveryAction::Archive,
        UncommittedChanges => RecoveryAction::ResumeAndCommit,
        NoSentinel => RecoveryAction::VerifyAndClose,
        _ => RecoveryAction::Investigate,
    };
    let hint = match class {
        AlreadyShipped => {
            "The work seems to be on the base branch. Check, then `archive --done` the job."
        }
        BlockedByForeignWip => {
            "Someone else's uncommitted files are in the way. Archive the job, or commit them and \
             reset it."
        }
        UncommittedChanges => {
            "The work is there but not committed. Have the agent commit it, with `reset -m`."
        }
        NoSentinel => {
            "The agent ended without a verdict. Read its diff, and accept it if it is done."
        }
        GateRed => {
            "Read the gate's last lines, then tell the agent what to change, or fix the gate."
        }
        MergeConflict => {
            "The base branch changed the same lines. Say which side wins, or take over."
        }
        AgentFail => "The agent gave up. Supply what it says it lacked, or narrow the task.",
        StuckLoop => "It ended in a command that polls for ever. Tell it to bound that wait.",
        PostAcOverrun => "It went on long after its last criterion. The work may well be done.",
        SelfQueue => "It tried to queue or schedule the work. Tell it to do the work itself.",
        AbandonedBackgroundTask => {
            "It stopped with work still in the background. Tell it to run that in the foreground."
        }
        TranscriptErrors => "Its last commands failed or were denied. Start from the annotations.",
        Unknown => "The log names no cause. Read its end, or have the job investigated.",
    };
    (action, hint)
}

/// A hint for an outcome that is not the work's fault, such as a usage limit.
fn outage_hint(log: &Classification) -> Option<String> {
    let log_in = log.writer.unwrap_or_default().profile().login_command;
    Some(match log.outcome {
        Outcome::RateLimited => "A usage limit stopped it. Resume after the reset.".into(),
        Outcome::Transient => "The service or the network failed. Try again later.".into(),
        Outcome::Auth => format!("The agent isn't logged in. Run `{log_in}`."),
        Outcome::Billing => "The account can't pay. Add credit.".into(),
        Outcome::LaunchFailed => "The agent never started. Run `sm doctor`.".into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::{Annotation, word};

    #[test]
    fn every_class_has_its_cause_and_its_action() {
        use {AnnotationKind as Note, Outcome::*, Verdict::*};
        let log = |outcome, verdict, note: Option<Note>| Classification {
            outcome,
            verdict,
            annotations: Vec::from_iter(note.map(|kind| Annotation { kind, detail: "x".into() })),
            ..Classification::default()
        };
        let passed = || log(Success, Some(Pass), Some(Note::PolicyDenial));
        let found_done = Classification {
            summary: Some("It has already been implemented.".into()),
            ..log(Success, Some(Pass), None)
        };
        let killed = |note| log(NoResult, None, Some(note));
        for (log, reason, expected) in [
            (found_done, Some(Reason::SilentNoOp), "already-shipped archive"),
            (log(Success, Some(BlockedByForeignWip), None), None, "blocked-by-foreign-wip archive"),
            (passed(), Some(Reason::UncommittedChanges), "uncommitted-changes resume-and-commit"),
            (log(Success, None, None), None, "no-sentinel verify-and-close"),
            (killed(Note::StuckLoop), Some(Reason::GateRed), "gate-red investigate"),
            (passed(), Some(Reason::MergeConflict), "merge-conflict investigate"),
            (log(Success, Some(Fail), Some(Note::ToolError)), None, "agent-fail investigate"),
            (killed(Note::StuckLoop), Some(Reason::Idle), "stuck-loop investigate"),
            (killed(Note::PostAcOverrun), Some(Reason::JobTime), "post-ac-overrun investigate"),
            (log(Success, None, Some(Note::SelfQueue)), None, "self-queue investigate"),
            (killed(Note::AbandonedBackgroundTask), None, "abandoned-background-task investigate"),
            (passed(), Some(Reason::SilentNoOp), "transcript-errors investigate"),
            (log(MaxTurns, None, None), None, "unknown investigate"),
            (passed(), None, " "),
            (passed(), Some(Reason::AwaitingApproval), " "),
            (log(RateLimited, None, Some(Note::ToolError)), None, " "),
        ] {
            let found = diagnose(&log, reason.as_ref());
            let words = format!("{} {}", word(&found.failure_class), word(&found.recovery_action));
            assert_eq!(words, expected, "{reason:?} {log:?}");
        }
    }
}
