//! Reading the queue: its jobs with their holds, a job by its name, and its events.

pub mod events;
pub mod filter;
pub mod kin;
pub mod list;
pub mod names;
