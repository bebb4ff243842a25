//! `sm-status`

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::complete::{JobNames, job_names};
use super::shared::Tool;
use crate::commands;
use crate::config::Config;
use crate::forge::Remote;
use crate::intake::create::refuse_inside_a_job;
use crate::job::{Commit, Job, Status};
use crate::queue::filter::Filter;
use crate::queue::landings;
use crate::queue::names::{Name, Names};
use crate::queue::stack::unapproved_below;
use crate::report::changes::Changes;
use crate::report::overview::Overview;
use crate::report::terminal::{Screen, Style};
use crate::report::tonight::{self, Tonight};
use crate::report::trouble::Trouble;
use crate::report::{self, log, page, summary, waits};
use crate::run::recheck::Checker;
use crate::setup::doctor::{self, Finding, Level};
use crate::store::Store;
use crate::util::error::{misuse, or_report, say, set_failed};
use crate::util::stream;
use crate::util::text::shell_word;
use crate::util::time::{Time, parse_duration};

const REFRESH: Duration = Duration::from_secs(2);

/// See what needs you, what runs, what waits and what landed
///
/// Reads the store and prints a summary for people. Each job that is parked or waiting comes with
/// its reason and a command to paste. It moves no job. It fits the terminal, or COLUMNS, and
/// uses colour only on a terminal where NO_COLOR is unset.
#[derive(clap::Parser)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// How far back to show finished jobs; what needs you is shown however old it is
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = parse_duration)]
    since: Duration,
    #[command(flatten)]
    filter: Filter,
    /// Keep the summary up to date, until interrupted
    #[arg(long)]
    watch: bool,
    /// Print the summary as one JSON line
    #[arg(long)]
    json: bool,
    /// Print one offline page, with a timeline, the dependencies and the costs
    #[arg(long, conflicts_with_all = ["json", "watch"])]
    html: bool,
    /// Judge holds and ages as of this time
    #[arg(long, value_name = "TIME", global = true)]
    now: Option<Time>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Say whether the waiting jobs will run, in what order, and for how much
    ///
    /// It names all that will stop a job later, even while another hold hides it, and exits 1 if there
    /// is any. Times and costs are the means of each project's last 50 jobs.
    Tonight(TonightArgs),
    /// Print a job's report: its whole story, and the commands to go on
    Show(Name),
    /// Print what jobs landed, or else all their work so far, uncommitted files included
    ///
    /// If an agent changes a parked job's work after this, `sm-queue accept` refuses it until it has
    /// been shown again.
    Diff {
        #[command(flatten)]
        names: Names,
        /// Only the files, and how much of each changed
        #[arg(long)]
        stat: bool,
    },
    /// Print the transcript of each of a job's runs, and what it was told between them
    Log {
        #[command(flatten)]
        name: Name,
        /// Keep printing until the job stops
        #[arg(short, long)]
        follow: bool,
    },
}

impl Tool for Args {
    const NAME: &str = "sm-status";
    const JOB_NAMES: Option<JobNames> = Some(job_names);
    const EXAMPLES: &str = "\
# Will tonight work?
sm-status tonight
# What happened overnight?
sm-status --since 12h
# A job's report
sm-status show add-csv-export
# What it changed
sm-status diff add-csv-export
# Which files each landed job changed
sm-queue list --status completed | sm-status diff --stat -
# The night as a page
sm-status --html > night.html
# The first command for each job that needs you
sm-status --json | jq -r '.jobs[] | select(.section == \"needs_you\") | .commands[0].command'";
    const EXIT_CODES: [&str; 3] = [
        "Shown, whether or not anything needs you",
        "There is no such job, log or diff, the store or the config can't be read, or something will stop a job tonight",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        let store = Store::open()?;
        match &self.command {
            Some(Command::Show(name)) => show(&store, name.resolve(&store)?, self.now()),
            Some(Command::Tonight(args)) => args.run(&store, self.now()),
            Some(Command::Diff { names, stat }) => diff(&store, names, *stat),
            Some(Command::Log { name, follow: true }) => log::follow(&store, name.resolve(&store)?),
            Some(Command::Log { name, follow: false }) => log::print(&name.resolve(&store)?),
            None if self.html && io::stdout().is_terminal() => {
                Err(misuse("--html prints a page", "try `sm status --html > night.html`"))
            }
            None if self.watch => self.watch(&store),
            None => stream::print_text(self.render(&store)?),
        }
    }
}

impl Args {
    fn now(&self) -> Time {
        self.now.unwrap_or_else(Time::now)
    }

    fn render(&self, store: &Store) -> Result<String> {
        let overview =
            Overview::gather(store, &Config::load()?, self.now(), self.since, &self.filter)?;
        if self.html {
            return page::write(store, &overview);
        }
        if self.json {
            return Ok(serde_json::to_string(&overview)? + "\n");
        }
        let mut screen = Screen::for_stdout();
        summary::write(&overview, &mut screen);
        Ok(screen.take())
    }

    /// Redraws a terminal in place. Anything else gets a new copy whenever it differs.
    fn watch(&self, store: &Store) -> Result<()> {
        let mut shown = String::new();
        loop {
            let mut text = self.render(store)?;
            let size = terminal_size::terminal_size_of(io::stdout()).filter(|_| !self.json);
            if let Some((_, rows)) = size {
                text = frame(&text, usize::from(rows.0));
            }
            if text != shown {
                stream::print_text(&text)?;
                shown = text;
            }
            thread::sleep(REFRESH);
        }
    }
}

