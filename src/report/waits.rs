//! Explains why jobs wait. A hold that needs a person is shown in preference to one that ends by
//! itself.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::commands;
use super::phrases::clock;
use crate::config::Config;
use crate::job::{Health, Hold, Job, JobId, Machine, Reason, Status};
use crate::policy::advice::remedy::needs_person;
use crate::policy::machine::base_health;
use crate::policy::schedule::dependencies::Graph;
use crate::queue::list;
use crate::store::Store;
use crate::util::error::say;
use crate::util::time::Time;
use crate::verify::base_gate;

#[derive(Default)]
pub struct Explained {
    pub jobs: Vec<Job>,
    /// For each job that waits for others, the one at the root of the chain.
    pub roots: HashMap<JobId, JobId>,
}

/// The bases that have not moved since they were found red. Their holds expire so that a job
/// retries them, but until then they are presumed to be red.
pub struct RedBases(Machine);

impl RedBases {
    pub fn of(machine: &Machine) -> RedBases {
        let is_red = |base: &&Health| base.red.is_some() && !base_gate::has_moved_since_red(base);
        let bases = machine.bases.iter().filter(is_red).cloned().collect();
        RedBases(Machine { bases, ..Machine::default() })
    }

    pub fn hold(&self, job: &Job, config: &Config) -> Option<Hold> {
        let hold = base_health::lasting_hold(&self.0, job, &config.project(job.project()))?;
        Some(Hold { until: None, ..hold })
    }
}

/// Like [`list::explained`], but a temporary hold such as `hours` does not hide a stuck dependency
/// or a red base.
pub fn explained(store: &Store, config: &Config, live: Vec<Job>, now: Time) -> Result<Explained> {
    let count = live.len();
    let mut jobs = list::with_dependencies(store, list::explained(store, config, live, now)?)?;
    let rows: Vec<&Job> = jobs.iter().collect();
    let graph = Graph::with_stacks(&rows, config);
    let mut roots = HashMap::new();
    let mut hidden = Vec::new();
    let red_bases = RedBases::of(&store.machine()?);
    for (row, job) in rows.iter().enumerate().filter(|(_, job)| job.status == Status::Pending) {
        let Some(hold) = &job.hold else { continue };
        let named_in_hold = || {
            let project = hold.root_project.as_ref().map_or(job.project(), |root| root.as_path());
            Some(JobId { project: project.to_owned(), slug: hold.root_slug.clone()? })
        };
        let root = graph.root(row).map(|root| rows[root].id()).or_else(named_in_hold);
        roots.extend(root.map(|root| (job.id(), root)));
        if graph.is_stuck(row) && !needs_person(&hold.reason) {
            hidden.push((row, graph.hold(row)));
        } else if hold.until.is_some() && !needs_person(&hold.reason) {
            hidden.extend(red_bases.hold(job, config).map(|hold| (row, Some(hold))));
        }
    }
    for (row, hold) in hidden {
        jobs[row].hold = hold;
    }
    jobs.truncate(count);
    Ok(Explained { jobs, roots })
}

/// Whether to mention jobs that only wait for their turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Turns {
    Included,
    Omitted,
}

/// Says on stderr which of `queued` can't start yet, when they can, and what would start them now.
pub fn say_why(store: &Store, queued: &[Job], turns: Turns) -> Result<()> {
    if queued.is_empty() {
        return Ok(());
    }
    let now = Time::now();
    let queued: HashSet<JobId> = queued.iter().map(Job::id).collect();
    let all = explained(store, &Config::load()?, store.jobs()?.jobs, now)?;
    for job in all.jobs.iter().filter(|job| queued.contains(&job.id())) {
        let Some(hold) = &job.hold else { continue };
        let is_behind_its_own = all.roots.get(&job.id()).is_some_and(|root| queued.contains(root));
        if is_turn(hold) && (turns == Turns::Omitted || is_behind_its_own) {
            continue;
        }
        let until = hold.until.map(|until| format!("; it can start at {}", clock(until, now)));
        let remedy = commands::of_job(store, job)?.into_iter().next().filter(|_| !is_turn(hold));
        let hint = remedy.map(|remedy| format!("\nhint: {}  # {}", remedy.command, remedy.does));
        let more: String = until.into_iter().chain(hint).collect();
        say(format_args!("{} waits for now: {}{more}", job.slug, hold.detail));
    }
    Ok(())
}

fn is_turn(hold: &Hold) -> bool {
    matches!(hold.reason, Reason::Slots | Reason::ProjectSlots | Reason::InPlace)
        || hold.root_status.is_some_and(|root| root == Status::Pending || root.is_active())
}
