//! `sm-queue first`.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use crate::job::{Job, Status};
use crate::policy::lifecycle::refuse;
use crate::queue::kin::Kin;
use crate::queue::list;
use crate::store::Store;
use crate::util::error::{report, say};
use crate::util::time::Time;

/// Puts jobs, and all that they wait for, before the rest. Returns the rows that it changed.
pub fn first(store: &Store, named: &[Job]) -> Result<Vec<Job>> {
    let txn = store.lock()?;
    let jobs = list::with_dependencies(&txn, txn.jobs()?.reported())?;
    let kin = Kin::new(&jobs);
    let mut at = Time::now();
    let mut changed = Vec::new();
    let mut seen = HashSet::new();
    for named in named {
        let job = txn.job(&named.id())?.unwrap_or_else(|| named.clone());
        if job.status != Status::Pending {
            let what = format!("is {}, not pending", job.status);
            report(&refuse(&job, &what, "`sm-status show JOB` says where it stands"));
            continue;
        }
        for other in kin.awaited(&[job.id()]).into_iter().chain([&job]) {
            // Only its supervisor may write a running job's row, and the job needs no place in the
            // queue.
            if other.status.is_active() || !seen.insert(other.id()) {
                continue;
            }
            if other.status != Status::Pending {
                say(format_args!(
                    "{} depends on {}, which is {}",
                    job.slug, other.slug, other.status
                ));
            }
            if let Some(stored) = txn.job(&other.id())? {
                let stored = Job { first_at: Some(at), ..stored };
                txn.save(&stored)?;
                changed.push(stored);
            }
        }
        // The latest `first_at` goes first, so this keeps the order in which the jobs were named.
        at = at.minus(Duration::from_millis(1));
    }
    Ok(changed)
}
