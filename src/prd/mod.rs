//! The task file: front matter, then markdown sections.
//!
//! An ambiguous file is refused: anything that could hide a dependency or a gate is a [`Finding`]
//! that [`parse`] turns into an error. Any spec that [`write`] accepts parses back unchanged.

mod entries;
mod file;
mod finding;
mod front;
pub mod gate;
mod gate_fence;
mod heading;
mod keys;
pub mod lint;
mod list;
mod markdown;
pub mod name;
pub mod persona;
pub mod plans;
mod sections;
mod spec;
mod value;
pub mod write;

pub use file::{MAX_BYTES, Prd, decode, parse};
pub use finding::{Finding, Severity};
pub use spec::Spec;

#[cfg(test)]
mod tests;
