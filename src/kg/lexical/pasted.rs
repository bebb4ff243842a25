//! Separates the lines that a person typed from the logs, traces and code that they pasted.

use std::borrow::Cow;

/// Line prefixes that indicate a program's output.
const OPENINGS: &[&str] = &[
    "$ ",
    "--> ",
    "+++ ",
    "--- a/",
    "--- FAIL",
    "@@ ",
    "diff --git",
    "File \"",
    "Traceback (",
    "Caused by:",
    "During handling of",
    "goroutine ",
    "panic: ",
    "thread '",
    "stack backtrace:",
    "npm ERR!",
    "npm WARN",
    "npm error",
    "npm warn",
    "error[",
    "error: ",
    "warning: ",
    "fatal: ",
    "= note:",
    "= help:",
    "Uncaught ",
    "Exception in thread",
    "E   ",
    "====",
    "____",
    "{\"",
    "[{",
];

const LEVELS: &[&str] =
    &["TRACE", "DEBUG", "INFO", "WARN", "WARNING", "ERROR", "FATAL", "FAIL", "FAILED", "PASSED"];

/// The placeholders that Claude Code shows for pasted content.
pub const PLACEHOLDERS: &[&str] = &["Pasted text #", "Image #", "...Truncated text #"];

/// Removes each `[…]` that starts with one of `placeholders`.
pub fn without<'a>(text: &'a str, placeholders: &[&str]) -> Cow<'a, str> {
    if !text.contains('[') {
        return Cow::Borrowed(text);
    }
    let pieces = text.split_inclusive(']').map(|piece| match piece.rsplit_once('[') {
        Some((typed, rest)) if placeholders.iter().any(|it| rest.starts_with(it)) => typed,
        _ => piece,
    });
    pieces.collect()
}

pub fn typed_lines(prompt: &str) -> impl Iterator<Item = &str> {
    let mut in_paste = false;
    prompt.split("```").step_by(2).flat_map(str::lines).filter_map(move |line| {
        in_paste = is_printed(line.trim()) || (in_paste && line.starts_with([' ', '\t']));
        let typed = (!in_paste).then(|| before_a_log(line))?;
        in_paste = typed.len() < line.len();
        Some(typed)
    })
}

fn is_printed(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or_default();
    let is_drawn =
        |c| matches!(c, '\u{2500}'..='\u{259f}' | '⎿' | '✓' | '✔' | '✗' | '✕' | '❯' | '➜');
    let is_exception = ["Error:", "Exception:", "Warning:"]
        .iter()
        .any(|ending| first.strip_suffix(ending).is_some_and(|name| !name.is_empty()));
    let is_frame = first == "at" && has_line_number(line.rsplit(' ').next().unwrap_or_default());
    let is_diagnostic = first.ends_with(':')
        && has_line_number(first)
        && [" error", " warning", " note"].iter().any(|it| line[first.len()..].starts_with(it));
    let is_excerpt = line.trim_start_matches(|c: char| " >".contains(c) || c.is_ascii_digit());
    OPENINGS.iter().any(|opening| line.starts_with(opening))
        || first.split([':', '[', ']']).any(|word| LEVELS.contains(&word))
        || line.starts_with(is_drawn)
        || is_exception
        || is_frame
        || is_diagnostic
        || is_excerpt.starts_with('|')
        || line.ends_with(" {")
        || line.ends_with(");")
}

/// `a.js:12`, or `a.ts(12,5)`.
fn has_line_number(word: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    word.contains(['.', '/']) && word.split([':', '(']).skip(1).any(|it| it.starts_with(is_digit))
}

/// The part of a line before a pasted log, which is recognised by a time such as `12:30:05`.
fn before_a_log(line: &str) -> &str {
    let is_time = |bytes: &[u8]| {
        let fits =
            |(byte, form): (&u8, &u8)| byte == form || (*form == b'0' && byte.is_ascii_digit());
        bytes.iter().zip(b"00:00:00").all(fits)
    };
    let mut starts = line.match_indices(':').filter_map(|(colon, _)| colon.checked_sub(2));
    let time = starts.find(|&start| line.as_bytes().get(start..start + 8).is_some_and(is_time));
    let Some(time) = time else { return line };
    let before = &line[..time];
    let word = before.split_whitespace().next_back().unwrap_or_default();
    let is_prose = ["at", "since", "after", "before", "to", "is", "from", "until"].contains(&word);
    if is_prose { line } else { before.trim_end_matches(|c| c != ' ') }
}
