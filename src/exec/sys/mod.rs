//! What only the operating system can tell: processes, memory, load and disks.

pub mod capacity;
pub mod disk;
pub mod procs;
