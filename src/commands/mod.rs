//! What a person asks of a job, or of the whole queue.
//!
//! Each command finds out what it must from git, and then makes one write under the store's lock. A
//! running job is stopped by changing its row: its supervisor sees that, and ends its processes.

mod accept;
mod archive;
mod ask;
pub mod edit;
mod editor;
mod pause;
mod reset;
mod revert;
mod stop;

pub use accept::accept;
pub use archive::{archive, mark_done};
pub use ask::ask;
pub use pause::{pause, resume};
pub use reset::reset;
pub use revert::revert;
pub use stop::{take, wait_until_stopped};
