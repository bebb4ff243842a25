//! What is done in each stage of a job. A step does I/O and reports; it decides nothing.
//!
//! Every step can be taken twice, since a supervisor may die before its report is stored.

mod agent;
mod back_off;
pub mod base;
mod brief;
mod check;
mod checkout;
mod collect;
mod dispatch;
mod findings;
mod handover;
mod land;
mod line;
mod prepare;
mod report;
mod run;
mod stack;
mod stop;
mod tally;

pub use dispatch::{take, trouble};
pub use run::{Run, Stored, Told};
pub use stop::{stop, stop_unsupervised};
