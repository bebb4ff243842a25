//! Counts the ticks in a row that failed. Under cron, nobody sees what they print.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Store, file};
use crate::util::time::Time;

/// How many ticks in a row must fail before it is reported.
const PERSISTENT: u32 = 3;

#[derive(Serialize, Deserialize)]
pub struct Failures {
    pub count: u32,
    pub since: Time,
}

impl Failures {
    /// `Some` while ticks keep failing.
    pub fn persistent(store: &Store) -> Option<Failures> {
        read(store).filter(|failures| failures.count >= PERSISTENT)
    }
}

/// The caller holds the tick's lock.
pub fn note(store: &Store, has_failed: bool) -> Result<()> {
    if !has_failed {
        return file::remove(&path(store));
    }
    let mut failures = read(store).unwrap_or(Failures { count: 0, since: Time::now() });
    failures.count = failures.count.saturating_add(1);
    file::write_json(&path(store), &failures)
}

fn read(store: &Store) -> Option<Failures> {
    file::read_json(&path(store)).ok()?
}

fn path(store: &Store) -> PathBuf {
    store.lock_file("tick.failed")
}
