//! Checks that this machine can run a job: the store, git, memory, disk space and the sandbox.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::Result;

use super::Finding;
use crate::config::{Capacity, Config, SandboxMode};
use crate::exec::spec::Spec;
use crate::exec::sys::capacity::{self, Given};
use crate::job::Job;
use crate::repo::{Checkout, Repo, confine};
use crate::run::awake;
use crate::sandbox::prepared::Sandbox;
use crate::sandbox::temporary::Temporary;
use crate::sandbox::{Needs, entry};
use crate::store::{Listing, Store};
use crate::util::error::refusal;
use crate::util::text::shell_word;

/// Checks memory and disk with the scheduler's own admission code, so that the two can't disagree.
pub fn room(config: &Config, store: &Path) -> [Finding; 2] {
    let check = |limits: Capacity, fits: &str, fix: &str| {
        let holds = capacity::holds(&[&Job::default()], &[], &limits, store, Given::default());
        let hold = holds.into_iter().flatten().next();
        hold.map_or(Ok(fits.to_owned()), |hold| Err(refusal(hold.detail, fix)))
    };
    let memory = check(
        Capacity { min_disk_mb: 0, min_battery: 0, ..config.machine.clone() },
        "there is memory for a job",
        "free some memory, or lower machine.reserve_mb or machine.job_mb",
    );
    let disk = check(
        Capacity { job_mb: Some(0), min_battery: 0, ..config.machine.clone() },
        "there is disk space for a job",
        "free some space, perhaps with `sm retention --apply`, or lower machine.min_disk_mb",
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
    let checkable = if version.is_ok() { repositories(&jobs) } else { BTreeSet::new() };
    findings.push(Finding::of("git", version));
    findings.extend(checkable.iter().map(|dir| Finding::of("identity", identity(dir))));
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
    let found: BTreeSet<_> = projects.filter(|project| project.is_dir()).collect();
    if found.is_empty() { ["/".into()].into() } else { found }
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

/// Checks whether jobs will be confined.
pub fn sandbox(config: &Config) -> Finding {
    let tables = |mode| config.tables_with_sandbox(mode).join(", ");
    let [off, on] = [SandboxMode::Off, SandboxMode::On].map(tables);
    match entry::check() {
        Err(why) if !on.is_empty() => {
            let what = format!("the jobs of {on} will wait: {why}");
            Finding::of("sandbox", Err(refusal(what, confine::cures())))
        }
        Err(why) => {
            let what = format!("jobs run unconfined: {why}");
            let fix = format!("{}. Then remove `sandbox` from the config", entry::remedy());
            Finding::mild("sandbox", Err(refusal(what, fix)))
        }
        Ok(()) if !off.is_empty() => {
            let what = format!("it is off for {off}, so a job can change any file that you can");
            Finding::mild(
                "sandbox",
                Err(refusal(what, "remove `sandbox = false` there in the config")),
            )
        }
        Ok(()) => Finding::of("sandbox", try_sandbox()),
    }
}

/// Lists the hosts that each project's jobs may reach without being named in the config.
pub fn package_sources() -> impl Iterator<Item = Finding> {
    let known = Store::open().map(|store| store.package_sources()).unwrap_or_default();
    known.into_iter().map(|(project, sources)| Finding::of("hosts", Ok(sources.sentence(&project))))
}

/// Has a confined shell write one file that it may, and one that it must not.
fn try_sandbox() -> Result<String> {
    let scratch = tempfile::Builder::new().prefix("sm-doctor-").tempdir()?;
    let room = scratch.path().join("room");
    fs::create_dir(&room)?;
    let temporary = Temporary::unique();
    let sandbox =
        Sandbox::open(&Needs { own: vec![room.clone()], ..Needs::default() }, &temporary)?;
    let shell = Spec::at(&room).args(["/bin/sh", "-c", "echo >inside; echo >../outside"]);
    let output = shell.confined(Some(&sandbox)).command().stdin(Stdio::null()).output()?;
    if scratch.path().join("outside").exists() {
        let fix = "don't leave jobs to run on this machine until that is put right";
        return Err(refusal("a confined process wrote outside its room", fix));
    }
    if !room.join("inside").exists() {
        let said = String::from_utf8_lossy(&output.stderr);
        let what = format!("a confined process cannot work in its room: {}", said.trim());
        return Err(refusal(what, "set `sandbox = false` to run jobs unconfined"));
    }
    Ok("jobs are confined: a write outside a room was refused".into())
}
