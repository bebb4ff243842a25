//! The index of a project's jobs, live and archived. An entry's body is a [`JobSummary`].

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::commits::{files_between, repository};
use super::index::{Index, Keys, in_project, job_key};
use crate::job::{Job, Reason, Status, StoryEvent, Workspace};
use crate::kg::journal::Journal;
use crate::kg::log::Offset;
use crate::prd;
use crate::store::file;
use crate::util::time::Time;
use crate::util::{fence, mask, text};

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

type Slugs = HashSet<String>;

pub fn refresh(journal: &Journal) -> Result<Index<JobsCursor>> {
    let mut index = Index::<JobsCursor>::open(journal.index_file("jobs"));
    let path = journal.project.history_file();
    let open_history = || file::optional(File::open(&path), &path);
    if let Some(cursor) = &index.cursor.history
        && !open_history()?.is_some_and(|history| cursor.fits(&history))
    {
        index.clear();
    }
    // Read the live rows first, because archiving writes the history before it removes the row.
    let mut updates = Updates::new();
    let live = read_live(journal, &mut index.cursor.live, &mut updates)?;
    if let Some(history) = open_history()? {
        let from = index.cursor.history.as_ref().map_or(0, |cursor| cursor.offset);
        index.cursor.history = Some(read_history(&history, from, |job| {
            if !live.contains(job.slug.as_str()) {
                updates.insert(job.slug.to_string(), UpdatedJob::of(journal, &job));
            }
        })?);
    }
    if updates.is_empty() {
        return Ok(index);
    }
    find_changed_files(journal, &mut updates);
    replace(&mut index, updates)?;
    index.save();
    Ok(index)
}

/// Reads the job files that have changed, and returns the slugs of all. Damaged files are skipped
/// here and reported by `sm-status`.
fn read_live(journal: &Journal, known: &mut Vec<u64>, updates: &mut Updates) -> Result<Slugs> {
    let directory = journal.project.jobs_dir();
    let mut slugs = Slugs::new();
    let mut stamps = Vec::new();
    for entry in file::optional(fs::read_dir(&directory), &directory)?.into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name().into_string().unwrap_or_default();
        let (Some(slug), Ok(it)) = (name.strip_suffix(".json"), entry.metadata()) else { continue };
        let state = [it.ino(), it.size(), it.mtime() as u64, it.mtime_nsec() as u64];
        let stamp = state.into_iter().fold(0, |a, b| xxh3_64_with_seed(name.as_bytes(), a ^ b));
        if known.binary_search(&stamp).is_err() {
            let Ok(Some(job)) = file::read_json::<Job>(&entry.path()) else { continue };
            updates.insert(job.slug.to_string(), UpdatedJob::of(journal, &job));
        }
        stamps.push(stamp);
        slugs.insert(slug.to_owned());
    }
    stamps.sort_unstable();
    *known = stamps;
    Ok(slugs)
}

/// Visits the job on each whole line after `from`, and returns where those lines end.
fn read_history(mut history: &File, from: u64, mut visit: impl FnMut(Job)) -> Result<Offset> {
    let mut offset = history.seek(SeekFrom::Start(from))?;
    let mut reader = BufReader::new(history);
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        offset += line.len() as u64;
        file::parse_json(&line).into_iter().for_each(&mut visit);
        line.clear();
    }
    Ok(Offset::at(history, offset)?)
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
        keys.add(job_key(&summary.slug));
        keys.add_text(&summary.title, &journal.cwd);
        summary.lessons.iter().for_each(|lesson| keys.add_text(&lesson.text, &journal.cwd));
        Some(UpdatedJob { summary, keys, ranges: ranges(job) })
    }
}

/// The files that a task lists, from the project's root.
fn listed_files(job: &Job, files: &[String]) -> Vec<String> {
    let subdir = job.cwd().strip_prefix(job.project()).unwrap_or(job.workspace().subdir());
    files.iter().take(MAX_FILES).map(|path| in_project(subdir, path)).collect()
}

fn ranges(job: &Job) -> Vec<[String; 2]> {
    let commits = match job.workspace() {
        Workspace::InPlace(place) => job.landed().or(place.commits.clone()),
        _ => job.landed(),
    };
    if let Some(range) = commits {
        return vec![[range.from.to_string(), range.to.to_string()]];
    }
    let Some(fork) = job.workspace().fork() else { return Vec::new() };
    let tips =
        [format!("refs/heads/{}", job.slug.branch()), format!("{}/last", job.slug.saves_ref())];
    tips.map(|tip| [fork.to_string(), tip]).into()
}

fn find_changed_files(journal: &Journal, updates: &mut Updates) {
    let Some(git) = repository(&journal.cwd) else { return };
    for UpdatedJob { summary, ranges, .. } in updates.values_mut().flatten() {
        let mut found = ranges.iter().filter_map(|[from, to]| files_between(&git, from, to));
        summary.changed = found.find(|files| !files.is_empty()).unwrap_or_default();
        summary.changed.truncate(MAX_FILES);
    }
}

fn replace(index: &mut Index<JobsCursor>, mut updates: Updates) -> Result<()> {
    let named = updates.keys().map(|slug| job_key(slug)).sorted().collect_vec();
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

const MAX_LESSONS: usize = 6;
/// The longest stored text, in characters.
const MAX_TEXT_LENGTH: usize = 240;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    pub slug: String,
    pub ts: Time,
    pub title: String,
    pub goal: String,
    pub status: Status,
    pub reason: Option<Reason>,
    /// The files that the job's commits changed, whether or not they landed.
    pub changed: Vec<String>,
    /// The files that the job's task lists.
    pub listed: Vec<String>,
    pub lessons: Vec<Lesson>,
    pub reverts: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    /// `person`, `note`, or the reason for which the work was refused or taken back.
    pub from: String,
    pub text: String,
}

