//! What is wrong with the queue itself rather than with one job.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Error;
use itertools::Itertools;
use memchr::memmem::Finder;
use serde::Serialize;

use super::phrases::{clock, held, roughly};
use crate::config::{Config, DEFAULT_AGENT, Land};
use crate::job::{
    Event, EventKind, Hold, Job, Machine, Reason, ScopedPause, Slug, Status, StoredHold,
};
use crate::policy::advice::remedy::{self, Context, Remedy};
use crate::repo::Repo;
use crate::store::tick_failures::Failures;
use crate::store::{Store, Unwritable};
use crate::util::error::with_hint;
use crate::util::text::shell_word;
use crate::util::time::Time;

/// How long without a tick before that is reported. Cron ticks every minute.
const LATE: Duration = Duration::from_secs(10 * 60);

#[derive(Serialize)]
pub struct Trouble {
    pub reason: Reason,
    /// The headline.
    #[serde(skip)]
    pub subject: String,
    pub detail: String,
    /// Absent if it is about the whole queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    pub commands: Vec<Remedy>,
}

impl Trouble {
    /// A problem with no commands.
    pub fn new(reason: Reason, subject: impl Into<String>, detail: String) -> Trouble {
        Trouble { reason, subject: subject.into(), detail, project: None, commands: Vec::new() }
    }

    /// A problem with no headline and no commands.
    pub fn plain(reason: Reason, detail: String) -> Trouble {
        Trouble::new(reason, "", detail)
    }

    /// A problem that only reports have, so its `code` is not one of the [`Reason`]s of jobs.
    pub fn other(code: &str, subject: impl Into<String>, detail: String) -> Trouble {
        Trouble::new(Reason::Other(code.into()), subject, detail)
    }

    pub fn with(self, commands: impl IntoIterator<Item = Remedy>) -> Trouble {
        Trouble { commands: commands.into_iter().collect(), ..self }
    }

    pub fn about(self, project: &Path) -> Trouble {
        Trouble { project: Some(project.to_owned()), ..self }
    }
}

fn stored<'a>(hold: &Hold, machine: &'a Machine) -> Option<&'a StoredHold> {
    let name = hold.agent.as_deref().filter(|name| *name != DEFAULT_AGENT);
    let mut own = machine.holds.iter().filter(|held| held.agent_name.as_deref() == name);
    own.find(|held| held.reason == hold.reason && held.detail == hold.detail)
}

/// The one project that a hold on the queue covers.
pub fn project_of<'a>(hold: &'a Hold, machine: &'a Machine) -> Option<&'a Path> {
    let paused = hold.scope.as_ref().map(|scope| &*scope.project);
    paused.or_else(|| stored(hold, machine)?.project.as_deref())
}

pub fn of_hold(hold: &Hold, machine: &Machine, context: Context, now: Time) -> Trouble {
    let model = stored(hold, machine).and_then(|stored| stored.model.as_ref());
    let project = project_of(hold, machine);
    let since = |at| format!("paused since {}", clock(at, now));
    let (subject, detail) = match (machine.paused, model, project) {
        _ if hold.scope.is_some() => {
            let paused = machine.pauses.iter().find(|it| Some(&it.scope) == hold.scope.as_ref());
            let words = paused.map(|ScopedPause { scope, pause }| {
                (format!("Jobs in {} are paused", scope.project.display()), since(pause.at))
            });
            words.unwrap_or_default()
        }
        (Some(pause), ..) if hold.reason == Reason::Paused => {
            ("The queue is paused".into(), since(pause.at))
        }
        (_, Some(model), _) => (format!("Jobs that use {model} are held"), held(hold, now)),
        (.., Some(project)) => (format!("Jobs in {} are held", project.display()), held(hold, now)),
        _ => {
            let subject = hold.agent.as_ref().map(|name| format!("The agent {name} is held"));
            (subject.unwrap_or_else(|| "The queue is held".into()), held(hold, now))
        }
    };
    let project = project.map(Path::to_owned);
    let trouble = Trouble { project, ..Trouble::new(hold.reason.clone(), subject, detail) };
    trouble.with(remedy::for_queue(hold, context))
}

/// Why each project's last sync could not use its forge: the causes that need a person, and then those
/// that pass.
pub fn of_forges(
    store: &Store,
    config: &Config,
    jobs: &[Job],
    now: Time,
) -> (Vec<Trouble>, Vec<Trouble>) {
    let waiting = jobs
        .iter()
        .filter(|job| job.awaits_forge() && !job.status.is_finished())
        .map(Job::project)
        .unique();
    let trouble = |root: &Path| {
        let hold = store
            .project(root)
            .forge_record()
            .hold
            .filter(|_| config.project(root).land == Land::Pr)?;
        let subject = format!("The pull requests of {} are held", root.display());
        let retry = Remedy { command: "sm forge sync".into(), does: "try again now" };
        Some(Trouble::new(hold.reason.clone(), subject, held(&hold, now)).about(root).with([retry]))
    };
    waiting.filter_map(trouble).partition(|it| remedy::needs_person(&it.reason))
}

/// Why the last sync could not use the phone's server, or could not begin.
pub fn of_phone(store: &Store, config: &Config, now: Time) -> Option<Trouble> {
    let hold = match config.phone.url.as_ref().map(|_| store.phone_record())? {
        Ok(record) => record.hold?,
        Err(error) => return Some(of_error(&error)),
    };
    let retry = Remedy { command: "sm phone sync".into(), does: "try again now" };
    Some(Trouble::other("phone", "Messages to your phone wait", held(&hold, now)).with([retry]))
}

