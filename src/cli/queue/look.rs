//! The subcommands of `sm-queue` that read the queue, and `import`.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::ValueHint;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::OptionalNames;
use crate::config::Config;
use crate::intake::{create, import};
use crate::job::{Job, Status};
use crate::policy::schedule::dependencies::mark_archived;
use crate::queue::events::{self, Follower, has_stopped};
use crate::queue::filter::Filter;
use crate::queue::list;
use crate::queue::names::{self, Names};
use crate::report::terminal::Screen;
use crate::report::{table, waits};
use crate::store::Store;
use crate::util::error::{refusal, report};
use crate::util::stream;
use crate::util::text::shell_word;
use crate::util::time::{self, Time, parse_duration};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the live jobs, and the archived ones that they depend on
    ///
    /// A pending job that a pause, a limit or a back-off keeps waiting has a `hold`. A row from
    /// history has `archived`. A damaged job file is reported, and the other rows are still printed.
    /// On a terminal it prints a table of the live jobs instead.
    List {
        /// Only the jobs that have one of these statuses
        #[arg(long, value_name = "STATUS,...", value_delimiter = ',')]
        status: Vec<Status>,
        #[command(flatten)]
        filter: Filter,
        /// Print JSON, even on a terminal
        #[arg(long)]
        json: bool,
        /// The time to judge holds by, such as 2026-01-31T22:00:00Z
        #[arg(long, value_name = "TIME")]
        now: Option<Time>,
    },
    /// Print the named jobs, live or archived
    Show(Names),
    /// Print the jobs that have stopped, live and archived, newest first
    History {
        /// Only this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Only the project that holds this directory
        #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
        cwd: Option<PathBuf>,
    },
    /// Print the log of status changes, pauses and holds, oldest first
    Events {
        /// Then stay, and print each new event as it happens
        #[arg(long, short)]
        follow: bool,
    },
    /// Wait for jobs to stop, and print them
    ///
    /// It succeeds only if every named job completed. With no JOB, it waits until no job is pending
    /// or running, and prints nothing. It starts nothing: cron or `sm-tick` does that.
    Wait {
        #[command(flatten)]
        names: OptionalNames,
        /// Give up after this long, such as 90s or 8h
        #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
        timeout: Option<Duration>,
    },
    /// Bring in jobs from a backup, or from claude-code-session-manager, and print those added
    ///
    /// It changes nothing at the source, replaces no job that is here, and can be repeated. It starts
    /// nothing: a job that was still to run arrives quarantined, until `sm-queue adopt`.
    Import {
        /// A backup, queue.json or history.jsonl; a project that has session-manager-operations/;
        /// a PRD or a folder of them; or `-` for rows on stdin
        #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
        sources: Vec<PathBuf>,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        let store = Store::open()?;
        match self {
            Command::List { status, filter, json, now } => {
                let now = now.unwrap_or_else(Time::now);
                let passes = filter.test(&store)?;
                let is_wanted =
                    |job: &Job| (status.is_empty() || status.contains(&job.status)) && passes(job);
                if json || !std::io::stdout().is_terminal() {
                    let rows = rows(&store, &status, now)?;
                    return stream::print_all(rows.iter().filter(|job| is_wanted(job)));
                }
                let mut jobs =
                    waits::explained(&store, &Config::load()?, store.jobs()?.reported(), now)?.jobs;
                jobs.retain(is_wanted);
                let mut screen = Screen::for_stdout();
                table::write(&jobs, now, &mut screen);
                stream::print_text(screen.take())
            }
            Command::Show(names) => show(&store, names.resolve(&store)?),
            Command::History { limit, cwd } => {
                let projects = names::projects(&store, cwd.as_deref())?;
                stream::print_all(list::history(&projects, limit.unwrap_or(usize::MAX))?)
            }
            Command::Import { sources } => {
                create::refuse_inside_a_job()?;
                stream::print_all(import::import(&store, &sources)?)
            }
            Command::Events { follow } => print_events(&store, follow),
            Command::Wait { names: OptionalNames { names }, timeout } => {
                wait(&store, &names, timeout.unwrap_or(Duration::MAX))
            }
        }
    }
}

fn rows(store: &Store, statuses: &[Status], now: Time) -> Result<Vec<Job>> {
    let jobs = store.jobs()?.reported();
    // Skip the config and history for running jobs, so that they can be reaped even if those are
    // broken.
    if !statuses.is_empty() && statuses.iter().all(|status| status.is_active()) {
        return Ok(jobs);
    }
    list::with_holds(store, &Config::load()?, jobs, now)
}

fn show(store: &Store, jobs: Vec<Job>) -> Result<()> {
    let is_live = |job: &Job| store.project(job.project()).job_file(&job.slug).exists();
    let mut jobs: Vec<Job> =
        jobs.into_iter().map(|job| if is_live(&job) { job } else { mark_archived(job) }).collect();
    if jobs.iter().any(|job| job.status == Status::Pending) {
        let listed = list::with_holds(store, &Config::load()?, store.jobs()?.jobs, Time::now())?;
        let mut holds: HashMap<_, _> = listed.into_iter().map(|job| (job.id(), job.hold)).collect();
        jobs.iter_mut().for_each(|job| job.hold = holds.remove(&job.id()).flatten());
    }
    stream::print_all(jobs)
}

fn print_events(store: &Store, follow: bool) -> Result<()> {
    let mut events = Follower::from_start(store);
    loop {
        stream::print_all(events.read()?)?;
        if !follow || stdout_closes_within(Duration::from_millis(100)) {
            return Ok(());
        }
    }
}

/// Sleeps, unless whoever reads stdout goes away: `events --follow | head -1` must end without
/// waiting for another event.
fn stdout_closes_within(patience: Duration) -> bool {
    let stdout = std::io::stdout();
    let timeout = PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX);
    poll(&mut [PollFd::new(stdout.as_fd(), PollFlags::empty())], timeout) == Ok(1)
}

fn wait(store: &Store, names: &Names, patience: Duration) -> Result<()> {
    let mut jobs = names.resolve(store)?;
    let projects = || names::projects(store, names.cwd.as_deref());
    let mut open = Vec::new();
    events::until(store, patience, || {
        if names.jobs.is_empty() {
            open.clear();
            for project in projects()? {
                open.extend(project.jobs()?.jobs.into_iter().filter(|job| !has_stopped(job)));
            }
        } else {
            for job in jobs.iter_mut().filter(|job| !has_stopped(job)) {
                let found = store.project(job.project()).find(&job.slug)?;
                *job = found.map_or_else(|| store.existing(&job.id()), Ok)?;
            }
            open = jobs.iter().filter(|job| !has_stopped(job)).cloned().collect();
        }
        Ok(open.is_empty().then_some(()))
    })?;
    stream::print_all(&jobs)?;
    let see = |job: &Job| format!("see why with `sm show {}`", shell_word(job.slug.as_str()));
    for job in jobs.iter().filter(|job| has_stopped(job) && job.status != Status::Completed) {
        report(&refusal(format!("{} is {}", job.slug, job.status), see(job)));
    }
    let Some(first) = open.first() else { return Ok(()) };
    let others = if open.len() > 1 { format!(", and {} more", open.len() - 1) } else { "".into() };
    let waited = time::brief(patience);
    Err(refusal(
        format!("after {waited}, {} is still {}{others}", first.slug, first.status),
        see(first),
    ))
}
