//! The job and the other records that the store keeps and the stream carries.

mod approval;
mod classification;
mod event;
mod evidence;
mod interrupt;
mod json;
mod launch;
mod machine;
mod name;
mod reason;
mod record;
mod row;
mod scan;
mod site;
mod stage;
mod stage_from_row;
mod status;
mod story;
mod work;

pub use approval::{
    Approval, Approver, BuiltOn, Candidate, Cleared, Completion, Landing, Route, Uncleared,
};
pub use classification::{Annotation, AnnotationKind, Classification, Opening, Outcome, Verdict};
pub use event::{Event, EventKind};
pub use evidence::{BaseTests, Check, Evidence, Examination, Fault, Red, Showing};
pub use interrupt::{Halt, Interrupt, Step};
pub use json::word;
pub use launch::{AgentOutcome, Ending, Launch, Parked, Purpose, Review, Stop, Terms};
pub use machine::{
    FailureStreak, Health, Machine, Pause, RedBase, ScopedPause, Stoppage, Usage, Window,
};
pub use name::{Commit, JobId, Range, RunId, SessionId, Slug};
pub use reason::{Hold, Reason, Scope, Why};
pub use record::{Gate, Job, Message};
pub use row::Row;
pub use scan::{Leak, Scan};
pub use site::{Below, InPlace, Installed, Room, Site, Stamps};
pub use stage::{CollectCause, End, Goal, LinePart, Order, ResumePoint, Stage};
pub use status::{Next, Phase, Status};
pub use story::{Chapter, Happening};
pub use work::{Grants, Refund, Runtime, TaskVersion, Work};
