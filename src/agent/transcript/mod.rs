//! Reads an agent's log and says how the run ended.
//!
//! Every decision rests on a parsed event. Only the CLI's own words (an error result, a synthetic
//! message, a line of stderr) can signal a limit or an error, and only the last words of a
//! turn that ended well hold a verdict: nothing that a tool prints or the model quotes can do either.

mod annotate;
pub(super) mod api_error;
mod classifier;
pub mod event;
mod failure;
pub(super) mod field;
mod fingerprint;
mod format;
mod lines;
mod masker;
mod reset;
#[cfg(test)]
mod tests;

pub(super) use annotate::TICK_SIGNS;
pub use classifier::{Classifier, classify, classify_without_estimate};
pub use field::Field;
pub use format::{LogFormat, Meter, parse};
pub use lines::Lines;
pub use masker::Masker;
