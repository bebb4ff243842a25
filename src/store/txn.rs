//! Writing to the store. Read a record after taking the lock, change it, and write it back.

use std::ops::Deref;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Lock, ProjectDir, Store, file};
use crate::base::error::warn;
use crate::base::time::Time;
use crate::job::{Event, EventKind, Job, JobId, Machine, Move};

/// The store's lock. It is brief, and never held across a child process.
pub struct Txn<'a> {
    store: &'a Store,
    _lock: Lock,
}

impl Store {
    pub fn lock(&self) -> Result<Txn<'_>> {
        self.create()?;
        // `flock` is not fair. Whoever is next waits holding this, so the holder can't cut back in.
        let _next = Lock::take(&self.lock_file("store.next"))?;
        Ok(Txn { store: self, _lock: Lock::take(&self.lock_file("store"))? })
    }

    /// Changes a job, but not its status.
    pub fn update(&self, id: &JobId, change: impl FnOnce(&mut Job)) -> Result<Job> {
        let txn = self.lock()?;
        let mut job = txn.existing(id)?;
        change(&mut job);
        txn.save(&job)?;
        Ok(job)
    }
}

impl Deref for Txn<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store
    }
}

impl Txn<'_> {
    /// A project's directory, made if it is new.
    pub fn register(&self, root: &Path) -> Result<ProjectDir> {
        let project = self.project(root);
        if !project.root_file().exists() {
            file::write_json(&project.root_file(), &root)?;
        }
        Ok(project)
    }

    /// Stores a job that has no file.
    pub fn add(&self, job: &Job) -> Result<()> {
        let path = self.register(job.project())?.job_file(&job.slug);
        ensure!(!path.exists(), "{} already exists", path.display());
        self.save(job)?;
        self.log(&Event::of_job(EventKind::Created, job, Time::now()));
        Ok(())
    }

    /// Writes back a job that was read under this lock, with its status unchanged.
    pub fn save(&self, job: &Job) -> Result<()> {
        let path = self.project(job.project()).job_file(&job.slug);
        match job.hold {
            None => file::write_json(&path, job),
            Some(_) => file::write_json(&path, &Job { hold: None, ..job.clone() }),
        }
    }

    /// The one way that a stored job changes status. Other changes to `job` are saved with it.
    pub fn move_job(&self, job: &mut Job, change: Move) -> Result<Event> {
        let event = job.make_move(change, Time::now())?;
        self.save(job)?;
        self.log(&event);
        Ok(event)
    }

    /// Changes `machine.json`, writing it only if it differs.
    pub fn update_machine<T>(&self, change: impl FnOnce(&mut Machine) -> T) -> Result<T> {
        let before = self.machine()?;
        let mut machine = before.clone();
        let result = change(&mut machine);
        if machine != before {
            file::write_json(&self.machine_file(), &machine)?;
        }
        Ok(result)
    }

    /// What an event records has already happened, so failing to log it is only a warning.
    pub fn log(&self, event: &Event) {
        if let Err(error) = file::append(&self.events_file(), [event]) {
            warn(format_args!("{error:#}"));
        }
    }
}
