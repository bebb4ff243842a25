//! How the queue stands: the one set of facts behind the summary, `--json` and the page.
//!
//! Holds come from the scheduler's own functions, so what is shown is what the next tick will do.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Error, Result};
use serde::Serialize;

use super::changes::{Changes, Diffstat};
use super::log::latest_step;
use super::phrases::{clock, count, dollars, roughly, spoken};
use super::terminal::Ink;
use super::{phrases, trouble};
use crate::base::time::Time;
use crate::config::{Billing, Config, Paths};
use crate::decide::remedy::{self, Context, Remedy};
use crate::job::{Hold, Job, Machine, Phase, Slug, Status, Usage, Window, Work, word};
use crate::queue::list;
use crate::schedule::holds::Holds;
use crate::store::Store;
pub use trouble::Trouble;

/// Each diffstat runs git, so only the first jobs of a section get one.
const DIFFSTATS: usize = 50;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub now: Time,
    pub since: Time,
    /// In the order in which they are shown.
    pub jobs: Vec<Entry>,
    /// What needs a person and is no one job's.
    pub problems: Vec<Trouble>,
    /// Holds on the queue that end by themselves, and a late tick.
    pub warnings: Vec<Trouble>,
    pub usage: Option<Usage>,
    pub spent_today_usd: f64,
    /// On a subscription, dollars are what the API would have charged.
    pub notional: bool,
    pub last_tick_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    NeedsYou,
    Running,
    Waiting,
    Landed,
    /// Cancelled or skipped.
    Dropped,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub job: Job,
    pub section: Section,
    pub commands: Vec<Remedy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diffstat: Option<Diffstat>,
    /// Its slug, after its project's name where there are several.
    #[serde(skip)]
    pub name: String,
    /// Why it stands where it does; for a running job, what it is doing.
    #[serde(skip)]
    pub why: Option<String>,
    /// How many jobs wait for it.
    #[serde(skip)]
    pub holds_up: usize,
}

impl Overview {
    /// Finished jobs are shown for `window`. Whatever needs a person is shown however old it is.
    pub fn gather(store: &Store, config: &Config, now: Time, window: Duration) -> Result<Overview> {
        let since = now.minus(window);
        let listing = store.jobs()?;
        let mut damaged = listing.damaged;
        let machine = store.machine().map_err(|error| damaged.push(error)).ok();
        let mut jobs = match machine {
            Some(_) => list::explained(store, config, listing.jobs, now)?,
            None => listing.jobs,
        };
        let machine = machine.unwrap_or_default();
        let holds = Holds::new(&machine, config, &jobs, now.local()).on_queue();
        let last_tick_at = modified(&store.last_tick_file());
        let late_tick = trouble::late_tick(last_tick_at, now).filter(|_| !jobs.is_empty());
        if window > config.retention.history_after {
            jobs.extend(archived_since(store, since, &mut damaged)?);
        }

        let mut projects: HashMap<Slug, usize> = HashMap::new();
        jobs.iter().for_each(|job| *projects.entry(job.slug.clone()).or_default() += 1);
        let is_ambiguous = |slug: &Slug| projects.get(slug).is_some_and(|count| *count > 1);
        let config_file = Paths::from_env()?.config;
        let context = Context { config_file: &config_file, is_ambiguous: &is_ambiguous };
        let (urgent, passing): (Vec<Hold>, _) =
            holds.into_iter().partition(|hold| remedy::needs_person(&hold.reason));
        let of_hold = |hold: &Hold| trouble::of_hold(hold, &machine, context, now);
        let problems = damaged.iter().map(trouble::of_error).chain(urgent.iter().map(of_hold));
        Ok(Overview {
            now,
            since,
            problems: problems.chain(trouble::red_tips(store, since)).collect(),
            warnings: passing.iter().map(of_hold).chain(late_tick).collect(),
            jobs: entries(store, jobs, &urgent, context, since, now),
            spent_today_usd: spent_today(&machine, now),
            usage: machine.usage,
            notional: config.agent.billing == Billing::Subscription,
            last_tick_at,
        })
    }

    pub fn section(&self, section: Section) -> Vec<&Entry> {
        self.jobs.iter().filter(|entry| entry.section == section).collect()
    }

