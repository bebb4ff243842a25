//! Keeps a row's account of its job: the `story`, the `timeline`, and the `evidence` of each check.

use super::{Input, Request, StepOutcome, review, scrutiny};
use crate::job::{
    Activity, BaseTests, Cause, Check, CheckResult, CommandFailure, Evidence, Examination, Job,
    Launch, Purpose, Reason, Stage, Status, StoryEntry, StoryEvent, Tested, Testing,
};
use crate::policy::advice::remedy::needs_person;
use crate::util::paths::list;
use crate::util::text::abridge;
use crate::util::time::Time;

const MOST_CHAPTERS: usize = 100;
/// The most characters of one text in a story. The launch's `.prompt` file has all of it.
const LONGEST_TEXT: usize = 2000;

/// The story event for `input`, if the input itself is worth recording.
pub fn of_input(job: &Job, input: &Input) -> Option<StoryEvent> {
    match (input, job.stage()) {
        (Input::Step(StepOutcome::Briefed { launch, .. }, _), Stage::Brief(purpose)) => {
            let is_work = *purpose == Purpose::Work;
            let messages = job.unread_messages().map(|message| &*message.text);
            let told: Vec<_> = job.work.feedback.as_deref().into_iter().chain(messages).collect();
            Some(StoryEvent::Launched {
                purpose: purpose.name().to_owned(),
                log: launch.log.clone(),
                told: (is_work && !told.is_empty()).then(|| abridged(&told.join("\n\n"))),
                rewritten: is_work && job.work.is_rewritten,
            })
        }
        (Input::Person(request), _) => of_request(request),
        _ => None,
    }
}

fn of_request(request: &Request) -> Option<StoryEvent> {
    let command = match request {
        Request::Cancel => "cancel",
        Request::Take { .. } => "take",
        Request::Reset { fresh: true, .. } => StoryEvent::FRESH_RESET,
        Request::Reset { .. } => StoryEvent::RESET,
        Request::Accept { force: true, .. } => "accept --force",
        Request::Accept { .. } => "accept",
        Request::Investigate => "investigate",
        Request::Adopt => "adopt",
        Request::MarkDone => "archive --done",
        Request::Revert { .. } => StoryEvent::REVERT,
        Request::Start | Request::Resume | Request::Tell(_) => return None,
    };
    let message = match request {
        // The message is kept whole, because later sessions get it from the story.
        Request::Reset { message, .. } => message.clone(),
        _ => None,
    };
    Some(StoryEvent::Steered { command: command.to_owned(), message })
}

/// Adds a transition to the story. `job` is what became of `before`, and `input` is from
/// [`of_input`].
pub fn note_story(job: &mut Job, before: &Job, input: Option<StoryEvent>, is_move: bool, at: Time) {
    if let Some(Cause { reason, detail, .. }) = job.work.sent_back.take() {
        let to = job.escalated_to.clone().filter(|_| job.escalated_to != before.escalated_to);
        add(job, StoryEvent::SentBack { reason, detail: abridged(&detail), to }, at);
    }
    match input {
        Some(launched @ StoryEvent::Launched { .. }) => add(job, launched, at),
        Some(steered) if is_move => add(job, steered, at),
        // Importing a backup quarantines jobs, and must not change their stories.
        None if job.status == Status::Quarantined => {}
        // Becoming `running` is not recorded, because the launch that follows says as much.
        None if job.status != before.status && !job.status.is_active() => {
            // Leave out the repair command, which is only valid until the job moves again.
            let repair = job.repair().map(|command| format!(": {command}")).unwrap_or_default();
            let detail =
                job.error.as_deref().map(|error| abridged(error.trim_end_matches(&*repair)));
            let (status, reason) = (job.status, job.reason.clone());
            add(job, StoryEvent::Became { status, reason, detail }, at);
        }
        _ => {}
    }
}

/// Appends an event. A full story drops its oldest entry, but keeps a person's messages longest.
fn add(job: &mut Job, event: StoryEvent, at: Time) {
    if job.story.len() >= MOST_CHAPTERS {
        let is_said =
            |it: &StoryEntry| matches!(it.event, StoryEvent::Steered { message: Some(_), .. });
        job.story.remove(job.story.iter().position(|it| !is_said(it)).unwrap_or(0));
    }
    job.story.push(StoryEntry { at, event });
}

fn abridged(text: &str) -> String {
    abridge(text, LONGEST_TEXT)
}

/// Adds the activity of the job's stage to its timeline.
pub fn note_activity(job: &mut Job, at: Time) {
    let activity = match job.status.is_active() {
        true => job.activity(),
        false => waits_for(job.status, job.reason.as_ref()),
    };
    job.begin_activity(activity, at);
}

/// What a job that is not running waits for.
pub fn waits_for(status: Status, reason: Option<&Reason>) -> Activity {
    use Reason::{DailyUsd, Overage, Probe, RateLimited, UsageShare};
    match reason.filter(|_| status == Status::Pending) {
        _ if status.is_parked() => Activity::Person,
        Some(RateLimited | UsageShare | Overage | DailyUsd | Probe) => Activity::Limit,
        Some(reason) if needs_person(reason) => Activity::Person,
        _ => Activity::Other,
    }
}

