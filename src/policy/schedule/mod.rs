//! Which jobs may start. Pure: the time and every fact about the machine are passed in.

pub mod admit;
pub mod backoff;
pub mod choice;
pub mod dependencies;
pub mod holds;
pub mod ladder;
pub mod pick;
pub mod place;
pub mod turns;
