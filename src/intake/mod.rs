//! How jobs come into the store: from a task, or from another queue.

pub mod create;
pub mod import;
