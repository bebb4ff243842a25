//! All that differs between systems: processes, memory, load, disks, power and confinement.
//!
//! Linux is asked through `/proc` and `prctl`. Every other system is asked through `sysinfo`, and so
//! is Linux with `SM_PORTABLE=1`, which is how that back end is tested.

mod backend;
pub mod capacity;
#[cfg_attr(target_os = "linux", path = "landlock.rs")]
#[cfg_attr(target_os = "macos", path = "seatbelt.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "no_sandbox.rs")]
pub mod confinement;
pub mod disk;
mod facts;
#[cfg(target_os = "linux")]
mod linux;
pub mod own;
mod portable;
pub mod power;
pub mod procs;
