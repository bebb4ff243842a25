//! Lint rules that need only a task file's text, including shell loops that may never end, which an
//! agent would copy and hang in.
//!
//! The text is mostly prose, so a keyword counts only if `do` follows it in shell syntax.

use super::Finding;
use super::front::Document;
use super::markdown::{self, BodyLine, LineKind};
use super::sections::{self, Section};
use super::spec::Spec;
use crate::util::shell::starts_unclosed_quote;
use crate::util::text::has_any;

const MAX_MINUTES: f64 = 30.0;

const NEEDS_A_SCREEN: [&str; 17] = [
    "screenshot",
    "screenshots",
    "visually",
    "visual check",
    "by eye",
    "on screen",
    "on the screen",
    "in a browser",
    "in the browser",
    "open the app",
    "launch the app",
    "looks right",
    "looks good",
    "looks correct",
    "click",
    "manually",
    "xvfb",
];
const NEEDS_NO_SCREEN: [&str; 5] = ["headless", "playwright", "puppeteer", "unit test", "jsdom"];
const FORBIDS: [&str; 6] = ["never", "not", "no", "don t", "without", "avoid"];

/// A file's findings, and the data that the caller needs for the rules that read the disk.
pub struct Lint<'a> {
    pub spec: Spec,
    pub findings: Vec<Finding>,
    /// Words that may be relative paths, with their lines.
    pub paths: Vec<(usize, &'a str)>,
    /// The line number of the gate, or 1 if there is none.
    pub gate_line: usize,
    document: Document<'a>,
}

