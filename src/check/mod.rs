//! What is wrong with a range of commits, as far as reading it can show.
//!
//! Only `read` talks to git. Each rule is two pure functions: `scan` notes what one version of a
//! file holds, and `judge` compares the notes from before and after. Notes are compared across the
//! whole diff, so what only moves from one file to another is never a finding.

mod code;
mod finding;
mod markers;
mod paths;
mod read;
mod runner;
mod secrets;
mod suite;
#[cfg(test)]
mod tests;
mod weakened;

pub use finding::{Finding, Rule};
pub use paths::TestPaths;
#[allow(unused_imports)]
pub use read::{findings, leaks};
