//! Reading the queue: its jobs with their holds, a job by its name, and its events.

pub mod closure;
pub mod events;
pub mod filter;
pub mod list;
pub mod names;
