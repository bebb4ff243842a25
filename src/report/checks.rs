//! Describes the results of a job's checks, and ranks how much attention they need.

use super::terminal::Style;
use crate::job::{Check, CheckResult, Evidence, Job, Reason, RequestState, Status, Tested, word};
use crate::util::mask;

/// How much attention a job's work needs, lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    None,
    Inconclusive,
    Declared,
    Unverified,
    Failed,
}

pub fn concern(job: &Job) -> Concern {
    let of_check = |evidence: &Evidence| match (evidence.check, evidence.result) {
        // A red gate adds no concern: it is the usual reason to park, and work that lands despite
        // it is unverified.
        (_, CheckResult::Passed | CheckResult::NotRun) | (Check::Gate, _) => Concern::None,
        _ if is_settled(job, evidence) => Concern::None,
        (_, CheckResult::Inconclusive | CheckResult::Flaky) => Concern::Inconclusive,
        (_, CheckResult::Declared) => Concern::Declared,
        (_, CheckResult::Failed) => Concern::Failed,
    };
    let is_unverified = job.status == Status::Completed
        && job.verified != Some(true)
        && job.request_in(RequestState::Merged).is_none();
    let least = if is_unverified { Concern::Unverified } else { Concern::None };
    job.evidence.iter().map(of_check).fold(least, Concern::max)
}

/// Whether a check raised a doubt, and the reviewer then approved the work with that doubt before it.
pub fn is_settled(job: &Job, doubt: &Evidence) -> bool {
    let approves = |review: &Evidence| {
        (review.check, review.result) == (Check::Review, CheckResult::Passed)
            && review.commit == doubt.commit
            && review.at >= doubt.at
    };
    matches!(doubt.check, Check::Diff | Check::BaseTests)
        && matches!(doubt.result, CheckResult::Failed | CheckResult::Declared)
        && job.evidence.iter().any(approves)
}

/// What vouches for a job's landed work.
pub fn assurance(job: &Job) -> &'static str {
    match (job.verified, job.tested) {
        (Some(true), None) => "gate passed",
        (Some(true), Some(Tested::Yes)) => "gate passed, tested",
        (Some(true), Some(Tested::Weak)) => "gate passed, weakly tested",
        (Some(true), Some(Tested::No)) => "gate passed, not tested",
        _ if job.request_in(RequestState::Merged).is_some() => "merged by its pull request",
        _ => "unverified",
    }
}

/// A job's evidence, with what did not pass first.
pub fn in_order(job: &Job) -> Vec<&Evidence> {
    let mut all: Vec<_> = job.evidence.iter().collect();
    all.sort_by_key(|evidence| (evidence.result == CheckResult::Passed, evidence.check));
    all
}

pub fn name(check: Check) -> &'static str {
    match check {
        Check::Diff => "diff",
        Check::Gate => "gate",
        Check::BaseTests => "base tests",
        Check::NewTests => "new tests",
        Check::Tested => "tested",
        Check::Review => "review",
    }
}

/// The result in a word.
pub fn result(job: &Job, evidence: &Evidence) -> String {
    if is_settled(job, evidence) { "settled".into() } else { word(&evidence.result) }
}

pub fn style(job: &Job, evidence: &Evidence) -> Style {
    match evidence.result {
        _ if is_settled(job, evidence) => Style::Green,
        CheckResult::Passed => Style::Green,
        CheckResult::Failed => Style::Red,
        CheckResult::Declared
        | CheckResult::Inconclusive
        | CheckResult::Flaky
        | CheckResult::NotRun => Style::Yellow,
    }
}

/// Describes a check's result and its details, with secrets masked.
pub fn finding(job: &Job, evidence: &Evidence) -> String {
    let meaning = match (is_settled(job, evidence), evidence.check) {
        (true, Check::BaseTests) => "settled: the reviewer approved its changes to the tests",
        (true, _) => "settled: the reviewer looked at this, and approved",
        (false, check) => meaning(check, evidence.result),
    };
    match evidence.detail.trim() {
        "" => meaning.to_owned(),
        detail => format!("{meaning}: {}", mask::secrets(detail)),
    }
}

fn meaning(check: Check, result: CheckResult) -> &'static str {
    use {Check::*, CheckResult::*};
    match (check, result) {
        (_, Flaky) => "the gate is flaky: it was red, and then green",
        (_, NotRun) => "not run",
        (Diff, Passed) => "nothing in the diff was flagged",
        (Diff, Failed) => "the diff was flagged",
        (Diff, Declared) => "the diff was flagged, as the task declared",
        (Diff, Inconclusive) => "the diff could not be judged",
        (Gate, Passed) => "the gate passed",
        (Gate, Failed | Declared) => "the gate is red",
        (Gate, Inconclusive) => "the gate gave no result",
        (BaseTests, Passed) => "the base's tests pass",
        (BaseTests, Failed) => "the base's tests fail",
        (BaseTests, Declared) => "the base's tests fail, as the task declared",
        (BaseTests, Inconclusive) => "the base's tests gave no result",
        (NewTests, Passed) => "the added tests fail without the change",
        (NewTests, Failed | Declared) => "the added tests do not bear the change out",
        (NewTests, Inconclusive) => "the added tests pass without the change",
        (Tested, Passed) => "the tests notice this change",
        (Tested, Failed | Declared | Inconclusive) => "the tests prove little of this change",
        (Review, Passed) => "the reviewer approved",
        (Review, Failed | Declared) => "the reviewer rejected it",
        (Review, Inconclusive) => "the reviewer gave no answer",
    }
}

/// Advice for a job that a check parked. It replaces the diagnosis of the agent's log.
pub fn advice(reason: &Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::GateBroken => {
            "The gate can't run on the base either. Correct it, or install what it calls."
        }
        Reason::SandboxDenied => {
            "Allow what was denied and accept the work, or tell the agent to do without it."
        }
        Reason::ConflictMarkers => "Say which side of the conflict wins, or take over.",
        Reason::SecretCommitted => {
            "Have it take the secret out, or accept it if that is no real one."
        }
        Reason::TestsWeakened => {
            "Read what it did to the tests and the checks, and accept it if they were meant to change."
        }
        Reason::ReviewRejected => {
            "Read the reviewer's words beside the diff, and accept it if you disagree."
        }
        _ => return None,
    })
}
