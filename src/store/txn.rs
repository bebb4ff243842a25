//! Writing to the store. Read a record after taking the lock, change it, and write it back.

use std::ops::Deref;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Lock, ProjectDir, Store, file};
use crate::job::{Event, EventKind, Job, JobId, Machine, Reason, Site, Stage, Status};
use crate::policy::lifecycle::{Input, Notice, Transition, advance};
use crate::util::error::{or_report, warn};
use crate::util::time::Time;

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

    /// Changes a job, but not its stage.
    pub fn update(&self, id: &JobId, change: impl FnOnce(&mut Job)) -> Result<Job> {
        let txn = self.lock()?;
        let mut job = txn.existing(id)?;
        change(&mut job);
        txn.save(&job)?;
        Ok(job)
    }

    /// Stores a job's site ahead of its stage.
    pub fn save_site(&self, id: &JobId, site: Site) -> Result<()> {
        self.update(id, |job| job.set_site(site)).map(drop)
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

    /// Writes back a job that was read under this lock, and has not moved.
    pub fn save(&self, job: &Job) -> Result<()> {
        let path = self.project(job.project()).job_file(&job.slug);
        match job.hold {
            None => file::write_json(&path, job),
            Some(_) => file::write_json(&path, &Job { hold: None, ..job.clone() }),
        }
    }

    /// Tells a job that was read under this lock of `input`, and stores what becomes of it.
    pub fn advance(&self, job: &mut Job, input: Input) -> Result<()> {
        let Transition { job: after, is_move } = advance(job, input, Time::now())?;
        if is_move {
            self.save_move(job.status, &after)?;
        } else if after != *job {
            self.save(&after)?;
        }
        *job = after;
        Ok(())
    }

    /// Stores a job that has moved on `from` a status, and logs that.
    pub fn save_move(&self, from: Status, job: &Job) -> Result<Event> {
        // The original goes first: a crash between the two then repeats only this call.
        self.complete_original(job)?;
        self.save(job)?;
        let event =
            Event { from: Some(from), ..Event::of_job(EventKind::Status, job, Time::now()) };
        self.log(&event);
        Ok(event)
    }

    /// A fix plan that completes by its work completes the job that it fixes too.
    fn complete_original(&self, fix: &Job) -> Result<()> {
        let fixed = fix.fix_for.clone().filter(|_| fix.is_fix_plan).zip(fix.completion());
        let Some((slug, completion)) = fixed.filter(|(_, done)| done.reason != Reason::MarkedDone)
        else {
            return Ok(());
        };
        let original = or_report(self.job(&JobId { project: fix.project().to_owned(), slug }));
        let is_open = |job: &Job| matches!(job.stage(), Stage::Parked(_) | Stage::Queued { .. });
        let Some(mut original) = original.flatten().filter(is_open) else { return Ok(()) };
        self.advance(
            &mut original,
            Input::Queue(Notice::Fixed { by: fix.slug.clone(), completion }),
        )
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
