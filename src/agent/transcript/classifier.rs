//! Classifies a log incrementally, as it grows.
//!
//! While the agent works normally, one more message can't change how the run ends. Nearly all of a
//! log is such lines, so they are set aside unparsed: only their token counts are extracted, and
//! only the last few are parsed, for annotations. Every other line is parsed.

use std::collections::VecDeque;
use std::io::{self, Read};

use itertools::Itertools;
use jiff::ZonedDateTime;

use super::annotate::Annotator;
use super::event::{Block, ErrorReport, Event, LimitRejection, Spending, TurnResult};
use super::lines::Lines;
use super::{TokenMeter, failure, new_meter, parse, reset};
use crate::job::{Classification, Outcome};
use crate::policy::verdict::{self, Claim};
use crate::util::money::add_usd;
use crate::util::text::{clip, one_line, plain_output};

const STDERR_LINES: usize = 20;

/// Classifies a whole log. A reset time that names no zone is read in the zone of `now`.
pub fn classify(input: impl Read, now: &ZonedDateTime) -> io::Result<Classification> {
    Classifier::default().read_all(input, now)
}

/// Leaves `unreported_usd` at zero, which halves the time that a log of short lines takes.
pub fn classify_without_estimate(
    input: impl Read,
    now: &ZonedDateTime,
) -> io::Result<Classification> {
    Classifier { skips_estimate: true, ..Classifier::default() }.read_all(input, now)
}

#[derive(Default)]
pub struct Classifier {
    lines: Lines,
    found: Classification,
    has_events: bool,
    /// The verdict line that covers the work so far.
    claim: Option<Claim>,
    /// The agent has called a tool since the last result.
    is_working: bool,
    /// The last result.
    ending: Option<TurnEnd>,
    /// The agent has not resumed work since the last result.
    is_after_result: bool,
    /// This and the next two fields hold the errors seen since the model last replied.
    synthetic: Option<(ErrorReport, bool)>,
    rejection: Option<LimitRejection>,
    stderr: VecDeque<String>,
    annotator: Annotator,
    /// The estimated cost of the replies since the last result.
    meter: Option<TokenMeter>,
    skips_estimate: bool,
}

enum TurnEnd {
    Good,
    Bad(Outcome, ErrorReport),
}

