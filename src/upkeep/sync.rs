//! Brings jobs in line with their files.
//!
//! It runs on every tick, so where nothing has changed it only lists and stats, and takes no lock.
//! What it saw without the lock is only a suspicion: each change looks again under it.

mod strays;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::settle;
use crate::base::error::{or_report, report};
use crate::commands::edit;
use crate::intake::create::{self, stamp_of};

use crate::base::time::Time;
use crate::job::{By, Job, Move, Reason, Status};
use crate::schedule::dependencies::resolve;
use crate::store::{ProjectDir, Store};

/// An editor that saves by renaming leaves no file for a moment.
const SECOND_LOOK: Duration = Duration::from_millis(250);

/// How long a job whose PRD can't be followed is held. Each tick renews it, and a repair ends it.
const HOLD: Duration = Duration::from_secs(3600);

/// Returns the rows that changed. Whatever fails is reported, and stops no other job.
pub fn sync(store: &Store) -> Result<Vec<Job>> {
    let (mut jobs, mut changed, mut missing) = (Vec::new(), Vec::new(), Vec::new());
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

/// A job's PRD and its stamp. The usual place comes first, since the store may have been moved.
pub fn locate(project: &ProjectDir, job: &Job) -> Result<Option<(PathBuf, String)>> {
    for path in std::iter::once(&project.prd_file(&job.slug)).chain(&job.prd) {
        if let Some(stamp) = stamp_of(path)? {
            return Ok(Some((path.clone(), stamp)));
        }
    }
    Ok(None)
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
    read_into(&mut new, path, stamp);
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

/// Updates a row from its file, or else reports why not.
fn read_into(job: &mut Job, path: PathBuf, stamp: String) {
    let mut update = || {
        ensure!(path.is_file(), "{} is not a file", path.display());
        let spec = create::read_prd(&path)?.spec;
        edit::update(job, &spec).with_context(|| path.display().to_string())
    };
    match update() {
        Ok(()) => edit::mark_as_read(job, path, Some(stamp)),
        Err(error) => {
            report(&error);
            job.prd_stamp = Some(faulty(&stamp));
            hold(job, format!("{error:#}"), Time::now());
        }
    }
}

/// The stamp of a row whose file was read, and could not be followed.
fn faulty(stamp: &str) -> String {
    format!("{stamp}-faulty")
}

/// The row may lack a dependency that the file has gained, so the job must not start on the row.
fn hold(job: &mut Job, why: String, now: Time) {
    if job.status != Status::Pending {
        return;
    }
    if job.not_before.is_none_or(|until| until.since(now) < HOLD / 2) {
        job.not_before = Some(now.plus(HOLD));
    }
    job.reason = Some(Reason::PrdUnreadable);
    job.error = Some(why);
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
    let change = Move::new(Status::Skipped, By::Scheduler).because(Reason::PrdMissing);
    txn.move_job(&mut job, change.saying(detail))?;
    Ok(Some(job))
}
