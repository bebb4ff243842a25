//! The state that all parts of a sweep share.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::action::Action;
use crate::config::Config;
use crate::job::{Job, JobId};
use crate::store::Store;
use crate::util::error::or_report;
use crate::util::time::Time;

pub struct Sweep<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub apply: bool,
    pub now: Time,
    /// The jobs in the queue when the sweep began.
    pub live: HashMap<JobId, Job>,
    pub only: Option<HashSet<JobId>>,
    pub tell: &'a mut dyn FnMut(Action),
}

impl Sweep<'_> {
    pub fn covers(&self, id: &JobId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(id))
    }

    /// Runs `act`, unless this is a dry run, and reports the action. `act` returns false if the
    /// action no longer applies. An error is reported, and the sweep goes on.
    pub fn take(&mut self, action: Action, act: impl FnOnce() -> Result<bool>) {
        if !self.apply || or_report(act()) == Some(true) {
            (self.tell)(action);
        }
    }
}

/// Whether a job is finished and has no process left that could still write.
pub fn is_over(store: &Store, job: &Job) -> bool {
    job.status.is_finished()
        && job.runtime.is_none()
        && job.run_id.as_ref().is_none_or(|run| !store.run(run).is_alive())
}

/// When a finished job ended, or the nearest time that its row has.
pub fn ended_at(job: &Job) -> Option<Time> {
    job.finished_at.or(job.started_at).or(job.queued_at)
}
