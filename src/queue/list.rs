//! The queue as the scheduler sees it: live jobs, the history rows that they depend on, and holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use super::trust::TrustCheck;
use crate::config::Config;
use crate::exec::sys::capacity::{self, Given};
use crate::job::{Hold, Job, JobId, Reason, Slug, Status};
use crate::policy::schedule::admit;
use crate::policy::schedule::dependencies::{holds_indirect_dependents, mark_archived, resolve};
use crate::policy::schedule::holds::Holds;
use crate::policy::schedule::pick::{Picked, pick};
use crate::repo::confine::gates_at_once;
use crate::store::{ProjectDir, Store};
use crate::util::error::or_report;
use crate::util::time::Time;

/// Adds the rows that `jobs` depend on and don't include. Rows from history are marked `archived`.
///
/// A pending job gets a `hold` if a dependency's file can't be read. Neither an older row in
/// history nor another job of the same name may stand in for that file.
pub fn with_dependencies(store: &Store, jobs: Vec<Job>) -> Result<Vec<Job>> {
    // A job that is gone holds its dependents through any number of archived jobs.
    match jobs.iter().any(holds_indirect_dependents) {
        true => with_all_dependencies(store, jobs),
        false => with_direct_dependencies(store, jobs),
    }
}

/// Like [`with_dependencies`], and adds what those rows depend on in turn.
pub fn with_all_dependencies(store: &Store, mut jobs: Vec<Job>) -> Result<Vec<Job>> {
    loop {
        let count = jobs.len();
        jobs = with_direct_dependencies(store, jobs)?;
        if jobs.len() == count {
            return Ok(jobs);
        }
    }
}

fn with_direct_dependencies(store: &Store, mut jobs: Vec<Job>) -> Result<Vec<Job>> {
    let mut known: HashMap<&Path, HashSet<&str>> = HashMap::new();
    for job in &jobs {
        known.entry(job.project()).or_default().insert(job.slug.as_str());
    }
    let mut wanted: HashMap<&Path, BTreeSet<&str>> = HashMap::new();
    for (root, name) in jobs.iter().flat_map(named_by) {
        if !known.entry(root).or_default().contains(name) {
            wanted.entry(root).or_default().insert(name);
        }
    }
    let mut added = Vec::new();
    let mut unreadable = HashMap::new();
    for (root, names) in wanted {
        let found = look_up(store, root, &names, &known[root])?;
        added.extend(found.rows);
        unreadable.insert(root, found.unreadable);
    }
    let mut holds = HashMap::new();
    for job in jobs.iter().filter(|job| job.status == Status::Pending) {
        if let Some(why) = named_by(job).find_map(|(root, name)| unreadable.get(root)?.get(name)) {
            holds.insert(job.id(), Hold::new(Reason::UnresolvedDependency, why));
        }
    }
    if !holds.is_empty() {
        for job in &mut jobs {
            job.hold = job.hold.take().or_else(|| holds.remove(&job.id()));
        }
    }
    added.sort_by(|a, b| (a.project(), a.slug.order()).cmp(&(b.project(), b.slug.order())));
    jobs.append(&mut added);
    Ok(jobs)
}

/// The jobs that `job` names in its `dependsOn`.
pub fn dependencies_of(store: &Store, job: &Job) -> Result<Vec<Job>> {
    let known = with_dependencies(store, vec![job.clone()])?;
    Ok(job.depends_on.iter().flat_map(|name| resolve(name, job, &known)).cloned().collect())
}

/// Each of a job's dependencies, and any reversal that it waits for, as a project and a name there.
fn named_by(job: &Job) -> impl Iterator<Item = (&Path, &str)> {
    let reversal = job.reversal.as_ref().filter(|_| job.status == Status::Pending);
    let names = job.depends_on.iter().map(String::as_str).chain(reversal.map(Slug::as_str));
    names.map(|name| JobId::split(name, job.project()))
}

#[derive(Default)]
struct Found {
    rows: Vec<Job>,
    /// The names that can't be resolved, each with the error.
    unreadable: HashMap<String, String>,
}

/// The jobs of one project that may match `names`, except those already `known`.
fn look_up(
    store: &Store,
    root: &Path,
    names: &BTreeSet<&str>,
    known: &HashSet<&str>,
) -> Result<Found> {
    let project = store.project(root);
    let live: HashSet<Slug> = project.job_slugs()?.into_iter().collect();
    let mut found = Found::default();
    let mut gone = HashSet::new();
    for slug in live.iter().filter(|slug| !known.contains(slug.as_str())) {
        let meant: Vec<&str> =
            [slug.as_str(), slug.bare()].into_iter().filter(|name| names.contains(name)).collect();
        if meant.is_empty() {
            continue;
        }
        match store.job(&JobId { project: root.to_owned(), slug: slug.clone() }) {
            Ok(Some(job)) => found.rows.push(job),
            Ok(None) => drop(gone.insert(slug)),
            Err(error) => {
                let why = format!("it depends on {slug}, and {error:#}");
                found.unreadable.extend(meant.iter().map(|name| (name.to_string(), why.clone())));
            }
        }
    }
    let is_live = |slug: &Slug| {
        known.contains(slug.as_str()) || (live.contains(slug) && !gone.contains(slug))
    };
    // One damaged line must hold only the jobs that depend on it.
    let archived = project.archived(names).unwrap_or_else(|_| {
        let one_by_one = names.iter().filter_map(|name| {
            let rows = project.archived(&BTreeSet::from([*name]));
            let why = |error| format!("it depends on {name}, and {error:#}");
            rows.map_err(|error| found.unreadable.insert(name.to_string(), why(error))).ok()
        });
        one_by_one.flatten().collect()
    });
    found.rows.extend(archived.into_iter().filter(|job| !is_live(&job.slug)).map(mark_archived));
    Ok(found)
}

