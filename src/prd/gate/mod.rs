//! Interprets the lines of a gate or a set-up.
//!
//! Lines are grouped into complete commands, and each command runs in its own bash. A command that
//! only sets state, such as `cd web`, runs once, and its changes apply to the commands after it.

mod check;
mod choice;
mod commands;
mod lexer;
mod scripts;
mod state;

pub use check::{doubtful, gate_of, slip};
pub use choice::{chosen, includes, was_added};
pub use scripts::scripts;

#[cfg(test)]
mod tests;