/// Overwrites the screen with as much of `text` as fits. The top matters most, so it is kept.
fn frame(text: &str, rows: usize) -> String {
    let mut lines: Vec<&str> = text.lines().collect();
    if lines.len() >= rows {
        lines.truncate(rows.saturating_sub(2));
        lines.push("… `sm status` shows the rest");
    }
    let cleared: String = lines.iter().map(|line| format!("\x1b[2K{line}\n")).collect();
    format!("\x1b[H{cleared}\x1b[J")
}

fn show(store: &Store, mut job: Job, now: Time) -> Result<()> {
    landings::as_they_stand(store, std::slice::from_mut(&mut job));
    if job.status == Status::Pending {
        let mut live = store.jobs()?.jobs;
        landings::as_they_stand(store, &mut live);
        let jobs = waits::explained(store, &Config::load()?, live, now)?.jobs;
        let id = job.id();
        job = jobs.into_iter().find(|other| other.id() == id).unwrap_or(job);
    }
    let mut screen = Screen::unwrapped_in_pipes();
    report::of_job(store, &job)?.write(&mut screen);
    stream::print_text(screen.take())
}

fn diff(store: &Store, names: &Names, is_brief: bool) -> Result<()> {
    let has_several = names.jobs.len() > 1 || names.jobs == ["-"];
    let mut screen = Screen::for_stdout();
    let mut jobs = names.resolve(store)?;
    landings::as_they_stand(store, &mut jobs);
    for job in &jobs {
        let tip = or_report(Changes::of(store, job).and_then(|changes| {
            changes.write(&mut screen, is_brief)?;
            (screen.height() == 0).then(|| say(format_args!("{} has changed nothing", job.slug)));
            Ok(changes.tip)
        }));
        tip.inspect(|tip| note_shown(store, job, tip, &jobs));
        let patch = screen.take();
        if has_several && !patch.is_empty() {
            screen.line(0, [Style::Bold.on(&format!("# {}: {}", job.slug, job.title()))]);
            stream::print_text(screen.take() + &patch + "\n")?;
        } else {
            stream::print_text(patch)?;
        }
    }
    Ok(())
}

/// Has `accept` hold a job to this diff, and names the unseen work that would land with it.
fn note_shown(store: &Store, job: &Job, tip: &Commit, shown: &[Job]) {
    let below = job.status.is_parked().then(|| unapproved_below(store, job).ok());
    let below = below.flatten().unwrap_or_default();
    // A diff can be read from a store that can't be written, and what a job reads no person has seen.
    if refuse_inside_a_job().is_ok() {
        let _ = commands::mark_shown(store, job, tip, &below);
    }
    let others = below.iter().filter(|lower| shown.iter().all(|it| it.id() != lower.id()));
    let others = others.map(|lower| shell_word(lower.slug.as_str())).join(" ");
    if !others.is_empty() {
        say(format_args!("accepting {} also lands what `sm diff {others}` shows", job.slug));
    }
}

#[derive(clap::Args)]
pub struct TonightArgs {
    #[command(flatten)]
    filter: Filter,
    /// Also run each gate on its base
    #[arg(long)]
    gate: bool,
    /// Print it as one JSON line
    #[arg(long)]
    json: bool,
}

impl TonightArgs {
    pub fn run(&self, store: &Store, now: Time) -> Result<()> {
        let config = Config::load()?;
        let (is_wanted, is_asked_for) =
            (self.filter.test(store)?, self.filter.test_project(store)?);
        let mut tonight = Tonight::gather(store, &config, now, &is_wanted, &is_asked_for)?;
        tonight::check_landings(&mut tonight, &config, &|project, base, branch| {
            let remote = Remote::of_base(project, &config.project(project), base);
            remote.and_then(|remote| remote.is_protected(branch)).unwrap_or(false)
        });
        if !tonight.jobs.is_empty() {
            for finding in doctor::findings(Time::now())? {
                let is_shown = |project| is_asked_for(project) || tonight.has_jobs_in(project);
                if finding.project.as_deref().is_none_or(is_shown) {
                    add_finding(&mut tonight, &config, finding);
                }
            }
        }
        if self.gate {
            let mut checker = Checker::new(store, &config);
            let mut run = |job: &Job| Ok(checker.check(job)?.and_then(|checked| checked.red));
            tonight::try_gates(&mut tonight, &config, &mut run);
        }
        if tonight.obstacle_count() > 0 {
            set_failed();
        }
        if self.json {
            return stream::print(&tonight);
        }
        let mut screen = Screen::for_stdout();
        tonight::write(&tonight, &mut screen);
        stream::print_text(screen.take())
    }
}

fn add_finding(tonight: &mut Tonight, config: &Config, finding: Finding) {
    let Finding { check, level, detail, fix, stops, .. } = finding;
    let is_needed = stops.is_some_and(|agent| tonight.asks_for(&agent, config));
    let list = match (&*check, level) {
        (_, Level::Ok) => return,
        _ if is_needed => &mut tonight.obstacles,
        // Ignore a late tick, because the cron entry may have just been installed.
        ("tick", Level::Warning) => return,
        ("tick", Level::Error) => &mut tonight.warnings,
        ("scheduler", _) | (_, Level::Error) => &mut tonight.obstacles,
        (_, Level::Warning) => &mut tonight.warnings,
    };
    let detail = [detail].into_iter().chain(fix).collect::<Vec<_>>().join("; ");
    list.push(Trouble::other(&check, &check, detail));
}
