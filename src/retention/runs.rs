//! Removes old run directories, and empty ones.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::disk::{self, StoreEntry};
use super::files::LEFTOVER;
use super::{ActionKind, Sweep, SweepAction, is_over};
use crate::exec::crash;
use crate::job::{Job, JobId, RunId};
use crate::store::{RunDir, Store, file};
use crate::util::error::or_report;
use crate::util::time::{Time, brief};

/// How long an empty run directory is spared: a supervisor creates it before it can take the lock
/// inside.
const STARTING: Duration = Duration::from_secs(60);

pub fn remove_old(sweep: &mut Sweep) -> Result<()> {
    let store = sweep.store;
    let latest: HashMap<RunId, JobId> =
        sweep.live.values().filter_map(|job| Some((job.run_id.clone()?, job.id()))).collect();
    let mut seen = HashMap::new();
    for entry in disk::entries(store, &store.runs_dir())?.iter().rev() {
        let id = entry.name.parse().ok().filter(|_| entry.metadata.is_dir());
        let Some(mut run) = id.and_then(|id| or_report(Run::read(store, id))) else { continue };
        run.owner = run.owner.or_else(|| latest.get(&run.id).cloned());
        if let Some(why) = removal_reason(sweep, &run, &mut seen) {
            let action = ActionKind::RemoveRun.on(&entry.path, why);
            sweep.take(run.owner.iter().fold(action, SweepAction::of), || run.remove(store));
        }
    }
    Ok(())
}

/// Returns why a run should be removed, if it should. Call it newest first; `seen` counts each
/// job's runs.
fn removal_reason(sweep: &Sweep, run: &Run, seen: &mut HashMap<JobId, usize>) -> Option<String> {
    let limits = &sweep.config.retention;
    let in_scope = run.owner.as_ref().map_or(sweep.only.is_none(), |owner| sweep.covers(owner));
    let job = run.owner.as_ref().and_then(|owner| sweep.live.get(owner));
    if !in_scope || run.is_in_use(sweep.store, job) {
        return None;
    }
    if run.contents.is_empty() {
        return Some("it is empty".into());
    }
    let is_among_newest = run.owner.clone().is_some_and(|owner| {
        *seen.entry(owner).and_modify(|count| *count += 1).or_insert(1) <= limits.runs_keep
    });
    let written = run.contents.iter().map(StoreEntry::modified).max()?;
    (!is_among_newest && sweep.now.since(written) >= limits.runs_max_age)
        .then(|| format!("it is older than {}", brief(limits.runs_max_age)))
}

struct Run {
    id: RunId,
    dir: RunDir,
    owner: Option<JobId>,
    /// The entries worth keeping: not empty files, and not the owner file.
    contents: Vec<StoreEntry>,
}

impl Run {
    fn read(store: &Store, id: RunId) -> Result<Run> {
        let dir = store.run(&id);
        let mut contents = disk::entries(store, &dir.path)?;
        contents.retain(|entry| !entry.metadata.is_file() || entry.metadata.len() > 0);
        let owner = match contents.iter().position(|entry| entry.path == dir.owner_file()) {
            Some(place) => file::read_json(&contents.remove(place).path)?,
            None => None,
        };
        Ok(Run { id, dir, owner, contents })
    }

    fn is_in_use(&self, store: &Store, job: Option<&Job>) -> bool {
        // Use the real clock, whatever `--now` says.
        let now = Time::now();
        let starting = RunId::new(now.minus(STARTING), 0)..RunId::new(now.plus(STARTING), 0);
        job.is_some_and(|job| !is_over(store, job))
            || self.dir.is_alive()
            || (self.contents.is_empty() && starting.contains(&self.id))
    }

    /// Renames the directory first, so that the lock is held briefly and a half-removed run is
    /// never seen.
    fn remove(&self, store: &Store) -> Result<bool> {
        let aside = store.runs_dir().join(format!("{LEFTOVER}{}", self.id));
        let txn = store.lock()?;
        let job = self.owner.as_ref().map(|owner| txn.job(owner)).transpose()?.flatten();
        if self.is_in_use(store, job.as_ref()) || !self.dir.path.exists() {
            return Ok(false);
        }
        file::rename(&self.dir.path, &aside)?;
        drop(txn);
        crash::point("remove", aside.display());
        disk::remove_tree(&aside)?;
        Ok(true)
    }
}
