//! What a key does to a job. Every change is a run of `sm-queue`, which alone says what is allowed.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::{pager, prompt};
use crate::job::{Job, Reason, Status};
use crate::report::terminal::{Ink, Screen};
use crate::util::paths::own_directory;
use crate::util::stream;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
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

/// A key, what it does, and the word for that.
type Offer = (u8, Action, &'static str);

fn offers(job: &Job) -> Vec<Offer> {
    use Action::*;
    let is_question = job.reason == Some(Reason::Question);
    let feedback = (b'f', Feedback, if is_question { "answer" } else { "feedback" });
    let [accept, take, cancel] =
        [(b'a', Accept, "accept"), (b't', Take, "take over"), (b'c', Cancel, "cancel")];
    let read = (b'm', Read, "mark read");
    let own = match job.status {
        Status::NeedsReview if is_question => vec![feedback, accept, take, cancel],
        Status::NeedsReview => vec![accept, feedback, take, cancel],
        Status::Failed => vec![feedback, take, cancel],
        Status::Completed if job.landed_commit.is_some() => {
            vec![read, feedback, (b'r', Revert, "revert")]
        }
        Status::Completed => vec![read, feedback],
        Status::Quarantined => vec![(b'a', Adopt, "adopt"), cancel],
        Status::Pending => vec![cancel],
        Status::Cancelled => vec![feedback],
        Status::Skipped | Status::Running | Status::Investigating => vec![],
    };
    [own, vec![(b'd', Show, "show"), (b'n', Next, "next"), (b'q', Quit, "quit")]].concat()
}

/// Waits for one of the keys that apply to `job`. Any other does nothing.
pub fn ask(job: &Job, place: &str) -> Result<Action> {
    let offers = offers(job);
    let mut screen = Screen::for_stdout();
    let reason = job.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    screen.line(0, [Ink::Bold.on(place), Ink::Plain.on(&format!("  {}{reason}", job.status))]);
    let keys = offers.iter().flat_map(|(key, _, word)| {
        [Ink::Cyan.on(&format!("[{}]", char::from(*key))), Ink::Plain.on(&format!(" {word}  "))]
    });
    screen.line(0, keys);
    let choose = |key| offers.iter().find(|offer| offer.0 == if key == b' ' { b'n' } else { key });
    let chosen = prompt::key(&(screen.take() + "> "), choose)?;
    let (_, action, word) = chosen.copied().unwrap_or((b'q', Action::Quit, "quit"));
    stream::print_text(format!("{word}\n"))?;
    Ok(action)
}

/// Whether it was done. If it was refused, `sm-queue` has said why.
pub fn carry_out(action: Action, job: &Job) -> Result<bool> {
    let is_done = match action {
        // They have just read it, but a note must outlast the landing.
        Action::Accept if job.notes.is_empty() => queue(job, &["accept", "--read"])?,
        Action::Accept => queue(job, &["accept"])?,
        Action::Adopt => queue(job, &["adopt"])?,
        Action::Feedback => {
            let Some(text) = prompt::text("Tell the agent (an empty line goes back): ")? else {
                return Ok(false);
            };
            // Feedback on a landed job is a new job, and leaves this one as it is.
            queue(job, &["reset", &format!("--message={text}")])?
                && (job.status != Status::Completed || queue(job, &["read"])?)
        }
        Action::Take => queue(job, &["take"])?,
        Action::Cancel => queue(job, &["cancel"])?,
        Action::Revert => queue(job, &["revert"])?,
        Action::Read => queue(job, &["read"])?,
        Action::Show | Action::Next | Action::Quit => true,
    };
    stream::print_text("\n")?;
    Ok(is_done)
}

fn queue(job: &Job, words: &[&str]) -> Result<bool> {
    let mut command = Command::new(own_directory()?.join("sm-queue"));
    command.args(words).arg("--cwd").arg(job.project()).args(["--", job.slug.as_str()]);
    // `take` hands the terminal on, and the others print only rows.
    if words != ["take"] {
        command.stdin(Stdio::null()).stdout(Stdio::null());
    }
    Ok(pager::in_foreground(&mut command).context("cannot run sm-queue")? == 0)
}
