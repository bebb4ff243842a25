//! `sm-review`

mod action;
mod pager;
mod prompt;

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::shared::Tool;
use crate::config::Config;
use crate::job::{Job, Status};
use crate::queue::filter::Filter;
use crate::report::changes::Changes;
use crate::report::entry::{Entry, Section};
use crate::report::overview::Overview;
use crate::report::terminal::{Ink, Screen};
use crate::report::{self, summary};
use crate::store::Store;
use crate::util::error::or_report;
use crate::util::stream;
use crate::util::time::Time;
use action::Action;

/// Go through what needs you and what landed unread, with one key for each job
///
/// Shows each job's task, summary, notes, evidence and diff in $PAGER, or else in less, and then
/// asks. Each key runs sm-queue: a accepts, or adopts a draft; f sends feedback, answers a question,
/// or queues a follow-up to a landed job; t takes over; c cancels; r reverts; m marks as read.
/// d shows the job again, n leaves it for later, and q quits. Off a terminal it prints every job, and
/// changes nothing.
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
}

impl Tool for Args {
    const NAME: &str = "sm-review";
    const EXAMPLES: &str = "\
# The morning's review
sm-review
# Only this project's
sm-review --cwd .
# All of it as text, to read elsewhere
sm-review > morning.txt";
    const EXIT_CODES: [&str; 3] = [
        "You went through it or quit, or there was nothing to review",
        "The store or the config can't be read, or sm-queue can't be run",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        let store = &Store::open()?;
        let config = Config::load()?;
        let window = config.retention.history_after;
        let overview =
            Overview::gather(store, &config, Time::now(), window, &self.filter.test(store)?)?;
        let mut screen = Screen::for_stdout();
        summary::problems(&overview, &mut screen);
        stream::print_text(screen.take())?;

        let due: Vec<&Entry> = overview.jobs.iter().filter(|entry| is_due(entry)).collect();
        if due.is_empty() {
            return stream::print_text("Nothing to review.\n");
        }
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            let mut jobs = due.iter().filter_map(|entry| Some((entry, current(store, entry)?)));
            return jobs
                .try_for_each(|(entry, job)| stream::print_text(card(store, entry, &job)? + "\n"));
        }
        let mut left = due.len();
        for (number, entry) in (1..).zip(&due) {
            let place = format!("[{number}/{}] {}", due.len(), entry.name);
            match current(store, entry).map(|job| review(store, entry, job, &place)).transpose()? {
                Some(Action::Quit) => break,
                Some(Action::Next) => {}
                _ => left -= 1,
            }
        }
        stream::print_text(format!("{} dealt with, {left} left.\n", due.len() - left))
    }
}

fn is_due(entry: &Entry) -> bool {
    entry.section == Section::NeedsYou
        || (entry.section == Section::Landed && entry.job.read_at.is_none())
}

/// The job as it is now, unless it has moved on meanwhile, as by the answer to an earlier one.
fn current(store: &Store, entry: &Entry) -> Option<Job> {
    let job = or_report(store.job(&entry.job.id()))??;
    (job.status == entry.job.status).then(|| Job { hold: entry.job.hold.clone(), ..job })
}

fn card(store: &Store, entry: &Entry, job: &Job) -> Result<String> {
    let mut screen = Screen::for_stdout();
    report::for_review(store, job, entry.blocking())?.write(&mut screen);
    screen.blank();
    let has_diff =
        job.run_id.is_some() && (job.status != Status::Completed || job.landed_commit.is_some());
    if has_diff
        && let Err(error) = Changes::of(store, job).and_then(|it| it.write(&mut screen, false))
    {
        screen.paragraph(0, Ink::Dim, &format!("{error:#}"), 3);
    }
    Ok(screen.take())
}

/// Asks until the person has done something with the job, or leaves it. Returns which.
fn review(store: &Store, entry: &Entry, mut job: Job, place: &str) -> Result<Action> {
    pager::show(&card(store, entry, &job)?)?;
    loop {
        let action = action::ask(&job, place)?;
        match action {
            Action::Next | Action::Quit => return Ok(action),
            Action::Show => pager::show(&card(store, entry, &job)?)?,
            // What they finished by hand is still to be accepted.
            Action::Take => drop(action::carry_out(action, &job)?),
            _ if action::carry_out(action, &job)? => return Ok(action),
            _ => {}
        }
        if let Some(stored) =
            store.job(&job.id())?.filter(|stored| stored.status != Status::Pending)
        {
            job = stored;
        }
    }
}
