//! Masks the config's `env` values in a log as it is written, without changing its classification.
//!
//! A value may happen to equal a JSON key, a protocol word or some digits of a number. Rather than
//! list those cases, we compare each line's fingerprint with and without the mask.

use std::ops::Range;

use jiff::ZonedDateTime;
use memchr::memmem;
use serde_json::{Value, json};

use super::event::{Block, Call, ErrorReport, Event};
use super::{new_meter, parse, reset};
use crate::exec::keeper::LogMasker;
use crate::job::Outcome;
use crate::policy::verdict;
use crate::util::literals::{Found, Literals, MASK};

/// Masks for a value inside a string, for a whole JSON value, and for a whole value of JSON nested
/// in a string.
const MASKS: [&str; 3] = [MASK, r#""[masked]""#, r#"\"[masked]\""#];
const FILLER: &str = "################################################################";
/// A line that contains one of these can't be fingerprinted until it is complete.
const SIGNS: [&str; 2] = ["{\"", "SCHEDULER_"];
/// How much of an unfinished line to buffer: with one of [`SIGNS`], and without.
const MAX_BUFFERED: (usize, usize) = (32 << 20, 4 << 10);
/// The budget for re-parsing one line. Values still undecided when it runs out are masked.
const MAX_PARSED_BYTES: usize = 512 << 20;

pub struct Masker {
    of_one_line: Literals,
    of_several_lines: Literals,
    /// Input that may be the start of a value of several lines.
    pending: Vec<u8>,
    /// The current line, and how many of its bytes have been emitted.
    line: Vec<u8>,
    emitted: usize,
    now: ZonedDateTime,
}

impl LogMasker for Masker {
    fn new(values: Literals, now: ZonedDateTime) -> Masker {
        let (of_several_lines, of_one_line) = values.partition(|text| text.contains('\n'));
        let (pending, line) = Default::default();
        Masker { of_one_line, of_several_lines, pending, line, emitted: 0, now }
    }

    fn feed(&mut self, chunk: &[u8], is_last: bool, output: &mut Vec<u8>) {
        let mut text = Vec::new();
        self.pending.extend(chunk);
        self.pending.drain(..self.of_several_lines.copy(&self.pending, is_last, &mut text));
        for piece in text.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                self.emit(true, output);
                self.drop_emitted();
            }
        }
        let has_sign = SIGNS.iter().any(|sign| memmem::find(&self.line, sign.as_bytes()).is_some());
        let is_long = self.line.len() > if has_sign { MAX_BUFFERED.0 } else { MAX_BUFFERED.1 };
        if is_last || is_long || !has_sign {
            self.emit(is_last, output);
        }
        if is_long {
            self.drop_emitted();
        }
    }
}

impl Masker {
    fn emit(&mut self, is_whole: bool, output: &mut Vec<u8>) {
        let (found, end) = self.of_one_line.find(&self.line, self.emitted, is_whole);
        let mut search = MaskSearch {
            line: &self.line,
            masks: vec![None; found.len()],
            found,
            tries_left: MAX_PARSED_BYTES / self.line.len().max(1),
            now: &self.now,
        };
        if !search.found.is_empty() {
            search.decide(0..search.found.len(), &mut fingerprint(&self.line, &self.now));
        }
        search.write(self.emitted..end, output);
        self.emitted = end;
    }

    fn drop_emitted(&mut self) {
        self.line.drain(..std::mem::take(&mut self.emitted));
    }
}

/// The search for a mask for each value that one line contains.
struct MaskSearch<'a> {
    line: &'a [u8],
    found: Vec<Found>,
    masks: Vec<Option<&'static str>>,
    tries_left: usize,
    now: &'a ZonedDateTime,
}

impl MaskSearch<'_> {
    /// Masks the values in `some`, except plain words that the `wanted` fingerprint depends on.
    /// Bisects on a mismatch.
    fn decide(&mut self, some: Range<usize>, wanted: &mut Option<String>) {
        // Only the start of a long error is read, so a mask's length alone can change the
        // fingerprint.
        let as_long = &FILLER[..self.found[some.start].at.len().min(FILLER.len())];
        let masks = MASKS.into_iter().chain([as_long]);
        for mask in masks.take(if some.len() == 1 { usize::MAX } else { 1 }) {
            self.masks[some.clone()].fill(Some(mask));
            if self.tries_left == 0 || self.read() == *wanted {
                return;
            }
        }
        self.masks[some.clone()].fill(None);
        if some.len() > 1 {
            let middle = some.start.midpoint(some.end);
            self.decide(some.start..middle, wanted);
            self.decide(middle..some.end, wanted);
        } else if !self.found[some.start].is_plain {
            self.masks[some.start] = Some(MASK);
            *wanted = self.read();
        }
    }

    fn read(&mut self) -> Option<String> {
        self.tries_left = self.tries_left.saturating_sub(1);
        let mut masked = Vec::with_capacity(self.line.len());
        self.write(0..self.line.len(), &mut masked);
        fingerprint(&masked, self.now)
    }

    fn write(&self, mut part: Range<usize>, output: &mut Vec<u8>) {
        for (Found { at, .. }, mask) in self.found.iter().zip(&self.masks) {
            if let Some(mask) = mask {
                output.extend(&self.line[part.start..at.start]);
                output.extend(mask.as_bytes());
                part.start = at.end;
            }
        }
        output.extend(&self.line[part]);
    }
}

