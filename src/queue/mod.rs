//! Creates, finds and moves jobs.

pub mod create;
pub mod edit;
pub mod events;
pub mod import;
pub mod list;
pub mod names;
pub mod reap;
pub mod settle;
pub mod steer;
pub mod sync;
pub mod tick;
