//! The keeper: a small parent for each agent, gate and set-up command.
//!
//! It keeps track of everything that its child starts, in whatever session, and when the child ends
//! it ends them all. It writes how the child ended to a file, so the outcome
//! doesn't depend on who is left to `wait` for it. TERM tells it to end the whole tree.
//!
//! It also ends a child that floods its log or eats the disk, since it is there when no supervisor
//! is. Output passes through it only to be masked; otherwise it just looks at the file's size.
//!
//! Its command line is `sm-keeper tied|free RECORD LOG_MB MIN_DISK_MB PROGRAM [ARGUMENT...]`.

mod bounds;
mod family;
mod filter;
mod handle;
mod inside;
mod journal;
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
