//! The subcommands of `sm-queue` that move jobs.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use super::{OptionalNames, print};
use crate::config::Config;
use crate::exec::spec::Spec;
use crate::intake::create::refuse_inside_a_job;
use crate::job::{Job, Scope};
use crate::policy::lifecycle::Request;
use crate::queue::landings;
use crate::queue::names::{self, Name, Names};
use crate::report::table;
use crate::report::waits::{self, ShowQueued};
use crate::store::{Store, tick_request};
use crate::util::error::{misuse, or_report, say, warn};
use crate::util::stream;
use crate::util::text::shell_word;
use crate::{agent, commands, repo, tick};

#[derive(clap::Subcommand)]
#[command(defer = true)]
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
    /// Answer the question that a job has stopped to ask, and queue it again
    Answer(Said),
    /// Give a job a correction; it keeps its work, and spends no attempt
    ///
    /// An agent that is at work is stopped, and resumed with the message. Work that is in line to
    /// land goes back to its agent. A parked job is queued again, unless you have taken it over. A completed job gets
    /// a follow-up job, with the message as its goal.
    Tell(Said),
    /// Gate and land work that waits for review, in the background; `wait` says how that ends
    ///
    /// It refuses work that an agent has changed since `sm-status diff` or `sm-review` last showed it,
    /// unless --commit names the new commit.
    Accept {
        #[command(flatten)]
        names: Names,
        #[command(flatten)]
        how: commands::Acceptance,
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
    Take(Name),
    /// Land the reverse of a job's commits, through the gate, and hold its dependents
    Revert {
        #[command(flatten)]
        names: Names,
        /// Also take back the landed jobs that depend on it
        #[arg(long)]
        with_dependents: bool,
    },
    /// Put jobs, and all that they depend on, at the head of the queue; no hold is lifted
    First(Names),
    /// Mark jobs as read, which takes their notes out of what needs you
    Read(Names),
    /// Start jobs now, despite `hours`, the usage shares and their own back-off
    Start(Names),
    /// Have a read-only agent find why a job failed, and queue its plan as a fix
    Investigate(Names),
    /// Start no more jobs: of those named, of the project that --cwd names, or else at all
    Pause {
        #[command(flatten)]
        names: OptionalNames,
        /// Also stop agents and gates, and block landings, spending nothing
        #[arg(long)]
        now: bool,
    },
    /// End a pause or, where there is none, every limit's hold and every back-off
    ///
    /// With a JOB or --cwd, it does so for that job or project alone. Each pause needs its own resume.
    Resume(OptionalNames),
}

