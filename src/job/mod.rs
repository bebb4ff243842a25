//! The job and the other records that the store keeps and the stream carries.

mod approval;
mod event;
mod evidence;
mod gate;
mod json;
mod launch;
mod machine;
mod name;
mod reason;
mod record;
mod row;
mod site;
mod stage;
mod status;
mod upgrade;
mod work;

pub use approval::{Approval, Approver, Candidate, Cleared, Completion, Landing, Route};
pub use event::{Event, EventKind};
pub use evidence::{Check, Evidence, Showing};
pub use gate::Gate;
pub use json::word;
pub use launch::{Ending, Launch, Parked, Purpose, Review, Said, Stop, Terms};
pub use machine::{Machine, Pause, Stoppage, Usage, Window};
pub use name::{Commit, JobId, Range, RunId, SessionId, Slug};
pub use reason::{Hold, Reason, Why};
pub use record::Job;
pub use row::Row;
pub use site::{InPlace, Room, Site, Stamps};
pub use stage::{End, Errand, Goal, Occasion, Order, Stage};
pub use status::{Next, Phase, Status};
pub use work::{Grants, Runtime, Work};
