//! Everything that differs between operating systems: processes, memory, load, disks and power.
//!
//! The Linux back end uses `/proc` and `prctl`. The portable one uses `sysinfo`, and is tested on
//! Linux by setting `SM_PORTABLE=1`.

mod backend;
pub mod capacity;
pub mod disk;
#[cfg(target_os = "linux")]
mod linux;
pub mod own;
mod portable;
pub mod power;
pub mod procs;
