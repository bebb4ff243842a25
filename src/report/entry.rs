//! A job as the overview shows it: its section, its commands and its figures.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs;
use std::path::Path;

use itertools::Itertools;
use serde::{Serialize, Serializer};
use strum::{Display, EnumIter};

use super::changes::{Changes, Diffstat, has_work};
use super::checks::{Concern, concern};
use super::line::{self, LinePosition};
use super::log::latest_step;
use super::phrases::{self, clock, count, dollars, humanize, roughly};
use super::terminal::Style;
use super::waits::{self, Explained};
use crate::job::{Activity, Hold, Job, Reason, Slug, Status};
use crate::policy::advice::remedy::{self, Context, Remedy};
use crate::store::Store;
use crate::util::paths::list;
use crate::util::sparse::Sparse;
use crate::util::time::Time;

/// Each diffstat runs git, so only the first jobs of a section get one.
const DIFFSTATS: usize = 50;

/// Displays as its heading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    #[strum(to_string = "Needs you")]
    NeedsYou,
    Running,
    Waiting,
    Landed,
    /// Cancelled or skipped.
    Dropped,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobRow {
    #[serde(flatten, serialize_with = "without_work")]
    pub job: Job,
    pub section: Section,
    pub commands: Vec<Remedy>,
    /// What a running job is doing.
    #[serde(skip_serializing_if = "Option::is_none")]
    activity: Option<Activity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity_began_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diffstat: Option<Diffstat>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub installs: Vec<Remedy>,
    /// What `diffstat` measures.
    #[serde(skip)]
    pub changes: Option<Changes>,
    /// The job's slug, with the project's name if several projects are shown.
    #[serde(skip)]
    pub name: String,
    /// The reason for the job's status or, for a running job, what it is doing.
    #[serde(skip)]
    pub why: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<LinePosition>,
    /// The jobs that wait for this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holds_up: Vec<Slug>,
}

/// Leaves out the scheduler's own state, which is no part of the summary.
fn without_work<S: Serializer>(job: &Job, serializer: S) -> Result<S::Ok, S::Error> {
    Serialize::serialize(&Job { work: Sparse::default(), ..job.clone() }, serializer)
}

/// The section for a job, or `None` to hide it. The `urgent` holds are listed once for the whole
/// queue, so the jobs that they block are only "waiting".
fn section_of(job: &Job, urgent: &[Hold], since: Time) -> Option<Section> {
    let needs_person = |hold: &Hold| remedy::needs_person(&hold.reason) && !urgent.contains(hold);
    let is_recent = job.finished_at >= Some(since);
    match job.status {
        Status::NeedsReview | Status::Failed | Status::Quarantined => Some(Section::NeedsYou),
        Status::Pending if job.hold.as_ref().is_some_and(needs_person) => Some(Section::NeedsYou),
        Status::Pending => Some(Section::Waiting),
        Status::Running | Status::Investigating => Some(Section::Running),
        Status::Completed if job.has_unread_notes() => Some(Section::NeedsYou),
        Status::Completed => is_recent.then_some(Section::Landed),
        Status::Cancelled if job.is_gone_unread() => Some(Section::NeedsYou),
        Status::Cancelled | Status::Skipped => is_recent.then_some(Section::Dropped),
    }
}

/// The jobs that are worth showing, in order.
pub fn entries(
    store: &Store,
    Explained { mut jobs, roots }: Explained,
    is_wanted: &dyn Fn(&Job) -> bool,
    urgent: &[Hold],
    context: Context,
    since: Time,
    now: Time,
) -> Vec<JobRow> {
    let held = jobs.iter().filter(|job| job.hold.is_some());
    let behind = held.filter_map(|job| Some((roots.get(&job.id())?, job.slug.clone())));
    let mut behind = behind.into_group_map();
    let live: HashSet<_> = jobs.iter().map(Job::id).collect();
    jobs.retain(is_wanted);
    let has_several = !jobs.iter().map(Job::project).all_equal();
    let entry = |job: Job| {
        let holds_up = behind.remove(&job.id());
        // A job that was dropped still needs a decision while others wait for it.
        let is_missed = holds_up.is_some() && job.status.is_finished();
        // Once the dropped job is archived, flag the jobs that wait for it instead.
        let is_stranded = roots.get(&job.id()).is_some_and(|root| !live.contains(root));
        let is_urgent = is_missed || is_stranded;
        let section = if is_urgent { Section::NeedsYou } else { section_of(&job, urgent, since)? };
        let line = line::position(store, &job);
        Some(JobRow {
            section,
            commands: remedy::remedies(&job, job.hold.as_ref(), context),
            activity: job.status.is_active().then(|| job.activity()),
            activity_began_at: job.activity_began_at(),
            diffstat: None,
            installs: Vec::new(),
            changes: None,
            name: name(job.project(), &job.slug, has_several),
            why: if job.status.is_active() {
                doing(store, &job, now).or_else(|| Some(line.as_ref()?.sentence(&job)))
            } else {
                phrases::why(&job, now)
            },
            line,
            holds_up: holds_up.unwrap_or_default(),
            job,
        })
    };
    let mut entries: Vec<JobRow> = jobs.into_iter().filter_map(entry).collect();
    entries.sort_by_key(|entry| {
        let finished = entry.job.finished_at.filter(|_| entry.section >= Section::Landed);
        let is_draft = entry.job.status == Status::Quarantined;
        let weight = if entry.section == Section::NeedsYou { entry.holds_up.len() } else { 0 };
        let concern = if has_work(&entry.job) { concern(&entry.job) } else { Concern::None };
        let urgency = Reverse((weight, concern));
        let place = entry.line.as_ref().map_or(usize::MAX, |line| line.place);
        (entry.section, place, urgency, is_draft, Reverse(finished), entry.job.hold.is_some())
    });
    for section in entries.chunk_by_mut(|a, b| a.section == b.section) {
        for entry in section.iter_mut().filter(|entry| has_work(&entry.job)).take(DIFFSTATS) {
            entry.changes = Changes::of(store, &entry.job).ok();
            let stat = entry.changes.as_ref().and_then(|changes| changes.stat().ok());
            let (stat, paths) = stat.unwrap_or_default();
            entry.diffstat = Some(stat).filter(|stat| stat.files > 0);
            entry.installs = waits::installs(&entry.job, &paths);
        }
    }
    entries
}

