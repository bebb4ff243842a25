//! Carries each job from its issue to a merged pull request. This is the only code that has the
//! forge's token, and it runs in no job.
//!
//! `api/` talks to each forge, `policy/forge` decides, and `sync/` acts on jobs that are at rest.

mod api;
mod description;
pub mod issues;
mod remote;
pub mod sync;

pub use api::passes_by_itself;
pub use remote::{Remote, host_of_base};
