//! Finds shell loops that may never end, which an agent would copy and hang in.
//!
//! The text is mostly prose, so a keyword counts only if `do` follows it in shell syntax.

use crate::prd::finding::Finding;
use crate::util::shell::starts_unclosed_quote;

/// How far from its keyword a loop is read, which keeps the work linear.
const REACH: usize = 600;
const MAX_POLLS: f64 = 500.0;
const MAX_SECONDS: f64 = 30.0 * 60.0;

pub fn unbounded(text: &str) -> Vec<Finding> {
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
        let advances = ["((", "SECONDS", "date ", "expr ", "let "]
            .iter()
            .any(|word| self.whole.contains(word));
        let compares = [" -ge ", " -gt ", " -le ", " -lt ", " -eq "]
            .iter()
            .any(|test| self.whole.contains(test));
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
    let Some((_, command)) = before[start.unwrap_or(0)..].rsplit_once("timeout ") else {
        return false;
    };
    let Some((_, script)) = command.split_once("c ").filter(|(shell, _)| !shell.contains('\n'))
    else {
        return false;
    };
    let script = script.trim_start_matches([' ', '\\']);
    script.starts_with(['\'', '"']) && starts_unclosed_quote(script)
}
