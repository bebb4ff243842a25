//! Gathers what the messages are about.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use crate::config::Config;
use crate::job::{CheckResult, Commit, Evidence, Hold, Job, Status};
use crate::policy::attention::is_stuck;
use crate::policy::phone::message::{self, Message};
use crate::policy::phone::offer::{self, Work};
use crate::queue::stack::unapproved_below;
use crate::report::changes::{Changes, has_remote_base};
use crate::report::overview::{faults, queue_holds};
use crate::report::{trouble, waits};
use crate::store::{Listing, Store};
use crate::util::time::Time;

/// Work that may be accepted from a phone.
pub struct Acceptable {
    pub commit: Commit,
    /// Its diffstat.
    pub size: Option<String>,
    /// The unapproved work that lands with it.
    pub below: Vec<Job>,
}

pub fn acceptable(store: &Store, job: &Job) -> Option<Acceptable> {
    job.finished_work()?;
    let (changes, below) = (Changes::of(store, job).ok()?, unapproved_below(store, job).ok()?);
    // A doubt counts here even if a reviewer has settled it, as the phone shows no diff.
    let has_failed = |evidence: &Evidence| evidence.result == CheckResult::Failed;
    let work = Work {
        tip: &changes.tip,
        below: &below,
        has_failed_check: below.iter().chain([job]).flat_map(|it| &it.evidence).any(has_failed),
        has_remote_base: has_remote_base(job),
    };
    offer::may_accept(job, &work, Time::now()).then_some(())?;
    let size = changes.stat().ok().map(|(stat, _)| stat.to_string());
    Some(Acceptable { commit: changes.tip, size, below })
}

/// A message for each trouble that needs the person at the machine, by a name that lasts as long as it.
pub fn troubles(
    store: &Store,
    config: &Config,
    Listing { jobs, damaged }: &Listing,
    now: Time,
) -> Result<BTreeMap<String, Message>> {
    let (stuck_forges, _) = trouble::of_forges(store, config, jobs, now);
    let others = faults(store, damaged, now).into_iter().chain(stuck_forges);
    let mut found = BTreeMap::from_iter(others.map(|it| {
        (format!("{} {}", it.reason, it.subject), message::of_trouble(&it.subject, &it.reason, &[]))
    }));
    if jobs.iter().all(|job| job.status != Status::Pending) {
        return Ok(found);
    }
    let jobs = waits::explained(store, config, jobs.clone(), now)?.jobs;
    // An agent whose jobs go to its fallback holds none, and still needs its login.
    let (on_queue, _) = queue_holds(&store.machine()?, config, &jobs, now, &|_| true);
    let of_jobs = jobs.iter().filter_map(|job| Some((job.hold.as_ref()?, Some(job.slug.as_str()))));
    let held = of_jobs.chain(on_queue.iter().map(|hold| (hold, None)));
    let name = |Hold { reason, agent, .. }: &Hold| format!("{reason} {}", agent.iter().join(""));
    let by_name =
        held.filter(|(hold, _)| is_stuck(&hold.reason)).into_group_map_by(|it| name(it.0));
    for (name, held) in by_name {
        let (Hold { reason, agent, .. }, _) = held[0];
        let subject =
            agent.as_ref().map_or("Jobs are held".into(), |it| format!("The agent {it} is held"));
        let slugs = Vec::from_iter(held.iter().filter_map(|(_, slug)| *slug));
        found.insert(name, message::of_trouble(&subject, reason, &slugs));
    }
    Ok(found)
}
