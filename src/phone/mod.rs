//! Sends what needs the person to their phone, and carries out their replies. This is the only code
//! that uses the topic and its token, and it runs in no job.
//!
//! `ntfy.rs` talks to the server, `policy/phone` decides, and `sync.rs` has the order of the steps.

mod news;
mod ntfy;
mod orders;
pub mod sync;

pub use ntfy::Ntfy;
