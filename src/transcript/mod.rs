//! Reads an agent's log and says how the run ended.
//!
//! Every decision rests on a parsed event. Only the CLI's own words (an error result, a synthetic
//! message, a line of stderr) can signal a limit or an error, and only a good result holds a
//! verdict: nothing that a tool prints or the model quotes can do either.

mod annotate;
mod classification;
mod classifier;
pub mod event;
mod failure;
mod field;
mod lines;
mod meter;
mod prices;
mod reset;
#[cfg(test)]
mod tests;
mod verdict;

pub use annotate::{Annotation, AnnotationKind};
pub use classification::{Classification, Outcome, Verdict};
pub use classifier::{Classifier, classify, classify_without_estimate};
pub use event::Opening;
pub use field::Field;
pub use lines::Lines;
