//! What a back end can tell of the machine. What it can't read is unknown, never zero.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// A pid can be reused, so a process is a pid with its start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub pid: i32,
    /// In the back end's own unit.
    pub start: u64,
}

/// A living process: zombies have none.
#[derive(Clone, Debug)]
pub struct Stat {
    pub process: Process,
    pub name: String,
    pub parent: i32,
    pub session: i32,
    pub resident_bytes: u64,
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub total: u64,
    pub available: u64,
}

pub trait Backend: Sync {
    fn stat(&self, pid: i32) -> Option<Stat>;
    fn all(&self) -> Vec<Stat>;
    /// Whether it has ended, and its parent has yet to notice.
    fn is_zombie(&self, pid: i32) -> bool;
    fn arguments(&self, pid: i32) -> Option<Vec<String>>;
    fn cwd(&self, pid: i32) -> Option<PathBuf>;
    /// A variable of the environment that it started with.
    fn variable(&self, pid: i32, name: &str) -> Option<String>;
    /// A stored [`Process`] means nothing once this has changed.
    fn boot_id(&self) -> String;
    fn boot_time(&self) -> Option<SystemTime>;
    fn memory(&self) -> Option<Memory>;
    /// Over the last minute.
    fn load_per_core(&self) -> Option<f64>;
}
