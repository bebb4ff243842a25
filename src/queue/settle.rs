//! Catches up with what happened to stopped jobs while nobody watched.

use crate::job::Job;
use crate::store::Store;

/// Returns the jobs that it changed. The caller holds no lock.
pub fn settle(_store: &Store, _jobs: &[Job]) -> Vec<Job> {
    Vec::new()
}
