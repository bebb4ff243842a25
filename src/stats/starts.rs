//! What came of the jobs that began on one model.
//!
//! Models are compared by the jobs that they began, with all that those went on to cost. A model's own
//! figures would mislead on a ladder, where the upper steps see only the hard jobs.

use std::collections::BTreeMap;

use super::Row;
use crate::job::LaunchRecord;

/// A difference counts once it is this many standard errors, which chance gives about once in twenty.
const SURE: f64 = 2.0;

/// A model, and the agent that last ran it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Author {
    pub agent: Option<String>,
    pub model: Option<String>,
}

impl Author {
    pub fn of(launch: &LaunchRecord) -> Author {
        Author { agent: launch.agent.clone(), model: launch.model.clone() }
    }

    pub fn name(&self) -> &str {
        self.model.as_deref().or(self.agent.as_deref()).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Start {
    pub author: Author,
    pub jobs: usize,
    pub kept: usize,
    /// The jobs whose task names its agent or its model.
    pub chosen: usize,
    /// The kept jobs that never moved up, and were never reverted.
    pub kept_alone: usize,
    /// The jobs that have a launch of unknown cost.
    unpriced: usize,
    pub usd: f64,
    /// The part of `usd` that was spent before any move up.
    pub first_step_usd: f64,
    /// How many jobs moved up to each author.
    pub moved_to: BTreeMap<Author, usize>,
    /// The sum of each job's cost squared, and of the kept jobs' costs. They give the standard error.
    squares: f64,
    kept_usd: f64,
}

impl Start {
    /// `first` is the launch that began the job.
    pub fn add(&mut self, row: &Row, first: &LaunchRecord) {
        let cost = |launch: &LaunchRecord| launch.cost_usd.unwrap_or(0.0);
        let usd: f64 = row.launches.iter().map(cost).sum();
        let next = row.authors().find(|launch| launch.escalated);
        self.author = Author::of(first);
        self.jobs += 1;
        self.usd += usd;
        self.squares += usd * usd;
        self.first_step_usd +=
            row.launches.iter().filter(|it| !it.escalated).map(cost).sum::<f64>();
        self.unpriced +=
            usize::from(row.launches.iter().any(|it| it.has_run() && it.cost_usd.is_none()));
        self.chosen += usize::from(row.chooses_author());
        if row.is_kept() && !row.was_finished_by_person() {
            self.kept += 1;
            self.kept_alone += usize::from(next.is_none() && !row.was_reverted());
            self.kept_usd += usd;
        }
        if let Some(next) = next {
            *self.moved_to.entry(Author::of(next)).or_default() += 1;
        }
    }

    /// Whether the cost of at least nine in ten of the jobs is known.
    pub fn is_priced(&self) -> bool {
        self.usd > 0.0 && self.unpriced * 10 <= self.jobs
    }

    pub fn kept_per_dollar(&self) -> f64 {
        self.kept as f64 / self.usd
    }

    /// The variance of [`Start::kept_per_dollar`], as a ratio's is estimated. One more job is allowed
    /// for, so that a small sample of like jobs does not pass for certainty.
    fn variance(&self) -> f64 {
        let ratio = self.kept_per_dollar();
        let residuals =
            self.kept as f64 - 2.0 * ratio * self.kept_usd + ratio * ratio * self.squares;
        (residuals + 1.0) / (self.usd * self.usd)
    }

    /// Whether each kept job costs at least a quarter more than `other`'s, and not by chance.
    pub fn is_dearer_than(&self, other: &Start) -> bool {
        let (own, theirs) = (self.kept_per_dollar(), other.kept_per_dollar());
        theirs >= 1.25 * own && theirs - own > SURE * (self.variance() + other.variance()).sqrt()
    }

    /// Whether the first step does under half of its jobs alone, and not by chance.
    pub fn mostly_fails(&self) -> bool {
        let jobs = self.jobs as f64;
        jobs / 2.0 - self.kept_alone as f64 > SURE * jobs.sqrt() / 2.0
    }

    pub fn moved_up(&self) -> usize {
        self.moved_to.values().sum()
    }

    /// What the upper steps would have cost for the jobs that the first did alone, at their mean for the
    /// others.
    pub fn saved_usd(&self) -> f64 {
        (self.usd - self.first_step_usd) / self.moved_up().max(1) as f64 * self.kept_alone as f64
    }
}
