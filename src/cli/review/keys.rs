//! The keys of `sm-review`. A job is offered only those that `sm-queue` would not refuse.

use anyhow::Result;

use super::terminal;
use crate::job::{Job, Reason, Status};
use crate::policy::lifecycle::Request;
use crate::report::changes::Changes;
use crate::report::phrases::count;
use crate::report::terminal::{Screen, Style};
use crate::store::Store;
use crate::util::error::with_hint;
use crate::util::stream;
use crate::{commands, repo};

/// The rows that a prompt takes, as a rule.
pub const PROMPT_ROWS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Accept,
    Adopt,
    Feedback,
    Take,
    Cancel,
    Revert,
    Read,
    ReadTheRest,
    More,
    Show,
    Next,
    Quit,
}

/// A key, its choice, and its label.
type Key = (u8, Choice, &'static str);

pub struct Keys {
    /// Those that act on this job.
    own: Vec<Key>,
    general: Vec<Key>,
    /// Why work that waits for review can't be accepted.
    refusal: Option<String>,
}

impl Keys {
    /// `has_unread` says whether a later job can be marked as read.
    pub fn of(store: &Store, job: &Job, has_unread: bool) -> Keys {
        let mut refusal = None;
        let mut own = for_status(store, job);
        own.retain(|(_, choice, _)| {
            let refused = check(store, job, *choice).err();
            if *choice == Choice::Accept && job.status == Status::NeedsReview {
                refusal = refused.as_ref().map(with_hint);
            }
            refused.is_none()
        });
        let rest = (b'M', Choice::ReadTheRest, "mark the rest read");
        let mut general = Vec::from_iter(has_unread.then_some(rest));
        general.extend([
            (b'd', Choice::Show, "pager"),
            (b'n', Choice::Next, "next"),
            (b'q', Choice::Quit, "quit"),
        ]);
        Keys { own, general, refusal }
    }

    /// Waits for one of the keys. Any other does nothing. `unseen` is the rest of the job's card.
    pub fn ask(&self, job: &Job, place: &str, unseen: &str) -> Result<Choice> {
        let mut screen = Screen::for_stdout();
        let reason = job.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let state = Style::of_status(job.status).on(&format!("  {}{reason}", job.status));
        if !unseen.is_empty() {
            let more = format!(" {}", count(unseen.lines().count(), "more line"));
            screen.line(0, [Style::Cyan.on("[space]"), Style::Dim.on(&more)]);
        }
        screen.blank();
        // No line may wrap, or the prompt could not be erased.
        let room = screen.columns.saturating_sub(state.width()).max(screen.columns / 2);
        let place = Style::Bold.within(place, room);
        let state = Some(state).filter(|it| it.width() + place.width() <= screen.columns);
        screen.line(0, [place].into_iter().chain(state));
        self.refusal.iter().for_each(|why| screen.paragraph(0, Style::Dim, why, 3));
        write(&self.own, &mut screen);
        write(&self.general, &mut screen);
        let height = screen.height();
        let space = (b' ', if unseen.is_empty() { Choice::Next } else { Choice::More }, "next");
        let choose = |key| {
            self.own.iter().chain(&self.general).copied().chain([space]).find(|it| it.0 == key)
        };
        let chosen = terminal::read_key(&(screen.take() + "> "), choose)?;
        let (_, choice, label) = chosen.unwrap_or((b'q', Choice::Quit, "quit"));
        stream::print_text(match choice {
            // The card goes on where the prompt was.
            Choice::More => format!("\r\x1b[{height}A\x1b[J"),
            _ => format!("{label}\n"),
        })?;
        Ok(choice)
    }
}

/// Lists keys, and breaks a line only between two of them.
fn write(keys: &[Key], screen: &mut Screen) {
    let (mut line, mut width) = (Vec::new(), 0);
    for (key, _, label) in keys {
        let (key, label) = (format!("[{}]", char::from(*key)), format!(" {label}  "));
        if width + key.len() + label.len() > screen.columns {
            screen.line(0, std::mem::take(&mut line));
            width = 0;
        }
        width += key.len() + label.len();
        line.extend([Style::Cyan.on(&key), Style::Plain.on(&label)]);
    }
    screen.line(0, line);
}

/// Whether all that a job asks of the person is to be read.
pub fn is_only_to_read(job: &Job) -> bool {
    job.status == Status::Completed
}

/// The keys that make sense where a job stands.
fn for_status(store: &Store, job: &Job) -> Vec<Key> {
    use Choice::*;
    let is_question = job.reason == Some(Reason::Question);
    let feedback = (b'f', Feedback, if is_question { "answer" } else { "feedback" });
    let [accept, take, cancel] =
        [(b'a', Accept, "accept"), (b't', Take, "take over"), (b'c', Cancel, "cancel")];
    let stat = || Changes::of(store, job).and_then(|changes| changes.stat()).ok();
    let has_changes = || stat().is_none_or(|(stat, _)| stat.files > 0);
    let read = (b'm', Read, "mark read");
    match job.status {
        Status::NeedsReview if is_question && has_changes() => vec![feedback, accept, take, cancel],
        Status::NeedsReview if is_question => vec![feedback, take, cancel],
        Status::NeedsReview if job.reason == Some(Reason::GateRed) => {
            vec![feedback, (b'a', Accept, "land it if now green"), take, cancel]
        }
        Status::NeedsReview => vec![accept, feedback, take, cancel],
        Status::Failed => vec![feedback, take, cancel],
        Status::Completed => vec![read, feedback, (b'r', Revert, "revert")],
        Status::Quarantined => vec![(b'a', Adopt, "adopt"), cancel],
        Status::Pending => vec![cancel],
        Status::Cancelled if job.is_gone() => vec![(b'a', Accept, "land again"), feedback, read],
        Status::Cancelled => vec![feedback],
        Status::Skipped | Status::Running | Status::Investigating => vec![],
    }
}

/// Fails if `sm-queue` would refuse the choice.
fn check(store: &Store, job: &Job, choice: Choice) -> Result<()> {
    let request = match choice {
        Choice::Accept => return commands::check_accept(store, job),
        Choice::Revert => return commands::check_revert(job).map(drop),
        Choice::Adopt => return commands::edit::check_adopt(store, job).map(drop),
        Choice::Feedback if job.status != Status::Completed => {
            Request::Reset { message: Some(String::new()), fresh: false, force: false }
        }
        Choice::Take => Request::Take { has_workspace: repo::is_ready(store, job) },
        Choice::Cancel => Request::Cancel,
        _ => return Ok(()),
    };
    commands::check(store, job, request)
}
