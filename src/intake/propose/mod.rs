//! From a goal to specs: an agent proposes them, and our lint sends back what is wrong.
//!
//! The agent reads a copy of the repository, so nothing that it does can reach the person's.

mod check;
mod copy;
mod prompt;
mod rounds;

pub use rounds::{Goal, News, propose};
