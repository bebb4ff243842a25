//! Summarises a job for the project's memory.

use serde::{Deserialize, Serialize};

use crate::job::{Happening, Job, Reason, Status};
use crate::util::time::Time;
use crate::util::{fence, mask, text};

const MAX_LESSONS: usize = 6;
/// The longest stored text, in characters.
const MAX_TEXT_LENGTH: usize = 240;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    pub slug: String,
    pub ts: Time,
    pub title: String,
    pub goal: String,
    pub status: Status,
    pub reason: Option<Reason>,
    /// The files that the job's commits changed, whether or not they landed.
    pub changed: Vec<String>,
    /// The files that the job's task lists.
    pub listed: Vec<String>,
    pub lessons: Vec<Lesson>,
    pub reverts: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    /// `person`, `note`, or the reason for which the work was refused or taken back.
    pub from: String,
    pub text: String,
}

impl JobSummary {
    /// Summarises a job, leaving its file lists empty. `None` if the job has not ended and has no
    /// lessons.
    pub fn of(job: &Job) -> Option<JobSummary> {
        let lessons = lessons(job);
        // A job that was dropped before it ran may be a rejected draft with untrusted text, so skip
        // it.
        let is_untried =
            matches!(job.status, Status::Cancelled | Status::Skipped) && job.run_id.is_none();
        let has_ended = (job.status.is_finished() || job.status.is_parked()) && !is_untried;
        if !has_ended && lessons.is_empty() {
            return None;
        }
        let last_heard = job.story.last().map(|chapter| chapter.at);
        Some(JobSummary {
            slug: job.slug.to_string(),
            ts: job
                .finished_at
                .or(last_heard)
                .or(job.queued_at)
                .unwrap_or(Time(Default::default())),
            title: excerpt(job.title()),
            goal: String::new(),
            status: job.status,
            reason: job.reason.clone(),
            changed: Vec::new(),
            listed: Vec::new(),
            lessons,
            reverts: job.reverts.as_ref().map(ToString::to_string),
        })
    }

    /// `completed (landed)`
    pub fn ending(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})"));
        format!("{}{}", self.status, reason.unwrap_or_default())
    }
}

/// Masks secrets, and shortens the text to one line.
pub fn excerpt(said: &str) -> String {
    text::clip(&text::one_line(&mask::secrets(said)), MAX_TEXT_LENGTH).into_owned()
}

/// A job's lessons: a revert and the user's messages first, then the rest, newest first.
fn lessons(job: &Job) -> Vec<Lesson> {
    let lesson =
        |from: &dyn ToString, said: &str| Lesson { from: from.to_string(), text: excerpt(said) };
    let mut first: Vec<_> = job.messages.iter().map(|it| lesson(&"person", &it.text)).collect();
    let mut rest: Vec<_> = job.notes.iter().map(|note| lesson(&"note", note)).collect();
    let mut was_gate_red = false;
    for chapter in &job.story {
        match &chapter.event {
            Happening::Steered { message: Some(said), .. } => first.push(lesson(&"person", said)),
            Happening::SentBack { reason, detail }
            | Happening::Became { reason: Some(reason), detail: Some(detail), .. }
                if is_about_the_work(reason) =>
            {
                was_gate_red = *reason == Reason::GateRed;
                rest.push(lesson(reason, detail));
            }
            Happening::Launched { told: Some(told), .. } if std::mem::take(&mut was_gate_red) => {
                rest.extend(end_of_output(told).map(|end| lesson(&"gate_output", &end)));
            }
            _ => {}
        }
    }
    match (&job.reason, job.error.as_deref().unwrap_or_default()) {
        (Some(reason @ Reason::Reverted), error) => first.push(lesson(reason, error)),
        (Some(reason), error) if is_about_the_work(reason) => rest.push(lesson(reason, error)),
        _ => {}
    }
    let mut lessons: Vec<Lesson> = Vec::new();
    for lesson in first.into_iter().rev().chain(rest.into_iter().rev()) {
        let is_told = lessons.iter().any(|it| it.text == lesson.text);
        if !lesson.text.is_empty() && !is_told && lessons.len() < MAX_LESSONS {
            lessons.push(lesson);
        }
    }
    lessons
}

/// Whether a reason concerns the code. A usage limit, an outage or a busy base does not.
fn is_about_the_work(reason: &Reason) -> bool {
    use Reason::*;
    matches!(
        reason,
        GateRed
            | GateBroken
            | MergeConflict
            | ConflictMarkers
            | SecretCommitted
            | TestsWeakened
            | ReviewRejected
            | ArtifactMissing
            | AgentFail
            | Question
            | SilentNoOp
            | MaxTurns
            | JobTime
            | JobUsd
    )
}

/// The end of the gate's output, taken from the code block in the feedback to the agent.
fn end_of_output(told: &str) -> Option<String> {
    let output = text::one_line(&mask::secrets(fence::blocks(told).first()?));
    let cut = output.chars().count().saturating_sub(MAX_TEXT_LENGTH);
    Some(output.chars().skip(cut).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn lessons_of(row: Value) -> Option<Vec<String>> {
        let summary = JobSummary::of(&serde_json::from_value(row).unwrap())?;
        Some(summary.lessons.iter().map(|it| format!("{}: {}", it.from, it.text)).collect())
    }

    #[test]
    fn a_job_teaches_what_was_said_of_its_work_once_and_nothing_of_outages() {
        let at = "2026-01-01T00:00:00Z";
        let story = json!([
            {"at": at, "event": "sent_back", "reason": "gate_red", "detail": "make failed"},
            {"at": at, "event": "launched", "purpose": "work", "log": "l", "told": "No:\n\n```\n1 != 2\n```"},
            {"at": at, "event": "became", "status": "pending", "reason": "rate_limited", "detail": "wait"},
            {"at": at, "event": "became", "status": "needs_review", "reason": "gate_red", "detail": "make failed"},
            {"at": at, "event": "steered", "command": "reset", "message": "use\ncents, token=abc"},
        ]);
        let row = json!({"slug": "a", "status": "cancelled", "reason": "reverted", "error": "b undoes it", "story": story});
        let wanted = [
            "reverted: b undoes it",
            "person: use cents, token=[masked]",
            "gate_red: make failed",
            "gate_output: 1 != 2",
        ];
        assert_eq!(lessons_of(row).unwrap(), wanted);
        assert_eq!(lessons_of(json!({"slug": "a", "status": "pending"})), None);
        assert_eq!(lessons_of(json!({"slug": "draft", "status": "cancelled"})), None);
    }
}
