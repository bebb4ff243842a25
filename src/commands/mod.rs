//! What a person asks of a job, or of the whole queue.
//!
//! Each command finds out what it must from git, and then makes one write under the store's lock. A
//! running job is stopped by changing its row: its supervisor sees that, and ends its processes.

mod accept;
mod archive;
mod ask;
mod dependents;
pub mod edit;
mod editor;
mod first;
mod pause;
mod reset;
mod reversal;
mod revert;
mod stop;

pub use accept::accept;
pub use archive::{archive, mark_done, mark_read};
pub use ask::ask;
pub use dependents::name_those_held_up;
pub use first::first;
pub use pause::{name_pauses, pause, pause_some, resume, resume_some, scope_of};
pub use reset::reset;
pub use revert::revert;
pub use stop::{take, wait_until_stopped};
