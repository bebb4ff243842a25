//! Follows a log as it grows.
//!
//! While the agent is simply at work, one more message of the conversation can't change how the
//! run ends. Nearly all of a log is such lines, so they are set aside unparsed, and only the last
//! few are read, for annotations; of a reply, only its tokens are picked out. A line that can't be recognised as one at a glance is parsed.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::LazyLock;

use jiff::ZonedDateTime;
use memchr::memmem::Finder;

use super::annotate::{self, Annotator};
use super::classification::{Classification, Outcome};
use super::event::{self, Complaint, Ending, Event, Opening, Rejection};
use super::lines::Lines;
use super::meter::Meter;
use super::{failure, reset, verdict};
use crate::base::text::{clip, one_line};
use crate::job::Usage;

const STDERR_LINES: usize = 20;
const ASSISTANT: &[u8] = br#"{"type":"assistant","#;

/// Classifies a whole log. A reset time that names no zone is read in the zone of `now`.
pub fn classify(input: impl Read, now: &ZonedDateTime) -> io::Result<Classification> {
    read_all(Classifier::new(), input, now)
}

/// Leaves `unreported_usd` at zero, which halves the time that a log of short lines takes.
pub fn classify_without_estimate(
    input: impl Read,
    now: &ZonedDateTime,
) -> io::Result<Classification> {
    let run = Run { skips_estimate: true, ..Run::default() };
    read_all(Classifier { run, ..Classifier::default() }, input, now)
}

