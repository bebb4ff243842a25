//! What each tick puts right: rows that lag their files, lost supervisors, merges by hand.

pub mod reap;
pub mod settle;
pub mod sync;
