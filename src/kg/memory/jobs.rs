//! The index of a project's jobs, live and archived. An entry's body is a [`JobSummary`].

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::changes;
use super::index::Index;
use super::keys::{self, Keys};
use super::summary::{JobSummary, excerpt};
use crate::job::{Job, Site};
use crate::kg::journal::Journal;
use crate::kg::log::Offset;
use crate::prd;
use crate::store::file;
use crate::util::error::warn;

/// The most files that are remembered for one job.
const MAX_FILES: usize = 200;

#[derive(Default, Serialize, Deserialize)]
pub struct JobsCursor {
    history: Option<Offset>,
    /// A digest of each live file's name, inode, size and time, in order.
    live: Vec<u64>,
}

/// A job whose row is new to the index.
struct UpdatedJob {
    summary: JobSummary,
    keys: Keys,
    /// Commit ranges that may hold the job's work, the likeliest first.
    ranges: Vec<[String; 2]>,
}

/// Updates by slug. `None` removes the job from the index.
type Updates = BTreeMap<String, Option<UpdatedJob>>;

pub fn refresh(journal: &Journal) -> Result<Index<JobsCursor>> {
    let mut index = Index::<JobsCursor>::open(journal.index_file("jobs"));
    let path = journal.project.history_file();
    let open_history = || file::optional(File::open(&path), &path);
    if let Some(mark) = &index.mark.history
        && !open_history()?.is_some_and(|history| mark.fits(&history))
    {
        index.clear();
    }
    // Read the live rows first, because archiving writes the history before it removes the row.
    let mut updates = Updates::new();
    let live = read_live(journal, &mut index.mark, &mut updates)?;
    if let Some(history) = open_history()? {
        read_history(journal, &history, &live, &mut index.mark, &mut updates)?;
    }
    if updates.is_empty() {
        return Ok(index);
    }
    let found = find_changed_files(journal, &mut updates);
    replace(&mut index, updates)?;
    match found {
        Ok(()) => index.save(),
        Err(error) => warn(format_args!("the files that jobs changed are left out: {error:#}")),
    }
    Ok(index)
}

/// Reads the job files that have changed, and returns the names of all. Damaged files are skipped
/// here and reported by `sm-status`.
fn read_live(
    journal: &Journal,
    mark: &mut JobsCursor,
    updates: &mut Updates,
) -> Result<Vec<String>> {
    let directory = journal.project.jobs_dir();
    let mut names = Vec::new();
    let mut stamps = Vec::new();
    for entry in file::optional(fs::read_dir(&directory), &directory)?.into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name().into_string().unwrap_or_default();
        let Some(it) = entry.metadata().ok().filter(|_| name.ends_with(".json")) else { continue };
        let state = [it.ino(), it.size(), it.mtime() as u64, it.mtime_nsec() as u64];
        let stamp = state.into_iter().fold(0, |a, b| xxh3_64_with_seed(name.as_bytes(), a ^ b));
        if mark.live.binary_search(&stamp).is_err() {
            let Ok(Some(job)) = file::read_json::<Job>(&entry.path()) else { continue };
            updates.insert(job.slug.to_string(), UpdatedJob::of(journal, &job));
        }
        stamps.push(stamp);
        names.push(name);
    }
    stamps.sort_unstable();
    mark.live = stamps;
    Ok(names)
}

fn read_history(
    journal: &Journal,
    mut history: &File,
    live: &[String],
    mark: &mut JobsCursor,
    updates: &mut Updates,
) -> Result<()> {
    let from = mark.history.as_ref().map_or(0, |mark| mark.offset);
    let mut offset = history.seek(SeekFrom::Start(from))?;
    let live: HashSet<_> = live.iter().filter_map(|name| name.strip_suffix(".json")).collect();
    let mut reader = BufReader::new(history);
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        offset += line.len() as u64;
        if let Ok(job) = file::parse_json::<Job>(&line)
            && !live.contains(job.slug.as_str())
        {
            updates.insert(job.slug.to_string(), UpdatedJob::of(journal, &job));
        }
        line.clear();
    }
    mark.history = Some(Offset::at(history, offset)?);
    Ok(())
}

