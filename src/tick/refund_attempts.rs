//! Queues again the jobs that failed before their agent was found to be the cause.

use anyhow::Result;

use crate::job::{Job, Reason, Why};
use crate::policy::lifecycle::{Input, Notice, is_refundable};
use crate::policy::machine::MachineEvent;
use crate::store::Store;

/// Returns the jobs that it changed. A job that is still running is left for a later tick.
pub fn excuse(store: &Store) -> Result<Vec<Job>> {
    // An unreadable `machine.json` is reported by the tools that need the rest of it.
    if !store.machine().is_ok_and(|machine| !machine.refunds_due.is_empty()) {
        return Ok(Vec::new());
    }
    let txn = store.lock()?;
    let mut changed = Vec::new();
    let mut settled = Vec::new();
    for id in txn.machine()?.refunds_due {
        match txn.job(&id)? {
            Some(job) if job.status.is_active() => continue,
            Some(mut job) if is_refundable(&job) => {
                let why = Why::new(Reason::AgentError, job.error.clone().unwrap_or_default());
                txn.advance(&mut job, Input::Queue(Notice::AgentAtFault(why)))?;
                changed.push(job);
            }
            _ => {}
        }
        settled.push(id);
    }
    txn.apply(MachineEvent::RefundsSettled(&settled))?;
    Ok(changed)
}
