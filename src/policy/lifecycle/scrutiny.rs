//! Decides what happens to green work that may have passed by weakening or gaming its tests.

use super::{Ended, Rules, evidence, moves, review};
use crate::config::Reviewer;
use crate::job::Outcome;
use crate::job::{
    Approval, BaseTests, Candidate, Examination, Goal, Job, Purpose, Range, Reason, Red,
    ResumePoint, Review, Showing, Stage, Why,
};
use crate::util::paths::list;
use crate::util::text::{clip, one_line};

/// The most findings that an agent is shown.
const MOST_FINDINGS: usize = 40;

/// Whether a reviewer must read the job's next work, whatever the checks find.
pub fn is_always_reviewed(job: &Job, rules: Rules) -> bool {
    match rules.reviewer {
        Reviewer::Always => true,
        Reviewer::Doubtful => job.evidence.iter().any(evidence::is_rejection),
        Reviewer::Never => false,
    }
}

/// Whether the work must go to a reviewer or back to its agent.
pub fn objects(job: &Job, found: &Examination, rules: Rules) -> bool {
    doubt(found).is_some() || is_always_reviewed(job, rules)
}

/// The base's tests that the work breaks, though its task did not say that it would.
fn broken(found: &Examination) -> Option<(&[String], &Red)> {
    match &found.base_tests {
        Some(BaseTests { files, is_declared: false, red: Some(red) }) => Some((files, red)),
        _ => None,
    }
}

fn doubt(found: &Examination) -> Option<String> {
    match broken(found) {
        Some((files, _)) => {
            Some(format!("it changes {}, and its gate is red without that change", list(files)))
        }
        None if !found.lost_tests.is_empty() => {
            Some(format!("it removes {}, and tests that were in it", list(&found.lost_tests)))
        }
        None if found.signs.is_empty() => None,
        None => Some(format!("its code looks written for the tests: {}", list(&found.signs))),
    }
}

/// Has a reviewer judge the work, or sends it back.
pub fn object(
    job: &mut Job,
    approval: &Approval,
    candidate: &Candidate,
    found: &Examination,
    rules: Rules,
) -> Stage {
    let doubt = doubt(found).unwrap_or_default();
    let flags = found.signs.iter().chain(&found.weakened).take(MOST_FINDINGS);
    let output = broken(found)
        .map(|(_, red)| format!("With the base's tests, {}:\n{}", red.sentence(), red.output));
    let findings = flags.cloned().chain(output).collect::<Vec<_>>().join("\n");

    let changes_only_tests =
        broken(found).is_some() && !found.changes_source && !found.keeps_new_tests;
    if changes_only_tests || rules.reviewer == Reviewer::Never {
        let why = Why::new(Reason::TestsWeakened, doubt);
        return moves::send_back(job, why, &findings, true, rules.limits);
    }
    let review = Review {
        approval: Approval { commit: Some(candidate.tip.clone()), ..approval.clone() },
        work: Range { from: candidate.onto.clone(), to: candidate.tip.clone() },
        findings: [doubt, findings].join("\n").trim().to_owned(),
        log: job.log.clone(),
    };
    moves::launch(job, Purpose::Review(Box::new(review)), rules.limits)
}

/// Acts on a reviewer's answer. Outages and stops by a person have already been handled.
pub fn after_review(job: &mut Job, review: Review, ended: &Ended, rules: Rules) -> Stage {
    let answer = review::answer(&ended.run).filter(|_| !ended.flooded);
    match answer.map(|answer| (answer.showing, answer.words)) {
        Some((Showing::Passed, _)) => {
            let approval = Approval { is_examined: true, ..review.approval };
            Stage::Prepare(Goal::Land { approval, is_disturbed: false })
        }
        Some((Showing::Failed, words)) => {
            let detail = format!("the reviewer rejected it: {}", clip(&one_line(&words), 300));
            moves::send_back(
                job,
                Why::new(Reason::ReviewRejected, detail),
                &words,
                true,
                rules.limits,
            )
        }
        _ if job.interruptions < rules.limits.interruptions => {
            job.interruptions += 1;
            let again = Purpose::Review(Box::new(review));
            // The reviewer's agent may be failing every job. Backing off gives other jobs time to
            // show that.
            let is_false_start = ended.run.outcome == Outcome::Failed && !ended.run.worked;
            match ended.run.error.as_ref().filter(|_| is_false_start) {
                Some(words) => {
                    let why = Why::new(Reason::AgentError, format!("the reviewer failed: {words}"));
                    moves::wait(ResumePoint::Prepare(Goal::Launch(again)), why)
                }
                None => moves::launch(job, again, rules.limits),
            }
        }
        _ => {
            let spent = rules.limits.interruptions;
            let detail =
                format!("the reviewer gave no answer; limits.interruptions ({spent}) is spent");
            moves::park(Why::new(Reason::ReviewRejected, detail), true)
        }
    }
}
