//! JSON in and out. Output is JSON Lines; input is anything that a shell is likely to send.

mod frame;
mod input;
mod output;

pub use input::{Object, Record, decode, read, read_stdin};
pub use output::{ClosedPipe, print, print_all, print_text};
