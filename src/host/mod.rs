//! The machine: processes, memory and git.

pub mod capacity;
pub mod child;
pub mod crash;
pub mod env;
pub mod git;
pub mod keeper;
pub mod procs;
pub mod wait;
