//! A job's life as one state machine. Pure: the time and every fact are passed in.
//!
//! [`advance`] is the only code that changes a job's stage. Steps, the queue's upkeep and a person's
//! commands each tell it what happened, and store what it returns.

pub mod accounts;
mod advance;
mod after_run;
mod evidence;
mod feedback;
mod input;
mod landing;
mod moves;
mod notices;
mod reports;
mod requests;
mod review;
mod scrutiny;
#[cfg(test)]
mod tests;

pub use advance::{Transition, advance};
pub use input::{
    BaseTests, Ended, Examination, Findings, Input, Notice, Red, Report, Request, Rules,
};
pub use requests::{check_stopped, refuse};
