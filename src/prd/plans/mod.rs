//! Plans that other tools wrote, read as specs.
//!
//! Each format's reader gives a [`Plan`] of items as the file has them. What is left out, what
//! waits for what and how a spec is worded are decided once, for all formats.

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
