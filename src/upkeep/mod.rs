//! What each tick puts right: rows that lag their files, lost supervisors, merges by hand.

mod bases;
mod excuse;
mod foreign;
pub mod reap;
mod reread;
mod settle;
mod stacks;
mod strays;
pub mod sync;
