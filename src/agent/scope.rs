//! A Claude Code hook that restricts shell commands to a persona's scope, such as `Bash(git:*)`.
//!
//! A hook is needed because permission flags can only add to what the user's settings allow, which
//! may be everything. The hook's command line is `sm-sandbox --scope PATTERN...`.

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use crate::sandbox::entry;
use crate::util::shell::{Piece, Quote, next_piece};
use crate::util::text::shell_word;

const FLAG: &str = "--scope";

/// The redirections that are allowed, because they write no file.
const HARMLESS: [&str; 4] = ["2>&1", "2>/dev/null", ">/dev/null", "> /dev/null"];

pub(super) fn hook(patterns: &[&str]) -> Result<Value> {
    let tool = entry::tool()?;
    let tool = tool.to_string_lossy();
    let words = [&*tool, FLAG].into_iter().chain(patterns.iter().copied()).map(shell_word);
    let command = words.collect::<Vec<_>>().join(" ");
    Ok(json!({"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}))
}

/// Runs the hook on the tool call on stdin. Returns `None` if this process was not started as the
/// hook.
pub fn main() -> Option<ExitCode> {
    env::args_os().nth(1).filter(|flag| flag == FLAG)?;
    let patterns: Vec<_> =
        env::args_os().skip(2).map(|it| it.to_string_lossy().into_owned()).collect();
    let call: Value = serde_json::from_reader(io::stdin().lock()).unwrap_or_default();
    if call["tool_input"]["command"].as_str().is_some_and(|script| allows(&patterns, script)) {
        return Some(ExitCode::SUCCESS);
    }
    let allowed = patterns.join(", ");
    let why = format!("Your persona may run only {allowed}, with no substitution or redirection.");
    let _ = writeln!(io::stderr(), "{why}");
    // Claude Code blocks the call only for exit status 2.
    Some(ExitCode::from(2))
}

fn allows(patterns: &[String], script: &str) -> bool {
    let is_allowed = |command: &str| {
        command.is_empty()
            || command.starts_with("cd ")
            || patterns.iter().any(|it| matches(it, command))
    };
    commands(script).is_some_and(|commands| commands.into_iter().map(str::trim).all(is_allowed))
}

/// `git:*` and `git *` both mean `git` with any arguments, or none.
fn matches(pattern: &str, command: &str) -> bool {
    let pattern =
        pattern.strip_suffix(":*").map_or(pattern.to_owned(), |start| format!("{start} *"));
    let parts: Vec<_> = pattern.split('*').map(regex_lite::escape).collect();
    let whole = regex_lite::Regex::new(&format!("(?s)^{}$", parts.join(".*")));
    pattern.strip_suffix(" *") == Some(command) || whole.is_ok_and(|whole| whole.is_match(command))
}

/// Splits a script into simple commands. Returns `None` if the script could run or write anything
/// that those commands don't show.
fn commands(script: &str) -> Option<Vec<&str>> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut quote = None;
    let mut at = 0;
    while at < script.len() {
        let rest = &script[at..];
        let ends_a_word = |end: &str| end.is_empty() || end.starts_with([' ', '\n', ';', '&', '|']);
        let harmless = HARMLESS.iter().find(|it| rest.strip_prefix(**it).is_some_and(ends_a_word));
        let (piece, mut text) = next_piece(quote, rest);
        match (piece, quote, text) {
            (Piece::Open(plain @ (Quote::Single | Quote::Double)), ..) => quote = Some(plain),
            (Piece::Close, ..) => quote = None,
            (Piece::Open(_) | Piece::Substitution, ..) => return None,
            (_, Some(Quote::Single), _) => {}
            // `$[` is arithmetic, and a line continuation after `$` could hide a substitution.
            (_, _, "$") if rest[1..].starts_with(['[', '\'', '\\']) => return None,
            (_, Some(_), _) => {}
            _ if harmless.is_some() => text = harmless?,
            // `#` is refused because a quote in a comment opens nothing.
            (_, _, "<" | ">" | "(" | ")" | "#") => return None,
            (_, _, ";" | "&" | "|" | "\n") => {
                found.push(&script[start..at]);
                start = at + 1;
            }
            _ => {}
        }
        at += text.len();
    }
    found.push(&script[start..]);
    quote.is_none().then_some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_of_a_script_must_be_in_scope() {
        let patterns = ["git:*", "npm run test*", "make"].map(String::from);
        for (script, is_allowed) in [
            ("git", true),
            ("cd src && git status 2>&1; make\nnpm run test:unit >/dev/null", true),
            ("git commit -m 'a; b > $(c)' -m \"é \\\" && d #1\"", true),
            ("gitk", false),
            ("make install", false),
            ("git status && touch a", false),
            ("git log | sh", false),
            ("git log & touch a", false),
            ("git log >a", false),
            ("git log >/dev/null-a", false),
            ("git log \"$(touch a)\"", false),
            ("git log `touch a`", false),
            ("git log # '\ntouch a # '", false),
            ("git log 'a", false),
            ("git log \"$\\\n(touch a)\"", false),
            ("git log $'\\'' ; touch a '", false),
            ("git log ${a:=b} $[1]", false),
            ("git log \\ \ntouch a", false),
            ("GIT_PAGER=sh git log", false),
        ] {
            assert_eq!(allows(&patterns, script), is_allowed, "{script}");
        }
    }
}
