//! Brings a store that an earlier release wrote up to the current format, once.
//!
//! Each file is replaced whole, converting a row twice changes nothing, and the caller raises the
//! format last. So a migration that is killed is simply run again. A row that can't be parsed is left
//! as it is, for whatever reads it to report.

mod format_1;

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::{ProjectDir, Store, file, names_in};
use crate::job::{Job, JobId, RunId};
use crate::prd;
use crate::util::error::refusal;
use crate::util::paths::list;
use crate::util::stream::{self, Object};

/// The caller holds the store's lock.
pub(super) fn migrate(store: &Store) -> Result<()> {
    check_no_supervisor(store)?;
    // Formats 2 and 3 converted rows as they read them, so any store may hold rows of format 1.
    for project in store.projects()? {
        for slug in project.job_slugs()? {
            migrate_job(&project, &project.job_file(&slug))?;
        }
        migrate_lines(&project.history_file())?;
    }
    let backups = store.backups_dir();
    names_in(&backups)?.iter().try_for_each(|name| migrate_lines(&backups.join(name)))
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

fn migrate_job(project: &ProjectDir, path: &Path) -> Result<()> {
    let Ok(Some(old)) = file::read_json::<Object>(path) else { return Ok(()) };
    let mut row = upgraded(&old).unwrap_or_else(|| old.clone());
    // Rows before format 3 never took `agent` from their task. With no stamp, `sync` reads it again.
    if stream::decode(&row).is_ok_and(|job| lacks_its_agent(project, &job)) {
        row.shift_remove("prdStamp");
    }
    if row == old { Ok(()) } else { file::write_json(path, &row) }
}

fn lacks_its_agent(project: &ProjectDir, job: &Job) -> bool {
    let task = || prd::parse(&file::read(&project.prd_file(&job.slug)).ok()??).ok();
    job.asked_agent.is_none() && task().is_some_and(|task| task.spec.agent.is_some())
}

/// For a history or a backup. Each has one row on a line, which in a backup may end in a comma.
fn migrate_lines(path: &Path) -> Result<()> {
    let Some(old) = path.is_file().then(|| file::read(path)).transpose()?.flatten() else {
        return Ok(());
    };
    let mut new = Vec::with_capacity(old.len());
    for line in old.split_inclusive(|byte| *byte == b'\n') {
        let (row, rest) =
            line.split_at(line.iter().rposition(|it| *it == b'}').map_or(0, |at| at + 1));
        match file::parse_json(row).ok().as_ref().and_then(upgraded) {
            Some(row) => new.extend(Value::Object(row).to_string().bytes()),
            None => new.extend(row),
        }
        new.extend(rest);
    }
    if new == old { Ok(()) } else { file::write(path, &new) }
}

/// A row of an earlier format as it is stored now, or `None` if it needs no change.
pub fn upgraded(row: &Object) -> Option<Object> {
    format_1::convert(row).ok()?
}
