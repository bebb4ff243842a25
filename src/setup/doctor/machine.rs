//! Checks that this machine can run a job: the store, git, memory and disk space.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::finding::Finding;
use crate::config::{Capacity, Config};
use crate::exec::sys::capacity::{self, Given};
use crate::job::Job;
use crate::repo::Repo;
use crate::repo::git::Checkout;
use crate::run::awake;
use crate::store::{Listing, Store};
use crate::util::error::refusal;
use crate::util::text::shell_word;

/// Checks memory and disk with the scheduler's own admission code, so that the two can't disagree.
pub fn room(config: &Config, store: &Path) -> [Finding; 2] {
    let check = |limits: Capacity, fits: &str, fix: &str| {
        let holds = capacity::holds(&[&Job::default()], &[], &limits, store, Given::default());
        match holds.into_iter().flatten().next() {
            Some(hold) => Err(refusal(hold.detail, fix)),
            None => Ok(fits.to_owned()),
        }
    };
    let memory = check(
        Capacity { min_disk_mb: 0, min_battery: 0, ..config.machine.clone() },
        "there is memory for a job",
        "free some memory, or lower machine.reserve_mb or machine.job_mb",
    );
    let disk = check(
        Capacity { job_mb: Some(0), min_battery: 0, ..config.machine.clone() },
        "there is disk space for a job",
        "free some space, perhaps with `sm-retention --apply`, or lower machine.min_disk_mb",
    );
    // Low memory is only a warning, because it is freed when running jobs end.
    [Finding::mild("memory", memory), Finding::of("disk", disk)]
}

/// Warns if the program that prevents sleep has failed. Most machines without one never sleep.
pub fn sleep(config: &Config) -> Option<Finding> {
    let said = awake::refusal(&Store::open().ok()?).filter(|_| config.machine.keep_awake)?;
    let fix = "turn off automatic sleep yourself, and set `keep_awake = false` under [machine]";
    Some(Finding::mild("sleep", Err(refusal(format!("nothing holds off idle sleep: {said}"), fix))))
}

pub fn store_and_git() -> Vec<Finding> {
    let unreadable = |error| Listing { jobs: Vec::new(), damaged: vec![error] };
    let Listing { jobs, damaged } = read_store().unwrap_or_else(unreadable);
    let whole = damaged.is_empty().then(|| format!("every job can be read: {} in all", jobs.len()));
    let results = damaged.into_iter().map(Err).chain(whole.map(Ok));
    let mut findings: Vec<_> = results.map(|result| Finding::of("store", result)).collect();
    let version = Repo::new("/").check_version();
    let has_git = version.is_ok();
    findings.push(Finding::of("git", version));
    if has_git {
        findings
            .extend(repositories(&jobs).iter().map(|dir| Finding::of("identity", identity(dir))));
    }
    findings
}

fn read_store() -> Result<Listing> {
    let store = Store::open()?;
    let mut listing = store.jobs()?;
    let fix = "make it writable: `ls -ld` shows its owner and mode, and `df` its mount";
    listing.damaged.extend(store.unwritable().iter().map(|place| refusal(place.to_string(), fix)));
    listing.damaged.extend(store.machine().err());
    Ok(listing)
}

/// The current repository and those with unfinished jobs. If there are none, returns `/`, where only
/// git's global config applies.
fn repositories(jobs: &[Job]) -> BTreeSet<PathBuf> {
    let here = std::env::current_dir().ok().and_then(|here| Checkout::of(&here).ok()?);
    let waiting = jobs.iter().filter(|job| !job.status.is_finished() && !job.in_place);
    let projects = waiting.map(|job| job.project().to_owned()).chain(here.map(|here| here.project));
    let mut found: BTreeSet<_> = projects.collect();
    found.retain(|project| project.is_dir());
    if found.is_empty() {
        found.insert("/".into());
    }
    found
}

fn identity(repository: &Path) -> Result<String> {
    let place = shell_word(&repository.to_string_lossy()).into_owned();
    match Repo::new(repository).committer()? {
        Some(who) => Ok(format!("{who} in {place}")),
        None => Err(refusal(
            format!("git has no name and address to commit with in {place}"),
            "run `git config --global user.name NAME` and `git config --global user.email ADDRESS`",
        )),
    }
}
