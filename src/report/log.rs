//! An agent's log as a person would read it: what it said, what it ran, and how each step ended.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::phrases::{self, count, dollars};
use super::terminal::{Screen, Style};
use crate::agent::transcript::event::{AnswerState, Block, Event};
use crate::agent::transcript::{Lines, parse};
use crate::exec::wait;
use crate::job::{Job, StoryEntry, StoryEvent};
use crate::queue::events::has_stopped;
use crate::store::{Store, file};
use crate::util::error::{refusal, say};
use crate::util::stream;
use crate::util::text::{clip, plain_output, shell_word};

/// Prints every launch of a job, and what came between them.
pub fn print(job: &Job) -> Result<()> {
    if !launches(job).iter().any(|launch| launch.log.exists()) {
        let why = if job.log.is_some() { "its log has been swept" } else { "no agent has run" };
        let hint = format!("`sm show {}` says where it stands", shell_word(job.slug.as_str()));
        return Err(refusal(format!("{} has no log: {why}", job.slug), hint));
    }
    let mut reader = Reader::new();
    reader.catch_up(job)?;
    reader.finish(job)
}

/// Prints a job's log as it grows, from launch to launch, until the job stops.
pub fn follow(store: &Store, mut job: Job) -> Result<()> {
    if has_stopped(&job) {
        return print(&job);
    }
    if !job.status.is_active() {
        say(format_args!("waiting for {} to start", job.slug));
    }
    let id = job.id();
    let mut reader = Reader::new();
    let mut step = || {
        // The row is read before the log, so that the log's last lines aren't missed.
        let live = store.job(&id)?;
        let is_over = live.as_ref().is_none_or(has_stopped);
        job = live.unwrap_or_else(|| job.clone());
        reader.catch_up(&job)?;
        is_over.then(|| reader.finish(&job)).transpose()
    };
    wait::until(Duration::MAX, || step().transpose()).transpose()?;
    say(format_args!("{} is {}", job.slug, job.status));
    Ok(())
}

struct Launch<'a> {
    log: PathBuf,
    purpose: &'a str,
    /// The story entries since the previous launch, ending with this launch.
    lead_up: &'a [StoryEntry],
}

/// A job's launches, oldest first.
fn launches(job: &Job) -> Vec<Launch<'_>> {
    let is_launch = |entry: &StoryEntry| matches!(entry.event, StoryEvent::Launched { .. });
    let launches = job.story.split_inclusive(is_launch).filter_map(|lead_up| {
        let StoryEvent::Launched { purpose, log, .. } = &lead_up.last()?.event else { return None };
        Some(Launch { log: log.clone(), purpose, lead_up })
    });
    launches.collect()
}

struct Reader {
    screen: Screen,
    lines: Lines,
    open: Option<File>,
    opened: Vec<PathBuf>,
}

impl Reader {
    fn new() -> Reader {
        Reader { screen: Screen::for_stdout(), lines: Lines::default(), open: None, opened: vec![] }
    }

    /// Prints the rest of the open log, then each launch that is new.
    fn catch_up(&mut self, job: &Job) -> Result<()> {
        self.read_on()?;
        let launches = launches(job);
        for (number, launch) in (1..).zip(&launches) {
            if self.opened.contains(&launch.log) {
                continue;
            }
            let log = file::optional(File::open(&launch.log), &launch.log)?;
            // A launch is recorded before its log is created, so wait for the file.
            if log.is_none() && number == launches.len() && job.status.is_active() {
                break;
            }
            self.flush()?;
            self.introduce(launch);
            if log.is_none() {
                self.screen.line(0, [Style::Dim.on("(its log is gone)")]);
            }
            self.opened.push(launch.log.clone());
            self.open = log;
            self.read_on()?;
        }
        Ok(())
    }

    fn introduce(&mut self, launch: &Launch) {
        if self.opened.is_empty() && launch.lead_up.len() <= 1 {
            return;
        }
        (!self.opened.is_empty()).then(|| self.screen.blank());
        self.screen.verbatim(0, Style::Yellow, &phrases::story(launch.lead_up));
        let again = if launch.purpose == "work" && !self.opened.is_empty() { " again" } else { "" };
        let rule = format!("--- {} was started{again} ---", phrases::who(launch.purpose));
        self.screen.line(0, [Style::Bold.on(&rule)]);
    }

    /// Prints the rest of the log, then any messages from the user since the last launch.
    fn finish(&mut self, job: &Job) -> Result<()> {
        self.flush()?;
        let mut parts = job.story.rsplit(|it| matches!(it.event, StoryEvent::Launched { .. }));
        let since = parts.next().unwrap_or_default();
        if since.iter().any(|it| matches!(it.event, StoryEvent::Steered { message: Some(_), .. })) {
            self.screen.blank();
            self.screen.verbatim(0, Style::Yellow, &phrases::story(since));
        }
        stream::print_text(self.screen.take())
    }