/// Records any check result in `outcome`. Call it before the job changes stage.
pub fn note_evidence(job: &mut Job, outcome: &StepOutcome, at: Time) {
    let (commit, results) = match (job.stage(), outcome) {
        (Stage::Rebase { .. }, StepOutcome::Rebased { tip, scan, .. }) => {
            // Waived leaks are recorded too, so that the row says what was landed.
            let Some(why) = scan.objection(&[]) else { return };
            (Some(tip), vec![(Check::Diff, CheckResult::Failed, why.detail)])
        }
        (Stage::Check { candidate, .. }, StepOutcome::Ran(red)) => {
            (Some(&candidate.tip), vec![of_gate(job, red.as_ref())])
        }
        (Stage::CheckInPlace(_), StepOutcome::Ran(red)) => {
            let detail = "outside git, only the gate ran".to_owned();
            let unread = job.workspace().fork().is_none().then_some((
                Check::Diff,
                CheckResult::NotRun,
                detail,
            ));
            (None, unread.into_iter().chain([of_gate(job, red.as_ref())]).collect())
        }
        (Stage::ExamineInPlace { work, .. }, StepOutcome::Examined(found)) => {
            (Some(&work.to), of_examination(found))
        }
        (Stage::Examine { candidate, .. }, StepOutcome::Examined(found)) => {
            (Some(&candidate.tip), of_examination(found))
        }
        (
            Stage::Agent(Launch { purpose: Purpose::Review(review), .. }),
            StepOutcome::Ended(ended),
        ) => {
            let Some((result, words)) = review::evidence(job, ended) else { return };
            (Some(&review.work.to), vec![(Check::Review, result, words)])
        }
        _ => return,
    };
    let commit = commit.cloned();
    if let StepOutcome::Examined(found) = outcome {
        job.tested = found.tested();
        scrutiny::leave_note(job, found);
    }
    for (check, result, detail) in results {
        job.evidence.retain(|earlier| earlier.check != check);
        job.evidence.push(Evidence { check, commit: commit.clone(), result, at, detail });
    }
    job.evidence.sort_by_key(|evidence| evidence.check);
}

/// Clears the evidence for new work. A reviewer's rejection is kept, because it forces another
/// review.
pub fn clear_evidence(job: &mut Job) {
    job.evidence.retain(is_rejection);
    job.tested = None;
}

pub fn is_rejection(evidence: &Evidence) -> bool {
    evidence.check == Check::Review && evidence.result != CheckResult::Passed
}

/// A green run after a red one of the same commit shows the gate to be flaky. A later rebase doesn't
/// erase that.
fn of_gate(job: &Job, red: Option<&CommandFailure>) -> (Check, CheckResult, String) {
    let earlier = job.evidence.iter().find(|evidence| evidence.check == Check::Gate);
    let flake =
        earlier.filter(|gate| job.work.gate_reruns > 0 || gate.result == CheckResult::Flaky);
    match (red, flake) {
        (Some(red), _) => (Check::Gate, CheckResult::Failed, red.sentence()),
        (None, Some(flake)) => (Check::Gate, CheckResult::Flaky, flake.detail.clone()),
        (None, None) => (Check::Gate, CheckResult::Passed, String::new()),
    }
}

fn of_examination(found: &Examination) -> Vec<(Check, CheckResult, String)> {
    let mut flags = found.all_places();
    flags.extend(found.leak.as_ref().map(|why| &*why.detail));
    let mut results = vec![match flags[..] {
        [] => (Check::Diff, CheckResult::Passed, String::new()),
        _ => (Check::Diff, CheckResult::Failed, list(&flags)),
    }];
    if let Some(BaseTests { files, red }) = &found.base_tests {
        let result = match red {
            None => CheckResult::Passed,
            Some(_) if found.is_declared => CheckResult::Declared,
            Some(_) => CheckResult::Failed,
        };
        results.push((Check::BaseTests, result, list(files)));
    }
    let shown = |fail| if fail { CheckResult::Passed } else { CheckResult::Inconclusive };
    let new_tests = found.new_tests_fail_on_base.map(shown);
    results.extend(new_tests.map(|result| (Check::NewTests, result, String::new())));
    if let Some(Testing { tested, detail }) = &found.testing {
        let result = tested.map_or(CheckResult::NotRun, |it| shown(it == Tested::Yes));
        results.push((Check::Tested, result, detail.clone()));
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_story_is_bounded_and_keeps_the_persons_words_and_the_end_of_a_long_text() {
        let mut job = Job::default();
        let said = StoryEvent::Steered { command: "reset".into(), message: Some("cents".into()) };
        add(&mut job, said.clone(), Time::now());
        (0..300).for_each(|_| add(&mut job, StoryEvent::Unknown, Time::now()));
        assert_eq!((job.story.len(), &job.story[0].event), (MOST_CHAPTERS, &said));

        let short = abridged(&format!("first {} last", "é".repeat(9000)));
        assert!(short.starts_with("first é") && short.ends_with("é last") && short.contains('…'));
        assert_eq!(short.chars().count(), LONGEST_TEXT);
    }
}
