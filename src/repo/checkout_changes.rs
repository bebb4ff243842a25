//! Finds the files of the person's checkout that changed while an unconfined agent ran.
//!
//! We can't know who changed them, but files that other jobs landed meanwhile are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::git::{PathState, Repo, StatusScope};
use crate::job::{Commit, Job};
use crate::util::paths::{is_under, names, storable};
use crate::util::time::Time;

/// A checkout at one moment.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    head: Option<Commit>,
    /// Each file that is changed, untracked or ignored, with a stamp. An ignored directory isn't entered.
    files: BTreeMap<PathBuf, String>,
}

/// `None` where the job's project has no checkout.
pub fn snapshot(repo: &Repo, job: &Job) -> Result<Option<Snapshot>> {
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
    Ok(Some(Snapshot {
        files: status.entries.iter().filter_map(stamped).collect(),
        head: status.head,
    }))
}

/// The files that differ from `before`, which was taken at `since`, less those that the job may write.
pub fn changes(repo: &Repo, job: &Job, before: &Snapshot, since: Time) -> Result<Vec<String>> {
    let Some(now) = snapshot(repo, job)? else { return Ok(Vec::new()) };
    let all = before.files.keys().chain(now.files.keys());
    let mut paths: BTreeSet<PathBuf> =
        all.filter(|path| before.files.get(*path) != now.files.get(*path)).cloned().collect();
    if now.head != before.head {
        paths.extend(committed(&checkout(repo, job), before.head.as_ref(), since)?);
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