fn read_all(
    mut classifier: Classifier,
    mut input: impl Read,
    now: &ZonedDateTime,
) -> io::Result<Classification> {
    let mut chunk = vec![0; 128 << 10];
    loop {
        match input.read(&mut chunk) {
            Ok(0) => return Ok(classifier.finish(now)),
            Ok(length) => classifier.feed(&chunk[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

#[derive(Default)]
pub struct Classifier {
    lines: Lines,
    run: Run,
}

#[derive(Default)]
struct Run {
    found: Classification,
    has_events: bool,
    has_claim: bool,
    /// The last result, until the agent is at work again.
    ending: Option<End>,
    /// The last result, whatever came after it.
    last_ending: Option<End>,
    /// Signs of trouble since the model last spoke.
    synthetic: Option<(Complaint, bool)>,
    rejection: Option<Rejection>,
    stderr: VecDeque<String>,
    annotator: Annotator,
    /// The replies since the last result.
    meter: Meter,
    skips_estimate: bool,
}

#[derive(Clone)]
enum End {
    Good,
    Bad(Outcome, Complaint),
}

impl Classifier {
    pub fn new() -> Classifier {
        Classifier::default()
    }

    /// Takes the next bytes of the log, wherever they were cut.
    pub fn feed(&mut self, chunk: &[u8]) {
        self.lines.feed(chunk, |line| self.run.read(line));
    }

    pub fn opening(&self) -> Option<&Opening> {
        self.run.found.opening.as_ref()
    }

    pub fn has_replied(&self) -> bool {
        self.run.found.replied
    }

    /// A result has come, and nothing since shows the agent at work again.
    pub fn is_after_result(&self) -> bool {
        self.run.ending.is_some()
    }

    pub fn usage(&self) -> Option<&Usage> {
        self.run.found.usage.as_ref()
    }

    pub fn cost_usd(&self) -> Option<f64> {
        self.run.found.cost_usd
    }

    /// [`Classification::unreported_usd`], so far.
    pub fn unreported_usd(&self) -> f64 {
        self.run.meter.usd()
    }

    pub fn finish(mut self, now: &ZonedDateTime) -> Classification {
        self.lines.flush(|line| self.run.read(line));
        self.run.found.unreported_usd = self.unreported_usd();
        self.run.finish(now)
    }
}

/// A message that is surely neither synthetic nor a ticked list.
fn is_plain_message(line: &[u8]) -> bool {
    static SIGNS: LazyLock<Vec<Finder>> = LazyLock::new(|| {
        let signs = ["<synthetic>", r#""error":"#].iter().chain(&annotate::TICK_SIGNS);
        signs.map(|sign| Finder::new(*sign)).collect()
    });
    line.starts_with(br#"{"type":"user","#)
        || (line.starts_with(ASSISTANT) && !SIGNS.iter().any(|sign| sign.find(line).is_some()))
}

impl Run {
    fn is_simply_at_work(&self) -> bool {
        self.found.replied
            && self.ending.is_none()
            && self.synthetic.is_none()
            && self.rejection.is_none()
            && self.stderr.is_empty()
    }

    fn read(&mut self, bytes: &[u8]) {
        if self.is_simply_at_work() && is_plain_message(bytes) {
            if !self.skips_estimate && bytes.starts_with(ASSISTANT) {
                self.meter.read(bytes);
            }
            return self.annotator.set_aside(bytes);
        }
        let Some(line) = event::parse(bytes) else { return };
        self.annotator.see(&line, bytes);
        self.has_events |= !matches!(line.event, Event::Stderr(_));
        if matches!(line.event, Event::Init { .. } | Event::Assistant(_) | Event::User(_)) {
            self.ending = None;
            self.stderr.clear();
        }
        if !self.skips_estimate && matches!(line.event, Event::Assistant(_)) {
            self.meter.read(bytes);
        }
        if line.nested {
            return;
        }
        if line.session_id.is_some() {
            self.found.session_id = line.session_id;
        }
        match line.event {
            Event::Init { opening, .. } => {
                self.found.opening.get_or_insert(opening);
            }
            Event::Assistant(_) => {
                self.found.replied = true;
                self.synthetic = None;
                self.rejection = None;
            }
            Event::Synthetic { complaint, is_error } => {
                self.synthetic = Some((complaint, is_error))
            }
            Event::Result(ending) => self.end(*ending),
            Event::Usage { usage, rejection } => {
                // An event with no figures in it doesn't replace a reading that has some.
                let old = self.found.usage.take().unwrap_or_default();
                self.found.usage = Some(Usage {
                    five_hour: usage.five_hour.or(old.five_hour),
                    seven_day: usage.seven_day.or(old.seven_day),
                    ..usage
                });
                self.rejection = rejection;
            }
            Event::Stderr(text) => {
                if self.stderr.len() == STDERR_LINES {
                    // The first lines of a crash name its cause, and the last its end.
                    self.stderr.remove(STDERR_LINES / 2);
                }
                self.stderr.push_back(clip(&text, 1000).into_owned());
            }
            _ => {}
        }
    }

    fn end(&mut self, ending: Ending) {
        self.meter = Meter::default();
        self.found.cost_usd = ending.cost_usd.or(self.found.cost_usd);
        if let Some(turns) = ending.turns {
            self.found.turns = Some(self.found.turns.unwrap_or(0).saturating_add(turns));
        }
        let end = match self.judge(&ending) {
            // A wake-up that never reached the model changes nothing.
            End::Bad(Outcome::LaunchFailed, _)
                if !ending.is_error && self.last_ending.is_some() =>
            {
                self.last_ending.take().unwrap_or(End::Good)
            }
            End::Good => {
                self.take_reply(ending);
                End::Good
            }
            bad => bad,
        };
        self.last_ending = Some(end.clone());
        self.ending = Some(end);
    }

    fn judge(&self, ending: &Ending) -> End {
        let mut said = ending.said.clone();
        let synthetic = self.synthetic.as_ref().filter(|(complaint, is_error)| {
            let is_echoed = complaint.text == said.text;
            ending.is_error || (is_echoed && (*is_error || complaint.outcome().is_some()))
        });
        let never_asked = ending.turns == Some(0);
        if !ending.is_error && synthetic.is_none() {
            // Such a result can echo the prompt, with the verdict lines that it teaches.
            return if never_asked { End::Bad(Outcome::LaunchFailed, said) } else { End::Good };
        }
        match synthetic {
            Some((complaint, _)) => {
                said.codes.extend(complaint.codes.iter().cloned());
                said.status = said.status.or(complaint.status);
                said.rejection = complaint.rejection.clone();
                if said.text.is_empty() || said.outcome().is_none() {
                    said.text.clone_from(&complaint.text);
                }
            }
            // The turn ran its course, so these are the model's words and signal nothing.
            None if self.found.replied
                && said.status.is_none()
                && said.has_code(&["completed"]) =>
            {
                return End::Bad(Outcome::Failed, said);
            }
            None => {}
        }
        let unexplained = match (&self.rejection, never_asked && !self.found.replied) {
            (Some(_), _) => Outcome::RateLimited,
            (None, true) => Outcome::LaunchFailed,
            (None, false) => Outcome::Failed,
        };
        if said.outcome().is_none()
            && let Some(end) = self.on_stderr()
        {
            return end;
        }
        End::Bad(said.outcome().unwrap_or(unexplained), said)
    }

    fn take_reply(&mut self, ending: Ending) {
        let found = &mut self.found;
        found.structured_output = ending.structured_output.or(found.structured_output.take());
        found.refused = ending.said.has_code(&["refusal"]);
        let claim = verdict::claim(&ending.said.text);
        if claim.is_some() || !self.has_claim {
            found.reply = Some(ending.said.text);
        }
        if let Some(claim) = claim {
            self.has_claim = true;
            found.verdict = claim.verdict;
            found.verdict_reason = claim.reason;
            found.foreign_wip_paths = claim.paths;
        }
    }

    /// The last line of stderr that names a cause, with the lines after it.
    fn on_stderr(&self) -> Option<End> {
        let said = |text: String| Complaint { text, ..Complaint::default() };
        (0..self.stderr.len()).rev().find_map(|first| {
            let outcome = said(self.stderr.get(first)?.clone()).outcome()?;
            Some(End::Bad(outcome, said(self.stderr_from(first))))
        })
    }

    fn stderr_from(&self, first: usize) -> String {
        self.stderr.iter().skip(first).map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// How a log that stops short of a result ended.
    fn cut_short(&self) -> End {
        if let Some((complaint, is_error)) = &self.synthetic
            && let Some(outcome) = complaint.outcome().or(is_error.then_some(Outcome::Failed))
        {
            return End::Bad(outcome, complaint.clone());
        }
        self.on_stderr().unwrap_or_else(|| {
            let outcome = match &self.rejection {
                Some(_) => Outcome::RateLimited,
                None if !self.has_events && !self.stderr.is_empty() => Outcome::LaunchFailed,
                None => Outcome::NoResult,
            };
            End::Bad(outcome, Complaint { text: self.stderr_from(0), ..Complaint::default() })
        })
    }

    fn finish(mut self, now: &ZonedDateTime) -> Classification {
        let end = match self.ending.take() {
            Some(end) if self.synthetic.is_none() || matches!(end, End::Bad(..)) => end,
            // A synthetic message after a good result matters only if it names a cause.
            Some(good) => match self.cut_short() {
                End::Bad(Outcome::NoResult, _) => good,
                bad => bad,
            },
            None => self.cut_short(),
        };
        let mut found = self.found;
        found.summary = found.reply.as_deref().and_then(verdict::summary);
        found.annotations = self.annotator.finish();
        let End::Bad(outcome, said) = end else {
            return Classification { outcome: Outcome::Success, ..found };
        };
        found.outcome = outcome;
        found.refused = said.has_code(&["refusal"]);
        found.resume_failed = !found.replied && said.is_resume_failure();
        found.error = Some(clip(&one_line(&said.text), 500).into_owned()).filter(|e| !e.is_empty());
        if outcome == Outcome::RateLimited {
            let rejections = || self.rejection.iter().chain(&said.rejection);
            found.resets_at = rejections()
                .find_map(|rejection| rejection.resets_at)
                .or_else(|| reset::read(found.error.as_deref()?, now));
            found.limit_type = rejections()
                .find_map(|rejection| rejection.limit_type.clone())
                .or_else(|| said.limit_type());
            found.limit_model = found.limit_type.as_deref().and_then(failure::limited_model);
        }
        found
    }
}
