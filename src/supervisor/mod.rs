//! The supervisor: one detached process that takes one job from its claim to its end.
//!
//! It holds the run's lock throughout, so the run is alive exactly while the kernel says so. It
//! stores each stage before it takes that stage's step, and every step can be taken twice. So one
//! that takes over from a dead supervisor just runs the stored stage.

mod claim;
pub mod digest;
mod drive;
mod notify;
mod process;
pub mod recheck;

pub use process::{NAME, main, start_or_say};
