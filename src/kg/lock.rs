//! The lock that keeps ingests apart.

use std::time::Duration;

use anyhow::Result;

use crate::store::{Lock, Store};
use crate::util::error;

/// Held by whoever changes a graph, a journal or an offset. It is taken before the store's lock.
pub const INGEST_LOCK: &str = "kg";

pub fn take(store: &Store) -> Result<Lock> {
    store.create()?;
    let path = store.lock_file(INGEST_LOCK);
    Lock::take_within(&path, Duration::from_secs(2))?.map(Ok).unwrap_or_else(|| {
        error::say("waiting for another sm-kg-ingest to finish");
        Lock::take(&path)
    })
}
