//! What the lines of a gate or a set-up mean, wherever they were written.
//!
//! Lines are grouped into whole commands, and each command runs in a bash of its own. One that only
//! sets state, such as `cd web`, runs once, and what it changed holds for the commands after it.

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