/// Reduces a log line to what classification depends on, leaving out text that is only displayed.
/// Two lines with equal fingerprints are classified alike. The format has no other meaning. A
/// field that is not named here counts in full.
fn fingerprint(bytes: &[u8], now: &ZonedDateTime) -> Option<String> {
    let mut line = parse(bytes)?;
    let mut charge = None;
    match &mut line.event {
        Event::Init { model, .. } => *model = None,
        Event::Assistant(blocks) => {
            blocks.iter_mut().for_each(reduce_block);
            charge = new_meter(line.writer).and_then(|meter| meter.charge(bytes));
        }
        Event::User(blocks) => blocks.iter_mut().for_each(reduce_block),
        Event::Synthetic { complaint: said, .. } => *said = ErrorReport::of(complaint(said, now)),
        Event::Result(result) => {
            result.said = ErrorReport::of(complaint(&result.said, now));
            result.structured_output = result.structured_output.as_ref().map(shape);
            result.denied.iter_mut().for_each(reduce_call);
        }
        Event::Background(tasks) => tasks.fill(String::new()),
        Event::Denied(call) => reduce_call(call),
        Event::Stderr(text) => *text = complaint(&ErrorReport::of(text.clone()), now),
        Event::Retry { error: text } | Event::Logged(text) | Event::Unknown(text) => text.clear(),
        Event::Usage { .. } | Event::Compacted | Event::Other => {}
    }
    Some(format!("{line:?} {charge:?}"))
}

/// The text and the codes are also diagnosed separately, because the classifier combines them with
/// those of other lines.
fn complaint(said: &ErrorReport, now: &ZonedDateTime) -> String {
    let ErrorReport { text, status, codes, rejection } = said;
    let of_text = ErrorReport::of(text.clone());
    let of_codes = ErrorReport { codes: codes.clone(), ..ErrorReport::default() };
    let diagnoses = [said, &of_text, &of_codes].map(ErrorReport::diagnose);
    let is_limit = diagnoses[0].outcome == Some(Outcome::RateLimited);
    let resets_at = is_limit.then(|| reset::read(text, now));
    format!("{:?}", (prose(text), status, rejection, diagnoses, resets_at))
}

/// Keeps only what classifying reads. Of a tool's subject and result, that is whether they are empty.
fn reduce_block(block: &mut Block) {
    match block {
        Block::Text(text) => *text = prose(text),
        Block::Fragment(text) => text.clear(),
        Block::Call(call) => reduce_call(call),
        Block::Answer(answer) => answer.text = answer.text.is_empty().to_string(),
    }
}

fn reduce_call(call: &mut Call) {
    call.subject = call.subject.is_empty().to_string();
    call.written.iter_mut().for_each(String::clear);
}

fn prose(text: &str) -> String {
    let claim = verdict::claim(text).map(|claim| (claim.verdict, claim.paths));
    let notes = text.lines().filter_map(verdict::note).count();
    let reviews = Vec::from_iter(text.lines().filter_map(verdict::review).map(|it| it.0));
    let tags = ["<RCA>", "</RCA>", "<PLAN>", "</PLAN>"].map(|tag| text.contains(tag));
    format!("{:?}", (text.is_empty(), claim, notes, reviews, tags))
}