impl JobSummary {
    /// Summarises a job, leaving its file lists empty. `None` if the job has not ended and has no
    /// lessons.
    pub fn of(job: &Job) -> Option<JobSummary> {
        let lessons = lessons(job);
        // A job that was dropped before it ran may be a rejected draft with untrusted text, so skip
        // it.
        let is_untried =
            matches!(job.status, Status::Cancelled | Status::Skipped) && job.run_id.is_none();
        let has_ended = job.status.has_stopped() && !is_untried;
        if !has_ended && lessons.is_empty() {
            return None;
        }
        let last_heard = job.story.last().map(|entry| entry.at);
        let ts = job.finished_at.or(last_heard).or(job.queued_at);
        Some(JobSummary {
            slug: job.slug.to_string(),
            ts: ts.unwrap_or(Time(Default::default())),
            title: excerpt(job.title()),
            goal: String::new(),
            status: job.status,
            reason: job.reason.clone(),
            changed: Vec::new(),
            listed: Vec::new(),
            lessons,
            reverts: job.reverts.as_ref().map(ToString::to_string),
        })
    }

    /// `completed (landed)`
    pub fn ending(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})"));
        format!("{}{}", self.status, reason.unwrap_or_default())
    }
}

/// Masks secrets, and shortens the text to one line.
pub fn excerpt(said: &str) -> String {
    text::clip(&text::one_line(&mask::secrets(said)), MAX_TEXT_LENGTH).into_owned()
}

/// A job's lessons: a revert and the user's messages first, then the rest, newest first.
fn lessons(job: &Job) -> Vec<Lesson> {
    let lesson =
        |from: &dyn ToString, said: &str| Lesson { from: from.to_string(), text: excerpt(said) };
    let mut first: Vec<_> = job.messages.iter().map(|it| lesson(&"person", &it.text)).collect();
    let mut rest: Vec<_> = job.notes.iter().map(|note| lesson(&"note", note)).collect();
    let mut was_gate_red = false;
    for entry in &job.story {
        match &entry.event {
            StoryEvent::Steered { message: Some(said), .. } => first.push(lesson(&"person", said)),
            StoryEvent::SentBack { reason, detail, .. }
            | StoryEvent::Became { reason: Some(reason), detail: Some(detail), .. }
                if is_about_the_work(reason) =>
            {
                was_gate_red = *reason == Reason::GateRed;
                rest.push(lesson(reason, detail));
            }
            StoryEvent::Launched { told: Some(told), .. } if std::mem::take(&mut was_gate_red) => {
                rest.extend(end_of_output(told).map(|end| lesson(&"gate_output", &end)));
            }
            _ => {}
        }
    }
    match (&job.reason, job.error.as_deref().unwrap_or_default()) {
        (Some(reason @ Reason::Reverted), error) => first.push(lesson(reason, error)),
        (Some(reason), error) if is_about_the_work(reason) => rest.push(lesson(reason, error)),
        _ => {}
    }
    let all = first.into_iter().rev().chain(rest.into_iter().rev());
    all.filter(|it| !it.text.is_empty()).unique_by(|it| it.text.clone()).take(MAX_LESSONS).collect()
}

/// Whether a reason concerns the code. A usage limit, an outage or a busy base does not.
fn is_about_the_work(reason: &Reason) -> bool {
    use Reason::*;
    matches!(
        reason,
        GateRed
            | GateBroken
            | MergeConflict
            | ConflictMarkers
            | SecretCommitted
            | TestsWeakened
            | ReviewRejected
            | ArtifactMissing
            | AgentFail
            | Question
            | SilentNoOp
            | MaxTurns
            | JobTime
            | JobUsd
    )
}

/// The end of the gate's output, taken from the code block in the feedback to the agent.
fn end_of_output(told: &str) -> Option<String> {
    let output = text::one_line(&mask::secrets(fence::blocks(told).first()?));
    let cut = output.chars().count().saturating_sub(MAX_TEXT_LENGTH);
    Some(output.chars().skip(cut).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn lessons_of(row: Value) -> Option<Vec<String>> {
        let summary = JobSummary::of(&serde_json::from_value(row).unwrap())?;
        Some(summary.lessons.iter().map(|it| format!("{}: {}", it.from, it.text)).collect())
    }

    #[test]
    fn a_job_teaches_what_was_said_of_its_work_once_and_nothing_of_outages() {
        let at = "2026-01-01T00:00:00Z";
        let story = json!([
            {"at": at, "event": "sent_back", "reason": "gate_red", "detail": "make failed"},
            {"at": at, "event": "launched", "purpose": "work", "log": "l", "told": "No:\n\n```\n1 != 2\n```"},
            {"at": at, "event": "became", "status": "pending", "reason": "rate_limited", "detail": "wait"},
            {"at": at, "event": "became", "status": "needs_review", "reason": "gate_red", "detail": "make failed"},
            {"at": at, "event": "steered", "command": "reset", "message": "use\ncents, token=abc"},
        ]);
        let row = json!({"slug": "a", "status": "cancelled", "reason": "reverted", "error": "b undoes it", "story": story});
        let wanted = [
            "reverted: b undoes it",
            "person: use cents, token=[masked]",
            "gate_red: make failed",
            "gate_output: 1 != 2",
        ];
        assert_eq!(lessons_of(row).unwrap(), wanted);
        assert_eq!(lessons_of(json!({"slug": "a", "status": "pending"})), None);
        assert_eq!(lessons_of(json!({"slug": "draft", "status": "cancelled"})), None);
    }
}
