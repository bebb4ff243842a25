//! Values in front matter, which resembles YAML but is simpler: scalars, lists of names, and a
//! gate's commands.
//!
//! A value is the rest of its line, without one pair of enclosing quotes. Values are written so
//! that they read back unchanged by that rule and, where possible, by a YAML parser too.

use itertools::Itertools;
use serde_json::Value;

use super::front::Field;
use crate::util::text::clip;

/// Whether a value is a block indicator such as `|` or `>-`, so that the text is on the lines
/// below.
pub fn is_block(value: &str) -> bool {
    let rest = uncommented(value).strip_prefix(['|', '>']);
    rest.is_some_and(|rest| rest.chars().all(|c| "+-".contains(c) || c.is_ascii_digit()))
}

/// Strips a trailing comment from a value that can't contain `#`.
pub fn uncommented(value: &str) -> &str {
    let starts_word = |at: &usize| *at == 0 || value[..*at].ends_with(char::is_whitespace);
    let comment = value.match_indices('#').map(|(at, _)| at).find(starts_word);
    value[..comment.unwrap_or(value.len())].trim()
}

/// The text of an entry that has `value` on its own line and `continuation` below.
pub fn text(value: &str, continuation: &[&str]) -> String {
    let first = if is_block(value) && !continuation.is_empty() { "" } else { value };
    unquoted([first].iter().chain(continuation).join(" ").trim()).to_owned()
}

/// Strips one pair of enclosing quotes. `"Save" and "Load"` has no such pair, as its first quote
/// closes early.
pub fn unquoted(value: &str) -> &str {
    let enclosed = |quote: char| {
        let inner = value.strip_prefix(quote)?.strip_suffix(quote)?;
        let closes_early = inner.split_once(quote).is_some_and(|(before, after)| {
            before.ends_with(|c: char| !c.is_whitespace() && !"\\=(".contains(c))
                && after.starts_with(|c: char| !c.is_alphanumeric() && c != quote)
                && after.contains(quote)
        });
        (!closes_early).then_some(inner)
    };
    enclosed('"').or_else(|| enclosed('\'')).unwrap_or(value)
}

/// Whether YAML reads `text`, unquoted, as that same string.
fn is_plain(text: &str) -> bool {
    let words = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_numeric = |c: char| c.is_ascii_hexdigit() || "+-_.:xoTZ ".contains(c);
    let is_syntax = text.ends_with([':', ' '])
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(char::is_control);
    let is_typed = words.iter().any(|word| text.eq_ignore_ascii_case(word))
        || (text.starts_with(|c: char| c.is_ascii_digit()) && text.chars().all(is_numeric));
    text.starts_with(|c: char| c.is_alphanumeric() || c == '/') && !is_syntax && !is_typed
}

/// One line of text, written as a value.
pub fn write_text(text: &str) -> String {
    let single = format!("'{text}'");
    let double = format!("\"{text}\"");
    if is_plain(text) {
        text.to_owned()
    } else if !text.contains(['"', '\\']) {
        double
    } else if !text.contains('\'') {
        single
    } else {
        [single, double].into_iter().find(|form| unquoted(form) == text).unwrap_or(text.to_owned())
    }
}

/// A spec's field, as it is written after its key.
pub fn write(value: &Value) -> String {
    let item = |item: &Value| match item.as_str() {
        Some(text) if is_plain(text) && !text.contains(|c| ",[]{}()\"'\\".contains(c)) => {
            text.into()
        }
        _ => item.to_string(),
    };
    match value {
        Value::String(text) => write_text(text),
        Value::Array(items) => format!("[{}]", items.iter().map(item).join(", ")),
        other => other.to_string(),
    }
}

/// The kind of items in a list, which decides which commas separate them.
#[derive(Clone, Copy, PartialEq)]
pub enum ListKind {
    Names,
    /// A comma separates commands only before a space, and outside quotes and brackets.
    Commands,
}