    /// How many things a section lists.
    pub fn size(&self, section: Section) -> usize {
        let problems = if section == Section::NeedsYou { self.problems.len() } else { 0 };
        self.section(section).len() + problems
    }

    /// How much of each usage window is gone. A reading that its reset has outlived says nothing.
    pub fn usage_lines(&self) -> Vec<String> {
        let Some(usage) = &self.usage else { return Vec::new() };
        let windows = [("five-hour", usage.five_hour), ("weekly", usage.seven_day)];
        let line = |(name, window): (&str, Option<Window>)| {
            let window = window.filter(|window| window.resets_at.is_none_or(|at| at > self.now))?;
            let reset = window.resets_at.map(|at| format!(", resets {}", clock(at, self.now)));
            let used = window.utilization * 100.0;
            Some(format!("{used:.0}% of the {name} window{}", reset.unwrap_or_default()))
        };
        windows.into_iter().filter_map(line).collect()
    }

    /// What the jobs that are shown have cost, if anything.
    pub fn spending(&self) -> Option<String> {
        let total: f64 = self.jobs.iter().filter_map(|entry| entry.job.cost_usd).sum();
        let note = if self.notional { " (notional: you are on a subscription)" } else { "" };
        (total > 0.0 || self.spent_today_usd > 0.0).then(|| {
            format!(
                "{} for these jobs, {} today{note}",
                dollars(total),
                dollars(self.spent_today_usd)
            )
        })
    }
}

fn modified(path: &Path) -> Option<Time> {
    fs::metadata(path).and_then(|file| file.modified()).ok().map(Time::from)
}

fn spent_today(machine: &Machine, now: Time) -> f64 {
    machine.spend.get(&now.local().date()).copied().unwrap_or(0.0)
}

/// The completed jobs that have left the queue, and that no live job has replaced.
fn archived_since(store: &Store, since: Time, damaged: &mut Vec<Error>) -> Result<Vec<Job>> {
    let mut found = Vec::new();
    for project in store.projects()? {
        let mut rows = HashMap::new();
        let scanned = project.scan_history(|job| {
            if job.status == Status::Completed && job.finished_at >= Some(since) {
                rows.insert(job.slug.clone(), job);
            } else {
                rows.remove(&job.slug);
            }
        });
        damaged.extend(scanned.err());
        found.extend(rows.into_values().filter(|job| !project.job_file(&job.slug).exists()));
    }
    Ok(found)
}

/// `urgent` holds are listed once, for the queue; the jobs behind them merely wait.
fn section_of(job: &Job, urgent: &[Hold], since: Time) -> Option<Section> {
    let needs_person = |hold: &Hold| remedy::needs_person(&hold.reason) && !urgent.contains(hold);
    let is_recent = job.finished_at >= Some(since);
    match job.status {
        Status::NeedsReview | Status::Failed | Status::Quarantined => Some(Section::NeedsYou),
        Status::Pending if job.hold.as_ref().is_some_and(needs_person) => Some(Section::NeedsYou),
        Status::Pending => Some(Section::Waiting),
        Status::Running | Status::Investigating => Some(Section::Running),
        Status::Completed => is_recent.then_some(Section::Landed),
        Status::Cancelled | Status::Skipped => is_recent.then_some(Section::Dropped),
    }
}