pub fn of_error(error: &Error) -> Trouble {
    Trouble::other("unreadable", "A file in the store can't be read", with_hint(error))
}

/// The config's project tables that apply to no project, and each `.sm.toml` that was never trusted.
pub fn unmatched_tables(store: &Store, config: &Config, context: Context) -> Vec<Trouble> {
    let mismatch = |subject, detail| Trouble::new(Reason::ConfigMismatch, subject, detail);
    let edit = || remedy::for_queue(&Hold::new(Reason::ConfigMismatch, ""), context);
    let trouble = |(root, detail): (&Path, _)| {
        mismatch("Part of the config applies to nothing", detail).about(root).with(edit())
    };
    let untrusted = |root: PathBuf| {
        let detail = config.projects.untrusted(&root)?;
        let unused = mismatch("A project's own settings are not used", detail);
        Some(unused.about(&root).with([remedy::trust(&root)]))
    };
    let roots = store.projects().into_iter().flatten().filter_map(|project| project.root().ok()?);
    let unmatched = config.projects.unmatched(|root| store.knows(root)).into_iter().map(trouble);
    unmatched.chain(roots.filter_map(untrusted)).collect()
}

/// The package sources that have been learned since `since`, which the person should see once.
pub fn new_sources(store: &Store, since: Time) -> impl Iterator<Item = Trouble> {
    let new =
        store.package_sources().into_iter().filter(move |(_, it)| it.learned_at >= Some(since));
    new.map(|(project, sources)| {
        let subject = "A project's package sources were learned";
        Trouble::other("sources_learned", subject, sources.sentence(&project)).about(&project)
    })
}

pub fn of_unwritable(place: &Unwritable) -> Trouble {
    let path = place.path.to_string_lossy();
    let steps: &[_] = match place.error.kind() {
        ErrorKind::ReadOnlyFilesystem => &[("df", "see what is mounted read-only")],
        _ => &[("chmod -R u+rwX", "make it writable"), ("ls -ld", "see who owns it")],
    };
    let remedy =
        |&(command, does)| Remedy { command: format!("{command} {}", shell_word(&path)), does };
    let subject = "Part of the store can't be written";
    Trouble::other("unwritable", subject, place.to_string()).with(steps.iter().map(remedy))
}

pub fn of_failed_ticks(failures: &Failures, now: Time) -> Trouble {
    let since = clock(failures.since, now);
    let detail = format!("{} in a row have failed, since {since}", failures.count);
    let remedy = Remedy { command: "sm tick".into(), does: "run one, and see why" };
    Trouble::other("tick_failing", "Ticks keep failing", detail).with([remedy])
}

pub fn late_tick(last: Option<Time>, now: Time) -> Option<Trouble> {
    let subject = match last.map(|at| now.since(at)) {
        Some(age) if age < LATE => return None,
        Some(age) => format!("No tick has run for {}", roughly(age)),
        None => "No tick has run yet".into(),
    };
    let commands = [("sm drain", "run the queue now"), ("sm setup cron", "tick every minute")];
    let commands = commands.map(|(command, does)| Remedy { command: command.into(), does });
    Some(Trouble::other("no_tick", subject, "nothing starts without one".into()).with(commands))
}

/// Landed jobs whose gate failed when it was last rerun. Returns the failures whose base is
/// unchanged, and then those that a later commit may have fixed.
pub fn red_tips(store: &Store, jobs: &[Job], since: Time, now: Time) -> [Vec<Trouble>; 2] {
    let (mut still_red, mut was_red, mut told) = (Vec::new(), Vec::new(), HashSet::new());
    for (id, check) in latest_checks(store, since) {
        let is_it = |job: &&Job| job.slug == id.1 && job.project() == id.0;
        let Some(job) = jobs.iter().find(is_it).filter(|job| job.status == Status::Completed)
        else {
            continue;
        };
        // Jobs that share a gate share its failure.
        if check.reason != Some(Reason::GateRed) || !told.insert((id.0, check.detail.clone())) {
            continue;
        }
        let (slug, project) = (shell_word(job.slug.as_str()), job.project().to_string_lossy());
        let command = format!("sm queue show {slug} --cwd {} | sm gate", shell_word(&project));
        let last_commit = job.base.as_ref().and_then(|it| Repo::new(job.project()).commit_time(it));
        let is_stale = last_commit > Some(check.at);
        let subject =
            format!("{} landed, but failed its gate at {}", job.slug, clock(check.at, now));
        let red = Trouble::new(Reason::GateRed, subject, check.detail.unwrap_or_default());
        let rerun = Remedy { command, does: "run that gate again" };
        if is_stale { &mut was_red } else { &mut still_red }
            .push(red.about(job.project()).with([rerun]));
    }
    [still_red, was_red]
}

fn latest_checks(store: &Store, since: Time) -> BTreeMap<(PathBuf, Slug), Event> {
    let files = [store.rotated_events_file(), store.events_file()].map(File::open);
    let readers = files.into_iter().flatten().map(BufReader::new);
    let lines = readers.flat_map(|reader| reader.split(b'\n').map_while(Result::ok));
    // Few events are checks, and parsing the rest would be most of the summary's time.
    let sign = Finder::new(r#""checked""#);
    lines
        .filter(|line| sign.find(line).is_some())
        .filter_map(|line| serde_json::from_slice::<Event>(&line).ok())
        .filter(|event| event.event == EventKind::Checked && event.at >= since)
        .filter_map(|event| Some((event.project.clone().zip(event.slug.clone())?, event)))
        .collect()
}
