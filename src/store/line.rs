//! `line.json`: the order of the jobs in a project's line.
//!
//! An entry counts only while its supervisor holds a lock, so a killed job blocks nobody, and
//! rejoins at the back. Nothing needs the file after a reboot, so it is never synced, and an
//! unreadable file is an empty line.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Lock, ProjectDir, Store, file};
use crate::exec::crash;
use crate::job::{Job, RunId};
use crate::policy::merge_queue::{Exit, MergeQueue, Place, State, View};

impl Store {
    /// The jobs that are in line now.
    pub fn line(&self, project: &Path) -> MergeQueue {
        let mut line: MergeQueue =
            file::read_json(&line_file(&self.project(project))).ok().flatten().unwrap_or_default();
        line.places.retain(|place| Lock::is_held(&self.entry_lock(&place.run)));
        line
    }

    fn entry_lock(&self, run: &RunId) -> PathBuf {
        self.run(run).path.join("seat.lock")
    }

    fn change_line<T>(&self, root: &Path, change: impl FnOnce(&mut MergeQueue) -> T) -> Result<T> {
        let project = self.project(root);
        let path = line_file(&project);
        crash::point("write", path.display());
        let _lock = Lock::take(&project.path.join("line.lock"))?;
        let mut line = self.line(root);
        let result = change(&mut line);
        let replace = || -> Result<()> {
            let mut new = tempfile::Builder::new().prefix(".tmp-").tempfile_in(&project.path)?;
            new.write_all(&serde_json::to_vec(&line)?)?;
            Ok(new.persist(&path).map(drop)?)
        };
        replace().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(result)
    }
}

fn line_file(project: &ProjectDir) -> PathBuf {
    project.path.join("line.json")
}

/// One job's entry in the line. Dropping it leaves the line.
pub struct LineEntry<'a> {
    store: &'a Store,
    project: PathBuf,
    gate_slots: usize,
    place: Place,
    _lock: Lock,
}

impl<'a> LineEntry<'a> {
    pub fn join(store: &'a Store, job: &Job, run: &RunId, gate_slots: usize) -> Result<Self> {
        let base = job.base.clone().unwrap_or_default();
        let place = Place { slug: job.slug.clone(), run: run.clone(), base, state: State::Unbuilt };
        let lock = store.change_line(job.project(), |line| {
            // Lock only after dead entries were dropped, or the entry of this run's previous
            // supervisor would count again.
            Lock::take(&store.entry_lock(run)).inspect(|_| line.set(place.clone()))
        })??;
        Ok(LineEntry { store, project: job.project().to_owned(), gate_slots, place, _lock: lock })
    }

    pub fn view(&self) -> View {
        self.store.line(&self.project).view(&self.place, self.gate_slots)
    }

    pub fn set(&mut self, state: State) -> Result<()> {
        if state == self.place.state {
            return Ok(());
        }
        self.place.state = state;
        self.store.change_line(&self.project, |line| line.set(self.place.clone()))
    }

    pub fn leave(self, exit: Exit) -> Result<()> {
        self.store.change_line(&self.project, |line| line.leave(&self.place, exit, self.gate_slots))
    }
}