/// Reads `[a, b]`, `a, b`, or a block of `- a` lines.
pub fn read_list(
    value: &str,
    continuation: &[&str],
    items: ListKind,
) -> Result<Vec<String>, String> {
    if is_block(value) && value.starts_with('|') {
        return Ok(continuation.iter().map(|line| (*line).to_owned()).collect());
    }
    let is_folded = is_block(value);
    let value = if is_folded || value.starts_with('#') { "" } else { value };
    let lines = &[&[value], continuation].concat()[usize::from(value.is_empty())..];
    let parts: Vec<String> = if lines.iter().all(is_item) {
        lines.iter().map(|line| item(scan(&line[1..], items).text)).collect()
    } else if lines.iter().any(is_item) {
        return Err("write it on one line as [a, b], or as one `- item` a line".into());
    } else {
        inline(&joined(lines, items, is_folded)?, items)?
    };
    Ok(parts.into_iter().filter(|part| !part.is_empty()).collect())
}

fn is_item(line: &&str) -> bool {
    line.strip_prefix('-').is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
}

/// Reads a gate's value: a list, or one command on each line.
pub fn read_commands(field: &Field) -> Result<Vec<String>, String> {
    let Field { value, continuation, below, .. } = field;
    let is_literal = is_block(value) && value.starts_with('|');
    let is_list = |line: &&str| is_item(line) || line.ends_with(',') || continues_a_command(line);
    let opens_list = |line: &&str| {
        line.starts_with(['"', '\'']) || (line.starts_with('[') && !line.starts_with("[ "))
    };
    let after_ends =
        continuation.windows(2).filter(|pair| !pair[0].ends_with('\\')).map(|pair| &pair[1]);
    let mut starts = continuation.first().into_iter().chain(after_ends);
    let is_lines = uncommented(value).is_empty()
        && continuation.len() > 1
        && !continuation.first().is_some_and(opens_list)
        && !starts.any(is_list);
    if is_literal || is_lines {
        return Ok(below.lines().map(String::from).collect());
    }
    let commands = read_list(value, continuation, ListKind::Commands)?;
    match commands.iter().find(|command| command.starts_with('#')) {
        Some(remark) => Err(format!("`{}` is not a whole command", clip(remark, 60))),
        None => Ok(commands),
    }
}

/// Whether a line starts with something that can't start a command, such as a flag or a pipe.
fn continues_a_command(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or_default();
    let is_folder = first.ends_with('/') && !first.contains('=');
    is_folder || line.starts_with(['-', '&', '|'])
}

/// Whether a command stops inside its own quotes or brackets, as `pytest -k "a or` does.
fn is_inside_a_word(start: &str) -> bool {
    !start.starts_with(['"', '\'', '[']) && scan(start, ListKind::Commands).is_open
}

/// Joins a multi-line list into one line.
fn joined(lines: &[&str], items: ListKind, is_folded: bool) -> Result<String, String> {
    let mut whole = String::new();
    for line in lines.iter().map(|line| scan(line, items).text).filter(|line| !line.is_empty()) {
        let is_parted =
            whole.is_empty() || whole.ends_with([',', '[']) || line.starts_with([',', ']']);
        match items {
            _ if is_parted || is_folded => {}
            ListKind::Names => whole.push(','),
            ListKind::Commands if whole.ends_with('\\') => drop(whole.pop()),
            ListKind::Commands if whole.ends_with(['&', '|']) || continues_a_command(line) => {}
            ListKind::Commands if is_inside_a_word(&whole) => {}
            ListKind::Commands => {
                let doubt = "may be a command or the rest of one; write one `- command` a line";
                return Err(format!("`{}` {doubt}", clip(line, 60)));
            }
        }
        whole.extend([if whole.is_empty() { "" } else { " " }, line]);
    }
    Ok(whole)
}

