//! What every layer speaks: errors with hints, untrusted text, and time.

pub mod error;
pub mod sparse;
pub mod text;
pub mod time;