pub fn name(project: &Path, slug: &Slug, with_project: bool) -> String {
    match project.file_name().filter(|_| with_project) {
        Some(project) => format!("{slug} ({})", project.display()),
        None => slug.to_string(),
    }
}

fn doing(store: &Store, job: &Job, now: Time) -> Option<String> {
    if job.run_id.as_ref().is_some_and(|run| !store.run(run).is_alive()) {
        let is_lost = !store.has_ended_since(job);
        return is_lost.then(|| "its supervisor is gone: the next tick takes the job over".into());
    }
    let log = job.log.as_deref().filter(|_| job.activity() == Activity::Agent)?;
    let silence = modified(log).map(|at| now.since(at)).filter(|time| time.as_secs() >= 120);
    let silence = silence.map(|time| format!("quiet for {}, after: ", roughly(time)));
    Some(silence.unwrap_or_else(|| "now: ".into()) + &latest_step(log)?)
}

pub fn modified(path: &Path) -> Option<Time> {
    fs::metadata(path).and_then(|file| file.modified()).ok().map(Time::from)
}

impl JobRow {
    /// The job's state in a few words, and its colour.
    pub fn state(&self) -> (String, Style) {
        let job = &self.job;
        let with_reason = |state: &str, reason: Option<&Reason>| match reason.map(humanize) {
            Some(reason) if reason != state => format!("{state}: {reason}"),
            _ => state.to_owned(),
        };
        let own = |state: &str| with_reason(state, job.reason.as_ref());
        let hold = job.hold.as_ref().map(|hold| &hold.reason);
        let state = match job.status {
            Status::NeedsReview if job.reason == Some(Reason::ReviewRejected) => {
                "review: rejected".into()
            }
            Status::NeedsReview => own("review"),
            Status::Failed | Status::Quarantined | Status::Cancelled | Status::Skipped => {
                own(&job.status.to_string())
            }
            Status::Pending if self.section == Section::NeedsYou => with_reason("held", hold),
            Status::Pending => hold.map_or("ready".into(), humanize),
            Status::Running | Status::Investigating => phrases::activity(job),
            Status::Completed => {
                let reason = job.reason.as_ref().filter(|reason| **reason != Reason::Landed);

                reason.map_or(super::checks::assurance(job).into(), humanize)
            }
        };
        let is_worrying = match job.status {
            Status::Pending => self.section == Section::NeedsYou,
            status => status == Status::Completed && concern(job) > Concern::Inconclusive,
        };
        (state, if is_worrying { Style::Yellow } else { Style::of_status(job.status) })
    }

    /// The job's diffstat, time, cost and author, as far as they are known.
    pub fn figures(&self, now: Time) -> Vec<String> {
        let time = match self.section {
            Section::Running => self.activity_began_at.map(|at| roughly(now.since(at))),
            _ => self.job.finished_at.map(|at| clock(at, now)),
        };
        let size = self.diffstat.map(|stat| stat.to_string());
        let cost = self.job.cost_usd.filter(|cost| *cost > 0.0).map(dollars);
        let author = phrases::author(&self.job).map(|name| format!("by {name}"));
        [size, time, cost, author].into_iter().flatten().collect()
    }

    /// The job's title, unless its slug says the same.
    pub fn distinct_title(&self) -> Option<&str> {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        self.job.title.as_deref().filter(|title| letters(title) != letters(self.job.slug.bare()))
    }

    pub fn blocking(&self) -> Option<String> {
        let matters = !self.holds_up.is_empty() && self.section == Section::NeedsYou;
        let names: Vec<&str> = self.holds_up.iter().map(Slug::as_str).collect();
        matters.then(|| format!("holds up {}: {}", count(names.len(), "job"), list(&names)))
    }

    /// Whether to show the agent's notes, which matter once the job is parked or has landed.
    pub fn shows_notes(&self) -> bool {
        self.job.status == Status::Completed || self.job.status.is_parked()
    }
}
