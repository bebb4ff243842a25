//! The `status`, `next` and `runtime.phase` of a row, which show the job's stage to scripts.
//!
//! They also give a stage to a row that does not spell one out: a job at rest, whose status and
//! reason say it all, a row from another scheduler, or a row whose status a person has edited.

use serde::{Deserialize, Deserializer, Serialize};

use super::{
    Approval, Approver, Cause, FinalStatus, Job, Parked, Purpose, Reason, ResumePoint, Room, Slug,
    Stage, StopRequest, Workspace, word,
};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    derive_more::Display,
)]
#[display("{}", word(self))]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    /// A supervisor has the job, or had it and died.
    pub fn is_active(self) -> bool {
        matches!(self, Status::Running | Status::Investigating)
    }

    /// The job has stopped short of landing, and waits for a person.
    pub fn is_parked(self) -> bool {
        matches!(self, Status::NeedsReview | Status::Failed)
    }

    /// The job is finished or parked, so the scheduler will not move it.
    pub fn has_stopped(self) -> bool {
        self.is_finished() || self.is_parked()
    }

    /// The job needs nothing more, from the scheduler or from a person.
    pub fn is_finished(self) -> bool {
        matches!(self, Status::Completed | Status::Failed | Status::Skipped | Status::Cancelled)
    }
}

/// What a job's next run does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Next {
    Agent,
    Land,
    Investigate,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Prepare,
    Agent,
    Rebase,
    Gate,
    Review,
    Land,
    Cleanup,
    /// A phase of another scheduler.
    #[serde(other)]
    Unknown,
}

impl<'de> Deserialize<'de> for Job {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Job, D::Error> {
        Job::deserialize(input).map(Job::with_its_stage)
    }
}

impl Job {
    /// A job that has nothing but a name and a status.
    pub fn new(slug: Slug, status: Status) -> Job {
        Job { slug, status, ..Job::default() }.with_its_stage()
    }

    fn with_its_stage(mut self) -> Job {
        let stage = self.stage();
        let is_consistent = self.status == stage.status()
            && (self.status.is_active() || self.reason == stage.why().map(|why| why.reason))
            && (self.status != Status::Pending || self.next == stage.next())
            && self.worktree.as_ref()
                == self.workspace().room().and_then(|room| room.path.as_ref());
        if !is_consistent {
            self.take_stage_from_row();
        }
        self
    }

    pub fn take_stage_from_row(&mut self) {
        self.work.stage = self.stage_of_row();
        // A worktree that the row names may hold work, whatever else is known of it.
        match (&mut self.work.workspace, self.worktree.clone()) {
            (Workspace::Room(room), path) => room.path = path,
            (workspace, path @ Some(_)) => {
                *workspace = Workspace::Room(Room { path, ..Room::default() })
            }
            (_, None) => {}
        }
    }

    fn stage_of_row(&self) -> Stage {
        let with_error =
            |reason: Reason| Cause::new(reason, self.error.clone().unwrap_or_default());
        let why = self.reason.clone().map(with_error);
        let stopping = |order| Stage::Stopping { order, launch: None, restore: None };
        match self.status {
            Status::Quarantined => Stage::Quarantined { resume_point: self.resume_point(), why },
            Status::Pending => Stage::queued(self.resume_point(), why),
            Status::Running | Status::Investigating => self.resume_point().stage(),
            Status::NeedsReview if self.runtime.is_some() => stopping(StopRequest::Take),
            Status::Cancelled if self.runtime.is_some() => stopping(StopRequest::Cancel),
            Status::NeedsReview => Stage::Parked(Parked { has_work: true, why }),
            Status::Failed => Stage::Parked(Parked { has_work: false, why }),
            Status::Completed => Stage::Done { end: FinalStatus::Completed, why },
            Status::Cancelled => Stage::Done { end: FinalStatus::Cancelled, why },
            Status::Skipped => Stage::Done { end: FinalStatus::Skipped, why },
        }
    }

    fn resume_point(&self) -> ResumePoint {
        match self.next() {
            Next::Land => ResumePoint::to_land(Approval::new(Approver::Agent)),
            Next::Agent if self.status != Status::Investigating => ResumePoint::default(),
            Next::Agent | Next::Investigate => {
                let parked = Parked { has_work: self.worktree.is_some(), why: None };
                let purpose = Purpose::Investigate { parked, log: self.log.clone() };
                ResumePoint::to_launch(purpose)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_that_was_changed_by_hand_wins() {
        let row = json!({"slug": "a", "status": "pending", "work": {"stage": {"prepare": {"launch": "work"}}}});
        assert_eq!(*serde_json::from_value::<Job>(row).unwrap().stage(), Stage::default());
    }
}
