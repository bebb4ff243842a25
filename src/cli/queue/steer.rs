//! The subcommands of `sm-queue` that move jobs.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::agent;
use crate::base::error::{or_report, say};
use crate::base::text::shell_word;
use crate::base::time::Time;
use crate::commands;
use crate::config::Config;
use crate::exec::spec::Spec;
use crate::intake::create::refuse_inside_a_job;
use crate::job::Job;
use crate::lifecycle::Request;
use crate::queue::list;
use crate::queue::names::{self, Names};
use crate::site;
use crate::store::Store;
use crate::stream;
use crate::tick;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Queue jobs again, to resume where they were with new counters and a fresh copy of their gate
    Reset {
        #[command(flatten)]
        names: Names,
        /// Feedback for the agent; on a completed job, the goal of a follow-up job
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        message: Option<String>,
        /// Start over in a new worktree and session; the old work is kept under refs/sm/
        #[arg(long)]
        fresh: bool,
        /// Also run a completed or skipped job again
        #[arg(long)]
        force: bool,
    },
    /// Gate and land work that waits for review, in the background; `wait` says how that ends
    Accept {
        #[command(flatten)]
        names: Names,
        /// Land it without its gate, unverified
        #[arg(long)]
        force: bool,
    },
    /// Stop jobs for good, keeping their branches and worktrees
    Cancel(Names),
    /// Move jobs to history, cancelling those that haven't finished
    Archive {
        #[command(flatten)]
        names: Names,
        /// Complete them instead, which releases their dependents
        #[arg(long)]
        done: bool,
    },
    /// Stop a job and open its session in its worktree; `accept` lands the result
    Take {
        /// A slug, a bare name or a number
        job: String,
        /// Look only in the project that holds this directory
        #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        cwd: Option<PathBuf>,
    },
    /// Land the reverse of a job's commits, through the gate, and hold its dependents
    Revert(Names),
    /// Start jobs now, despite `hours`, the usage shares and their own back-off
    Start(Names),
    /// Have a read-only agent find why a job failed, and queue its plan as a fix
    Investigate(Names),
    /// Start no more jobs
    Pause {
        /// Also stop agents and gates, and block landings, spending nothing
        #[arg(long)]
        now: bool,
    },
    /// End a pause or, where there is none, every limit's hold and every back-off
    Resume,
}

impl Command {
    pub fn run(self) -> Result<()> {
        refuse_inside_a_job()?;
        let store = &Store::open()?;
        let stopped = |jobs: Vec<Job>| each(jobs, |job| commands::wait_until_stopped(store, job));
        let rows = match self {
            Command::Reset { names, message, fresh, force } => {
                let message = message.as_deref().filter(|text| !text.trim().is_empty());
                let reset = |job: &Job| commands::reset(store, job, message, fresh, force);
                each(stopped(names.resolve(store)?), reset)
            }
            Command::Accept { names, force } => set_going(
                store,
                each(stopped(names.resolve(store)?), |job| commands::accept(store, job, force)),
            )?,
            // Every cancel is stored first, or the end of one job would start the next.
            Command::Cancel(names) => stopped(each(names.resolve(store)?, |job| {
                commands::ask(store, job, Request::Cancel)
            })),
            Command::Archive { names, done } => {
                let finished = each(names.resolve(store)?, |job| match done {
                    true => commands::mark_done(store, job),
                    false if job.status.is_finished() => Ok(job.clone()),
                    false => commands::ask(store, job, Request::Cancel),
                });
                each(stopped(finished), |job| commands::archive(store, job))
            }
            Command::Take { job, cwd } => {
                return take(store, &names::one(store, &job, cwd.as_deref())?);
            }
            Command::Revert(names) => {
                let config = Config::load()?;
                let pairs =
                    each(names.resolve(store)?, |job| commands::revert(store, &config, job));
                set_going(store, pairs.into_iter().flatten().collect())?
            }
            Command::Start(names) => set_going(
                store,
                each(names.resolve(store)?, |job| commands::ask(store, job, Request::Start)),
            )?,
            Command::Investigate(names) => set_going(
                store,
                each(names.resolve(store)?, |job| commands::ask(store, job, Request::Investigate)),
            )?,
            Command::Pause { now } => return stream::print(&commands::pause(store, now)?),
            Command::Resume => return stream::print(&commands::resume(store)?),
        };
        stream::print_all(rows)
    }
}

/// One job's refusal is reported, and the others go on.
fn each<T>(jobs: Vec<Job>, action: impl Fn(&Job) -> Result<T>) -> Vec<T> {
    jobs.iter().filter_map(|job| or_report(action(job))).collect()
}

/// Asks for a tick, and says what would keep it from starting these jobs.
fn set_going(store: &Store, jobs: Vec<Job>) -> Result<Vec<Job>> {
    if jobs.is_empty() {
        return Ok(jobs);
    }
    for row in list::explained(store, &Config::load()?, store.jobs()?.jobs, Time::now())? {
        if let Some(hold) =
            row.hold.as_ref().filter(|_| jobs.iter().any(|job| job.id() == row.id()))
        {
            say(format_args!("{} waits for now: {}", row.slug, hold.detail));
        }
    }
    tick::spawn();
    Ok(jobs)
}

fn take(store: &Store, job: &Job) -> Result<()> {
    let config = Config::load()?;
    let job = commands::wait_until_stopped(store, &commands::take(store, job)?)?;
    let directory = site::cwd(&job);
    let session = agent::resumption(&config, job.session_id.as_ref());
    let accept =
        format!("when it is done, `sm-queue accept {}` lands it", shell_word(job.slug.as_str()));
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let words = session.iter().flat_map(|spec| &spec.argv);
        let open: String =
            words.map(|word| format!(" {}", shell_word(&word.to_string_lossy()))).collect();
        let and = if open.is_empty() { "" } else { " &&" };
        say(format_args!(
            "to work on it: cd {}{and}{open}\n{accept}",
            shell_word(&directory.to_string_lossy())
        ));
        return stream::print(&job);
    }
    say(format_args!("you are in {}; {accept}", directory.display()));
    let shell = || Spec::new([std::env::var_os("SHELL").unwrap_or("sh".into())]);
    let mut command = session.unwrap_or_else(shell).command();
    let error = command.current_dir(directory).exec();
    Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
}
