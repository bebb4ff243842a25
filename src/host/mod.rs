//! The machine: processes, memory and git.

pub mod capacity;
pub mod child;
pub mod crash;
pub mod git;
pub mod procs;
pub mod wait;
