//! The state that every job on this machine shares: pauses, usage limits, spending and red bases.

pub mod base_health;
pub mod failure_streak;
pub mod usage;
