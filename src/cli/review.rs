//! `sm-review`. Every change is a run of `sm-queue`, which alone decides what is allowed.

mod terminal;

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::shared::Tool;
use crate::commands;
use crate::config::Config;
use crate::job::{Commit, Job, Reason, Status};
use crate::queue::filter::Filter;
use crate::queue::landings;
use crate::queue::stack::unapproved_below;
use crate::report::changes::Changes;
use crate::report::entry::{JobRow, Section};
use crate::report::overview::Overview;
use crate::report::terminal::{Screen, Style};
use crate::report::{self, summary};
use crate::store::Store;
use crate::util::error::or_report;
use crate::util::paths::own_directory;
use crate::util::stream;
use crate::util::time::Time;

/// Go through what needs you and what landed unread, with one key for each job
///
/// Shows each job's task, summary, notes, evidence and diff in $PAGER, or else in less, and then
/// asks. Each key runs sm-queue: a accepts the work that was shown, or adopts a draft; f sends feedback, answers a question,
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

        let due: Vec<&JobRow> = overview.jobs.iter().filter(|entry| is_due(entry)).collect();
        if due.is_empty() {
            return stream::print_text("Nothing to review.\n");
        }
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            let mut jobs = due.iter().filter_map(|entry| Some((entry, current(store, entry)?)));
            return jobs.try_for_each(|(entry, job)| {
                stream::print_text(Card::of(store, entry, &job)?.text + "\n")
            });
        }
        let mut left = due.len();
        for (number, entry) in (1..).zip(&due) {
            let place = format!("[{number}/{}] {}", due.len(), entry.name);
            match current(store, entry).map(|job| review(store, entry, job, &place)).transpose()? {
                Some(Choice::Quit) => break,
                Some(Choice::Next) => {}
                _ => left -= 1,
            }
        }
        stream::print_text(format!("{} dealt with, {left} left.\n", due.len() - left))
    }
}

fn is_due(entry: &JobRow) -> bool {
    entry.section == Section::NeedsYou
        || (entry.section == Section::Landed && entry.job.read_at.is_none())
}

/// Reloads the job. `None` if its status has changed, perhaps through an earlier answer.
fn current(store: &Store, entry: &JobRow) -> Option<Job> {
    let mut job = or_report(store.job(&entry.job.id()))??;
    landings::as_they_stand(store, std::slice::from_mut(&mut job));
    (job.status == entry.job.status).then(|| Job { hold: entry.job.hold.clone(), ..job })
}

/// All that is shown of a job.
struct Card {
    text: String,
    /// The job itself and the work that accepting it lands too, each with the commit that is shown.
    diffs: Vec<(Job, Commit)>,
}

impl Card {
    fn of(store: &Store, entry: &JobRow, job: &Job) -> Result<Card> {
        let mut screen = Screen::for_stdout();
        report::for_review(store, job, entry.blocking())?.write(&mut screen);
        let has_diff = job.run_id.is_some()
            && (job.status != Status::Completed || job.landed_commit.is_some());
        let below = job.status.is_parked().then(|| unapproved_below(store, job).ok());
        let below = below.flatten().unwrap_or_default();
        let mut diffs = Vec::new();
        screen.blank();
        for shown in [job].into_iter().filter(|_| has_diff).chain(below.iter().rev()) {
            if shown.slug != job.slug {
                let heading = format!("Accepting it also lands {}: {}", shown.slug, shown.title());
                screen.blank();
                screen.line(0, [Style::Bold.on(&heading)]);
            }
            let write = |it: Changes| it.write(&mut screen, false).map(|()| it.tip);
            match Changes::of(store, shown).and_then(write) {
                Ok(tip) => diffs.push((shown.clone(), tip)),
                Err(error) => screen.paragraph(0, Style::Dim, &format!("{error:#}"), 3),
            }
        }
        Ok(Card { text: screen.take(), diffs })
    }
}

/// Pages a job's card, and returns the job's commit that it showed.
fn show(store: &Store, entry: &JobRow, job: &Job) -> Result<Option<Commit>> {
    let Card { text, diffs } = Card::of(store, entry, job)?;
    for (shown, commit) in &diffs {
        or_report(commands::mark_shown(store, shown, commit, &[]));
    }
    terminal::page(&text)?;
    Ok(diffs.into_iter().find(|(shown, _)| shown.slug == job.slug).map(|(_, commit)| commit))
}

