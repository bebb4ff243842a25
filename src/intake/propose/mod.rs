//! Plans from a goal: an agent proposes specs, and lint errors are sent back to it.
//!
//! The agent works in a copy of the repository, so it can't change the user's checkout.

mod check;
mod copy;
mod prompt;
mod rounds;

pub use rounds::{Goal, News, propose};
