//! `sm-review`. A job is moved only by a run of `sm-queue`.

mod feedback;
mod keys;
mod terminal;

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use self::keys::{Choice, Keys};
use super::shared::Tool;
use crate::commands;
use crate::config::Config;
use crate::exec::foreground;
use crate::intake::create::refuse_inside_a_job;
use crate::job::{Commit, Job, Reason, Status};
use crate::queue::filter::Filter;
use crate::queue::landings;
use crate::queue::stack::unapproved_below;
use crate::report::changes::Changes;
use crate::report::entry::{JobRow, Section};
use crate::report::overview::Overview;
use crate::report::phrases::count;
use crate::report::terminal::{Screen, Style};
use crate::report::{self, summary};
use crate::store::Store;
use crate::util::error::{or_report, say, with_hint};
use crate::util::paths::own_directory;
use crate::util::stream;
use crate::util::time::Time;

/// Go through what needs you and what landed unread, with one key for each job
///
/// Shows each job's task, summary, notes, evidence and diff, a screenful at a time, and offers the
/// keys that would work: a accepts the work, or adopts a draft; f sends feedback, answers a question,
/// or queues a follow-up to a landed job; t takes over; c cancels; r reverts; m marks as read, and M
/// does so for all the landed jobs that are left. Space shows more, d opens the job in $PAGER, n
/// leaves it for later, and q quits.
///
/// Feedback is written between the diff's lines, in $VISUAL or $EDITOR, or else at a prompt. Off a
/// terminal it prints every job, and changes nothing.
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
        let overview = Overview::gather(store, &config, Time::now(), window, &self.filter)?;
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
        refuse_inside_a_job()?;
        let mut dealt_with = 0;
        let mut rest = VecDeque::from_iter((1..).zip(due.iter().copied()));
        let is_to_read = |(_, entry): &(usize, &JobRow)| keys::is_only_to_read(&entry.job);
        while let Some(this @ (number, entry)) = rest.pop_front() {
            let place = format!("[{number}/{}] {}", due.len(), entry.name);
            let has_unread = rest.iter().any(is_to_read);
            let choice =
                current(store, entry).map(|job| review(store, entry, job, &place, has_unread));
            match choice.transpose()? {
                Some(Choice::Quit) => break,
                Some(Choice::Next) => {}
                Some(Choice::ReadTheRest) => {
                    let (read, others): (VecDeque<_>, _) =
                        [this].into_iter().chain(rest).partition(is_to_read);
                    dealt_with += read_all(store, &Vec::from_iter(read.iter().map(|it| it.1)))?;
                    rest = others;
                }
                _ => dealt_with += 1,
            }
        }
        stream::print_text(format!("{dealt_with} dealt with, {} left.\n", due.len() - dealt_with))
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

/// Notes that a card is being shown, and returns the job's commit that it has.
fn note_shown(store: &Store, job: &Job, card: &Card) -> Option<Commit> {
    for (shown, commit) in &card.diffs {
        or_report(commands::mark_shown(store, shown, commit, &[]));
    }
    card.diffs.iter().find(|(shown, _)| shown.slug == job.slug).map(|(_, commit)| commit.clone())
}

/// Prints a screenful of `text`, and returns the rest.
fn print_some(text: &str) -> Result<&str> {
    let (fits, rest) = terminal::screenful(text, keys::PROMPT_ROWS);
    stream::print_text(fits)?;
    Ok(rest)
}

/// Prompts until a choice succeeds or the user moves on, and returns that choice.
fn review(
    store: &Store,
    entry: &JobRow,
    mut job: Job,
    place: &str,
    has_unread: bool,
) -> Result<Choice> {
    let card = Card::of(store, entry, &job)?;
    let (mut commit, mut run) = (note_shown(store, &job, &card), job.run_id.clone());
    let mut unseen = print_some(&card.text)?;
    let mut keys = Keys::of(store, &job, has_unread);
    loop {
        let choice = keys.ask(&job, place, unseen)?;
        match choice {
            Choice::Next | Choice::Quit | Choice::ReadTheRest => return Ok(choice),
            Choice::More => {
                unseen = print_some(unseen)?;
                continue;
            }
            Choice::Show => {}
            // Ask again afterwards, because work finished by hand must still be accepted.
            Choice::Take => drop(carry_out(store, choice, &job, None)?),
            _ if carry_out(store, choice, &job, commit.as_ref())? => return Ok(choice),
            _ => {}
        }
        let stored = store.job(&job.id())?.filter(|stored| stored.status != Status::Pending);
        job = stored.unwrap_or(job);
        if choice == Choice::Show {
            let card = Card::of(store, entry, &job)?;
            (commit, run, unseen) = (note_shown(store, &job, &card), job.run_id.clone(), "");
            terminal::page(&card.text)?;
        } else if job.run_id != run {
            stream::print_text("It has changed since it was shown; d shows it as it is now.\n")?;
        } else if choice == Choice::Take && job.reason == Some(Reason::Taken) {
            commit = Changes::of(store, &job).ok().map(|changes| changes.tip);
        }
        keys = Keys::of(store, &job, has_unread);
    }
}

/// Marks jobs as read, and returns how many. Their notes are printed, since nothing will show them again.
fn read_all(store: &Store, entries: &[&JobRow]) -> Result<usize> {
    let mut screen = Screen::for_stdout();
    let jobs = entries.iter().filter_map(|entry| current(store, entry));
    let read = Vec::from_iter(jobs.filter_map(|job| or_report(commands::mark_read(store, &job))));
    for (job, note) in read.iter().flat_map(|job| job.notes.iter().map(move |note| (job, note))) {
        screen.paragraph(0, Style::Yellow, &format!("{} left a note: {note}", job.slug), 20);
    }
    screen.paragraph(0, Style::Plain, &format!("Marked {} as read.", count(read.len(), "job")), 1);
    screen.blank();
    stream::print_text(screen.take())?;
    Ok(read.len())
}

/// Carries out a choice, and returns whether it succeeded. `sm-queue` prints any error.
fn carry_out(store: &Store, choice: Choice, job: &Job, shown: Option<&Commit>) -> Result<bool> {
    let is_done = match choice {
        Choice::Accept => {
            let commit = shown.into_iter().flat_map(|commit| ["--commit", commit]);
            // Mark the job as read too, unless it has notes that should still show after it lands.
            let read = job.notes.is_empty().then_some("--read");
            queue(job, &Vec::from_iter(["accept"].into_iter().chain(commit).chain(read)))?
        }
        Choice::Adopt => queue(job, &["adopt"])?,
        Choice::Feedback => {
            let send = |text: &str| queue(job, &["reset", &format!("--message={text}")]);
            // Feedback on a landed job is a new job, and leaves this one as it is.
            feedback::ask(store, job, send).inspect_err(|it| say(with_hint(it))).unwrap_or_default()
                && (job.status != Status::Completed || queue(job, &["read"])?)
        }
        Choice::Take => queue(job, &["take"])?,
        Choice::Cancel => queue(job, &["cancel"])?,
        Choice::Revert => queue(job, &["revert"])?,
        Choice::Read => queue(job, &["read"])?,
        Choice::ReadTheRest | Choice::More | Choice::Show | Choice::Next | Choice::Quit => true,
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
    Ok(foreground::lend_terminal(&mut command).context("cannot run sm-queue")? == 0)
}
