//! Writing to the store. Read a record after taking the lock, change it, and write it back.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Lock, ProjectDir, Store, file};
use crate::job::{Event, EventKind, Job, JobId, Status, Workspace};
use crate::policy::lifecycle::{Input, Observation, Transition, advance, observe};
use crate::policy::machine::{self, Effects, MachineEvent};
use crate::util::error::{or_report, warn};
use crate::util::time::Time;

/// Holds the store's lock. Keep it briefly, and never across a child process.
#[derive(derive_more::Deref)]
pub struct Txn<'a> {
    #[deref(forward)]
    store: &'a Store,
    _lock: Lock,
}

impl Store {
    pub fn lock(&self) -> Result<Txn<'_>> {
        self.create()?;
        // `flock` is not fair. The next in turn holds this second lock while it waits, so the
        // current holder can't jump the queue.
        let _next = Lock::take(&self.lock_file("store.next"))?;
        Ok(Txn { store: self, _lock: Lock::take(&self.lock_file("store"))? })
    }

    /// Stores a job's workspace at once, ahead of its stage.
    pub fn save_workspace(&self, id: &JobId, workspace: Workspace) -> Result<()> {
        let txn = self.lock()?;
        let mut job = txn.existing(id)?;
        observe(&mut job, Observation::Workspace(workspace));
        txn.save(&job)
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

    /// Writes back a job that was read under this lock, and whose stage is unchanged.
    pub fn save(&self, job: &Job) -> Result<()> {
        let path = self.project(job.project()).job_file(&job.slug);
        match job.hold {
            None => file::write_json(&path, job),
            Some(_) => file::write_json(&path, &Job { hold: None, ..job.clone() }),
        }
    }

    /// Gives `input` to a job that was read under this lock, and stores the result.
    pub fn advance(&self, job: &mut Job, input: Input) -> Result<()> {
        let transition = advance(job, input, Time::now())?;
        if transition.is_move || transition.job != *job {
            self.commit(job.status, &transition)?;
        }
        *job = transition.job;
        Ok(())
    }

    /// Stores a transition of a job whose stored status is `from`. Returns the event that it logs.
    pub fn commit(&self, from: Status, transition: &Transition) -> Result<Option<Event>> {
        let Transition { job, is_move, notice } = transition;
        // The other job goes first, so that a crash between the two writes only repeats this call.
        // `advance` refuses a notice that no longer applies.
        if let Some((id, notice)) = notice
            && let Some(other) = or_report(self.job(id)).flatten()
            && let Ok(transition) = advance(&other, Input::Queue(notice.clone()), Time::now())
        {
            self.commit(other.status, &transition)?;
        }
        self.save(job)?;
        let event =
            || Event { from: Some(from), ..Event::of_job(EventKind::Status, job, Time::now()) };
        Ok((*is_move || from != job.status).then(event).inspect(|event| self.log(event)))
    }

    /// Applies an event to `machine.json`, and logs any new hold.
    pub fn apply(&self, event: MachineEvent) -> Result<Effects> {
        let before = self.machine()?;
        let mut after = before.clone();
        let effects = machine::apply(&mut after, event, Time::now());
        if after != before {
            file::write_json(&self.machine_file(), &after)?;
        }
        effects.new_hold.iter().for_each(|event| self.log(event));
        Ok(effects)
    }

    /// Logs an event. The change has already happened, so a failure to log it is only a warning.
    pub fn log(&self, event: &Event) {
        if let Err(error) = file::append(&self.events_file(), [event]) {
            warn(format_args!("{error:#}"));
        }
    }
}
