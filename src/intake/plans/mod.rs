//! Finds and reads the files of a plan that another tool wrote. Nothing here writes.

mod find;
mod import;
mod setting;

pub use import::{Options, import, warn_if_a_plan};
