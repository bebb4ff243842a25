//! The keeper: a small parent for each agent, gate and set-up command.
//!
//! The keeper tracks every descendant of its child, in any session, and ends them all when the
//! child exits. It records the exit in a file, so the outcome survives a dead supervisor. TERM
//! tells it to end the whole tree.
//!
//! The keeper also ends a child that floods its log or fills the disk, since it is there even when
//! no supervisor is. Output passes through it only if it must be masked.
//!
//! Its command line is `sm-keeper tied|free RECORD LOG_MB MIN_DISK_MB PROGRAM [ARGUMENT...]`.

mod bounds;
mod descendants;
mod filter;
mod handle;
mod inside;
mod record;

pub use bounds::{Bounds, Overrun};
pub use filter::LogMasker;
pub use handle::{Files, Keeper, Life, is_kept_from};
pub use inside::run;
pub use record::{Exit, NAME, Record};

// FOLLOW-UP: call `keeper::run::<Masker>()` in cli/shared.rs, and delete this upward import.
pub fn main() -> std::process::ExitCode {
    run::<crate::agent::transcript::Masker>()
}