// A doc comment here would replace each subcommand's help.
#[derive(clap::Args)]
pub struct Said {
    #[command(flatten)]
    name: Name,
    /// What the agent is to know
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Said {
    /// The job as it now stands, and the text.
    fn resolve(&self, store: &Store) -> Result<(Job, &str)> {
        if self.text.trim().is_empty() {
            let hint = "give it after the job's name, in quotes: 'use the existing helper'";
            return Err(misuse("the message is empty", hint));
        }
        let mut job = self.name.resolve(store)?;
        or_warn(landings::update(store, std::slice::from_mut(&mut job)));
        Ok((job, &self.text))
    }
}

impl Command {
    pub fn run(self) -> Result<()> {
        refuse_inside_a_job()?;
        let store = &Store::open()?;
        let stopped = |jobs: Vec<Job>| each(jobs, |job| commands::wait_until_stopped(store, job));
        let ask = |names: Names, request: Request| -> Result<Vec<Job>> {
            Ok(each(names.resolve(store)?, |job| commands::ask(store, job, request.clone())))
        };
        // The person may have rewritten a base since the last tick.
        let as_they_stand = |names: &Names| -> Result<Vec<Job>> {
            let mut jobs = names.resolve(store)?;
            or_warn(landings::update(store, &mut jobs));
            Ok(jobs)
        };
        let rows = match self {
            Command::Reset { names, message, fresh, force } => {
                let message = message.as_deref().filter(|text| !text.trim().is_empty());
                let reset = |job: &Job| commands::reset(store, job, message, fresh, force);
                requeued(store, each(stopped(as_they_stand(&names)?), reset))
            }
            Command::Accept { names, how } => {
                let jobs = as_they_stand(&names)?;
                if how.commit.is_some() && jobs.len() > 1 {
                    return Err(misuse("--commit is for one job", "accept each by itself"));
                }
                tick::settle_stacks(store, &jobs)?;
                // Accepting one job can accept another, so each is read when its turn comes.
                let accept = |job: &Job| {
                    commands::accept(store, &commands::wait_until_stopped(store, job)?, &how)
                };
                set_going(store, each(jobs, accept))?
            }
            // Store every cancellation before waiting, or one job's end would start the next.
            Command::Cancel(names) => {
                let jobs = stopped(ask(names, Request::Cancel)?);
                or_warn(commands::name_those_held_up(store, &jobs));
                jobs
            }
            Command::Archive { names, done } => {
                let finished = each(as_they_stand(&names)?, |job| match done {
                    true => commands::mark_done(store, job),
                    false if job.status.is_finished() => Ok(job.clone()),
                    false => commands::ask(store, job, Request::Cancel),
                });
                let jobs = each(stopped(finished), |job| commands::archive(store, job));
                or_warn(commands::name_those_held_up(store, &jobs));
                jobs
            }
            Command::Answer(said) => {
                let (job, text) = said.resolve(store)?;
                requeued(store, vec![commands::answer(store, &job, text)?])
            }
            Command::Tell(said) => {
                let (job, text) = said.resolve(store)?;
                let told = vec![commands::tell(store, &job, text)?];
                if job.status.has_stopped() { requeued(store, told) } else { told }
            }
            Command::Take(name) => return take(store, &name.resolve(store)?),
            Command::Revert { names, with_dependents } => {
                let jobs = names.resolve(store)?;
                let reverts = commands::revert(store, &Config::load()?, &jobs, with_dependents)?;
                set_going(store, reverts)?
            }
            Command::First(names) => {
                let named = names.resolve(store)?;
                let jobs = commands::first(store, &named)?;
                or_warn(waits::say_why(store, &named, ShowQueued::Omitted));
                jobs
            }
            Command::Read(names) => {
                each(as_they_stand(&names)?, |job| commands::mark_read(store, job))
            }
            Command::Start(names) => set_going(store, ask(names, Request::Start)?)?,
            Command::Investigate(names) => set_going(store, ask(names, Request::Investigate)?)?,
            Command::Pause { names: OptionalNames { names }, now } => {
                let events = match scopes(store, &names, commands::scope_of)? {
                    Some(scopes) => commands::pause_some(store, &scopes, now)?,
                    None => vec![commands::pause(store, now)?],
                };
                return print(&events, table::event);
            }
            Command::Resume(OptionalNames { names }) => {
                if let Some(scopes) = scopes(store, &names, |job| Ok(job.id().into()))? {
                    return print(&commands::resume_some(store, &scopes)?, table::event);
                }
                let event = commands::resume(store)?;
                commands::name_pauses(&store.machine()?.pauses);
                return print(&[event], table::event);
            }
        };
        print(&rows, table::changed)
    }
}

/// Applies `action` to each job. A failure is reported, and does not stop the others.
fn each<T>(jobs: Vec<Job>, action: impl Fn(&Job) -> Result<T>) -> Vec<T> {
    jobs.iter().filter_map(|job| or_report(action(job))).collect()
}

/// Turns an error into a warning, for advice that follows a change which has succeeded.
fn or_warn(remark: Result<()>) {
    remark.unwrap_or_else(|error| warn(format_args!("{error:#}")));
}

/// The jobs that are named, or else the project. `None` is the whole queue.
fn scopes(
    store: &Store,
    names: &Names,
    of_job: fn(&Job) -> Result<Scope>,
) -> Result<Option<Vec<Scope>>> {
    Ok(match &names.cwd {
        _ if !names.jobs.is_empty() => Some(each(names.resolve(store)?, of_job)),
        Some(cwd) => Some(vec![Scope { project: names::root_of(store, cwd)?, slug: None }]),
        None => None,
    })
}

/// Says what, other than their turn, would keep these jobs from starting.
fn requeued(store: &Store, jobs: Vec<Job>) -> Vec<Job> {
    or_warn(waits::say_why(store, &jobs, ShowQueued::Omitted));
    jobs
}

/// Asks for a tick, and says what would keep it from starting these jobs.
fn set_going(store: &Store, jobs: Vec<Job>) -> Result<Vec<Job>> {
    if jobs.is_empty() {
        return Ok(jobs);
    }
    waits::say_why(store, &jobs, ShowQueued::Included)?;
    tick_request::spawn();
    Ok(jobs)
}

/// Gives the terminal to a job's session, or says how to open it.
fn take(store: &Store, job: &Job) -> Result<()> {
    let config = Config::load()?;
    let job = commands::wait_until_stopped(store, &commands::take(store, job)?)?;
    let directory = repo::cwd(&job);
    let session = agent::resume_command(&config, &job);
    let accept = format!(
        "when it is done, `sm accept {}` gates it and sends it on",
        shell_word(job.slug.as_str())
    );
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let words = session.iter().flat_map(|spec| &spec.argv);
        let open: String =
            words.map(|word| format!(" {}", shell_word(&word.to_string_lossy()))).collect();
        let and = if open.is_empty() { "" } else { " &&" };
        say(format_args!(
            "to work on it: cd {}{and}{open}\n{accept}",
            shell_word(&directory.to_string_lossy())
        ));
        if let Some(agent) =
            config.agent_named(job.agent.as_deref()).filter(|it| !it.env.is_empty())
        {
            say(format_args!("first set the variables of {}.env", agent.table()));
        }
        return stream::print(&job);
    }
    say(format_args!("you are in {}; {accept}", directory.display()));
    let shell = || Spec::new([std::env::var_os("SHELL").unwrap_or("sh".into())]);
    let mut command = session.unwrap_or_else(shell).command();
    let error = command.current_dir(directory).exec();
    Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
}
