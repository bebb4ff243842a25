//! What only the operating system can tell: processes, memory and load.

pub mod capacity;
pub mod procs;
