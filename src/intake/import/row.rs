//! Makes a job of one imported row.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::backup::PRD_TEXT;
use crate::config::expand_home;
use crate::intake::create;
use crate::intake::create::place::Place;
use crate::job::{Cause, Job, Reason, Status};
use crate::policy::lifecycle::Notice;
use crate::policy::schedule::dependencies::take_archived_mark;
use crate::prd::{self, Spec};
use crate::repo::project_root;
use crate::store::migrate;
use crate::util::error::warn;
use crate::util::stream::{self, Object};
use crate::util::time::Time;

/// The keys that must parse. Without them the row would be a different job, or start too early.
const ESSENTIAL_KEYS: [&str; 4] = ["slug", "status", "cwd", "dependsOn"];

/// The other keys that mean the same in both programs. The rest are not read, as they could affect
/// a run.
const SHARED_KEYS: [&str; 14] = [
    "title",
    "parallelGroup",
    "quietMachine",
    "tag",
    "estimateMinutes",
    "agentType",
    "isFixPlan",
    "runId",
    "queuedAt",
    "startedAt",
    "finishedAt",
    "error",
    "landedCommit",
    "costUsd",
];

/// A job that has been read but not yet stored.
pub struct ImportedJob {
    pub job: Job,
    pub prd: Option<Vec<u8>>,
    pub from_history: bool,
    /// Whether the row already matches the PRD, so that `sync` need not reread it.
    pub agrees_with_prd: bool,
}

/// Whether sm-tools wrote this row. All of its rows have `project` and `attempts`.
pub fn is_ours(row: &Object) -> bool {
    let project = row.get("project").and_then(Value::as_str);
    project.is_some_and(|root| root.starts_with('/')) && row.contains_key("attempts")
}

/// Reads a row from a backup or from `sm-queue list`.
pub fn restore(mut row: Object, from_history: bool) -> Result<ImportedJob> {
    let prd: Option<Vec<u8>> =
        row.shift_remove(PRD_TEXT).and_then(|text| Some(text.as_str()?.into()));
    // A backup that was kept outside the store has not been migrated.
    let mut job: Job = stream::decode(&migrate::upgraded(&row, prd.as_deref()).unwrap_or(row))?;
    let from_history = take_archived_mark(&mut job) || from_history;
    job.runtime = None;
    job.hold = None;
    // Parked jobs and drafts already wait for a person, so they need no quarantine.
    if job.status == Status::Pending || job.status.is_active() {
        let was = job.status.to_string();
        quarantine(&mut job, &was)?;
    }
    Ok(ImportedJob { job, prd, from_history, agrees_with_prd: false })
}

fn quarantine(job: &mut Job, was: &str) -> Result<()> {
    let detail = format!("it was {was} where it came from, and waits for a person to adopt it");
    create::apply_notice(job, Notice::Quarantined(Cause::new(Reason::Imported, detail)))
}

/// Converts a row of claude-code-session-manager.
pub fn convert(
    mut row: Object,
    mut prd: Option<Vec<u8>>,
    default_cwd: &Path,
    places: &mut PlaceCache,
) -> Result<ImportedJob> {
    row.retain(|_, value| !value.is_null());
    let was = row.get("status").and_then(Value::as_str).map(str::to_owned);
    let status = was.as_deref().map(|word| match word {
        "failed" if row.contains_key("cancelledAt") => "cancelled",
        "completed" | "failed" | "skipped" | "cancelled" => word,
        _ => "pending",
    });
    row.extend(status.map(|status| ("status".into(), status.into())));
    let cancelled_at = row.get("cancelledAt").and_then(|at| at.as_str()?.parse().ok());
    let mut job = decode(row)?;
    job.finished_at = job.finished_at.or(cancelled_at);
    // Fairness and retention both need an age.
    job.queued_at = job.queued_at.or(job.started_at).or(job.finished_at).or(Some(Time::now()));
    if let Some(was) = was.filter(|_| !job.status.is_finished()) {
        quarantine(&mut job, &was)?;
    } else {
        let is_cancelled = job.status == Status::Cancelled;
        job.reason = Some(if is_cancelled { Reason::Cancelled } else { Reason::Imported });
        job.take_stage_from_row();
    }

    // An unparsable PRD is still imported. `sync` reports its errors.
    let spec = prd.as_deref().and_then(|text| prd::parse(text).ok()).map(|prd| prd.spec);
    let cwd = job.cwd.take().or_else(|| spec.as_ref()?.cwd.clone()).unwrap_or_default();
    let cwd = default_cwd.join(expand_home(&cwd));
    let base = spec.as_ref().and_then(|spec| spec.base.clone());
    places.entry((cwd, base)).or_insert_with_key(find_place).apply(&mut job);
    // A finished foreign job has no branch here.
    job.branch = job.branch.filter(|_| !job.status.is_finished());

    if let (Some(spec), Some(text)) = (&spec, &mut prd) {
        reconcile(&mut job, spec, text)?;
    }
    Ok(ImportedJob { job, prd, from_history: false, agrees_with_prd: spec.is_some() })
}

/// Decodes a foreign row. Unknown and unparsable keys are kept under `imported`.
fn decode(row: Object) -> Result<Job> {
    let is_read = |key: &str| ESSENTIAL_KEYS.contains(&key) || SHARED_KEYS.contains(&key);
    let (mut read, mut kept): (Object, Object) = row.into_iter().partition(|(key, _)| is_read(key));
    let mut job: Job = stream::decode(&read).or_else(|_| {
        let doubtful: Object =
            SHARED_KEYS.iter().filter_map(|key| read.remove_entry(*key)).collect();
        for (key, value) in doubtful {
            read.insert(key.clone(), value);
            if stream::decode::<Job>(&read).is_err() {
                kept.extend(read.remove_entry(&key));
            }
        }
        stream::decode(&read)
    })?;
    if !kept.is_empty() {
        job.extra.insert("imported".into(), kept.into());
    }
    Ok(job)
}

/// Writes the row's ordering keys, such as `dependsOn`, into our copy of the PRD, because the PRD
/// is the source of truth from now on.
fn reconcile(job: &mut Job, spec: &Spec, text: &mut Vec<u8>) -> Result<()> {
    let mut merged = spec.clone();
    let only_in_row = job.depends_on.iter().filter(|name| !spec.depends_on.contains(name));
    merged.depends_on.extend(only_in_row.cloned());
    let number = job.slug.number().and_then(|number| number.try_into().ok());
    merged.parallel_group =
        spec.parallel_group.or(job.parallel_group.filter(|group| Some(*group) != number));
    merged.quiet_machine |= job.quiet_machine;
    merged.is_fix_plan |= job.is_fix_plan;
    if merged != *spec {
        *text = prd::write::with_keys(&prd::decode(text)?, &merged)?.into_bytes();
    }
    let title = job.title.take();
    let group = job.parallel_group;
    create::apply(&merged, job);
    job.title = job.title.take().or(title);
    job.parallel_group = job.parallel_group.or(group);
    Ok(())
}

/// The place for each directory and base, so that git is asked only once.
pub type PlaceCache = HashMap<(PathBuf, Option<String>), Place>;

/// Asks git for a job's place. A job whose directory is gone or has no branch is still imported.
fn find_place((cwd, base): &(PathBuf, Option<String>)) -> Place {
    Place::find(cwd, base.as_deref()).unwrap_or_else(|error| {
        warn(format_args!("{error:#}"));
        let cwd: PathBuf = cwd.components().collect();
        let project = project_root(&cwd).unwrap_or_else(|_| cwd.clone());
        Place { cwd, project, base: None, in_place: false }
    })
}
