//! Removes old run directories, and empty ones.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use anyhow::Result;

use super::files::LEFTOVER;
use super::{Action, Kind, Sweep, disk, is_over};
use crate::base::error::or_report;
use crate::base::time::{Time, brief};
use crate::host::crash;
use crate::job::{JobId, RunId};
use crate::store::{RunDir, Store, file};

/// A supervisor makes its directory before it can take the lock that is in it.
const STARTING: Duration = Duration::from_secs(60);

impl Sweep<'_> {
    pub(super) fn runs(&mut self) -> Result<()> {
        let (store, limits) = (self.store, &self.config.retention);
        let latest: HashMap<RunId, JobId> =
            self.live.values().filter_map(|job| Some((job.run_id.clone()?, job.id()))).collect();
        // By the real clock, whatever `--now` says.
        let starting =
            RunId::new(Time::now().minus(STARTING), 0)..RunId::new(Time::now().plus(STARTING), 0);
        let mut newer: HashMap<JobId, usize> = HashMap::new();
        for entry in disk::entries(store, &store.runs_dir())?.iter().rev() {
            let Some(id) = entry.name.parse().ok().filter(|_| entry.metadata.is_dir()) else {
                continue;
            };
            let run = store.run(&id);
            let Some(owner) = or_report(file::read_json::<JobId>(&run.owner_file())) else {
                continue;
            };
            let owner = owner.or_else(|| latest.get(&id).cloned());
            let in_scope = owner.as_ref().map_or(self.only.is_none(), |owner| self.covers(owner));
            let job = owner.as_ref().and_then(|owner| self.live.get(owner));
            if !in_scope || job.is_some_and(|job| !is_over(store, job)) || run.is_alive() {
                continue;
            }
            let Some(files) = or_report(disk::entries(store, &run.path)) else { continue };
            let why = if files.iter().all(|f| [run.lock_file(), run.owner_file()].contains(&f.path))
            {
                (!starting.contains(&id)).then(|| "it is empty".to_owned())
            } else {
                let is_kept = owner.clone().is_some_and(|owner| {
                    let count = newer.entry(owner).or_default();
                    *count += 1;
                    *count <= limits.runs_keep
                });
                let written = files.iter().map(disk::Entry::modified).max();
                let is_old = written.is_some_and(|at| self.now.since(at) >= limits.runs_max_age);
                (is_old && !is_kept)
                    .then(|| format!("it is older than {}", brief(limits.runs_max_age)))
            };
            let Some(why) = why else { continue };
            let action = Action::new(Kind::RemoveRun, run.path.clone(), why);
            let action = owner.iter().fold(action, Action::of);
            self.take(action, || remove(store, &id, &run, owner.as_ref()));
        }
        Ok(())
    }
}

/// It is renamed first, so that the lock is brief and half a run is never taken for a whole one.
fn remove(store: &Store, id: &RunId, run: &RunDir, owner: Option<&JobId>) -> Result<bool> {
    let aside = store.runs_dir().join(format!("{LEFTOVER}{id}"));
    {
        let txn = store.lock()?;
        let job = owner.map(|owner| txn.job(owner)).transpose()?.flatten();
        if job.is_some_and(|job| !is_over(store, &job)) || run.is_alive() || !run.path.exists() {
            return Ok(false);
        }
        file::rename(&run.path, &aside)?;
    }
    crash::point("remove", aside.display());
    file::optional(fs::remove_dir_all(&aside), &aside)?;
    Ok(true)
}
