//! Tends the files that belong to no job: backups, logs, warm build products, and what a crash left
//! behind.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::{ActionKind, Sweep, SweepAction, disk};
use crate::intake::import::backup;
use crate::job::Job;
use crate::kg;
use crate::repo::provision::warm;
use crate::store::file;
use crate::util::time::{Time, brief};
use crate::util::tree;

const BACKUPS_KEPT: usize = 5;
const ROTATE_AT_BYTES: u64 = 10 << 20;

/// The prefix of a file that is being written, or a directory that is being removed.
pub const LEFTOVER: &str = ".tmp-";
const LONGEST_WRITE: Duration = Duration::from_secs(3600);

pub fn back_up(sweep: &mut Sweep) -> Result<()> {
    let directory = sweep.store.backups_dir();
    let mut backups: Vec<_> = (disk::entries(sweep.store, &directory)?.into_iter())
        .filter(|entry| entry.metadata.is_file())
        .filter_map(|entry| Some((taken_at(&entry.name)?, entry.path)))
        .collect();
    let today = sweep.now.local().date();
    // Backups of an empty queue would push out the ones that could restore a lost one.
    let is_due = !sweep.live.is_empty() && backups.iter().all(|(at, _)| at.local().date() != today);
    let mut keep = BACKUPS_KEPT;
    if is_due && disk::is_inside(sweep.store, &directory) {
        let mut jobs: Vec<Job> = sweep.live.values().cloned().collect();
        jobs.sort_by(|a, b| (a.project(), a.slug.order()).cmp(&(b.project(), b.slug.order())));
        let bytes = backup::render(sweep.store, jobs)?;
        let path = directory.join(format!("queue-{}.json", sweep.now.0.as_second()));
        if sweep.apply {
            file::write(&path, &bytes)?;
        }
        let action = ActionKind::Backup.on(&path, "there is none from today");
        (sweep.tell)(SweepAction { bytes: bytes.len() as u64, ..action });
        keep -= 1;
    }
    backups.sort();
    backups.truncate(backups.len().saturating_sub(keep));
    for (_, path) in backups {
        let why = format!("there are {BACKUPS_KEPT} newer ones");
        let action = ActionKind::RemoveBackup.on(&path, why);
        sweep.take(action, || file::remove(&path).map(|()| true));
    }
    Ok(())
}

pub fn remove_leftovers(sweep: &mut Sweep) -> Result<()> {
    let store = sweep.store;
    let mut directories =
        vec![store.root().to_owned(), store.backups_dir(), store.graphs_dir(), store.runs_dir()];
    for project in store.projects()? {
        directories.extend([project.prds_dir(), project.jobs_dir(), project.path]);
    }
    for directory in directories {
        for entry in disk::entries(store, &directory)? {
            let is_run = entry.metadata.is_dir() && directory == store.runs_dir();
            // Use the real clock, whatever `--now` says.
            let is_stale =
                entry.metadata.is_file() && Time::now().since(entry.modified()) > LONGEST_WRITE;
            if entry.name.starts_with(LEFTOVER) && (is_run || is_stale) {
                let path = &entry.path;
                let action = ActionKind::RemoveLeftover.on(path, "a crash left it");
                sweep.take(action, || {
                    let removed = if is_run { tree::remove(path) } else { fs::remove_file(path) };
                    Ok(file::optional(removed, path)?.is_some())
                });
            }
        }
    }
    Ok(())
}

pub fn rotate_logs(sweep: &mut Sweep) -> Result<()> {
    let store = sweep.store;
    let events = store.events_file();
    let why = format!("it is over {} MiB", ROTATE_AT_BYTES >> 20);
    let is_large = || disk::size(&events) >= ROTATE_AT_BYTES;
    if is_large() {
        sweep.take(ActionKind::Rotate.on(&events, &why), || {
            // Events are appended under this lock.
            let _txn = store.lock()?;
            let rotated = is_large().then(|| file::rename(&events, &store.rotated_events_file()));
            Ok(rotated.transpose()?.is_some())
        });
    }
    if disk::is_inside(store, &store.prompt_log())
        && let Some(bytes) = kg::rotate_prompt_log(store, ROTATE_AT_BYTES, sweep.apply)?
    {
        let action = ActionKind::Rotate.on(&store.prompt_log(), why + ", and all ingested");
        (sweep.tell)(SweepAction { bytes, ..action });
    }
    Ok(())
}

/// Reads `queue-<epoch>.json`.
fn taken_at(name: &str) -> Option<Time> {
    let seconds = name.strip_prefix("queue-")?.strip_suffix(".json")?.parse().ok()?;
    Timestamp::from_second(seconds).ok().map(Time)
}

/// Trims the pool of build products that wait for a new room.
pub fn trim_warm_pool(sweep: &mut Sweep) -> Result<()> {
    let Sweep { store, config, now, .. } = *sweep;
    let max_age = config.retention.history_after;
    let is_short = warm::is_short_of_disk(store.root(), config.machine.min_disk_mb);
    for project in store.projects()? {
        let Some(root) = project.root()? else { continue };
        let most = config.project(&root).warm_rooms;
        let entries = disk::entries(store, &store.warm(&root))?;
        for (newer, entry) in entries.iter().rev().enumerate() {
            let why = if entry.name.starts_with('.') {
                "a crash left it".to_owned()
            } else if is_short {
                "the disk is short of space".to_owned()
            } else if newer >= most {
                format!("warm_rooms is {most}")
            } else if now.since(entry.modified()) >= max_age {
                format!("no job has wanted it for {}", brief(max_age))
            } else {
                continue;
            };
            let action = ActionKind::RemoveWarmRoom.on(&entry.path, why);
            sweep.take(action, || remove_whole(&entry.path));
        }
    }
    Ok(())
}

/// Removes the caches of sandboxed jobs, for each project that has no job running.
pub fn remove_caches(sweep: &mut Sweep) -> Result<()> {
    let Sweep { store, config, now, .. } = *sweep;
    let max_age = config.retention.runs_max_age;
    let is_short = warm::is_short_of_disk(store.root(), config.machine.min_disk_mb);
    let running = sweep.live.values().filter(|job| job.status.is_active());
    let in_use = Vec::from_iter(running.map(|job| store.caches(job.project())));
    for entry in disk::entries(store, &store.caches_dir())? {
        let why = if in_use.contains(&entry.path) {
            continue;
        } else if now.since(entry.modified()) >= max_age {
            format!("no job has used them for {}", brief(max_age))
        } else if is_short && !entry.name.starts_with('.') {
            "the disk is short of space".to_owned()
        } else {
            continue;
        };
        sweep.take(ActionKind::RemoveCaches.on(&entry.path, why), || remove_whole(&entry.path));
    }
    Ok(())
}

/// Hides the entry first, so that no job takes a half-removed one.
fn remove_whole(entry: &Path) -> Result<bool> {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    let hidden = entry.with_file_name(format!(".{}", name.trim_start_matches('.')));
    Ok(file::optional(fs::rename(entry, &hidden), entry)?.is_some() && disk::remove_tree(&hidden)?)
}
