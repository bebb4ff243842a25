//! What a person at a terminal sees during a drain. Anywhere else, it writes nothing.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::job::{Event, Job, Status, word};
use crate::queue::events::RawEvent;
use crate::util::error::say;
use crate::util::text;
use crate::util::time::Time;

pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new() -> Progress {
        Progress(io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
            let bar = ProgressBar::new_spinner()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        }))
    }

    /// Whether the rows on stdout would only repeat the progress display, on the same terminal.
    pub fn replaces_stdout(&self) -> bool {
        self.0.is_some() && io::stdout().is_terminal()
    }

    /// Clears the last line while something else may write.
    pub fn suspend<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.0 {
            Some(bar) => bar.suspend(work),
            None => work(),
        }
    }

    pub fn show(&self, jobs: &[Job], until: Option<Time>) {
        let Some(bar) = &self.0 else { return };
        let running = jobs.iter().filter(|job| job.status.is_active());
        let running: Vec<&str> = running.map(|job| job.slug.as_str()).collect();
        let waiting = count(jobs, |status| status == Status::Pending);
        let message = match until {
            Some(until) if running.is_empty() => {
                format!("{waiting} waiting until {}", until.local().strftime("%a %H:%M:%S"))
            }
            _ => format!("{waiting} waiting, {} running: {}", running.len(), running.join(" ")),
        };
        bar.set_message(text::printable(&message).into_owned());
    }

    /// Leaves a line on the screen for each event.
    pub fn tell(&self, lines: &[RawEvent]) {
        let Some(bar) = &self.0 else { return };
        for event in lines.iter().filter_map(RawEvent::event) {
            bar.suspend(|| say(sentence(&event)));
        }
    }

    pub fn finish(&mut self, jobs: &[Job]) {
        let Some(bar) = self.0.take() else { return };
        bar.finish_and_clear();
        match (count(jobs, |status| status == Status::Pending), count(jobs, Status::is_parked)) {
            (0, 0) => say("nothing is left to run"),
            (waiting, parked) => say(format_args!(
                "nothing can start now: {waiting} waiting, {parked} for you to look at; \
                 `sm-status` says why"
            )),
        }
    }
}

fn count(jobs: &[Job], wanted: impl Fn(Status) -> bool) -> usize {
    jobs.iter().filter(|job| wanted(job.status)).count()
}

fn sentence(event: &Event) -> String {
    let mut words = event.at.local().strftime("%H:%M:%S").to_string();
    match (&event.slug, event.to) {
        (Some(slug), Some(status)) => words += &format!(" {slug} {status}"),
        _ => words += &format!(" {}", word(&event.event)),
    }
    if let Some(reason) = &event.reason {
        words += &format!(" ({reason})");
    }
    if let Some(detail) = &event.detail {
        words += &format!(": {}", text::clip(&text::one_line(detail), 120));
    }
    words
}
