//! What only the operating system can tell or do: processes, memory, load, disks and confinement.

pub mod capacity;
#[cfg_attr(target_os = "linux", path = "landlock.rs")]
#[cfg_attr(not(target_os = "linux"), path = "no_sandbox.rs")]
pub mod confinement;
pub mod disk;
pub mod procs;
