//! The job and the other records that the store keeps and the stream carries.

mod approval;
mod event;
mod evidence;
mod interrupt;
mod json;
mod launch;
mod machine;
mod name;
mod reason;
mod record;
mod site;
mod stage;
mod status;
mod work;

pub use approval::{
    Approval, Approver, BuiltOn, Candidate, Cleared, Completion, Landing, Leak, Route, Scan,
    Uncleared,
};
pub use event::{Chapter, Event, EventKind, Happening};
pub use evidence::{BaseTests, Check, Evidence, Examination, Fault, Red, Showing};
pub use interrupt::{Halt, Interrupt, Step};
pub use json::{Row, word};
pub use launch::{
    AgentOutcome, Annotation, AnnotationKind, Classification, Ending, Launch, Opening, Outcome,
    Parked, Purpose, Review, Stop, Terms, Verdict,
};
pub use machine::{
    FailureStreak, Health, Machine, Pause, RedBase, ScopedPause, Stoppage, Usage, Window,
};
pub use name::{Commit, JobId, Range, RunId, SessionId, Slug};
pub use reason::{Hold, Reason, Scope, Why};
pub use record::{Gate, Job, Message};
pub use site::{Below, InPlace, Installed, Room, Site, Stamps};
pub use stage::{CollectCause, End, Goal, LinePart, Order, ResumePoint, Stage};
pub use status::{Next, Phase, Status};
pub use work::{Grants, Refund, Runtime, TaskVersion, Work};
