//! Finds the files of the person's checkout that changed while an unconfined agent ran.
//!
//! We can't know who changed them, but files that other jobs landed meanwhile are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::git::{PathState, Repo, StatusScope};
use crate::job::{Commit, Job, Launch};
use crate::store::file;
use crate::util::error::warn;
use crate::util::paths::{is_under, names, storable};
use crate::util::time::Time;

/// A checkout at one moment.
#[derive(Serialize, Deserialize)]
struct Snapshot {
    head: Option<Commit>,
    /// Each file that is changed, untracked or ignored, with a stamp. An ignored directory isn't entered.
    files: BTreeMap<PathBuf, String>,
}

/// Records the state of the person's checkout before an unconfined agent starts. What changes there
/// is only a warning for the person, so no failure here holds up a job.
pub fn record(repo: &Repo, job: &Job, launch: &Launch) {
    if job.workspace().room().is_some() && job.sandboxed != Some(true) {
        let write = |found| Ok(fs::write(snapshot_file(launch), serde_json::to_vec(&found)?)?);
        or_warn(snapshot(repo, job).and_then(write));
    }
}

/// The files that have changed since [`record`], less those that the job may write.
pub fn during(repo: &Repo, job: &Job, launch: &Launch) -> Vec<String> {
    or_warn(changes(repo, job, launch))
}

fn or_warn<T: Default>(result: Result<T>) -> T {
    let say = |error| warn(format_args!("cannot see what changes in the checkout: {error:#}"));
    result.map_err(say).unwrap_or_default()
}

fn snapshot_file(launch: &Launch) -> PathBuf {
    launch.log.with_extension("checkout")
}

/// `None` where the job's project has no checkout.
fn snapshot(repo: &Repo, job: &Job) -> Result<Option<Snapshot>> {
    let checkout = checkout(repo, job);
    if !checkout.dir.join(".git").exists() {
        return Ok(None);
    }
    let status = checkout.status(StatusScope::IgnoredOutsideSubmodules)?;
    let stamped = |(state, path): &(PathState, PathBuf)| {
        let stamp = match checkout.dir.join(path).symlink_metadata() {
            Ok(entry) if entry.is_dir() && *state == PathState::Ignored => return None,
            Ok(entry) => format!("{} {}.{}", entry.len(), entry.mtime(), entry.mtime_nsec()),
            Err(_) => "gone".to_owned(),
        };
        Some((storable(path), stamp))
    };
    let files = status.entries.iter().filter_map(stamped).collect();
    Ok(Some(Snapshot { head: status.head, files }))
}

fn changes(repo: &Repo, job: &Job, launch: &Launch) -> Result<Vec<String>> {
    let recorded = file::read(&snapshot_file(launch))?.unwrap_or_default();
    let Ok(Some::<Snapshot>(before)) = serde_json::from_slice(&recorded) else {
        return Ok(Vec::new());
    };
    let Some(now) = snapshot(repo, job)? else { return Ok(Vec::new()) };
    let all = before.files.keys().chain(now.files.keys());
    let mut paths: BTreeSet<PathBuf> =
        all.filter(|path| before.files.get(*path) != now.files.get(*path)).cloned().collect();
    if now.head != before.head {
        paths.extend(committed(&checkout(repo, job), before.head.as_ref(), launch.started_at)?);
    }
    let is_linked =
        |path: &&PathBuf| job.worktree.as_ref().is_some_and(|top| top.join(path).is_symlink());
    let mut allowed: Vec<PathBuf> =
        job.workspace().foreign().iter().filter(is_linked).cloned().collect();
    for name in &job.work.artifacts {
        allowed.extend([Path::new(""), job.workspace().subdir()].map(|folder| folder.join(name)));
    }
    Ok(names(paths.iter().filter(|path| !is_under(path, &allowed))))
}

/// The files of the commits that have been made in a checkout since its HEAD was at `head`.
fn committed(checkout: &Repo, head: Option<&Commit>, since: Time) -> Result<Vec<PathBuf>> {
    let entries = checkout.reflog("HEAD", Some(since))?.into_iter();
    let entries = entries.take_while(|entry| head != Some(&entry.commit));
    checkout
        .touched_by(&Vec::from_iter(entries.filter(|it| it.made_a_commit()).map(|it| it.commit)))
}

fn checkout(repo: &Repo, job: &Job) -> Repo {
    repo.at(job.checkout(job.workspace().subdir()))
}