/// Refuses `dependsOn: #1` and `a, #b`, where the comment was probably meant as a name.
pub fn check_no_name_is_a_comment(value: &str, continuation: &[&str]) -> Result<(), String> {
    for line in [value].iter().chain(continuation) {
        let before = scan(line, ListKind::Names).text;
        let comment = line[before.len()..].trim_start();
        let lacks_a_name = before == "-"
            || before.ends_with(',')
            || (before.is_empty() && continuation.is_empty());
        let is_word =
            comment.strip_prefix('#').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        let is_closed = before.ends_with(']') && before != "[]";
        if (is_numbered_comment(comment) && !is_closed) || (is_word && lacks_a_name) {
            return Err(taken_for_a_comment(comment));
        }
    }
    Ok(())
}

pub fn is_numbered_comment(text: &str) -> bool {
    text.strip_prefix('#').is_some_and(|rest| rest.starts_with(char::is_numeric))
}

pub fn taken_for_a_comment(text: &str) -> String {
    let text = clip(text, 60);
    format!("`{text}` reads as a comment; drop the `#`, or put a space after it if it is one")
}

fn inline(line: &str, items: ListKind) -> Result<Vec<String>, String> {
    // A whole list of names may be quoted. Quotes around a command protect its commas, so those
    // stay.
    let inner = unquoted(line);
    let line = if items == ListKind::Names && !inner.contains(['"', '\'']) { inner } else { line };
    let inner = match line.strip_prefix('[') {
        // `[ -f x ]` is the shell's test, and no command starts with a dash.
        Some(rest) if items == ListKind::Commands && rest.trim().starts_with(['-', '[', '!']) => {
            return Err("put a command that starts with `[` on a `- ` line of its own".into());
        }
        Some(rest) => {
            rest.strip_suffix(']').ok_or("the list opens with `[` but doesn't end with `]`")?
        }
        None => line,
    };
    let Scan { commas, is_open, .. } = scan(inner, items);
    if is_open {
        return Err("a quote or a bracket is never closed".into());
    }
    let starts = [0].into_iter().chain(commas.iter().map(|at| at + 1));
    let ends = commas.iter().copied().chain([inner.len()]);
    Ok(starts.zip(ends).map(|(start, end)| item(&inner[start..end])).collect())
}

struct Scan<'a> {
    /// The text before any comment.
    text: &'a str,
    /// The offsets of the commas that separate items.
    commas: Vec<usize>,
    is_open: bool,
}

fn scan(line: &str, items: ListKind) -> Scan<'_> {
    let mut commas = Vec::new();
    let mut quote = None;
    let mut depth = 0usize;
    let mut previous = ' ';
    let mut end = line.len();
    let mut chars = line.char_indices();
    while let Some((at, c)) = chars.next() {
        let starts_word = previous.is_whitespace() || "[,'".contains(previous);
        match (c, quote) {
            ('\\', Some('"')) => drop(chars.next()),
            ('\\', None) if items == ListKind::Commands => drop(chars.next()),
            (_, Some(open)) if c == open => quote = None,
            (_, Some(_)) => {}
            ('"' | '\'', _) if starts_word || items == ListKind::Commands => quote = Some(c),
            ('#', _) if previous.is_whitespace() => {
                end = at;
                break;
            }
            ('(' | '{', _) => depth += 1,
            (')' | '}', _) => depth = depth.saturating_sub(1),
            (',', _) if depth == 0 => {
                let rest = &line[at + 1..];
                let is_gap = rest.chars().next().is_none_or(char::is_whitespace);
                let parts_quotes = "\"'".contains(previous) && rest.starts_with(['"', '\'']);
                if items == ListKind::Names || is_gap || parts_quotes {
                    commas.push(at);
                }
            }
            _ => {}
        }
        previous = c;
    }
    Scan { text: line[..end].trim(), commas, is_open: quote.is_some() || depth > 0 }
}

/// Unquotes one item. YAML's escapes apply, so that a command can hold both kinds of quote.
fn item(text: &str) -> String {
    let text = text.trim();
    let inner = unquoted(text);
    let plain = match text.chars().next() {
        _ if inner == text => None,
        Some('"') => serde_json::from_str(text).ok(),
        _ => Some(inner.replace("''", "'")),
    };
    plain.as_deref().unwrap_or(inner).trim().to_owned()
}
