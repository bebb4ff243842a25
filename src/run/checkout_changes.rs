//! Finds which files of the person's checkout changed while an agent ran unconfined.
//!
//! The result is only a warning for the person, so no failure here holds up a job.

use std::path::PathBuf;

use anyhow::Result;

use crate::job::{Job, Launch};
use crate::repo::checkout_changes;
use crate::repo::git::Repo;
use crate::store::file;
use crate::util::error::warn;

pub fn before(repo: &Repo, job: &Job, launch: &Launch) {
    if job.site().room().is_some() && job.sandboxed != Some(true) {
        let note = || -> Result<()> {
            let snapshot = serde_json::to_vec(&checkout_changes::snapshot(repo, job)?)?;
            Ok(std::fs::write(snapshot_file(launch), snapshot)?)
        };
        note().unwrap_or_else(cannot_look);
    }
}

/// The paths that have changed since [`before`].
pub fn after(repo: &Repo, job: &Job, launch: &Launch) -> Vec<String> {
    let compare = || -> Result<Vec<String>> {
        let snapshot = file::read(&snapshot_file(launch))?;
        let Some(before) = snapshot.and_then(|it| serde_json::from_slice(&it).ok()?) else {
            return Ok(Vec::new());
        };
        Ok(checkout_changes::changes(repo, job, &before, launch.started_at)?.into_iter().collect())
    };
    compare().map_err(cannot_look).unwrap_or_default()
}

fn snapshot_file(launch: &Launch) -> PathBuf {
    launch.log.with_extension("checkout")
}

fn cannot_look(error: anyhow::Error) {
    warn(format_args!("cannot see what changes in the checkout: {error:#}"));
}