/// Prompts until a choice succeeds or the user moves on, and returns that choice.
fn review(store: &Store, entry: &JobRow, mut job: Job, place: &str) -> Result<Choice> {
    let (mut commit, mut run) = (show(store, entry, &job)?, job.run_id.clone());
    loop {
        let choice = ask(&job, place)?;
        match choice {
            Choice::Next | Choice::Quit => return Ok(choice),
            Choice::Show => {}
            // Ask again afterwards, because work finished by hand must still be accepted.
            Choice::Take => drop(carry_out(choice, &job, None)?),
            _ if carry_out(choice, &job, commit.as_ref())? => return Ok(choice),
            _ => {}
        }
        let stored = store.job(&job.id())?.filter(|stored| stored.status != Status::Pending);
        job = stored.unwrap_or(job);
        if choice == Choice::Show {
            (commit, run) = (show(store, entry, &job)?, job.run_id.clone());
        } else if job.run_id != run {
            stream::print_text("It has changed since it was shown; d shows it as it is now.\n")?;
        } else if choice == Choice::Take && job.reason == Some(Reason::Taken) {
            commit = Changes::of(store, &job).ok().map(|changes| changes.tip);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Accept,
    Adopt,
    Feedback,
    Take,
    Cancel,
    Revert,
    Read,
    Show,
    Next,
    Quit,
}

/// A key, its choice, and its label.
type Offer = (u8, Choice, &'static str);

fn offers(job: &Job) -> Vec<Offer> {
    use Choice::*;
    let is_question = job.reason == Some(Reason::Question);
    let feedback = (b'f', Feedback, if is_question { "answer" } else { "feedback" });
    let [accept, take, cancel] =
        [(b'a', Accept, "accept"), (b't', Take, "take over"), (b'c', Cancel, "cancel")];
    let read = (b'm', Read, "mark read");
    let own = match job.status {
        Status::NeedsReview if is_question => vec![feedback, accept, take, cancel],
        Status::NeedsReview if job.offer().is_some() && job.link().is_some() => {
            vec![feedback, take, cancel]
        }
        Status::NeedsReview => vec![accept, feedback, take, cancel],
        Status::Failed => vec![feedback, take, cancel],
        Status::Completed if job.landed_commit.is_some() => {
            vec![read, feedback, (b'r', Revert, "revert")]
        }
        Status::Completed => vec![read, feedback],
        Status::Quarantined => vec![(b'a', Adopt, "adopt"), cancel],
        Status::Pending => vec![cancel],
        Status::Cancelled if job.is_gone() => vec![(b'a', Accept, "land again"), feedback, read],
        Status::Cancelled => vec![feedback],
        Status::Skipped | Status::Running | Status::Investigating => vec![],
    };
    [own, vec![(b'd', Show, "show"), (b'n', Next, "next"), (b'q', Quit, "quit")]].concat()
}

/// Waits for one of the keys that apply to `job`. Any other does nothing.
pub fn ask(job: &Job, place: &str) -> Result<Choice> {
    let offers = offers(job);
    let mut screen = Screen::for_stdout();
    let reason = job.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    screen.line(0, [Style::Bold.on(place), Style::Plain.on(&format!("  {}{reason}", job.status))]);
    let keys = offers.iter().flat_map(|(key, _, word)| {
        [Style::Cyan.on(&format!("[{}]", char::from(*key))), Style::Plain.on(&format!(" {word}  "))]
    });
    screen.line(0, keys);
    let choose = |key| offers.iter().find(|offer| offer.0 == if key == b' ' { b'n' } else { key });
    let chosen = terminal::read_key(&(screen.take() + "> "), choose)?;
    let (_, choice, word) = chosen.copied().unwrap_or((b'q', Choice::Quit, "quit"));
    stream::print_text(format!("{word}\n"))?;
    Ok(choice)
}

/// Carries out a choice, and returns whether it succeeded. `sm-queue` prints any error.
fn carry_out(choice: Choice, job: &Job, shown: Option<&Commit>) -> Result<bool> {
    let is_done = match choice {
        Choice::Accept => {
            let commit = shown.into_iter().flat_map(|commit| ["--commit", commit]);
            // Mark the job as read too, unless it has notes that should still show after it lands.
            let read = job.notes.is_empty().then_some("--read");
            queue(job, &Vec::from_iter(["accept"].into_iter().chain(commit).chain(read)))?
        }
        Choice::Adopt => queue(job, &["adopt"])?,
        Choice::Feedback => {
            let Some(text) = terminal::read_text("Tell the agent (an empty line goes back): ")?
            else {
                return Ok(false);
            };
            // Feedback on a landed job is a new job, and leaves this one as it is.
            queue(job, &["reset", &format!("--message={text}")])?
                && (job.status != Status::Completed || queue(job, &["read"])?)
        }
        Choice::Take => queue(job, &["take"])?,
        Choice::Cancel => queue(job, &["cancel"])?,
        Choice::Revert => queue(job, &["revert"])?,
        Choice::Read => queue(job, &["read"])?,
        Choice::Show | Choice::Next | Choice::Quit => true,
    };
    stream::print_text("\n")?;
    Ok(is_done)
}

fn queue(job: &Job, words: &[&str]) -> Result<bool> {
    let mut command = Command::new(own_directory()?.join("sm-queue"));
    command.args(words).arg("--cwd").arg(job.project()).args(["--", job.slug.as_str()]);
    // Only `take` needs the terminal. The other subcommands just print rows.
    if words != ["take"] {
        command.stdin(Stdio::null()).stdout(Stdio::null());
    }
    Ok(terminal::in_foreground(&mut command).context("cannot run sm-queue")? == 0)
}
