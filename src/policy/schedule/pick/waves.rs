//! Groups: a priority within a project, and with `order = "groups"` a barrier too.

use std::collections::HashMap;
use std::path::Path;

use crate::config::Order;
use crate::job::{Hold, Job, Next, Reason, Status};
use crate::policy::schedule::dependencies::{Graph, blocked_by};

const DEFAULT_GROUP: i64 = 99;

pub struct Waves<'a> {
    graph: &'a Graph<'a>,
    /// For each project, the job that keeps its earliest group open.
    open: HashMap<&'a Path, (i64, &'a Job)>,
}

impl<'a> Waves<'a> {
    pub fn new(live: impl Iterator<Item = &'a Job>, graph: &'a Graph<'a>, order: Order) -> Self {
        let mut waves = Waves { graph, open: HashMap::new() };
        // Within a group, the job worth naming is the one that needs a person.
        let rank = |(group, job): (i64, &Job)| (group, job.status != Status::Failed);
        for job in live.filter(|job| order == Order::Groups && keeps_group_open(job)) {
            let own = (waves.group(job), job);
            let first = waves.open.entry(job.project()).or_insert(own);
            if rank(own) < rank(*first) {
                *first = own;
            }
        }
        waves
    }

    /// A fix plan takes its original's group.
    pub fn group(&self, job: &Job) -> i64 {
        let job =
            original(job).and_then(|slug| self.graph.job(job.project(), &slug)).unwrap_or(job);
        let number = || job.slug.number().map(|number| number.try_into().unwrap_or(i64::MAX));
        job.parallel_group.or_else(number).unwrap_or(DEFAULT_GROUP)
    }

    pub fn hold(&self, job: &Job) -> Option<Hold> {
        let (group, first) = *self.open.get(job.project())?;
        // A job that waits to land or to be investigated has already had its wave.
        (job.next() == Next::Agent && group < self.group(job)).then(|| {
            let detail =
                format!("group {group} goes first, and {} is {}", first.slug, first.status);
            blocked_by(first, Reason::Wave, detail)
        })
    }
}

fn keeps_group_open(job: &Job) -> bool {
    job.status.is_active() || matches!(job.status, Status::Pending | Status::Failed)
}

/// The slug of the job that a fix plan is for. In another scheduler's row, only the plan's name
/// says so.
pub fn original(job: &Job) -> Option<String> {
    let by_name = || job.is_fix_plan.then(|| job.slug.as_str().replacen("-fix-", "-", 1));
    job.fix_for.as_ref().map(ToString::to_string).or_else(by_name)
}

/// For each of a project's live jobs, whether a later group that has work left waits for it.
pub fn holds_a_wave(jobs: &[&Job], order: Order) -> Vec<bool> {
    let graph = Graph::new(jobs);
    let waves = Waves { graph: &graph, open: HashMap::new() };
    let unfinished = jobs.iter().filter(|job| order == Order::Groups && !job.status.is_finished());
    let last = unfinished.map(|job| waves.group(job)).max();
    jobs.iter().map(|job| keeps_group_open(job) && Some(waves.group(job)) < last).collect()
}
