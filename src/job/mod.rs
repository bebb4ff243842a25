//! The job and the other records that the store keeps and the stream carries.

mod approval;
mod event;
mod evidence;
mod interrupt;
mod json;
mod launch;
mod ledger;
mod machine;
mod name;
mod pull_request;
mod reason;
mod record;
mod review;
mod scheduler_state;
mod stage;
mod status;
mod workspace;

pub use approval::{
    Approval, Approver, BuiltOn, Candidate, Cleared, Completion, Landing, Leak, Route, Scan,
    Uncleared,
};
pub use event::{Event, EventKind, StoryEntry, StoryEvent};
pub use evidence::{
    BaseTests, Check, CheckResult, CommandFailure, Denial, Evidence, Examination, Fault, Flag,
    SignKind, Tested, Testing,
};
pub use interrupt::{Halt, Interrupt, StepResult};
pub use json::{Row, word};
pub use launch::{
    AgentOutcome, Annotation, AnnotationKind, Classification, Launch, LaunchSummary, Outcome,
    Parked, Purpose, ReportedSettings, RequiredSettings, Review, Stop, Verdict,
};
pub use ledger::{Activity, ActivityChange, LaunchRecord, TimeSpent, round_seconds, sent_back_for};
pub use machine::{
    FailureStreak, Health, Machine, Pause, RedBase, ScopedPause, StoredHold, Usage, Window,
};
pub use name::{Commit, JobId, Range, RunId, SessionId, Slug};
pub use pull_request::{ForgeState, PullRequest, RequestState};
pub use reason::{Cause, Hold, Reason, Scope};
pub use record::{Gate, Job, Message};
pub use review::{Criterion, CriterionResult, Rejection};
pub use scheduler_state::{Grants, Refund, Runtime, SchedulerState, Shown, TaskVersion, Turn};
pub use stage::{CollectCause, FinalStatus, Goal, LineRole, ResumePoint, Stage, StopRequest};
pub use status::{Next, Phase, Status};
pub use workspace::{BASE_ROOM, Below, InPlace, REVIEW_COPY, Room, Stamps, Workspace};
