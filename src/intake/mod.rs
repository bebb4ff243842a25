//! How jobs come into the store: from a task, from a plan or a goal, or from another queue.

pub mod create;
pub mod import;
pub mod plans;
pub mod propose;
