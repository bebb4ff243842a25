//! Brings a store that an earlier release wrote up to the current format, once.
//!
//! Each file is replaced whole, converting a row twice changes nothing, and the caller raises the
//! format last. So a migration that is killed is simply run again. A row that can't be parsed is left
//! as it is, and a job's file is converted once a person has repaired it.

mod format_1;
mod ledger;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::{Lock, RunDir, Store, file, names_in};
use crate::job::{Job, JobId, RunId, StoryEntry, StoryEvent};
use crate::prd::{self, Prd};
use crate::util::error::refusal;
use crate::util::paths::list;
use crate::util::stream::{self, Object};

/// Returns a row of an earlier format as it is stored now, or `None` if it needs no change.
type Converter<'a> = &'a dyn Fn(&Object) -> Result<Option<Object>>;

/// The caller holds the store's lock.
pub(super) fn migrate(store: &Store, format: u32) -> Result<()> {
    check_no_supervisor(store)?;
    // Formats 2 and 3 converted rows as they read them, so those stores may hold rows of format 1.
    let convert: Converter = &|old| match format {
        4 => Ok(Some(ledger::fill(old.clone())?).filter(|row| row != old)),
        _ => convert(old, |job| stored_task(store, job)),
    };
    let mut jobs = Vec::new();
    for project in store.projects()? {
        jobs.extend(project.job_slugs()?.iter().map(|slug| project.job_file(slug)));
        migrate_lines(convert, &project.history_file())?;
    }
    let backups = store.backups_dir();
    names_in(&backups)?.iter().try_for_each(|name| migrate_lines(convert, &backups.join(name)))?;
    // A file that an earlier migration had to leave is older than the rest.
    convert_repaired(store)?;
    migrate_jobs(store, jobs, convert)
}

/// Converts any job file that was damaged at the time of the migration, and has been repaired since.
pub(super) fn retry_damaged(store: &Store) -> Result<()> {
    // This process may hold the lock already, so it must not wait for it.
    if damaged_list(store).exists()
        && let Some(_lock) = Lock::take_within(&store.lock_file("store"), Duration::ZERO)?
    {
        convert_repaired(store)?;
    }
    Ok(())
}

fn convert_repaired(store: &Store) -> Result<()> {
    let Some(jobs) = file::read_json(&damaged_list(store))? else { return Ok(()) };
    migrate_jobs(store, jobs, &|old| convert(old, |job| stored_task(store, job)))
}

fn damaged_list(store: &Store) -> PathBuf {
    store.root().join("unmigrated.json")
}

fn migrate_jobs(store: &Store, files: Vec<PathBuf>, convert: Converter) -> Result<()> {
    let mut damaged = Vec::new();
    for path in files {
        match file::read_json::<Object>(&path).and_then(|row| row.as_ref().map(convert).transpose())
        {
            Ok(Some(Some(row))) => file::write_json(&path, &row)?,
            Ok(_) => {}
            Err(_) => damaged.push(path),
        }
    }
    match damaged.is_empty() {
        true => file::remove(&damaged_list(store)),
        false => file::write_json(&damaged_list(store), &damaged),
    }
}

/// A supervisor of the earlier release would go on writing rows in its own format.
fn check_no_supervisor(store: &Store) -> Result<()> {
    let runs = names_in(&store.runs_dir())?.into_iter().filter_map(|id| id.parse::<RunId>().ok());
    let name = |run: RunId| match file::read_json::<JobId>(&store.run(&run).owner_file()) {
        Ok(Some(job)) => job.slug.to_string(),
        _ => run.to_string(),
    };
    let alive: Vec<String> = runs.filter(|run| store.run(run).is_alive()).map(name).collect();
    if alive.is_empty() {
        return Ok(());
    }
    let alive = list(&alive);
    Err(refusal(
        format!("the store must be upgraded, but an earlier release is still running {alive}"),
        "nothing has been changed. Wait for that to end, or kill the `runtime.supervisorPid` that \
         `sm-queue list` shows, which loses no work. The next command then upgrades the store",
    ))
}

/// The [`Converter`] for a row of any format.
fn convert(old: &Object, task_of: impl FnOnce(&Job) -> Option<Prd>) -> Result<Option<Object>> {
    let mut row = format_1::convert(old)?.unwrap_or_else(|| old.clone());
    let job: Job = stream::decode(&row)?;
    let task = task_of(&job);
    // Rows before format 3 took neither key from their task. With no stamp, `sync` reads it again.
    if job.asked_agent.is_none() && task.as_ref().is_some_and(|task| task.spec.agent.is_some()) {
        row.shift_remove("prdStamp");
    }
    if job.own_gate().is_some() && task.is_none_or(|task| task.spec.gate.is_some()) {
        row.insert("hasOwnGate".into(), true.into());
    }
    let launches = untold_launches(&job);
    if !launches.is_empty() {
        row.insert("story".into(), serde_json::to_value([launches, job.story].concat())?);
    }
    Ok(Some(ledger::fill(row)?).filter(|row| row != old))
}

fn stored_task(store: &Store, job: &Job) -> Option<Prd> {
    let project = store.project(job.project());
    let files = [project.prd_file(&job.slug), project.archived_prd_file(&job.slug)];
    files.iter().find_map(|path| prd::parse(&file::read(path).ok()??).ok())
}

/// A row from before stories were stored has only the path of its last run's latest log.
fn untold_launches(job: &Job) -> Vec<StoryEntry> {
    let is_told = |entry: &StoryEntry| matches!(&entry.event, StoryEvent::Launched { log, .. } if Some(log) == job.log.as_ref());
    let Some((latest, at)) = job
        .log
        .clone()
        .zip(job.started_at.or(job.queued_at))
        .filter(|_| !job.story.iter().any(is_told))
    else {
        return Vec::new();
    };
    let run = RunDir { path: latest.parent().unwrap_or(&latest).to_owned() };
    let earlier = (1..).map(|number| run.agent_log(number));
    let logs = earlier.take_while(|log| *log != latest && log.exists()).chain([latest.clone()]);
    let launch =
        |log| StoryEvent::Launched { purpose: "work".into(), log, told: None, rewritten: false };
    logs.map(|log| StoryEntry { at, event: launch(log) }).collect()
}

/// For a history or a backup. Each has one row on a line, which in a backup may end in a comma.
fn migrate_lines(convert: Converter, path: &Path) -> Result<()> {
    let Some(old) = path.is_file().then(|| file::read(path)).transpose()?.flatten() else {
        return Ok(());
    };
    let mut new = Vec::with_capacity(old.len());
    for line in old.split_inclusive(|byte| *byte == b'\n') {
        let (row, rest) =
            line.split_at(line.iter().rposition(|it| *it == b'}').map_or(0, |at| at + 1));
        match file::parse_json(row).ok().and_then(|row| convert(&row).ok()?) {
            Some(row) => new.extend(Value::Object(row).to_string().bytes()),
            None => new.extend(row),
        }
        new.extend(rest);
    }
    if new == old { Ok(()) } else { file::write(path, &new) }
}

/// Converts a row that comes from outside the store, or returns `None` if it needs no change. Without
/// the text of its task, a row of format 2 or 3 can't be told from one of format 4.
pub fn upgraded(row: &Object, task: Option<&[u8]>) -> Option<Object> {
    if let Some(text) = task {
        return convert(row, |_| prd::parse(text).ok()).ok()?;
    }
    let converted = format_1::convert(row).ok()?.unwrap_or_else(|| row.clone());
    ledger::fill(converted).ok().filter(|new| new != row)
}
