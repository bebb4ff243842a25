//! Reads plans that other tools wrote, as specs.
//!
//! Each format's reader returns a [`Plan`] with the items as the file has them. Filtering,
//! dependencies and the wording of specs are shared by all formats.

mod backlog;
mod cancelled;
mod checklist;
mod fields;
mod format;
mod github;
mod json;
mod keys;
mod link;
mod markdown;
mod named_files;
mod numbered;
mod outline;
mod plan;
mod prompt_queue;
mod proposal;
mod ralph;
mod ralphex;
mod spec_kit;
mod specs;
mod taskmaster;
mod unclaimed;
mod validation;

pub use format::{Format, read, recognise};
pub use plan::{Source, State};
pub use proposal::{in_order, proposed};
pub use specs::{Setting, specs};

#[cfg(test)]
mod tests;