/// The same value with every string emptied.
fn shape(value: &Value) -> Value {
    match value {
        Value::String(_) => json!(""),
        Value::Array(items) => items.iter().map(shape).collect(),
        Value::Object(keys) => keys.iter().map(|(key, it)| (key.clone(), shape(it))).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;

    use super::*;
    use crate::agent::transcript::classify;
    use crate::agent::transcript::tests::{FIXTURES, now};
    use crate::util::text::has_any;

    fn masked(variables: &[(&str, &str)], log: &str, size: usize) -> String {
        let mut masker = Masker::new(Literals::of_variables(variables.iter().copied()), now());
        let mut output = Vec::new();
        log.as_bytes().chunks(size).for_each(|chunk| masker.feed(chunk, false, &mut output));
        masker.feed(&[], true, &mut output);
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn a_value_stays_only_where_the_reading_rests_on_it() {
        // `@` is the value where it must stay, and `#` where it must be masked.
        for (name, value, line) in [
            ("KEY", "result", r#"{"type":"@","@":"no # yet"}"#),
            ("KEY", "1234", r#"{"type":"result","total_cost_usd":0.0@5,"result":"pin #"}"#),
            ("KEY", "4f3a", r#"{"type":"result","session_id":"9c@-1","result":"key #"}"#),
            ("KEY", "test", r#"{"type":"result","result":"a\@imate of a #"}"#),
            ("KEY", "oauth", r#"{"type":"system","subtype":"init","apiKeySource":"@","x":"a #"}"#),
            ("KEY", "PASS", r#"{"type":"result","result":"I #\nSCHEDULER_VERDICT: @"}"#),
            ("KEY", "SCHEDULER", "@_NOTE: the #"),
            ("KEY", "REJECT", "SCHEDULER_REVIEW: @ as I # it"),
            ("KEY", "invalid", "@ API key"),
            ("TZ", "Europe/Oslo", "You've hit your limit, resets 3am (@)"),
            ("KEY", "swordfish", r##"{"type":"result","is_error":true,"error":"#","#":"bad #"}"##),
            ("KEY", "key-unauthorized-here", "refused: #"),
            ("URL", "https://authentication.invalid/abc", "refused: #"),
            ("PEM", "one\ntwo\nthree", "bad: #."),
        ] {
            let line = format!("{line}\n");
            let log = line.replace(['@', '#'], value);
            let expected = line.replace('@', value).replace('#', MASK);
            assert_eq!(masked(&[(name, value)], &log, 1000), expected);
            if SIGNS.iter().any(|sign| log.starts_with(sign)) && value != "SCHEDULER" {
                assert_eq!(masked(&[(name, value)], &log, 1), expected);
            }
        }
    }

    #[test]
    fn a_whole_json_value_becomes_a_string() {
        for value in ["48151623", r#"{"key":"abc"}"#] {
            let event = |echo: &str| format!(r#"{{"type":"result","echo":{echo}}}"#);
            assert_eq!(masked(&[("KEY", value)], &event(value), 7), event(r#""[masked]""#));
        }
    }

    #[test]
    fn a_value_does_not_stay_for_its_length() {
        let line = |key: &str| format!("{key} {} unauthorized\n", "x".repeat(1982));
        assert_eq!(masked(&[("KEY", "abcd")], &line("abcd"), 4000), line("####"));
    }

    #[test]
    fn what_is_no_event_is_written_before_its_line_ends() {
        let mut masker = Masker::new(Literals::of_variables([("KEY", "abcd")].into_iter()), now());
        let mut output = Vec::new();
        masker.feed(b"abcd ... ab", false, &mut output);
        assert_eq!(output, b"[masked] ... ");
    }

    #[test]
    fn a_recorded_log_reads_the_same_with_every_word_of_it_for_a_value() {
        let is_wanted = |name: &str| has_any(name, &["limit", "40", "pass"]);
        let logs = ["claude-cli/logs", "agent-logs/codex", "agent-logs/opencode"]
            .into_iter()
            .flat_map(|folder| fs::read_dir(format!("{FIXTURES}/{folder}")).unwrap())
            .map(|entry| entry.unwrap().path())
            .filter(|path| is_wanted(&path.file_name().unwrap().to_string_lossy()));
        let read = |log: &str| {
            let it = classify(log.as_bytes(), &now()).unwrap();
            let ending =
                (it.outcome, it.verdict, it.resets_at, it.limit_type, it.is_session_corrupt);
            let spent = (it.cost_usd, it.tokens, it.turns, it.usage);
            (ending, spent, it.session_id, it.opening, it.worked, it.writer)
        };
        for path in logs {
            let log = fs::read_to_string(&path).unwrap();
            let words = BTreeSet::from_iter(log.split(|c: char| !c.is_ascii_alphanumeric()));
            let words = words.into_iter().filter(|word| word.len() <= 8);
            let variables = Vec::from_iter(words.map(|word| ("KEY", word)));
            assert_eq!(read(&masked(&variables, &log, 1 << 20)), read(&log), "{path:?}");
        }
    }
}
