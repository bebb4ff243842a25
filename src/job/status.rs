//! A job's status, and the one table of the moves between statuses.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Event, EventKind, Job, Reason, word};
use crate::base::error::refusal;
use crate::base::text::shell_word;
use crate::base::time::Time;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    Running,
    Investigating,
    NeedsReview,
    Failed,
    Completed,
    Skipped,
    Cancelled,
    Quarantined,
}

impl Status {
    /// It holds a slot.
    pub fn is_active(self) -> bool {
        matches!(self, Status::Running | Status::Investigating)
    }

    /// It has stopped short of landing, and waits for a person.
    pub fn is_parked(self) -> bool {
        matches!(self, Status::NeedsReview | Status::Failed)
    }

    /// Nothing more is expected of it, by the scheduler or of a person.
    pub fn is_finished(self) -> bool {
        matches!(self, Status::Completed | Status::Failed | Status::Skipped | Status::Cancelled)
    }

    /// The least authority that may move a job from this status to `to`, if any may.
    pub fn authority_for(self, to: Status) -> Option<By> {
        use Status::*;
        match (self, to) {
            (Pending, Running | Investigating | Skipped | Completed)
            | (Running | Investigating, Pending | NeedsReview | Failed | Completed)
            | (NeedsReview | Failed, Pending | Completed)
            | (Quarantined, Skipped) => Some(By::Scheduler),

            (Pending | Running | Investigating | NeedsReview | Failed | Quarantined, Cancelled)
            | (Pending | NeedsReview | Failed | Cancelled, NeedsReview)
            | (Pending | Cancelled | Quarantined, Pending)
            | (Cancelled | Quarantined | Skipped, Completed) => Some(By::Person),

            (Completed | Skipped, Pending) | (Completed, Cancelled) => Some(By::Force),

            _ => None,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&word(self))
    }
}

/// Who asks for a move. Each may do all that the one before may.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum By {
    Scheduler,
    Person,
    Force,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub to: Status,
    pub by: By,
    pub reason: Option<Reason>,
    /// The sentence that goes with `reason`, and becomes the row's `error`.
    pub detail: Option<String>,
}

impl Move {
    pub fn new(to: Status, by: By) -> Move {
        Move { to, by, reason: None, detail: None }
    }

    pub fn because(self, reason: Reason) -> Move {
        Move { reason: Some(reason), ..self }
    }

    pub fn saying(self, detail: impl Into<String>) -> Move {
        Move { detail: Some(detail.into()), ..self }
    }
}

impl Job {
    /// Refuses a move that the table doesn't allow.
    pub fn check_move(&self, to: Status, by: By) -> Result<()> {
        let (slug, from) = (shell_word(self.slug.as_str()), self.status);
        let hint = match from.authority_for(to) {
            Some(needed) if needed <= by => return Ok(()),
            Some(By::Force) => "add --force if you mean it".to_owned(),
            _ if from.is_active() => format!("stop it first with `sm-queue cancel {slug}`"),
            _ => format!("see where it stands with `sm-status show {slug}`"),
        };
        Err(refusal(format!("{slug} is {from}, and cannot become {to}"), hint))
    }

    /// Makes a legal move, and returns the event that records it.
    pub fn make_move(&mut self, change: Move, now: Time) -> Result<Event> {
        self.check_move(change.to, change.by)?;
        let from = std::mem::replace(&mut self.status, change.to);
        self.finished_at = (change.to.is_finished() || change.to.is_parked()).then_some(now);
        self.reason = change.reason;
        self.error = change.detail;
        Ok(Event { from: Some(from), ..Event::of_job(EventKind::Status, self, now) })
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    fn least_authority_out_of(from: Status) -> Option<By> {
        let all = Status::value_variants().iter().filter_map(|to| from.authority_for(*to));
        all.reduce(|a, b| if a < b { a } else { b })
    }

    #[test]
    fn only_a_person_revives_a_cancelled_job_and_only_force_a_completed_one() {
        assert_eq!(least_authority_out_of(Status::Cancelled), Some(By::Person));
        assert_eq!(least_authority_out_of(Status::Completed), Some(By::Force));
        assert_eq!(Status::Skipped.authority_for(Status::Pending), Some(By::Force));
    }

    #[test]
    fn every_status_has_a_way_back_to_pending_and_only_pending_starts() {
        for from in Status::value_variants() {
            assert!(from.authority_for(Status::Pending).is_some(), "{from}");
            assert_eq!(from.authority_for(Status::Running).is_some(), *from == Status::Pending);
        }
    }

    #[test]
    fn a_refused_move_changes_nothing() {
        let mut job = Job::new("01-a".parse().unwrap(), Status::Completed);
        let before = job.clone();
        assert!(job.make_move(Move::new(Status::Pending, By::Person), Time::now()).is_err());
        assert_eq!(job, before);
    }
}
