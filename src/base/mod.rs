//! What every layer speaks: errors with hints, untrusted text, and time.

pub mod error;
pub mod mask;
pub mod paths;
pub mod sparse;
mod terminal;
pub mod text;
pub mod time;
