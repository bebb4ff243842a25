//! Writes a job's story as it goes.

use super::{Input, Request, StepOutcome};
use crate::job::{Chapter, Happening, Job, Purpose, Stage, Status, Why};
use crate::util::text::clip;
use crate::util::time::Time;

const MOST_CHAPTERS: usize = 100;
/// The most characters of one text in a story. The launch's `.prompt` file has all of it.
const LONGEST_TEXT: usize = 2000;

/// The story event for `input`, if the input itself is worth recording.
pub fn of_input(job: &Job, input: &Input) -> Option<Happening> {
    match (input, job.stage()) {
        (Input::Step(StepOutcome::Briefed { launch, .. }, _), Stage::Brief(purpose)) => {
            let is_work = *purpose == Purpose::Work;
            let messages = job.unread_messages().map(|message| &*message.text);
            let told: Vec<_> = job.work.feedback.as_deref().into_iter().chain(messages).collect();
            Some(Happening::Launched {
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

fn of_request(request: &Request) -> Option<Happening> {
    let command = match request {
        Request::Cancel => "cancel",
        Request::Take { .. } => "take",
        Request::Reset { fresh: true, .. } => Happening::FRESH_RESET,
        Request::Reset { .. } => "reset",
        Request::Accept { force: true, .. } => "accept --force",
        Request::Accept { .. } => "accept",
        Request::Investigate => "investigate",
        Request::Adopt => "adopt",
        Request::MarkDone => "archive --done",
        Request::Revert { .. } => Happening::REVERT,
        Request::Start | Request::Resume | Request::Tell(_) => return None,
    };
    let message = match request {
        // The message is kept whole, because later sessions get it from the story.
        Request::Reset { message, .. } => message.clone(),
        _ => None,
    };
    Some(Happening::Steered { command: command.to_owned(), message })
}

/// Adds a transition to the story. `job` is what became of `before`, and `input` is from
/// [`of_input`].
pub fn record(job: &mut Job, before: &Job, input: Option<Happening>, is_move: bool, at: Time) {
    if let Some(Why { reason, detail, .. }) = job.work.sent_back.take() {
        add(job, Happening::SentBack { reason, detail: abridged(&detail) }, at);
    }
    match input {
        Some(launched @ Happening::Launched { .. }) => add(job, launched, at),
        Some(steered) if is_move => add(job, steered, at),
        // Importing a backup quarantines jobs, and must not change their stories.
        None if job.status == Status::Quarantined => {}
        // Becoming `running` is not recorded, because the launch that follows says as much.
        None if job.status != before.status && !job.status.is_active() => {
            // Leave out the repair command, which is only valid until the job moves again.
            let repair = job.repair().map(|command| format!(": {command}")).unwrap_or_default();
            let detail =
                job.error.as_deref().map(|error| abridged(error.trim_end_matches(&*repair)));
            add(
                job,
                Happening::Became { status: job.status, reason: job.reason.clone(), detail },
                at,
            );
        }
        _ => {}
    }
}

/// Appends an event. A full story drops its oldest entry, but keeps a person's messages longest.
fn add(job: &mut Job, event: Happening, at: Time) {
    if job.story.len() >= MOST_CHAPTERS {
        let is_said =
            |it: &Chapter| matches!(it.event, Happening::Steered { message: Some(_), .. });
        job.story.remove(job.story.iter().position(|it| !is_said(it)).unwrap_or(0));
    }
    job.story.push(Chapter { at, event });
}

/// Cuts out the middle of a long text. The end is kept because that is where a gate says why it
/// failed.
fn abridged(text: &str) -> String {
    let length = text.chars().count();
    if length <= LONGEST_TEXT {
        return text.to_owned();
    }
    let start = LONGEST_TEXT / 3;
    let end: String = text.chars().skip(length - (LONGEST_TEXT - start)).collect();
    clip(text, start).into_owned() + &end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_story_is_bounded_and_keeps_the_persons_words_and_the_end_of_a_long_text() {
        let mut job = Job::default();
        let said = Happening::Steered { command: "reset".into(), message: Some("cents".into()) };
        add(&mut job, said.clone(), Time::now());
        (0..300).for_each(|_| add(&mut job, Happening::Unknown, Time::now()));
        assert_eq!((job.story.len(), &job.story[0].event), (MOST_CHAPTERS, &said));

        let short = abridged(&format!("first {} last", "é".repeat(9000)));
        assert!(short.starts_with("first é") && short.ends_with("é last") && short.contains('…'));
        assert_eq!(short.chars().count(), LONGEST_TEXT);
    }
}
