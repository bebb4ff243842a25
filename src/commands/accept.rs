//! `sm-queue accept`, which sends the work that a person has seen on its way to the base.

use anyhow::Result;
use itertools::Itertools;

use super::{change, check, check_not_outdated};
use crate::config::{Config, Land, SHARED_FILE, TRUST_COMMAND};
use crate::job::{Commit, Job, Reason, Shown, Status};
use crate::policy::lifecycle::{Input, Request, check_as_shown, check_stopped, refuse};
use crate::queue::stack::unapproved_below;
use crate::repo;
use crate::repo::room::inspect::{self, InspectOptions};
use crate::report::changes::{Changes, has_remote_base};
use crate::store::Store;
use crate::util::error::say;
use crate::util::time::Time;

const LOOK_AGAIN: &str = "read `sm diff JOB`, then `sm accept JOB`";

/// How a job is to be accepted.
#[derive(clap::Args)]
pub struct Acceptance {
    /// Accept it only if this is still its latest commit
    #[arg(long, value_name = "ID", value_parser = commit_prefix)]
    pub commit: Option<String>,
    /// Land it without its gate, unverified
    #[arg(long)]
    force: bool,
    /// Also mark it as read, if it is accepted
    #[arg(long)]
    read: bool,
}

impl Acceptance {
    /// Through the gate, and only if `commit` is still the job's latest.
    pub fn of_commit(commit: &Commit) -> Acceptance {
        Acceptance { commit: Some(commit.to_string()), force: false, read: false }
    }
}

fn commit_prefix(text: &str) -> Result<String, &'static str> {
    let is_id = text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then(|| text.to_lowercase()).ok_or("give at least the first 7 digits of a commit's id")
}

/// What accepting a job would land.
struct Work {
    /// The workspace of a job that failed or was cancelled holds something.
    has_work: bool,
    /// The unapproved work that the job is stacked on.
    below: Vec<Job>,
}

/// Fails if git, or the jobs below, show that the job can't be accepted.
fn work_of(store: &Store, job: &Job) -> Result<Work> {
    check_stopped(job)?;
    let repo = repo::repository(job);
    let is_remote = has_remote_base(job);
    let is_for_request = is_remote && Config::load()?.project(job.project()).land == Land::Pr;
    let waits = job.status == Status::NeedsReview && job.reason == Some(Reason::AwaitingApproval);
    // Work that was finished before its project went over to pull requests has yet to be offered.
    if is_remote && waits && (!is_for_request || job.offer().is_some()) {
        let base = job.base.as_deref().unwrap_or_default();
        let what = match is_for_request {
            true => format!("reaches {base} only by a pull request"),
            false => format!("is for {base}, which only you may change"),
        };
        let branch = job.branch.clone().unwrap_or_else(|| job.slug.branch());
        let hint = match job.link() {
            Some(link) => format!("merge {link}; the next tick then completes the job"),
            None if is_for_request => "`sm forge sync` opens its pull request".to_owned(),
            None => format!("merge {branch} there; the next tick then completes the job"),
        };
        return Err(refuse(job, &what, &hint));
    }
    let options = InspectOptions { commits: false, trusts_history: true };
    let has_work = matches!(job.status, Status::Failed | Status::Cancelled)
        && repo::is_ready(store, job)
        && inspect::inspect(store, &repo, job, &mut job.workspace().clone(), options)?.holds_work();
    let below = if is_for_request { Vec::new() } else { unapproved_below(store, job)? };
    Ok(Work { has_work, below })
}

/// Fails as [`accept`] would for work that has just been shown, and changes nothing.
pub fn check_accept(store: &Store, job: &Job) -> Result<()> {
    let Work { has_work, .. } = work_of(store, job)?;
    check(store, job, Request::Accept { force: false, has_work })
}

/// Accepts a job's work, and also the unapproved work that it is stacked on.
pub fn accept(store: &Store, job: &Job, how: &Acceptance) -> Result<Job> {
    let Work { has_work, below: seen_below } = work_of(store, job)?;
    let named = how.commit.as_deref().filter(|_| job.status != Status::Completed);
    let named = named.map(|prefix| latest_commit(store, job, prefix)).transpose()?;
    change(&store.lock()?, job, |txn, now| {
        let mut below: Vec<Job> =
            seen_below.iter().map(|it| txn.existing(&it.id())).try_collect()?;
        // An agent changes work only in a new run, so a row that has the same ending has the same work.
        let has_changed = |(now, seen): &(&Job, &Job)| now.ending() != seen.ending();
        let changed = below.iter().zip(&seen_below).chain([(&*now, job)]).find(has_changed);
        if let Some((other, _)) = changed {
            return Err(refuse(other, "has just changed", LOOK_AGAIN));
        }
        check_not_outdated(txn, now)?;
        check_as_shown(now, &below, named.as_ref())?;
        let changes_settings = below.iter().chain([&*now]).any(Job::changes_settings);
        now.read_at = how.read.then(Time::now).or(now.read_at);
        txn.advance(now, Input::Person(Request::Accept { force: how.force, has_work }))?;
        for other in &mut below {
            txn.advance(other, Input::Person(Request::Accept { force: false, has_work: true }))?;
            say(format_args!("{} is accepted too, as {} is built on it", other.slug, job.slug));
        }
        if changes_settings {
            say(format_args!(
                "this changes {SHARED_FILE}; once it has landed, run `{TRUST_COMMAND}`, which other jobs may wait for"
            ));
        }
        Ok(())
    })
}

/// The job's latest commit, which must start with `prefix`.
fn latest_commit(store: &Store, job: &Job, prefix: &str) -> Result<Commit> {
    let tip = Changes::of(store, job)?.tip;
    if tip.starts_with(prefix) {
        return Ok(tip);
    }
    let what = format!("has changed: its latest commit is {tip:.10}, not {prefix:.10}");
    Err(refuse(job, &what, LOOK_AGAIN))
}

/// Records that a person has seen a job's diff up to `commit`, so that `accept` can tell if it is
/// reworked. The work `below` it is covered from now on, unless it already is.
pub fn mark_shown(store: &Store, job: &Job, commit: &Commit, below: &[Job]) -> Result<()> {
    let has_landed = |job: &Job| job.status == Status::Completed || job.landed().is_some();
    if has_landed(job) {
        return Ok(());
    }
    let txn = store.lock()?;
    let unseen = below.iter().filter(|lower| lower.work.shown.is_none());
    let unseen = unseen.filter_map(|lower| Some((lower, lower.offer()?)));
    for (seen, commit) in unseen.chain([(job, commit)]) {
        let Some(mut now) = txn.job(&seen.id())?.filter(|now| !has_landed(now)) else { continue };
        // An agent that was at work may have written more as the diff was made.
        let is_outdated = seen.stage().launch().is_some()
            || (now.ending(), now.stage()) != (seen.ending(), seen.stage());
        let shown = Some(Shown { commit: commit.clone(), is_outdated });
        if now.work.shown != shown {
            now.work.shown = shown;
            txn.save(&now)?;
        }
    }
    Ok(())
}
