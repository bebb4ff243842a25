//! What a project remembers: its jobs, its commits and its prompts, looked up by file and by word.
//!
//! The job rows, the repository and the journal are the truth. Each has an index that a reader
//! brings up to date, so nothing is done when a job ends or a tick passes.

mod changes;
mod commits;
mod context;
mod files;
mod index;
mod item;
mod jobs;
mod join;
mod keys;
mod prompts;
mod subject;
mod summary;

pub use context::{MAX_BYTES, Query, context, for_agent};
pub use item::{Item, within};
pub use join::{all, load};
pub use prompts::refresh as index_prompts;
