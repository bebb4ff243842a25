//! Records in the row's `evidence` what each check found.

use super::{StepOutcome, review};
use crate::job::{
    BaseTests, Check, Commit, Evidence, Examination, Job, Launch, Purpose, Showing, Stage,
};
use crate::util::paths::list;
use crate::util::time::Time;

/// Records any check result in `outcome`. Call it before the job changes stage.
pub fn note(job: &mut Job, outcome: &StepOutcome, at: Time) {
    let (commit, results) = match (job.stage(), outcome) {
        (Stage::Rebase { .. }, StepOutcome::Rebased { tip, scan, .. }) => {
            // Waived leaks are recorded too, so that the row says what was landed.
            let Some(why) = scan.objection(&[]) else { return };
            (Some(tip), vec![(Check::Diff, Showing::Failed, why.detail)])
        }
        (stage @ (Stage::Check { .. } | Stage::CheckInPlace(_)), StepOutcome::Ran(red)) => {
            let result = match red {
                Some(red) => (Check::Gate, Showing::Failed, red.sentence()),
                None => match flake(job) {
                    Some(red) => (Check::Gate, Showing::Flaky, red.detail.clone()),
                    None => (Check::Gate, Showing::Passed, String::new()),
                },
            };
            (gated(stage), vec![result])
        }
        (Stage::Examine { candidate, .. }, StepOutcome::Examined(found)) => {
            (Some(&candidate.tip), of_examination(found))
        }
        (
            Stage::Agent(Launch { purpose: Purpose::Review(review), .. }),
            StepOutcome::Ended(ended),
        ) => {
            let Some(answer) = review::answer(&ended.run) else { return };
            (Some(&review.work.to), vec![(Check::Review, answer.showing, answer.words)])
        }
        _ => return,
    };
    let commit = commit.cloned();
    for (check, result, detail) in results {
        job.evidence.retain(|earlier| earlier.check != check);
        job.evidence.push(Evidence { check, commit: commit.clone(), result, at, detail });
    }
    job.evidence.sort_by_key(|evidence| evidence.check);
}

/// Clears the evidence for new work. A reviewer's rejection is kept, because it forces another
/// review.
pub fn clear_for_new_work(job: &mut Job) {
    job.evidence.retain(is_rejection);
}

pub fn is_rejection(evidence: &Evidence) -> bool {
    evidence.check == Check::Review && evidence.result != Showing::Passed
}

/// The earlier red run, if a green run of the same commit has shown the gate to be flaky. A later
/// rebase doesn't erase that.
fn flake(job: &Job) -> Option<&Evidence> {
    let gate = job.evidence.iter().find(|evidence| evidence.check == Check::Gate)?;
    (job.work.gate_reruns > 0 || gate.result == Showing::Flaky).then_some(gate)
}

fn gated(stage: &Stage) -> Option<&Commit> {
    match stage {
        Stage::Check { candidate, .. } => Some(&candidate.tip),
        _ => None,
    }
}

fn of_examination(found: &Examination) -> Vec<(Check, Showing, String)> {
    let flags = [&found.signs[..], &found.weakened].concat();
    let mut results = vec![match flags[..] {
        [] => (Check::Diff, Showing::Passed, String::new()),
        _ => (Check::Diff, Showing::Failed, list(&flags)),
    }];
    if let Some(BaseTests { files, is_declared, red }) = &found.base_tests {
        let showing = match red {
            None => Showing::Passed,
            Some(_) if *is_declared => Showing::Declared,
            Some(_) => Showing::Failed,
        };
        results.push((Check::BaseTests, showing, list(files)));
    }
    let shown = |fail| if fail { Showing::Passed } else { Showing::Inconclusive };
    results.extend(
        found.new_tests_fail_on_base.map(|fail| (Check::NewTests, shown(fail), String::new())),
    );
    results
}
