//! The tick: running its script, the stages that bring jobs up to date, and draining the queue.
//!
//! Ticks never overlap, and none that is asked for is lost.
//!
//! Asking is setting a flag, then trying the lock. Whoever holds the lock runs the script until the
//! flag stays clear, and looks once more after unlocking. So a script always starts after the last
//! request, and any number of requests during one run collapse into one more. Whoever takes the
//! lock, even for a moment, owes that last look: a request may have taken it for a tick.

pub mod digest;
mod drain;
mod leftover_refs;
pub mod reap;
mod settle;
mod stacks;
mod strays;
pub mod sync;
mod ticker;

pub use drain::drain;
pub use settle::{complete_those_below, keep_own_commits, settle_stacks};
pub use ticker::Ticker;
