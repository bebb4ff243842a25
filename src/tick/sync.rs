//! Brings jobs in line with their files.
//!
//! It runs on every tick, so where nothing has changed it only lists and stats, and takes no lock.
//! What it saw without the lock is only a suspicion: each change looks again under it.

use std::time::Duration;

use anyhow::Result;

use super::reread::{faulty, read_into};
use super::{bases, refund_attempts, settle, stacks, strays};
use crate::intake::create::locate;
use crate::job::{Job, Status};
use crate::policy::lifecycle::{Input, Notice};
use crate::policy::schedule::dependencies::resolve;
use crate::store::{ProjectDir, Store};
use crate::util::error::or_report;

/// An editor that saves by renaming leaves no file for a moment.
const SECOND_LOOK: Duration = Duration::from_millis(250);

/// Returns the rows that changed. Whatever fails is reported, and stops no other job.
pub fn sync(store: &Store) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    let mut changed = Vec::new();
    let mut missing = Vec::new();
    for project in store.projects()? {
        let Some(listing) = or_report(project.jobs()) else { continue };
        let mut own = listing.reported();
        for (index, job) in own.iter_mut().enumerate() {
            match or_report(follow(store, &project, job)) {
                Some(Found::Changed) => changed.push(job.clone()),
                Some(Found::Missing) => missing.push(jobs.len() + index),
                Some(Found::Same) | None => {}
            }
        }
        changed.extend(or_report(strays::quarantine(store, &project, &own)).unwrap_or_default());
        jobs.append(&mut own);
    }
    if !missing.is_empty() {
        std::thread::sleep(SECOND_LOOK);
    }
    for index in missing {
        if let Some(job) = or_report(skip(store, &jobs[index], &jobs)).flatten() {
            changed.push(job.clone());
            jobs[index] = job;
        }
    }
    changed.extend(settle::settle(store, &jobs));
    changed.extend(or_report(stacks::rebuild_undermined(store, &jobs)).unwrap_or_default());
    or_report(bases::look_for_repairs(store));
    changed.extend(or_report(refund_attempts::excuse(store)).unwrap_or_default());
    Ok(changed)
}

enum Found {
    Same,
    Changed,
    Missing,
}

/// A running job catches up once it stops, and what a completed one was asked is past changing.
fn follows_its_file(job: &Job) -> bool {
    !job.status.is_active() && job.status != Status::Completed
}

fn follow(store: &Store, project: &ProjectDir, job: &mut Job) -> Result<Found> {
    if !follows_its_file(job) {
        return Ok(Found::Same);
    }
    let Some((path, stamp)) = locate(project, job)? else {
        return Ok(if needs_its_file(job) { Found::Missing } else { Found::Same });
    };
    let is_read = job.prd_stamp.as_ref() == Some(&stamp) && job.prd.as_ref() == Some(&path);
    // A fault is told once, unless it keeps a job from starting.
    let is_told = || job.status != Status::Pending && job.prd_stamp == Some(faulty(&stamp));
    if is_read || is_told() {
        return Ok(Found::Same);
    }
    let mut new = job.clone();
    read_into(&mut new, path, stamp)?;
    if new == *job {
        return Ok(Found::Same);
    }
    let txn = store.lock()?;
    // If it has moved on since it was listed, the next tick will see to it.
    if txn.job(&job.id())?.as_ref() != Some(job) {
        return Ok(Found::Same);
    }
    txn.save(&new)?;
    job.prd_stamp.clone_from(&new.prd_stamp);
    let found = if new == *job { Found::Same } else { Found::Changed };
    *job = new;
    Ok(found)
}

fn needs_its_file(job: &Job) -> bool {
    job.status == Status::Pending || (job.status == Status::Quarantined && job.prd.is_some())
}

fn skip(store: &Store, listed: &Job, jobs: &[Job]) -> Result<Option<Job>> {
    let is_blocked = |other: &&Job| {
        // Most names are ruled out before the whole queue is searched for them.
        let mut names =
            other.depends_on.iter().filter(|name| listed.slug.as_str().ends_with(*name));
        !other.status.is_finished()
            && names.any(|name| resolve(name, other, jobs).contains(&listed))
    };
    let blocked: Vec<&str> = jobs.iter().filter(is_blocked).map(|job| job.slug.as_str()).collect();
    let txn = store.lock()?;
    let Some(mut job) = txn.job(&listed.id())?.filter(needs_its_file) else { return Ok(None) };
    if locate(&txn.project(job.project()), &job)?.is_some() {
        return Ok(None);
    }
    let detail = match blocked[..] {
        [] => "its PRD is gone".to_owned(),
        _ => format!("its PRD is gone, which blocks {}", blocked.join(", ")),
    };
    txn.advance(&mut job, Input::Queue(Notice::TaskGone { detail }))?;
    Ok(Some(job))
}