impl Classifier {
    fn read_all(mut self, mut input: impl Read, now: &ZonedDateTime) -> io::Result<Classification> {
        let mut chunk = vec![0; 128 << 10];
        loop {
            match input.read(&mut chunk) {
                Ok(0) => return Ok(self.finish(now)),
                Ok(length) => self.feed(&chunk[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Takes the next bytes of the log, wherever they were cut.
    pub fn feed(&mut self, chunk: &[u8]) {
        let mut lines = std::mem::take(&mut self.lines);
        lines.feed(chunk, |line| self.read(line));
        self.lines = lines;
    }

    /// What is known so far. Only `finish` says how the run ended.
    pub fn found(&self) -> &Classification {
        &self.found
    }

    /// The error that the CLI has reported since the model last replied, while it is still
    /// retrying.
    pub fn trouble(&self) -> Option<Outcome> {
        let (complaint, _) = self.synthetic.as_ref().filter(|_| !self.is_after_result)?;
        complaint.outcome()
    }

    /// Whether a result has come, and the agent has not resumed work since.
    pub fn is_after_result(&self) -> bool {
        self.is_after_result
    }

    /// [`Classification::unreported_usd`], so far.
    pub(super) fn unreported_usd(&self) -> f64 {
        self.meter.as_ref().map_or(0.0, TokenMeter::usd)
    }

    fn is_working_normally(&self) -> bool {
        self.is_working
            && !self.is_after_result
            && self.synthetic.is_none()
            && self.rejection.is_none()
            && self.stderr.is_empty()
    }

    fn read(&mut self, bytes: &[u8]) {
        if self.is_working_normally()
            && let Some(meter) = &mut self.meter
            && meter.is_plain_message(bytes)
        {
            if !self.skips_estimate && meter.is_reply(bytes) {
                meter.read(bytes);
            }
            return self.annotator.set_aside(bytes);
        }
        let Some(line) = parse(bytes) else { return };
        self.annotator.see(&line, bytes);
        self.has_events |= !matches!(line.event, Event::Stderr(_) | Event::Logged(_));
        self.found.writer = self.found.writer.or(line.writer);
        if matches!(line.event, Event::Init { .. } | Event::Assistant(_) | Event::User(_)) {
            self.is_after_result = false;
            self.stderr.clear();
        }
        if matches!(line.event, Event::Assistant(_)) {
            self.meter = self.meter.take().or_else(|| new_meter(line.writer));
            if let Some(meter) = self.meter.as_mut().filter(|_| !self.skips_estimate) {
                meter.read(bytes);
            }
        }
        if line.nested {
            return;
        }
        self.found.session_id = line.session_id.or(self.found.session_id.take());
        line.spent.into_iter().for_each(|spent| self.count(spent));
        match line.event {
            Event::Init { model, opening } => {
                self.found.model = self.found.model.take().or(model);
                self.found.opening.get_or_insert(opening);
            }
            Event::Assistant(blocks) => {
                self.found.replied = true;
                self.found.model = line.model.or(self.found.model.take());
                self.synthetic = None;
                self.rejection = None;
                if blocks.iter().any(|block| matches!(block, Block::Call(_))) {
                    self.found.worked = true;
                    self.is_working = true;
                }
            }
            Event::Compacted => {
                self.is_after_result = false;
                self.found.reply = None;
                self.claim = None;
            }
            Event::Synthetic { complaint, is_error } => {
                self.synthetic = Some((complaint, is_error))
            }
            Event::Result(ending) => self.end(*ending),
            Event::Usage { usage, rejection } => {
                // An event with no figures in it doesn't replace a reading that has some.
                self.found.usage = Some(usage.or(&self.found.usage.take().unwrap_or_default()));
                self.rejection = rejection;
            }
            Event::Stderr(text) => {
                if self.stderr.len() == STDERR_LINES {
                    // The first lines of a crash name its cause, and the last its end.
                    self.stderr.remove(STDERR_LINES / 2);
                }
                // Some CLIs write colours and other escapes even to a file.
                self.stderr.push_back(plain_output(&clip(&text, 1000)));
            }
            _ => {}
        }
    }

    fn count(&mut self, spent: Spending) {
        let found = &mut self.found;
        match spent {
            Spending::SessionTokens(tokens) => found.tokens = Some(tokens),
            Spending::Step { usd, tokens } => {
                add_usd(&mut found.cost_usd, usd);
                // OpenCode reports a cost of zero for a model that it has no price for.
                found.is_cost_guessed |= usd == 0.0 && tokens > 0;
                found.tokens = Some(found.tokens.unwrap_or(0).saturating_add(tokens));
                found.turns = Some(found.turns.unwrap_or(0) + 1);
            }
        }
    }

    fn end(&mut self, ending: TurnResult) {
        self.meter = None;
        self.found.cost_usd = ending.cost_usd.or(self.found.cost_usd);
        self.found.is_cost_guessed |= ending.is_cost_guessed;
        if let Some(turns) = ending.turns {
            self.found.turns = Some(self.found.turns.unwrap_or(0).saturating_add(turns));
        }
        match self.judge(&ending) {
            // A wake-up that never reached the model changes nothing.
            TurnEnd::Bad(Outcome::LaunchFailed, _) if !ending.is_error && self.ending.is_some() => {
            }
            TurnEnd::Good => {
                self.take_reply(ending);
                self.ending = Some(TurnEnd::Good);
            }
            bad => {
                self.found.last_words = self.last_words().or(self.found.last_words.take());
                self.ending = Some(bad);
            }
        }
        self.annotator.end_turn();
        self.is_working = false;
        self.is_after_result = true;
    }

    fn judge(&self, ending: &TurnResult) -> TurnEnd {
        let mut said = ending.said.clone();
        let synthetic = self.synthetic.as_ref().filter(|(complaint, is_error)| {
            let is_echoed = complaint.text == said.text;
            ending.is_error || (is_echoed && (*is_error || complaint.outcome().is_some()))
        });
        let never_asked = ending.turns == Some(0);
        if !ending.is_error && synthetic.is_none() {
            // A result with no turns can echo the prompt, including its example verdict lines.
            return match never_asked {
                true => TurnEnd::Bad(Outcome::LaunchFailed, said),
                false => TurnEnd::Good,
            };
        }
        match synthetic {
            Some((complaint, _)) => {
                said.codes.extend(complaint.codes.iter().cloned());
                said.status = said.status.or(complaint.status);
                said.rejection = complaint.rejection.clone().or(said.rejection);
                if said.text.is_empty() || said.outcome().is_none() {
                    said.text.clone_from(&complaint.text);
                }
            }
            // The turn completed, so the text is the model's and must not be read as an error.
            None if self.found.replied
                && said.status.is_none()
                && said.diagnose().is_turn_complete =>
            {
                return TurnEnd::Bad(Outcome::Failed, said);
            }
            None => {}
        }
        if let Some(outcome) = said.outcome() {
            return TurnEnd::Bad(outcome, said);
        }
        let unexplained = match (&self.rejection, never_asked && !self.found.replied) {
            (Some(_), _) => Outcome::RateLimited,
            (None, true) => Outcome::LaunchFailed,
            (None, false) => Outcome::Failed,
        };
        self.on_stderr().unwrap_or(TurnEnd::Bad(unexplained, said))
    }

    fn take_reply(&mut self, ending: TurnResult) {
        let reply = self.with_last_messages(&ending.said.text);
        let claim = verdict::claim(&reply);
        // A verdict from an earlier turn doesn't cover the work done since.
        if self.is_working {
            self.claim = None;
        }
        let found = &mut self.found;
        found.structured_output = ending.structured_output.or(found.structured_output.take());
        found.refused = ending.said.diagnose().is_refusal;
        if claim.is_some() || self.claim.is_none() {
            found.reply = Some(reply);
            self.claim = claim;
        }
    }

    /// A result repeats at most the last message, and a hook can make the agent add one after its
    /// verdict. So the reply is everything that the agent said since its last tool call.
    fn with_last_messages(&self, result: &str) -> String {
        if verdict::claim(result).is_some() {
            return result.to_owned();
        }
        let since_a_call =
            self.annotator.latest_blocks().take_while(|it| !matches!(it, Block::Call(_)));
        let messages: Vec<_> = since_a_call.filter_map(text_of).collect();
        let said = messages.iter().rev().join("\n\n");
        match said.trim_end().ends_with(result.trim()) {
            true => said,
            false if verdict::claim(&said).is_some() => format!("{said}\n\n{result}"),
            false => result.to_owned(),
        }
    }

    fn last_words(&self) -> Option<String> {
        verdict::summary(&self.annotator.latest_blocks().find_map(text_of)?)
    }

    /// The last line of stderr that names a cause, with the lines after it.
    fn on_stderr(&self) -> Option<TurnEnd> {
        (0..self.stderr.len()).rev().find_map(|first| {
            let outcome = ErrorReport::of(self.stderr.get(first)?.clone()).outcome()?;
            Some(TurnEnd::Bad(outcome, ErrorReport::of(self.stderr.range(first..).join(" "))))
        })
    }

    /// Classifies a log that ends without a result.
    fn end_without_result(&self) -> TurnEnd {
        if let Some((complaint, is_error)) = &self.synthetic
            && let Some(outcome) = complaint.outcome().or(is_error.then_some(Outcome::Failed))
        {
            return TurnEnd::Bad(outcome, complaint.clone());
        }
        self.on_stderr().unwrap_or_else(|| {
            let outcome = match &self.rejection {
                Some(_) => Outcome::RateLimited,
                None if !self.has_events && !self.stderr.is_empty() => Outcome::LaunchFailed,
                None => Outcome::NoResult,
            };
            TurnEnd::Bad(outcome, ErrorReport::of(self.stderr.iter().join(" ")))
        })
    }

    pub fn finish(mut self, now: &ZonedDateTime) -> Classification {
        std::mem::take(&mut self.lines).flush(|line| self.read(line));
        let end = match self.ending.take().filter(|_| self.is_after_result) {
            Some(end) if self.synthetic.is_none() || matches!(end, TurnEnd::Bad(..)) => end,
            // A synthetic message after a good result matters only if it names a cause.
            Some(good) => match self.end_without_result() {
                TurnEnd::Bad(Outcome::NoResult, _) => good,
                bad => bad,
            },
            None => self.end_without_result(),
        };
        let (last_words, unreported_usd) = (self.last_words(), self.unreported_usd());
        let Claim { verdict, reason: verdict_reason, paths: foreign_wip_paths } =
            self.claim.unwrap_or_default();
        let mut found = Classification {
            verdict,
            verdict_reason,
            foreign_wip_paths,
            unreported_usd,
            ..self.found
        };
        found.is_cost_guessed |= self.meter.is_some_and(|meter| meter.has_guessed);
        found.last_words = last_words.or(found.last_words);
        found.summary = found.reply.as_deref().and_then(verdict::summary);
        found.annotations = self.annotator.finish();
        let TurnEnd::Bad(outcome, said) = end else {
            return Classification { outcome: Outcome::Success, ..found };
        };
        found.outcome = outcome;
        let diagnosis = said.diagnose();
        found.refused = diagnosis.is_refusal;
        found.is_session_corrupt = outcome == Outcome::Failed && diagnosis.is_session_corrupt;
        found.is_permanent = outcome == Outcome::Failed && diagnosis.is_permanent;
        found.resume_failed = !found.replied && diagnosis.is_resume_failure;
        found.error = Some(clip(&one_line(&said.text), 500).into_owned()).filter(|e| !e.is_empty());
        if outcome == Outcome::RateLimited {
            let rejections = || self.rejection.iter().chain(&said.rejection);
            found.resets_at = rejections()
                .find_map(|rejection| rejection.resets_at)
                .or_else(|| reset::read(found.error.as_deref()?, now));
            found.limit_type = rejections()
                .find_map(|rejection| rejection.limit_type.clone())
                .or(diagnosis.limit_type);
            let of_type = || found.limit_type.as_deref().and_then(failure::limited_model);
            found.limit_model = diagnosis.limit_model.or_else(of_type);
        }
        found
    }
}

fn text_of(block: Block) -> Option<String> {
    match block {
        Block::Text(text) if !text.trim().is_empty() => Some(text),
        _ => None,
    }
}