    fn read_on(&mut self) -> Result<()> {
        let Some(log) = &mut self.open else { return Ok(()) };
        let mut chunk = [0; 32 << 10];
        while let length @ 1.. = log.read(&mut chunk).context("cannot read the log")? {
            self.lines.feed(&chunk[..length], |line| write(&mut self.screen, line));
            stream::print_text(self.screen.take())?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.lines.flush(|line| write(&mut self.screen, line));
        stream::print_text(self.screen.take())
    }
}

fn write(screen: &mut Screen, bytes: &[u8]) {
    let Some(line) = parse(bytes) else { return screen.blank() };
    let indent = if line.nested { 4 } else { 0 };
    let time = line.at.map(|at| at.local().strftime("%H:%M:%S ").to_string()).unwrap_or_default();
    let mut note =
        |style, text: String| screen.paragraph(indent, style, &format!("{time}{text}"), 4);
    match line.event {
        Event::Init { model, .. } => {
            note(Style::Dim, format!("started {}", model.unwrap_or_default()))
        }
        Event::Synthetic { complaint, .. } => note(Style::Red, complaint.text),
        Event::Retry { error } => {
            note(Style::Yellow, format!("retrying: {}", phrases::humanize(error)))
        }
        Event::Result(ending) => {
            let turns = ending.turns.map(|turns| count(turns as usize, "turn"));
            let facts = turns.into_iter().chain(ending.cost_usd.map(dollars)).join(", ");
            let facts = if facts.is_empty() { facts } else { format!(" ({facts})") };
            if ending.is_error || ending.turns == Some(0) {
                note(Style::Red, format!("stopped{facts}: {}", ending.said.text));
            } else {
                note(Style::Green, format!("finished{facts}"));
            }
        }
        Event::Assistant(blocks) | Event::User(blocks) => {
            blocks.into_iter().for_each(|block| write_block(screen, indent, &time, block));
        }
        Event::Stderr(text) => screen.verbatim(0, Style::Plain, &plain_output(&text)),
        Event::Compacted => note(Style::Dim, "its conversation was compacted".into()),
        Event::Unknown(text) | Event::Logged(text) => {
            screen.paragraph(0, Style::Dim, &plain_output(&text), 2)
        }
        Event::Usage { .. } | Event::Background(_) | Event::Denied(_) | Event::Other => {}
    }
}

fn write_block(screen: &mut Screen, indent: usize, time: &str, block: Block) {
    match block {
        Block::Text(text) | Block::Fragment(text) => {
            screen.blank();
            screen.block(indent, Style::Plain, plain_output(&text).trim());
            screen.blank();
        }
        Block::Call(call) => {
            let what = format!("{time}{} {}", call.tool, clip(&call.subject, 2000));
            screen.paragraph(indent, Style::Cyan, &what, 3);
        }
        Block::Answer(answer) => {
            // Where a command fails, it is the end of its output that says why.
            let is_ok = answer.state == AnswerState::Ok;
            let style = if is_ok { Style::Dim } else { Style::Red };
            let (head, tail) = if is_ok { (2, 2) } else { (2, 8) };
            let output = plain_output(&answer.text);
            let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
            let hidden = lines.len().saturating_sub(head + tail);
            for (number, line) in lines.iter().enumerate() {
                if hidden <= 1 || !(head..head + hidden).contains(&number) {
                    screen.paragraph(indent + 4, style, line, 1);
                } else if number == head {
                    screen.line(indent + 4, [Style::Dim.on(&format!("… {hidden} more lines"))]);
                }
            }
        }
    }
}

/// The last 64 KiB of a file.
pub(super) fn tail(path: &Path) -> Option<Vec<u8>> {
    const WINDOW: u64 = 64 << 10;
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(WINDOW))).ok()?;
    let mut bytes = Vec::new();
    file.take(WINDOW).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The last thing that a log shows the agent saying or running.
pub fn latest_step(path: &Path) -> Option<String> {
    let step = |bytes| match parse(bytes)?.event {
        Event::Assistant(blocks) => blocks.into_iter().rev().find_map(|block| match block {
            Block::Call(call) => Some(format!("{} {}", call.tool, call.subject)),
            Block::Text(text) | Block::Fragment(text) => Some(text),
            Block::Answer(_) => None,
        }),
        Event::Synthetic { complaint, .. } => Some(complaint.text),
        Event::Retry { error } => Some(format!("retrying: {}", phrases::humanize(error))),
        Event::Stderr(text) => Some(text),
        _ => None,
    };
    let tail = tail(path)?;
    let step = tail.rsplit(|byte| *byte == b'\n').find_map(step)?;
    Some(clip(&plain_output(&step), 200).into_owned())
}
