//! Measures memory, load, disk and battery for admission. What can't be read is unknown, never zero.

use std::collections::HashMap;
use std::path::Path;

use super::disk::free_disk_mb;
use super::{backend, power, procs};
use crate::config::Capacity;
use crate::job::{Hold, Job};
use crate::policy::schedule::admit::{Admission, Facts, at_work};

const MB: u64 = 1 << 20;

/// Figures to use in place of measured ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Given {
    pub available_mb: Option<u64>,
    pub running: Option<u64>,
    pub consumed_mb: Option<u64>,
}

/// The hold that this machine puts on each of `jobs`, if they start in that order.
pub fn holds(
    jobs: &[&Job],
    running: &[&Job],
    limits: &Capacity,
    store: &Path,
    given: Given,
) -> Vec<Option<Hold>> {
    let running = &at_work(running);
    let memory = backend().memory();
    let facts = Facts {
        total_mb: memory.map(|memory| memory.total / MB).max(given.available_mb),
        available_mb: given.available_mb.or(memory.map(|memory| memory.available / MB)),
        load_per_core: backend().load_per_core(),
        battery: (limits.min_battery > 0).then(power::unplugged_percent).flatten(),
        running: given.running.unwrap_or(running.len() as u64),
        consumed_mb: given.consumed_mb.unwrap_or(0),
    };
    let mut admission = Admission { facts, limits };
    // Scanning every process is slow, and can only admit more jobs, so skip it if all already fit.
    if given.consumed_mb.is_none() && admission.jobs_that_fit() < jobs.len() as u64 {
        admission.facts.consumed_mb = consumed_mb(running, admission.job_mb());
    }
    // A job writes to its worktree, which is in the store, and to its repository.
    let in_store = store.ancestors().find_map(free_disk_mb);
    let mut in_project = HashMap::new();
    admission.holds(jobs.iter().map(|job| {
        let own = *in_project.entry(job.project()).or_insert_with(|| free_disk_mb(job.project()));
        own.into_iter().chain(in_store).min()
    }))
}

/// The memory used by the jobs' process trees, counting at most `max_mb` for each.
fn consumed_mb(jobs: &[&Job], max_mb: u64) -> u64 {
    let table = procs::all();
    let runtimes = jobs.iter().filter_map(|job| job.runtime.as_ref());
    let each = runtimes.map(|runtime| {
        let roots = [runtime.supervisor_pid, runtime.pid];
        let tree = procs::trees(&table, |stat| roots.contains(&Some(stat.process.pid)));
        (tree.iter().map(|stat| stat.resident_bytes).sum::<u64>() / MB).min(max_mb)
    });
    each.sum()
}
