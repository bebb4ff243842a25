//! A job's life as one state machine. Pure: the time and every fact are passed in.
//!
//! [`advance`] is the only code that changes a job's stage. Steps, the tick and a person's commands
//! each tell it what happened, and store what it returns.

mod acceptance;
pub mod accounts;
mod advance;
mod after_run;
mod blame;
mod escalation;
mod forge_news;
mod input;
mod journal;
mod landing;
mod moves;
mod notices;
mod outcomes;
mod requests;
mod review;
mod scrutiny;
#[cfg(test)]
mod tests;

pub use acceptance::{check_as_shown, check_may_reverse};
pub use advance::{Observation, Transition, advance, observe};
pub use after_run::is_false_start;
pub use blame::should_retry_gate;
pub use escalation::step_for;
pub use forge_news::hears_members;
pub use input::{
    ForgeNews, Input, LaunchResult, Notice, Request, Rules, StepOutcome, WorkspaceState,
};
pub use journal::waits_for;
pub use landing::{lands_automatically, waits_for_review};
pub use moves::{no_attempt_left, quotes_person};
pub use notices::is_refundable;
pub use requests::{check_stopped, refuse};
pub use scrutiny::is_mutated_first;