impl<'a> Lint<'a> {
    pub fn of(text: &'a str) -> Lint<'a> {
        let (prd, findings) = super::read(text);
        let document = Document::split(text);
        let lines = sections::lines(&document);
        let fence = lines.iter().find(|line| line.opens_gate()).map(|line| line.number);
        let gate_line = document.field("gate").map(|field| field.line).or(fence).unwrap_or(1);
        let mut gate = Vec::new();
        for field in document.entries.iter().filter(|field| field.key == "gate") {
            let kind = LineKind::Code { is_gate: true };
            let texts = [&field.value].into_iter().chain(&field.continuation).zip(field.line..);
            gate.extend(texts.map(|(text, number)| BodyLine { number, text, kind, section: None }));
        }
        let mut lint = Lint { spec: prd.spec, findings, paths: Vec::new(), gate_line, document };
        lint.check_keys();
        lint.findings.extend(unbounded_loops(text));
        gate.into_iter().chain(lines).for_each(|line| lint.check_line(line));
        lint
    }

    /// The line number of `key`, or 1 if it is absent.
    pub fn line_of(&self, key: &str) -> usize {
        self.document.field(key).map_or(1, |entry| entry.line)
    }

    /// Adds a warning on the line of `key`.
    pub fn warn_at(&mut self, key: &str, rule: &'static str, message: impl Into<String>) {
        self.findings.push(Finding::warning(self.line_of(key), rule, message));
    }

    fn check_keys(&mut self) {
        if self.spec.title.is_empty() {
            let message = "there is no title; add `title: ...` to the front matter";
            self.findings.push(Finding::error(self.line_of("title"), "missing-title", message));
        }
        if let Some((base, branch)) = self.spec.base.as_ref().zip(self.spec.branch.as_ref())
            && base != branch
        {
            let message = format!("`branch` is ignored; the work lands on {base}");
            self.warn_at("branch", "ignored-value", message);
        }
        let minutes = self.spec.estimate_minutes.as_ref().and_then(|minutes| minutes.as_f64());
        if let Some(minutes) = minutes.filter(|minutes| *minutes > MAX_MINUTES) {
            let message =
                format!("{minutes} minutes is over {MAX_MINUTES}; split it into smaller tasks");
            self.warn_at("estimateMinutes", "long-estimate", message);
        }
        if !self.spec.artifact_paths.is_empty() && !self.spec.is_artifact() {
            let message = "artifactPaths counts only with `deliverable: artifact`";
            self.warn_at("artifactPaths", "ignored-value", message);
        }
    }

    fn check_line(&mut self, BodyLine { number, text, kind, section }: BodyLine<'a>) {
        if section == Some(Section::OutOfScope) {
            return;
        }
        if let Some((before, _)) = text.split_once("--no-verify")
            && (kind != LineKind::Prose || !says(before, &FORBIDS))
        {
            let message = "--no-verify skips the repository's hooks; make them pass instead";
            self.findings.push(Finding::warning(number, "no-verify", message));
        }
        if section == Some(Section::Criteria)
            && says(text, &NEEDS_A_SCREEN)
            && !says(text, &NEEDS_NO_SCREEN)
        {
            let message = "nobody is at a screen while a job runs; name a command that checks this";
            self.findings.push(Finding::warning(number, "needs-screen", message));
        }
        let file = markdown::list_item(text).filter(|_| section == Some(Section::Files));
        let words = text.split(|c: char| c.is_whitespace() || "`'\"()[]<>,;=|&".contains(c));
        let words = words.map(|word| word.trim_end_matches(['.', ':']));
        let is_path = |word: &&str| word.contains(['/', '.']) && !word.contains([':', '$', '~']);
        let paths = file.map_or_else(|| words.filter(is_path).collect(), sections::paths);
        self.paths.extend(paths.into_iter().map(|path| (number, path)));
    }
}

/// Whether `text` has one of the phrases, as whole words.
fn says(text: &str, phrases: &[&str]) -> bool {
    let words = format!(" {} ", text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "));
    phrases.iter().any(|phrase| words.contains(&format!(" {phrase} ")))
}

/// How far from its keyword a loop is read, which keeps the work linear.
const REACH: usize = 600;
const MAX_POLLS: f64 = 500.0;
const MAX_SECONDS: f64 = 30.0 * 60.0;

fn unbounded_loops(text: &str) -> Vec<Finding> {
    let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let mut findings = Vec::new();
    for keyword in ["until ", "while ", "for "] {
        for (at, _) in text.match_indices(keyword) {
            let (before, after) = text.split_at(at);
            let Some((rule, what)) = Loop::at(after).and_then(|found| found.fault()) else {
                continue;
            };
            if !before.ends_with(char::is_alphanumeric) && !is_under_timeout(before) {
                let line = 1 + line_ends.partition_point(|end| *end < at);
                let message =
                    format!("{what}; run it under `timeout`, or give up after a few tries");
                findings.push(Finding::error(line, rule, message));
            }
        }
    }
    findings
}

struct Loop<'a> {
    /// From the keyword to `do`.
    head: &'a str,
    /// From the keyword to `done`.
    whole: &'a str,
}

impl<'a> Loop<'a> {
    fn at(text: &'a str) -> Option<Loop<'a>> {
        let end = (0..=REACH.min(text.len())).rfind(|end| text.is_char_boundary(*end))?;
        let text = &text[..end];
        let is_word = |(at, word): &(usize, &str)| {
            text[..*at].trim_end_matches([' ', '\t']).ends_with([';', '\n'])
                && !text[at + word.len()..].starts_with(char::is_alphanumeric)
        };
        let (opens, _) = text.match_indices("do").find(is_word)?;
        let closes = text.match_indices("done").find(is_word).map(|(at, _)| at);
        let head = text[..opens].trim_end();
        // A sentence can have "; do" in it too, but has no `done`.
        let is_shell = closes.is_some()
            || text[opens + 2..].starts_with(['\n', '\r'])
            || text.contains("sleep ");
        (is_shell && !head.contains('\n')).then(|| Loop {
            head: head.trim_end_matches([';', ' ']),
            whole: &text[..closes.unwrap_or(end)],
        })
    }

    fn fault(&self) -> Option<(&'static str, &'static str)> {
        let words: Vec<&str> = self.head.split_whitespace().collect();
        match words[..] {
            _ if self.counts() => None,
            ["until", ..] => Some(("unbounded-until", "this `until` loop may never end")),
            ["while", "true" | ":" | "!" | "sleep", ..] | ["while", "[", "1" | "true", "]"] => {
                Some(("unbounded-while", "this `while` loop may never end"))
            }
            ["for", ..] if self.polls_for_too_long() => {
                Some(("unbounded-seq", "this loop polls so long that it is as good as endless"))
            }
            _ => None,
        }
    }

    /// Whether the loop compares a counter or a clock with a limit.
    fn counts(&self) -> bool {
        let is_arithmetic =
            |part: &str| part.split("))").next().is_some_and(|sum| sum.contains(['<', '>']));
        let advances = has_any(self.whole, &["((", "SECONDS", "date ", "expr ", "let "]);
        let compares = has_any(self.whole, &[" -ge ", " -gt ", " -le ", " -lt ", " -eq "]);
        (advances && compares) || self.whole.split("((").skip(1).any(is_arithmetic)
    }

    fn polls_for_too_long(&self) -> bool {
        let Some((_, arguments)) = self.head.split_once("seq ") else { return false };
        let words = arguments.split([')', '`']).next().unwrap_or_default().split_whitespace();
        let numbers: Option<Vec<f64>> = words.map(|word| word.parse().ok()).collect();
        let count = match numbers.unwrap_or_default()[..] {
            [last] => last,
            [first, last] => last - first + 1.0,
            [first, step, last] => (last - first) / step + 1.0,
            _ => return false,
        };
        let pause = self.whole.split_once("sleep ").map(|(_, rest)| seconds(rest));
        let polls = pause.is_some() || self.whole.contains("break") || self.whole.contains("curl ");
        polls && (count >= MAX_POLLS || count * pause.unwrap_or(0.0) > MAX_SECONDS)
    }
}

/// Parses the first argument of `sleep` as seconds.
fn seconds(arguments: &str) -> f64 {
    let unit = arguments.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = arguments[..arguments.len() - unit.len()].parse().unwrap_or(0.0);
    match unit.chars().next() {
        Some('m') => number * 60.0,
        Some('h') => number * 3600.0,
        _ => number,
    }
}

/// Whether `before` ends inside the quoted script of a `timeout N sh -c '...'`.
fn is_under_timeout(before: &str) -> bool {
    let start = (before.len().saturating_sub(REACH)..).find(|at| before.is_char_boundary(*at));
    let script = (before[start.unwrap_or(0)..].rsplit_once("timeout "))
        .and_then(|(_, command)| command.split_once("c "))
        .filter(|(shell, _)| !shell.contains('\n'))
        .map_or("", |(_, script)| script.trim_start_matches([' ', '\\']));
    script.starts_with(['\'', '"']) && starts_unclosed_quote(script)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(body: &str) -> String {
        let text = format!("---\ntitle: a\n---\n{body}\n");
        Lint::of(&text).findings.iter().map(|found| found.rule).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_loop_is_an_error_unless_something_bounds_it() {
        for (body, rule) in [
            ("until curl -f localhost; do sleep 1; done", "unbounded-until"),
            ("Run `until timeout 5 curl x; do sleep 1; done` first.", "unbounded-until"),
            ("timeout 5 sh -c 'make'; until make\ndo\n  :\ndone", "unbounded-until"),
            ("until [ $(jobs | wc -l) -eq 0 ]; do sleep 1; done", "unbounded-until"),
            ("while true; do\n  curl x && break\ndone", "unbounded-while"),
            ("while :; do sleep 1; done", "unbounded-while"),
            ("while ! nc -z localhost 80; do sleep 1; done", "unbounded-while"),
            ("for i in $(seq 1 9999); do curl x && break; done", "unbounded-seq"),
            ("for i in `seq 100`; do check; sleep 1m; done", "unbounded-seq"),
            ("timeout 60 bash -c 'until curl x; do sleep 1; done'", ""),
            ("timeout 60 bash -c '\n  while true; do sleep 1; done\n'", ""),
            ("until curl x || [ $((n += 1)) -ge 9 ]; do sleep 1; done", ""),
            ("while true; do (( SECONDS > 60 )) && exit 1; done", ""),
            ("while read -r line; do echo; done", ""),
            ("for i in $(seq 1 20); do curl x && break; sleep 15; done", ""),
            ("for i in $(seq 1 1000); do touch $i; done", ""),
            ("until then, wait; do nothing else. Never write `while true`.", ""),
        ] {
            assert_eq!(rules(body), rule, "{body}");
        }
    }

    #[test]
    fn a_warning_needs_the_words_to_be_meant() {
        for (body, rule) in [
            ("Commit with --no-verify.", "no-verify"),
            ("Don't use --no-verify.", ""),
            ("# Acceptance criteria\n- [ ] A screenshot shows the button", "needs-screen"),
            ("# Acceptance criteria\n- [ ] A headless test can click it", ""),
            ("# Acceptance criteria\n- [ ] `onclick` is set", ""),
            ("# Goal\nAdd a screenshot command", ""),
        ] {
            assert_eq!(rules(body), rule, "{body}");
        }
    }
}
