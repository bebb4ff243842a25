//! Limits on how much a keeper's child may print, and how little disk space it may leave.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::exec::sys::disk::free_disk_mb;

/// A bound of 0 means no limit.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub log_mb: u64,
    pub min_disk_mb: u64,
}

impl Bounds {
    pub fn of(config: &Config) -> Bounds {
        Bounds { log_mb: config.limits.log_mb, min_disk_mb: config.machine.min_disk_mb }
    }

    /// Looser bounds, past which a child that was sent TERM is killed at once.
    pub(super) fn with_margin(self) -> Bounds {
        let log_mb = if self.log_mb == 0 { 0 } else { self.log_mb.saturating_add(8) };
        Bounds { log_mb, min_disk_mb: self.min_disk_mb / 2 }
    }

    pub(super) fn log_bytes(self) -> u64 {
        if self.log_mb == 0 { u64::MAX } else { self.log_mb.saturating_mul(1 << 20) }
    }
}

/// The bound that a command broke.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Overrun {
    #[error("it printed more than limits.log_mb")]
    Log,
    #[error("it left less than machine.min_disk_mb, or nothing")]
    Disk,
}

/// Measures a command against its bounds.
#[derive(Clone)]
pub(super) struct Gauge {
    log: Arc<File>,
    /// The disks to watch. One that was already short of space is left out, as the child is not to
    /// blame.
    disks: Vec<PathBuf>,
}

impl Gauge {
    pub fn new(log: Arc<File>, places: [&Path; 2], bounds: Bounds) -> Gauge {
        let disks = places.into_iter().filter(|place| !is_short(place, bounds));
        Gauge { log, disks: disks.map(Path::to_owned).collect() }
    }

    pub fn overrun(&self, bounds: Bounds) -> Option<Overrun> {
        if self.has_flooded(bounds) {
            return Some(Overrun::Log);
        }
        self.disks.iter().any(|disk| is_short(disk, bounds)).then_some(Overrun::Disk)
    }

    pub fn has_flooded(&self, bounds: Bounds) -> bool {
        self.printed() > bounds.log_bytes()
    }

    /// How long to wait before the next check, so that a flood of 2 MB a millisecond can't pass the
    /// cap.
    pub fn pause(&self, bounds: Bounds) -> Duration {
        let left_mb = bounds.log_bytes().saturating_sub(self.printed()) >> 20;
        Duration::from_millis((left_mb / 2).clamp(5, 200))
    }

    fn printed(&self) -> u64 {
        self.log.metadata().map_or(0, |file| file.len())
    }
}

fn is_short(place: &Path, bounds: Bounds) -> bool {
    free_disk_mb(place).is_some_and(|free| free < bounds.min_disk_mb)
}
