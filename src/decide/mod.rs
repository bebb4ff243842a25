//! What happens after a run, and why a job stopped. Pure: every fact is passed in.

pub mod after_run;
pub mod diagnosis;
pub mod ledger;
pub mod remedy;
