//! `sm-forge sync`: brings jobs and their pull requests up to date with each other.
//!
//! A sync changes only jobs that are at rest, and holds no lock that a tick or a job needs. Before it
//! pushes, opens or posts anything, it looks whether a sync that was killed already has.

mod checks;
mod endings;
mod publish;
mod remarks;
mod session;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Error, Result};
use itertools::Itertools;
use serde::Serialize;

use super::Remote;
use super::api::Unavailable;
use crate::config::{Config, Land};
use crate::job::{Cause, Event, EventKind, Hold, Job, Reason, Slug};
use crate::repo::Repo;
use crate::report::changes::has_remote_base;
use crate::run::notify;
use crate::store::forge::ForgeRecord;
use crate::store::{Lock, Store};
use crate::util::error::{report, with_hint};
use crate::util::time::Time;
use session::Session;

/// A minute, less the moment by which one of cron's ticks may come before the last.
const INTERVAL: Duration = Duration::from_secs(58);

/// Which projects a sync covers.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// Those that were last asked about a minute ago, and are not waiting out a rate limit.
    Due,
    /// Also those with a job that has stopped since.
    DueOrNew,
}

/// One thing that a sync did.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct Done {
    pub action: Action,
    project: PathBuf,
    slug: Option<Slug>,
    number: Option<u64>,
    url: Option<String>,
    reason: Option<Reason>,
    detail: Option<String>,
    until: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Pushed,
    Opened,
    Retargeted,
    Commented,
    /// The job is queued, for an agent or only for its gate.
    Queued,
    /// What the request waits for has changed.
    Reported,
    Merged,
    Closed,
    Held,
}

pub fn lock_file(store: &Store) -> PathBuf {
    store.lock_file("forge")
}

/// Whether a sync of `scope` would ask any forge. It runs no git.
pub fn is_wanted(store: &Store, config: &Config, scope: Scope) -> Result<bool> {
    Ok(!projects(store, config, scope)?.is_empty())
}

/// Calls `tell` with each thing as it is done. Whatever fails is reported, and stops no other project.
pub fn sync(
    store: &Store,
    config: &Config,
    scope: Scope,
    _held: &Lock,
    tell: &mut dyn FnMut(Done),
) -> Result<()> {
    for (root, jobs) in projects(store, config, scope)? {
        let project = store.project(&root);
        let mut record = ForgeRecord { asked_at: Some(Time::now()), ..project.forge_record() };
        project.save_forge_record(&record)?;
        record.seen.retain(|slug, _| jobs.iter().any(|job| job.slug == *slug));
        let result = sync_project(store, config, &root, jobs, &mut record, tell);
        let earlier = std::mem::replace(&mut record.hold, result.as_ref().err().map(hold_for));
        project.save_forge_record(&record)?;
        let Some(Hold { reason, detail, until, .. }) = record.hold else { continue };
        report(&anyhow::anyhow!("the pull requests of {} wait: {detail}", root.display()));
        let is_news = earlier.is_none_or(|earlier| earlier.reason != reason);
        let (reason, detail) = (Some(reason), Some(detail));
        if is_news {
            let (project, reason, detail) = (Some(root.clone()), reason.clone(), detail.clone());
            let event = Event {
                project,
                reason,
                detail,
                until,
                ..Event::new(EventKind::Held, Time::now())
            };
            store.lock()?.log(&event);
            notify::send(config, &[event]);
        }
        tell(Done {
            action: Action::Held,
            project: root,
            slug: None,
            number: None,
            url: None,
            reason,
            detail,
            until,
        });
    }
    Ok(())
}

fn hold_for(error: &Error) -> Hold {
    match (error.downcast_ref(), error.downcast_ref::<Cause>()) {
        (Some(Unavailable(hold)), _) => (**hold).clone(),
        (None, cause) => Hold::new(
            cause.map_or(Reason::ConfigMismatch, |it| it.reason.clone()),
            with_hint(error),
        ),
    }
}

/// The projects in `scope`, each with the jobs that have something to do with its forge.
fn projects(store: &Store, config: &Config, scope: Scope) -> Result<Vec<(PathBuf, Vec<Job>)>> {
    let mut found = Vec::new();
    let now = Time::now();
    for project in store.projects()? {
        let is_by_request = |root: &PathBuf| config.project(root).land == Land::Pr && root.is_dir();
        let Some(root) = project.root().ok().flatten().filter(is_by_request) else { continue };
        let ForgeRecord { asked_at, hold, .. } = project.forge_record();
        // A clock that has been put back must not silence the forge.
        let is_due = asked_at.is_none_or(|at| now.since(at) >= INTERVAL || at > now);
        let is_limited = hold.is_some_and(|hold| hold.until > Some(now));
        if (scope != Scope::All && is_limited) || (scope == Scope::Due && !is_due) {
            continue;
        }
        let mut jobs = project.jobs()?.jobs;
        jobs.retain(Job::awaits_forge);
        let is_new = |job: &Job| job.status.is_parked() && job.finished_at >= asked_at;
        if !jobs.is_empty() && (scope == Scope::All || is_due || jobs.iter().any(is_new)) {
            found.push((root, jobs));
        }
    }
    Ok(found)
}

fn sync_project(
    store: &Store,
    config: &Config,
    root: &Path,
    jobs: Vec<Job>,
    record: &mut ForgeRecord,
    tell: &mut dyn FnMut(Done),
) -> Result<()> {
    // While one `Repo` is open, all share what it has read.
    let _repo = Repo::open(root);
    let by_base = jobs.into_iter().into_group_map_by(|job| job.base.clone().unwrap_or_default());
    let mut result = Ok(());
    for (base, jobs) in by_base.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        if has_remote_base(&jobs[0]) || jobs.iter().any(|job| job.pull_request.is_some()) {
            let remote = Remote::of_base(root, &config.project(root), &base);
            let ran =
                remote.and_then(|remote| Session::run(store, config, &remote, jobs, record, tell));
            result = result.and(ran);
        }
    }
    result
}