impl UpdatedJob {
    fn of(journal: &Journal, job: &Job) -> Option<UpdatedJob> {
        let mut summary = JobSummary::of(job)?;
        let mut keys = Keys::default();
        let places =
            [journal.project.prd_file(&job.slug), journal.project.archived_prd_file(&job.slug)];
        let task = places.iter().find_map(|path| prd::parse(&fs::read(path).ok()?).ok());
        if let Some(task) = task {
            let goal = task.spec.goal.as_deref().unwrap_or(&task.body);
            keys.add_text(goal, &journal.cwd);
            summary.goal = excerpt(goal);
            summary.listed = listed_files(job, &task.spec.files);
        }
        keys.add(keys::of_job(&summary.slug));
        keys.add_text(&summary.title, &journal.cwd);
        summary.lessons.iter().for_each(|lesson| keys.add_text(&lesson.text, &journal.cwd));
        Some(UpdatedJob { summary, keys, ranges: ranges(job) })
    }
}

/// The files that a task lists, from the project's root.
fn listed_files(job: &Job, files: &[String]) -> Vec<String> {
    let subdir = job.cwd().strip_prefix(job.project()).unwrap_or(job.site().subdir());
    files.iter().take(MAX_FILES).map(|path| keys::in_project(subdir, path)).collect()
}

fn ranges(job: &Job) -> Vec<[String; 2]> {
    let commits = match job.site() {
        Site::InPlace(place) => job.landed().or(place.commits.clone()),
        _ => job.landed(),
    };
    if let Some(range) = commits {
        return vec![[range.from.to_string(), range.to.to_string()]];
    }
    let Some(fork) = job.site().fork() else { return Vec::new() };
    let tips =
        [format!("refs/heads/{}", job.slug.branch()), format!("{}/last", job.slug.saves_ref())];
    tips.map(|tip| [fork.to_string(), tip]).into()
}

fn find_changed_files(journal: &Journal, updates: &mut Updates) -> Result<()> {
    let Some(git) = changes::repository(&journal.cwd) else { return Ok(()) };
    let ranges = updates.values().flatten().flat_map(|job| &job.ranges);
    let pairs: Vec<_> = ranges.map(|[from, to]| [&**from, &**to]).collect();
    let mut found = changes::between(&git, &pairs)?.into_iter();
    for job in updates.values_mut().flatten() {
        let own: Vec<_> = found.by_ref().take(job.ranges.len()).flatten().collect();
        job.summary.changed = own.into_iter().find(|files| !files.is_empty()).unwrap_or_default();
        job.summary.changed.truncate(MAX_FILES);
    }
    Ok(())
}

fn replace(index: &mut Index<JobsCursor>, mut updates: Updates) -> Result<()> {
    let mut named: Vec<_> = updates.keys().map(|slug| keys::of_job(slug)).collect();
    named.sort_unstable();
    index.retain(|entry| {
        let may_be_named = entry.keys().any(|key| named.binary_search(&key).is_ok());
        let Some(old) = may_be_named.then(|| entry.body::<JobSummary>()).flatten() else {
            return true;
        };
        match updates.get_mut(&old.slug) {
            // Keep the known files, because the job's branch may have been deleted since.
            Some(Some(new)) if new.summary.changed.is_empty() => new.summary.changed = old.changed,
            Some(_) => {}
            None => return true,
        }
        false
    });
    for UpdatedJob { summary, mut keys, .. } in updates.into_values().flatten() {
        let unchanged = summary.listed.iter().filter(|path| !summary.changed.contains(path));
        summary.changed.iter().chain(unchanged).for_each(|path| keys.add_file(path));
        index.add(summary.ts.0.as_millisecond(), &keys, &summary)?;
    }
    Ok(())
}