/// What `sm-queue list` prints: [`with_dependencies`], held by pauses, limits and back-offs.
pub fn with_holds(store: &Store, config: &Config, live: Vec<Job>, now: Time) -> Result<Vec<Job>> {
    let mut jobs = with_dependencies(store, live)?;
    if jobs.iter().any(|job| job.status == Status::Pending) {
        let machine = store.machine()?;
        let holds = Holds::new(&machine, config, &jobs, now.local());
        let mut trust = TrustCheck::new(store, config);
        for job in &mut jobs {
            let hold = holds.of(job);
            let is_paused = hold.as_ref().is_some_and(|hold| hold.reason == Reason::Paused);
            let is_due = job.status == Status::Pending && !is_paused;
            job.hold = is_due.then(|| trust.hold(job)).flatten().or(hold).or(job.hold.take());
        }
    }
    Ok(jobs)
}

/// Each of the `live` jobs, with the hold that `sm-queue list | sm-pick | sm-memgate` would give
/// it. A pending job with no hold starts at the next tick.
pub fn explained(store: &Store, config: &Config, live: Vec<Job>, now: Time) -> Result<Vec<Job>> {
    let count = live.len();
    let mut jobs = with_holds(store, config, live, now)?;
    for (row, hold) in admitted(store, config, &jobs).held {
        jobs[row].hold = Some(hold);
    }
    jobs.truncate(count);
    Ok(jobs)
}

/// What `sm-pick | sm-memgate` makes of the rows of [`with_holds`]. A job that lacks a slot is given
/// the machine's hold, if that is what it really waits for.
pub fn admitted(store: &Store, config: &Config, jobs: &[Job]) -> Picked {
    let rows: Vec<&Job> = jobs.iter().collect();
    let Picked { start: ready, mut held } =
        pick(&rows, config, None, &|project| gates_at_once(config, project));
    let lacks_a_slot = |hold: &Hold| matches!(hold.reason, Reason::Slots | Reason::ProjectSlots);
    // The machine is also asked about one job more, to learn whether another slot would start it.
    let next = held.iter().find(|(_, hold)| lacks_a_slot(hold)).map(|(row, _)| *row);
    let asking: Vec<&Job> = ready.iter().copied().chain(next).map(|row| rows[row]).collect();
    let mut start = Vec::new();
    if !asking.is_empty() {
        let running: Vec<&Job> = jobs.iter().filter(|job| job.status.is_active()).collect();
        let mut holds =
            capacity::holds(&asking, &running, &config.machine, store.root(), Given::default());
        if let Some(machine) = next.and_then(|_| holds.pop()?) {
            let are_slots_in_use = holds.iter().all(Option::is_none);
            for (_, hold) in held.iter_mut().filter(|(_, hold)| lacks_a_slot(hold)) {
                *hold = admit::true_cause(hold, &machine, are_slots_in_use);
            }
        }
        for (row, hold) in ready.into_iter().zip(holds) {
            match hold {
                Some(hold) => held.push((row, hold)),
                None => start.push(row),
            }
        }
    }
    Picked { start, held }
}

/// The finished and parked jobs of `projects`, live and archived, newest first. A job that was
/// archived, reset and run again has a row for each time.
pub fn history(projects: &[ProjectDir], limit: usize) -> Result<Vec<Job>> {
    // Sorted as they come, so that no more than `limit` are ever held.
    let mut newest = BTreeMap::new();
    for (place, project) in projects.iter().enumerate() {
        let mut keep = |job: Job| {
            let slug = (job.slug.order().0, job.slug.clone());
            newest.insert(Reverse((job.finished_at, place, slug, job.run_id.clone())), job);
            if newest.len() > limit {
                newest.pop_last();
            }
        };
        // Read the live rows first and insert them last, so that a job that is being archived
        // appears once.
        let live = project.jobs()?.reported();
        or_report(project.scan_history(|job| keep(mark_archived(job))));
        let stopped = |job: &Job| job.status.has_stopped();
        live.into_iter().filter(stopped).for_each(keep);
    }
    Ok(newest.into_values().collect())
}

/// The live jobs, every archived one that has a dependency, and all that those depend on.
pub fn with_history(store: &Store) -> Result<Vec<Job>> {
    let mut jobs = store.jobs()?.jobs;
    for project in store.projects()? {
        let mut archived = BTreeMap::new();
        project.scan_history(|job| {
            if !job.depends_on.is_empty() && !project.job_file(&job.slug).exists() {
                archived.insert(job.slug.clone(), job);
            }
        })?;
        jobs.extend(archived.into_values());
    }
    with_dependencies(store, jobs)
}
