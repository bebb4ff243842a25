//! Imports jobs from a backup, or from claude-code-session-manager's files.
//!
//! An import never changes its sources, never replaces a stored job or PRD, and can be interrupted
//! and repeated. No imported job starts until a person adopts it.

pub mod backup;
mod row;
mod source;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use row::ImportedJob;

use super::create::{self, stamp_of};
use crate::job::{Job, Reason, Slug, Status};
use crate::policy::schedule::dependencies::mark_archived;
use crate::store::{ProjectDir, Store, Txn, file};
use crate::util::error::{or_report, say, warn};

/// Returns the rows that it added.
pub fn import(store: &Store, sources: &[PathBuf]) -> Result<Vec<Job>> {
    let projects =
        source::read(sources)?.into_iter().into_group_map_by(|it| it.job.project().to_owned());
    let mut added = Vec::new();
    let mut known = 0;
    for (root, arrivals) in BTreeMap::from_iter(projects) {
        let (history, live) = split_history(arrivals);
        // Reserve the numbers before writing any job, so that a concurrent create can't take one.
        let jobs = history.iter().chain(&live).map(|arrival| &arrival.job);
        let highest = jobs.clone().max_by_key(|job| job.slug.number());
        create::reserve(&store.lock()?, &root, jobs.filter(|it| it.key.is_some()).chain(highest))?;
        let project = store.project(&root);
        known += history.len() + live.len();
        // Live jobs go first: once history knows a slug, it is taken to be finished.
        for arrival in live {
            added.extend(or_report(add_live(&store.lock()?, &project, arrival)).flatten());
        }
        added.extend(or_report(add_history(store, &project, history)).unwrap_or_default());
    }
    if known > added.len() {
        say(format_args!("{} of {known} rows were not added", known - added.len()));
    }
    Ok(added)
}

/// Splits the imported rows into finished history rows and at most one live row for each job.
fn split_history(arrivals: Vec<ImportedJob>) -> (Vec<ImportedJob>, Vec<ImportedJob>) {
    let mut history = Vec::new();
    let mut live: HashMap<Slug, ImportedJob> = HashMap::new();
    for arrival in arrivals {
        // A live row beats history, where the last line wins.
        let slug = arrival.job.slug.clone();
        let stays = arrival.from_history && live.get(&slug).is_some_and(|row| !row.from_history);
        if !stays {
            live.remove(&slug);
        }
        if arrival.from_history && arrival.job.status.is_finished() {
            history.push(arrival);
        } else if !stays {
            live.insert(slug, arrival);
        }
    }
    let live = live.into_values().sorted_by(|a, b| a.job.slug.order().cmp(&b.job.slug.order()));
    (history, live.collect())
}

fn add_live(txn: &Txn, project: &ProjectDir, arrival: ImportedJob) -> Result<Option<Job>> {
    let ImportedJob { mut job, prd, agrees_with_prd, .. } = arrival;
    if let Some(own) = project.find(&job.slug)? {
        let is_live = project.job_file(&job.slug).exists();
        // If a job file was lost, `sync` makes a placeholder from the PRD. The imported row
        // replaces it.
        let is_stray = |job: &Job| job.reason == Some(Reason::Unadopted);
        let stands_in = own.status == Status::Quarantined && is_stray(&own) && !is_stray(&job);
        let last_seen = |job: &Job| job.started_at.max(job.finished_at);
        let ran_again = !is_live && last_seen(&job) > last_seen(&own);
        if !stands_in && !ran_again {
            if job.title.is_some() && own.title.is_some() && job.title != own.title {
                warn(format_args!("{} was not imported: another job has that slug", job.slug));
            }
            return Ok(None);
        }
        file::remove(&project.job_file(&job.slug))?;
    }
    let path = project.prd_file(&job.slug);
    job.prd = None;
    job.prd_stamp = None;
    if let Some(text) = prd.filter(|_| !path.exists()) {
        file::write(&path, &text)?;
        job.prd_stamp = stamp_of(&path)?.filter(|_| agrees_with_prd);
    }
    if path.exists() {
        job.prd = Some(path);
    } else if !job.status.is_finished() {
        warn(format_args!("{} has no PRD: put one at {}", job.slug, path.display()));
    }
    txn.add(&job)?;
    Ok(Some(job))
}

fn add_history(store: &Store, project: &ProjectDir, rows: Vec<ImportedJob>) -> Result<Vec<Job>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let last: HashMap<_, _> = rows.iter().map(|it| (it.job.slug.clone(), it.job.status)).collect();
    let mut prds = BTreeMap::new();
    let mut jobs = Vec::new();
    for ImportedJob { job, prd, .. } in rows {
        let path = match last[&job.slug] {
            Status::Completed => project.archived_prd_file(&job.slug),
            _ => project.prd_file(&job.slug),
        };
        let prd_path = prd.is_some().then(|| path.clone());
        prds.extend(prd.map(|text| (job.slug.clone(), (path, text))));
        jobs.push(Job { prd: prd_path, prd_stamp: None, ..job });
    }
    let key = |job: &Job| (job.slug.clone(), job.ending());
    let offered: HashSet<_> = jobs.iter().map(key).collect();

    let txn = store.lock()?;
    let mut present = HashSet::new();
    let mut moved_on = BTreeSet::new();
    project.scan_history(|own| {
        if offered.contains(&key(&own)) {
            present.insert(key(&own));
        } else {
            moved_on.insert(own.slug);
        }
    })?;
    // The last history line for a slug wins, so never append an imported line after a local one.
    jobs.retain(|job| !moved_on.contains(&job.slug) && present.insert(key(job)));
    if !jobs.is_empty() {
        file::append(&project.history_file(), &jobs)?;
    }
    drop(txn);

    // Write the PRDs after the rows, or `sync` would treat them as new tasks.
    for (slug, (path, text)) in prds {
        let has_one = project.prd_file(&slug).exists() || project.archived_prd_file(&slug).exists();
        if !has_one && !project.job_file(&slug).exists() {
            file::write(&path, &text)?;
        }
    }
    Ok(jobs.into_iter().map(mark_archived).collect())
}
