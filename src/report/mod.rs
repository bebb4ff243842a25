//! What people read: a job's report, the summary, the page, transcripts and diffs.
//!
//! Nothing here changes the queue or asks a model. Text from people and agents is escaped at the
//! last step, by whatever writes the format that it ends up in.

pub mod changes;
pub mod checks;
pub mod conflicts;
pub mod digest;
mod document;
pub mod entry;
mod job;
mod line;
pub mod log;
pub mod margin;
pub mod overview;
pub mod page;
pub mod phrases;
mod review;
mod snags;
pub mod summary;
pub mod table;
pub mod terminal;
pub mod tonight;
pub mod trouble;
pub mod waits;

pub use job::{for_review, of_job, of_log, write_for};
