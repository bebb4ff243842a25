//! Which jobs may start. Pure: the time and every fact about the machine are passed in.

pub mod admit;
pub mod alike;
pub mod backoff;
pub mod dependencies;
pub mod health;
pub mod holds;
pub mod ledger;
pub mod line;
pub mod pick;
pub mod place;
