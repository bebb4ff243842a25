//! How many agents may run at once, and which must run alone.

use std::collections::HashMap;
use std::path::Path;

use crate::config::{Config, Isolation};
use crate::job::{Hold, Job, Reason};
use crate::policy::schedule::dependencies::blocked_by;

pub struct Slots<'a> {
    config: &'a Config,
    project_slots: Option<usize>,
    taken: usize,
    /// Includes the jobs in line, which hold no slot.
    running: usize,
    projects: HashMap<&'a Path, Taken>,
    quiet: Option<&'a Job>,
}

#[derive(Clone, Copy, Default)]
struct Taken {
    count: usize,
    running: usize,
    in_place: bool,
}

impl<'a> Slots<'a> {
    pub fn new(
        running: impl Iterator<Item = &'a Job>,
        config: &'a Config,
        project_slots: Option<usize>,
    ) -> Self {
        let mut slots = Slots {
            config,
            project_slots,
            taken: 0,
            running: 0,
            projects: HashMap::new(),
            quiet: None,
        };
        running.for_each(|job| slots.take(job));
        slots
    }

    pub fn take(&mut self, job: &'a Job) {
        let project = self.projects.entry(job.project()).or_default();
        let slots = usize::from(!job.stage().is_landing());
        project.count += slots;
        project.running += 1;
        project.in_place |= job.in_place || job.site().is_in_place();
        self.taken += slots;
        self.running += 1;
        self.quiet = self.quiet.or(job.quiet_machine.then_some(job));
    }

    pub fn taken_in(&self, project: &Path) -> usize {
        self.projects.get(project).map_or(0, |taken| taken.count)
    }

    /// Whether `job` would have a slot if nothing ran.
    pub fn exist_for(&self, job: &Job) -> bool {
        self.config.schedule.slots > 0 && self.project_limit(job) > 0
    }

    /// Why there is no slot for `job`.
    pub fn hold(&self, job: &Job) -> Option<Hold> {
        if let Some(quiet) = self.quiet {
            let detail = format!("{} runs alone", quiet.slug);
            return Some(blocked_by(quiet, Reason::QuietMachine, detail));
        }
        let own = self.projects.get(job.project()).copied().unwrap_or_default();
        let limit = self.config.schedule.slots;
        let project_limit = self.project_limit(job);
        let in_place = job.in_place
            || own.in_place
            || self.config.project(job.project()).isolation == Isolation::None;
        let (reason, detail) = if job.quiet_machine && self.running > 0 && self.exist_for(job) {
            (Reason::QuietMachine, "it runs alone, once the running jobs have ended".into())
        } else if self.taken >= limit {
            (Reason::Slots, format!("{} of {limit} slots are taken", self.taken))
        } else if in_place && own.running > 0 {
            (Reason::InPlace, "its project runs in place, one job at a time".into())
        } else if own.count >= project_limit {
            let detail = format!("{} of its project's {project_limit} slots are taken", own.count);
            (Reason::ProjectSlots, detail)
        } else {
            return None;
        };
        Some(Hold::new(reason, detail))
    }

    fn project_limit(&self, job: &Job) -> usize {
        let configured = || self.config.project(job.project()).slots;
        self.project_slots.or_else(configured).unwrap_or(self.config.schedule.project_slots)
    }
}
