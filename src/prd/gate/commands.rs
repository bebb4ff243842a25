//! Groups lines into complete commands, dropping blank lines, comments and shell prompts, and finds
//! mistakes in them without running bash.

use super::lexer::{Command, Lexer};
use super::scripts::{MAX_BYTES, TOO_LONG};
use crate::job::Gate;
use crate::util::text::{clip, one_line, printable};

const PROMPTS: [char; 4] = ['$', '%', '❯', '➜'];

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
        let (command, taken, is_complete) = read_command(&rest[..reach]);
        if are_joined && !is_complete {
            // The command never ends, but the lexer may be wrong. Stop joining entries, and let
            // bash judge each.
            are_joined = false;
            continue;
        }
        commands.push(Command { shares_entry: last_entry == Some(entry), ..command });
        last_entry = Some(rest[taken - 1].0);
        rest = &rest[taken..];
    }
    commands
}

/// Reads the command that starts on the first of `lines`. Also returns how many lines it took, and
/// whether it is complete.
fn read_command(lines: &[(usize, &str)]) -> (Command, usize, bool) {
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
    let mut command = Command { has_prompt, ..lexer.command };
    command.text =
        if command.is_cut_short { command.text + "\\" } else { command.text.trim_end().into() };
    (command, taken, is_complete)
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

const MAX_COMMANDS: usize = 1000;

/// Bash's reserved words.
const RESERVED: &str =
    "case coproc do done elif else esac fi for function if in select then time until while";

/// Builds a task's gate from its lines.
pub fn gate_of(lines: &[impl AsRef<str>]) -> Result<Option<Gate>, String> {
    let commands = commands(lines);
    for command in &commands {
        if command.is_cut_short {
            return Err(format!("the gate {} is not a whole command", quoted(command)));
        }
        // A control character could hide part of the gate from someone who reviews the draft.
        if has_a_control_character(command) {
            return Err(format!("the gate {} holds a control character", quoted(command)));
        }
    }
    let has_prompts = commands.iter().any(|command| command.has_prompt);
    if let Some(bare) = commands.iter().find(|command| has_prompts && !command.has_prompt) {
        let what = "has no prompt as other lines have, so it may be their output";
        return Err(format!("the gate {} {what}; write only commands, with no `$`", quoted(bare)));
    }
    match &commands[..] {
        [] => Ok(None),
        [only] if is_none(only) => Ok(Some(Gate::None)),
        _ if commands.iter().any(is_none) => Err("the gate has both `none` and commands".into()),
        _ => Ok(Some(Gate::Commands(commands.into_iter().map(|command| command.text).collect()))),
    }
}

/// Describes a likely mistake in these lines that bash would accept, such as a pasted prompt or
/// bullet.
pub fn slip(lines: &[String]) -> Option<String> {
    let commands = commands(lines);
    let Some(first) = commands.first() else {
        return (!lines.is_empty()).then(|| "it has no command".into());
    };
    if has_a_joined_prompt(first) {
        let what = "starts with a prompt, which reads as a variable; remove the `$`";
        Some(format!("{} {what}", quoted(first)))
    } else if commands.len() > MAX_COMMANDS {
        Some(format!("it is over the limit of {MAX_COMMANDS} commands; put them in a script"))
    } else {
        commands.iter().find_map(|it| Some(format!("{} {}", quoted(it), mistake_in(it)?)))
    }
}

/// Detects a prompt with no space, as in `$make`, which would run nothing and pass. Only the first
/// command is checked, because a later one may use a variable that the gate set.
fn has_a_joined_prompt(first: &Command) -> bool {
    let word = first.text.split_whitespace().next().unwrap_or_default();
    let is_program = |name: &str| name.starts_with("./") || name.chars().all(char::is_lowercase);
    word.strip_prefix('$').is_some_and(is_program)
}

/// Tells the redirection `> out.log` from the pasted prompt `> make`.
fn names_a_log(word: &str) -> bool {
    word == "/dev/null" || [".log", ".out", ".txt"].iter().any(|end| word.ends_with(end))
}

fn mistake_in(command: &Command) -> Option<String> {
    let text = &command.text;
    let first = text.split_whitespace().next().unwrap_or_default();
    let is_number = |word: &str| word.parse::<u32>().is_ok();
    let is_bullet = ["-", "*", "+", "•"].contains(&first)
        || first.strip_suffix(['.', ')']).is_some_and(is_number);
    let in_backticks = text.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    let fault = match command.typographic {
        _ if text.len() > MAX_BYTES => TOO_LONG,
        _ if has_a_control_character(command) => "holds a control character",
        _ if command.is_cut_short => "is not a whole command",
        _ if is_none(command) => "is no command; only a task can say `gate: none`",
        _ if is_bullet => "starts as a list's item does; write the command alone",
        _ if first.len() > 1 && first.ends_with(':') && !first.contains('=') => {
            "starts with a label; write the command alone"
        }
        _ if first == ">" && !text.split_whitespace().nth(1).is_some_and(names_a_log) => {
            "would empty a file; remove the `>`, or write `: >FILE` if that is meant"
        }
        _ if in_backticks.is_some_and(|inner| !inner.contains('`')) => {
            "is in backticks, so its output would be run; remove them"
        }
        Some(c) => {
            &format!("holds {c} (U+{:04X}); type it again in plain ASCII, or quote it", c as u32)
        }
        None => return None,
    };
    Some(fault.into())
}

/// The commands that need a syntax check by bash: all except those made of plain words.
pub fn doubtful(lines: &[String]) -> impl Iterator<Item = String> {
    let is_plain = |text: &String| {
        text.chars().all(|c| c.is_alphanumeric() || " -_./:,@+=*~".contains(c))
            && !RESERVED.split(' ').any(|word| text.split(' ').next() == Some(word))
    };
    commands(lines).into_iter().map(|command| command.text).filter(move |text| !is_plain(text))
}

fn is_none(command: &Command) -> bool {
    command.text.eq_ignore_ascii_case("none")
}

fn has_a_control_character(command: &Command) -> bool {
    printable(&command.text) != command.text
}

fn quoted(command: &Command) -> String {
    format!("`{}`", one_line(&clip(&command.text, 60)))
}
