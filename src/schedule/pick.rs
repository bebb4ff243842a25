//! Which jobs start, and why each of the others waits.
//!
//! `sm-pick` and the claim apply the same checks. Only `sm-pick` decides whose turn it is.

mod slots;
mod waves;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::path::Path;

use super::dependencies::{Graph, blocked_by, is_archived};
use crate::base::time::Time;
use crate::config::Config;
use crate::job::{Hold, Job, Next, Reason, Status};
use slots::Slots;
use waves::Waves;
pub use waves::{holds_a_wave, original};

/// Every pending job, by its place in the input.
#[derive(Debug, Default)]
pub struct Picked {
    /// Best first.
    pub start: Vec<usize>,
    /// In the order of the input.
    pub held: Vec<(usize, Hold)>,
}

/// `project_slots` replaces what the config says of any project.
pub fn pick(jobs: &[&Job], config: &Config, project_slots: Option<usize>) -> Picked {
    let graph = Graph::new(jobs);
    let live = live_rows(jobs, &graph);
    let waves = Waves::new(live.iter().map(|row| jobs[*row]), &graph, config.schedule.order);
    let running = live.iter().map(|row| jobs[*row]).filter(|job| job.status.is_active());
    let mut slots = Slots::new(running, config, project_slots);

    let mut picked = Picked::default();
    let mut ready = Vec::new();
    for row in live.iter().copied().filter(|row| jobs[*row].status == Status::Pending) {
        let job = jobs[row];
        match job.hold.clone().or_else(|| graph.hold(row)).or_else(|| waves.hold(job)) {
            Some(hold) => picked.held.push((row, hold)),
            None => ready.push(row),
        }
    }
    ready.sort_by_cached_key(|row| {
        let job = jobs[*row];
        (!job.work.urgent, job.next() != Next::Land, waves.group(job), job.slug.order())
    });
    let turns = take_turns(jobs, &ready, &slots);

    // One that no amount of draining would let start must not stop the others.
    let wants_quiet = |row: &usize| jobs[*row].quiet_machine && slots.exist_for(jobs[*row]);
    let quiet = turns.iter().copied().find(wants_quiet);
    for row in turns {
        let making_way = quiet.filter(|quiet| *quiet != row).map(|quiet| {
            let detail = format!("{} goes first, and runs alone", jobs[quiet].slug);
            blocked_by(jobs[quiet], Reason::QuietMachine, detail)
        });
        match making_way.or_else(|| slots.hold(jobs[row])) {
            Some(hold) => picked.held.push((row, hold)),
            None => {
                slots.take(jobs[row]);
                picked.start.push(row);
            }
        }
    }
    picked.held.sort_by_key(|(row, _)| *row);
    picked
}

/// Why `job` may not start beside `jobs`, which are what `queue::list::with_dependencies` returns.
///
/// A job that waits for quiet holds no other here: a user's filter may have vetoed it.
pub fn may_start(job: &Job, jobs: &[Job], config: &Config) -> Option<Hold> {
    let is_own = |row: &&Job| row.slug == job.slug && row.project() == job.project();
    let listed = jobs.iter().find(is_own);
    let jobs: Vec<&Job> = [job].into_iter().chain(jobs.iter().filter(|row| !is_own(row))).collect();
    let graph = Graph::new(&jobs);
    let live = live_rows(&jobs, &graph);
    let others = || live.iter().filter(|row| **row != 0).map(|row| jobs[*row]);
    // The processes of a job that was stopped can outlast its status.
    let running = others().filter(|other| other.status.is_active() || other.runtime.is_some());
    listed
        .and_then(|row| row.hold.clone())
        .or_else(|| graph.hold(0))
        .or_else(|| Waves::new(others(), &graph, config.schedule.order).hold(job))
        .or_else(|| Slots::new(running, config, None).hold(job))
}

fn live_rows(jobs: &[&Job], graph: &Graph) -> Vec<usize> {
    graph.current().iter().copied().filter(|row| !is_archived(jobs[*row])).collect()
}

/// Deals out `ready`, keeping each project's order: the project with the fewest jobs running goes
/// next, then the one that has waited longest.
fn take_turns(jobs: &[&Job], ready: &[usize], slots: &Slots) -> Vec<usize> {
    let mut lines: HashMap<&Path, Vec<usize>> = HashMap::new();
    for row in ready.iter().rev() {
        lines.entry(jobs[*row].project()).or_default().push(*row);
    }
    // A project's wait begins again at each start, or an old backlog would win every turn.
    let mut last_start: HashMap<&Path, Option<Time>> = HashMap::new();
    for job in jobs.iter().filter(|job| job.started_at.is_some()) {
        let last = last_start.entry(job.project()).or_default();
        *last = job.started_at.max(*last);
    }
    let place = |line: Vec<usize>, running: usize, since: (Option<Time>, Option<usize>)| {
        let urgent = line.last().is_some_and(|row| jobs[*row].work.urgent);
        Reverse((!urgent, running, since, line))
    };
    let mut waiting = BinaryHeap::new();
    for (project, line) in lines {
        let queued = line.iter().filter_map(|row| jobs[*row].queued_at).min();
        let since = queued.max(last_start.get(project).copied().flatten());
        let first_seen = line.iter().copied().min();
        waiting.push(place(line, slots.taken_in(project), (since, first_seen)));
    }
    let mut turns = Vec::with_capacity(ready.len());
    while let Some(Reverse((_, running, since, mut line))) = waiting.pop() {
        if let Some(row) = line.pop() {
            turns.push(row);
            waiting.push(place(line, running + 1, since));
        }
    }
    turns
}

#[cfg(test)]
mod tests;