fn entries(
    store: &Store,
    jobs: Vec<Job>,
    urgent: &[Hold],
    context: Context,
    since: Time,
    now: Time,
) -> Vec<Entry> {
    let mut behind: HashMap<(PathBuf, Slug), usize> = HashMap::new();
    for job in &jobs {
        if let Some(root) = job.hold.as_ref().and_then(|hold| hold.root_slug.clone()) {
            *behind.entry((job.project().to_owned(), root)).or_default() += 1;
        }
    }
    let has_several = jobs.windows(2).any(|pair| pair[0].project() != pair[1].project());
    let entry = |job: Job| {
        let holds_up = behind.get(&(job.project().to_owned(), job.slug.clone())).copied();
        // A job that was dropped still needs a decision while others wait for it.
        let is_missed = holds_up.is_some() && job.status.is_finished();
        let section = is_missed.then_some(Section::NeedsYou).or(section_of(&job, urgent, since))?;
        Some(Entry {
            section,
            commands: remedy::remedies(&job, job.hold.as_ref(), context),
            diffstat: None,
            name: name(job.project(), &job.slug, has_several),
            why: if job.status.is_active() {
                doing(store, &job, now)
            } else {
                phrases::why(&job, now)
            },
            holds_up: holds_up.unwrap_or(0),
            job,
        })
    };
    let mut entries: Vec<Entry> = jobs.into_iter().filter_map(entry).collect();
    entries.sort_by_key(|entry| {
        let finished = entry.job.finished_at.filter(|_| entry.section >= Section::Landed);
        let is_draft = entry.job.status == Status::Quarantined;
        let weight = if entry.section == Section::NeedsYou { entry.holds_up } else { 0 };
        (entry.section, Reverse(weight), is_draft, Reverse(finished), entry.job.hold.is_some())
    });
    for section in entries.chunk_by_mut(|a, b| a.section == b.section) {
        let has_work = |entry: &&mut Entry| {
            entry.job.status == Status::NeedsReview || entry.section == Section::Landed
        };
        for entry in section.iter_mut().filter(has_work).take(DIFFSTATS) {
            let stat = Changes::of(&entry.job).and_then(|changes| changes.stat());
            entry.diffstat = stat.ok().filter(|stat| stat.files > 0);
        }
    }
    entries.iter_mut().for_each(|entry| entry.job.work = Work::default());
    entries
}

pub(super) fn name(project: &Path, slug: &Slug, with_project: bool) -> String {
    match project.file_name().filter(|_| with_project) {
        Some(project) => format!("{}/{slug}", project.display()),
        None => slug.to_string(),
    }
}

fn doing(store: &Store, job: &Job, now: Time) -> Option<String> {
    if job.run_id.as_ref().is_some_and(|run| !store.run(run).is_alive()) {
        return Some("its supervisor is gone: the next tick takes the job over".into());
    }
    let log = job.log.as_deref().filter(|_| job.phase() == Some(Phase::Agent))?;
    let silence = modified(log).map(|at| now.since(at)).filter(|time| time.as_secs() >= 120);
    let silence = silence.map(|time| format!("quiet for {}, after: ", roughly(time)));
    Some(silence.unwrap_or_default() + &latest_step(log)?)
}

impl Section {
    pub const ALL: [Section; 5] =
        [Section::NeedsYou, Section::Running, Section::Waiting, Section::Landed, Section::Dropped];

    pub fn heading(self) -> &'static str {
        match self {
            Section::NeedsYou => "Needs you",
            Section::Running => "Running",
            Section::Waiting => "Waiting",
            Section::Landed => "Landed",
            Section::Dropped => "Dropped",
        }
    }
}

impl Entry {
    /// Its state in a word or two, and the colour of that state.
    pub fn state(&self) -> (String, Ink) {
        let job = &self.job;
        match job.status {
            Status::Failed => (spoken(job.status), Ink::Red),
            Status::Pending if self.section == Section::NeedsYou => ("held".into(), Ink::Yellow),
            Status::NeedsReview | Status::Quarantined => (spoken(job.status), Ink::Yellow),
            Status::Running => (job.phase().map_or(spoken(job.status), |p| word(&p)), Ink::Blue),
            Status::Investigating => (spoken(job.status), Ink::Blue),
            Status::Completed if job.verified == Some(true) => ("gate passed".into(), Ink::Green),
            Status::Completed => ("unverified".into(), Ink::Yellow),
            Status::Pending | Status::Cancelled | Status::Skipped => (spoken(job.status), Ink::Dim),
        }
    }

    /// Its size, its time and its cost, as far as they are known.
    pub fn figures(&self, now: Time) -> Vec<String> {
        let time = match self.section {
            Section::Running => self.job.started_at.map(|at| roughly(now.since(at))),
            _ => self.job.finished_at.map(|at| clock(at, now)),
        };
        let size = self.diffstat.map(|stat| stat.to_string());
        let cost = self.job.cost_usd.filter(|cost| *cost > 0.0).map(dollars);
        [size, time, cost].into_iter().flatten().collect()
    }

    pub fn blocking(&self) -> Option<String> {
        let matters = self.holds_up > 0 && self.section == Section::NeedsYou;
        matters.then(|| format!("holds up {}", count(self.holds_up, "job")))
    }
}
