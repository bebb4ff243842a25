//! What is wrong with a range of commits, as far as reading it can show.
//!
//! Only `read` and `survey` talk to git. Each rule is two pure functions: `scan` notes what one version of a
//! file holds, and `judge` compares the notes from before and after. Notes are compared across the
//! whole diff, so what only moves from one file to another is never a finding.

mod finding;
mod markers;
mod parts;
mod paths;
mod read;
mod runner;
mod secrets;
mod signs;
mod suite;
mod survey;
#[cfg(test)]
mod tests;
mod weakened;

pub use finding::{Finding, Rule};
pub use paths::{TestPaths, is_env_name};
pub use read::findings;
pub use secrets::holds_secret;
pub use survey::{Undo, survey};
