//! Groups lines into complete commands, dropping blank lines, comments and shell prompts.

use super::lexer::{Lexer, Token};

const PROMPTS: [char; 4] = ['$', '%', '❯', '➜'];

pub struct Command {
    pub text: String,
    pub tokens: Vec<Token>,
    pub typographic: Option<char>,
    pub has_long_block: bool,
    /// Whether the command's last line ends with a backslash.
    pub is_cut_short: bool,
    pub has_prompt: bool,
    /// Whether the command starts in the same entry in which the previous command ends.
    pub shares_entry: bool,
}

/// Splits a gate's entries into commands. An entry may hold several lines, and a command may span
/// entries.
pub fn commands(entries: &[impl AsRef<str>]) -> Vec<Command> {
    let numbered = entries.iter().enumerate();
    let lines = numbered.flat_map(|(entry, text)| {
        text.as_ref().split('\n').map(move |line| (entry, line.trim_end_matches('\r')))
    });
    let lines: Vec<(usize, &str)> = lines.collect();
    let mut commands = Vec::new();
    let mut rest = &lines[..];
    let mut last_entry = None;
    let mut are_joined = true;
    while let Some(start) = rest.iter().position(|(_, line)| !is_blank(line)) {
        rest = &rest[start..];
        let entry = rest[0].0;
        let reach = if are_joined { rest.len() } else { rest.partition_point(|l| l.0 == entry) };
        let read = read_command(&rest[..reach]);
        if are_joined && !read.is_complete {
            // The command never ends, but the lexer may be wrong. Stop joining entries, and let
            // bash judge each.
            are_joined = false;
            continue;
        }
        commands.push(Command { shares_entry: last_entry == Some(entry), ..read.command });
        last_entry = Some(rest[read.lines - 1].0);
        rest = &rest[read.lines..];
    }
    commands
}

struct ParsedCommand {
    command: Command,
    lines: usize,
    is_complete: bool,
}

/// The command that the first of `lines` starts.
fn read_command(lines: &[(usize, &str)]) -> ParsedCommand {
    let first = lines[0].1;
    let indent = &first[..first.len() - first.trim_start().len()];
    let has_prompt = without_prompt(first).len() < first.trim_start().len();
    let mut lexer = Lexer::default();
    lexer.feed(without_prompt(first));
    let mut taken = 1;
    while let Some((_, line)) =
        lines.get(taken).filter(|_| !lexer.is_complete() && !lexer.has_stray_apostrophe)
    {
        let line = line.strip_prefix(indent).unwrap_or(line);
        match line.trim_start().strip_prefix("> ") {
            Some(rest) if has_prompt => lexer.feed(rest),
            _ if lexer.is_in_text() => lexer.feed(line),
            _ if is_blank(line) => {}
            _ if has_prompt => lexer.feed(without_prompt(line)),
            _ => lexer.feed(line),
        }
        taken += 1;
    }
    let is_complete = lexer.is_complete();
    let command = Command {
        text: if lexer.is_continued { lexer.text + "\\" } else { lexer.text.trim_end().into() },
        tokens: lexer.tokens,
        typographic: lexer.typographic,
        has_long_block: lexer.has_long_block,
        is_cut_short: lexer.is_continued,
        has_prompt,
        shares_entry: false,
    };
    ParsedCommand { command, lines: taken, is_complete }
}

fn is_blank(line: &str) -> bool {
    let line = without_prompt(line);
    line.is_empty() || line.starts_with('#')
}

fn without_prompt(line: &str) -> &str {
    let mut line = line.trim_start();
    let is_gap = |rest: &&str| rest.chars().next().is_none_or(char::is_whitespace);
    while let Some(rest) = line.strip_prefix(PROMPTS).filter(is_gap) {
        line = rest.trim_start();
    }
    line
}
