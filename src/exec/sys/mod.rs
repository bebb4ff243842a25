//! All that differs between systems: processes, memory, load, disks and power.
//!
//! Linux is asked through `/proc` and `prctl`. Every other system is asked through `sysinfo`, and so
//! is Linux with `SM_PORTABLE=1`, which is how that back end is tested.

mod backend;
pub mod capacity;
pub mod disk;
mod facts;
#[cfg(target_os = "linux")]
mod linux;
pub mod own;
mod portable;
pub mod power;
pub mod procs;
