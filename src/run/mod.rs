//! The supervisor, which takes one job from its claim to its end, and the step for each stage.
//!
//! A step does I/O and reports what it found; it decides nothing. Every step can be taken twice,
//! because a supervisor may die before the result is stored.

mod agent;
pub mod awake;
mod back_off;
pub mod base;
mod brief;
mod check;
mod checkout_changes;
mod claim;
mod collect;
mod dispatch;
mod drive;
mod findings;
mod handover;
mod land;
mod line;
pub mod notify;
mod prepare;
mod process;
pub mod recheck;
mod record_usage;
mod report;
mod stack;
mod stop;
mod supervisor;

pub use dispatch::{take, trouble};
pub use process::{NAME, main, start_or_say};
pub use stop::{stop, stop_unsupervised};
pub use supervisor::{Run, Stored, Told};
