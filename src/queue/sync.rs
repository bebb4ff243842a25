//! Brings jobs in line with their files.
//!
//! It runs on every tick, so where nothing has changed it only lists and stats, and takes no lock.
//! What it saw without the lock is only a suspicion: each change looks again under it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::create::{self, stamp_of};
use super::{edit, settle};
use crate::base::error::{or_report, report};
use crate::base::text;
use crate::base::time::Time;
use crate::job::{By, Job, Move, Reason, Slug, Status};
use crate::store::{ProjectDir, Store, file, names_in};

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
        changed.extend(or_report(quarantine_strays(store, &project, &own)).unwrap_or_default());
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
    if job.prd_stamp.as_ref() == Some(&stamp) && job.prd.as_ref() == Some(&path) {
        return Ok(Found::Same);
    }
    let mut new = job.clone();
    match read_into(&path, &mut new) {
        Ok(()) => edit::mark_as_read(&mut new, path, Some(stamp)),
        Err(error) => {
            report(&error);
            hold(&mut new, format!("{error:#}"), Time::now());
        }
    }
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

fn read_into(path: &Path, job: &mut Job) -> Result<()> {
    anyhow::ensure!(path.is_file(), "{} is not a file", path.display());
    let spec = create::read_prd(path)?.spec;
    edit::update(job, &spec).with_context(|| path.display().to_string())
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
        let names = |name: &String| name == listed.slug.as_str() || name == listed.slug.bare();
        other.depends_on.iter().any(names)
            && other.project() == listed.project()
            && !other.status.is_finished()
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

/// Gives each PRD that has no job, live or archived, a quarantined one.
fn quarantine_strays(store: &Store, project: &ProjectDir, live: &[Job]) -> Result<Vec<Job>> {
    let live: HashSet<&str> = live.iter().map(|job| job.slug.as_str()).collect();
    let files = names_in(&project.prds_dir())?;
    let stems = files.iter().filter_map(|name| name.strip_suffix(".md"));
    let mut strays: BTreeSet<&str> = stems.filter(|stem| !live.contains(stem)).collect();
    // Archived jobs may leave their files here for good, and the history is too long for each tick.
    let memo = project.path.join("archived-prds.digest");
    let digest = text::digest(Vec::from_iter(strays.iter().copied()).join("/"));
    if strays.is_empty() || file::read(&memo)?.as_deref() == Some(digest.as_bytes()) {
        return Ok(Vec::new());
    }
    let history = stamp_of(&project.history_file())?;
    project.scan_history(|job| _ = strays.remove(job.slug.as_str()))?;
    if strays.is_empty() {
        return file::write(&memo, digest.as_bytes()).map(|()| Vec::new());
    }
    let root = project
        .root()?
        .with_context(|| format!("{} has no project.json", project.path.display()))?;
    let mut made = Vec::new();
    for stem in strays {
        let slug =
            stem.parse().map_err(|why| anyhow::anyhow!("{}: {why}", project.prds_dir().display()));
        let Some(slug) = or_report(slug).filter(|slug| !project.job_file(slug).exists()) else {
            continue;
        };
        let job = stray_row(slug, project, &root)?;
        let txn = store.lock()?;
        // A job that was being created has its row by now; one that was being archived, its line.
        let is_stray =
            !project.job_file(&job.slug).exists() && project.prd_file(&job.slug).exists();
        if is_stray && stamp_of(&project.history_file())? == history {
            made.extend(or_report(txn.add(&job)).map(|()| job));
        }
    }
    Ok(made)
}

/// A file that can't be read gets a row too: the next tick says what is wrong with it.
fn stray_row(slug: Slug, project: &ProjectDir, root: &Path) -> Result<Job> {
    let path = project.prd_file(&slug);
    let mut job = Job::new(slug, Status::Quarantined);
    job.project = Some(root.to_owned());
    job.cwd = Some(root.to_owned());
    job.queued_at = Some(Time::now());
    job.reason = Some(Reason::Unadopted);
    job.error =
        Some("its PRD appeared without a job, and waits for a person to read and adopt it".into());
    let stamp = stamp_of(&path)?;
    job.prd_stamp = stamp.filter(|_| read_into(&path, &mut job).is_ok());
    job.prd = Some(path);
    Ok(job)
}
