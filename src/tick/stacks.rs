//! Takes work out of review when the work that it is built on is no longer what it was.

use std::collections::HashMap;

use anyhow::Result;

use crate::job::{Below, Job, JobId, RequestState, Status};
use crate::policy::lifecycle::{Input, Notice};
use crate::store::Store;

/// Returns the jobs that it changed.
pub fn rebuild_changed_stacks(store: &Store, jobs: &[Job]) -> Result<Vec<Job>> {
    if !jobs.iter().any(Job::is_stacked) {
        return Ok(Vec::new());
    }
    let mut jobs: HashMap<JobId, Job> = jobs.iter().map(|job| (job.id(), job.clone())).collect();
    let offering = jobs.values().filter(|job| job.finished_work().is_some());
    let archived = Vec::from_iter(offering.flat_map(below).filter(|id| !jobs.contains_key(id)));
    jobs.extend(archived.into_iter().filter_map(|id| look_up(store, id)));
    let mut changed = Vec::new();
    // Taking one job out of review changes the base of the next job in its stack.
    loop {
        let Some((id, notice)) = jobs.values().find_map(|job| stack_base_change(job, &jobs)) else {
            return Ok(changed);
        };
        let txn = store.lock()?;
        let mut job = txn.existing(&id)?;
        // The listing may be older than the work that it names.
        jobs.extend(below(&job).filter_map(|id| look_up(store, id)));
        if stack_base_change(&job, &jobs).is_some() {
            txn.advance(&mut job, Input::Queue(notice))?;
            changed.push(job.clone());
        }
        jobs.insert(id, job);
    }
}

fn below(job: &Job) -> impl Iterator<Item = JobId> {
    job.workspace().below().iter().map(|below| JobId { slug: below.slug.clone(), ..job.id() })
}

/// A job as it is now, live or in history. Damage is reported by whatever lists it.
fn look_up(store: &Store, id: JobId) -> Option<(JobId, Job)> {
    let job = store.project(&id.project).find(&id.slug).ok()??;
    Some((id, job))
}

fn stack_base_change(job: &Job, jobs: &HashMap<JobId, Job>) -> Option<(JobId, Notice)> {
    // Work that was merged into the request below it changes with that one.
    job.finished_work().filter(|_| job.request_in(RequestState::Merged).is_none())?;
    let is_gone = |Below { slug, commit }: &&Below| {
        jobs.get(&JobId { slug: slug.clone(), ..job.id() }).is_some_and(|below| {
            below.offer() != Some(commit)
                && below.status != Status::Completed
                && !below.is_accepted()
        })
    };
    let by = job.workspace().room()?.below.iter().find(is_gone)?.slug.clone();
    Some((job.id(), Notice::StackBaseChanged { by }))
}
