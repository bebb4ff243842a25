//! `sm`, the front door. It only finds a tool and becomes it, so it links none of them.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Error, Result};
use itertools::Itertools;

use super::{TOOLS, complete};
use crate::util::error::{misuse, refusal};
use crate::util::paths::own_directory;
use crate::util::stream;
use crate::util::text::{nearest, shell_word};

struct Verb {
    name: &'static str,
    /// The tool, and its first argument if any.
    runs: &'static str,
    /// What `sm help` shows after the name.
    takes: &'static str,
    does: &'static str,
}

const fn verb(
    name: &'static str,
    takes: &'static str,
    runs: &'static str,
    does: &'static str,
) -> Verb {
    Verb { name, runs, takes, does }
}

/// The everyday verbs, under the headings of `sm help`, which must fit in 23 lines of 80 columns.
const VERBS: &[(&str, &[Verb])] = &[
    (
        "Evening",
        &[
            verb("init", "", "sm-setup init", "Set up this project's gate, and the scheduler"),
            verb("add", "TITLE", "sm-prd-create", "Queue a task"),
            verb("import", "FILE", "sm-prd-import", "Read a plan's tasks; `| sm add` queues them"),
            verb("plan", "GOAL", "sm-plan", "Have an agent split a goal into such tasks"),
            verb("tonight", "", "sm-status tonight", "Say what will run, and what would stop it"),
            verb("drain", "", "sm-tick --drain", "Run the queue now, until nothing can start"),
        ],
    ),
    (
        "Morning",
        &[
            verb("status", "", "sm-status", "See what needs you, runs, waits and landed"),
            verb("review", "", "sm-review", "Go through those jobs, with one key for each"),
            verb("show", "JOB", "sm-status show", "Read a job's report"),
            verb("diff", "JOB", "sm-status diff", "Read what it changed"),
            verb("log", "JOB", "sm-status log", "Read what its agents said and did"),
        ],
    ),
    (
        "Steering",
        &[
            verb("accept", "JOB", "sm-queue accept", "Gate and land work that waits for you"),
            verb("retry", "JOB", "sm-queue reset", "Have a job try again"),
            verb("answer", "JOB TEXT", "sm-queue answer", "Answer its question"),
            verb(
                "tell",
                "JOB TEXT",
                "sm-queue tell",
                "Correct a job, or follow up on one that landed",
            ),
            verb("cancel", "JOB", "sm-queue cancel", "Give it up"),
            verb("revert", "JOB", "sm-queue revert", "Take back what it landed"),
            verb("pause", "[JOB]", "sm-queue pause", "Start no more jobs"),
            verb("resume", "[JOB]", "sm-queue resume", "End a pause, or try a held queue again"),
        ],
    ),
    (
        "Upkeep",
        &[
            verb("stats", "", "sm-stats", "See what each model cost and landed"),
            verb("doctor", "", "sm-setup doctor", "Look for what would stop a job"),
        ],
    ),
];

/// Words that people try, each with the command that they mean.
const SYNONYMS: &[(&str, &str)] = &[
    ("adopt", "queue adopt"),
    ("approve", "accept"),
    ("archive", "queue archive"),
    ("create", "add"),
    ("edit", "queue edit"),
    ("first", "queue first"),
    ("history", "queue history"),
    ("investigate", "queue investigate"),
    ("list", "queue list"),
    ("ls", "queue list"),
    ("merge", "accept"),
    ("new", "add"),
    ("read", "queue read"),
    ("reply", "answer"),
    ("reset", "retry"),
    ("start", "queue start"),
    ("stop", "cancel"),
    ("take", "queue take"),
    ("trust", "setup trust"),
    ("undo", "revert"),
    ("wait", "queue wait"),
];

/// What `--help` adds to `sm help`. A test runs the examples.
const MORE_HELP: &str = "
Examples:
  # Queue a task, and run it now
  sm add \"Add JSON export\" --gate 'cargo test' && sm drain
  # What happened in this project?
  sm --cwd .
  # Any program called sm-NAME is a command too
  sm queue list

Exit status:
  0  The tool that it ran has succeeded
  1  That tool has refused or failed
  2  Bad usage
";

fn verbs() -> impl Iterator<Item = &'static Verb> {
    VERBS.iter().flat_map(|(_, verbs)| *verbs)
}

/// The names that our own tools have after `sm`.
fn tool_names() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().filter_map(|tool| tool.strip_prefix("sm-"))
}

pub fn run() -> Result<()> {
    let words = Vec::from_iter(env::args_os().skip(1));
    let first = words.first().map(|word| word.to_string_lossy());
    match (first.as_deref(), words.get(1..).unwrap_or_default()) {
        (Some("help" | "-h"), []) => stream::print_text(help()),
        (Some("--help"), _) => stream::print_text(help() + MORE_HELP),
        (Some("-V" | "--version"), _) => {
            stream::print_text(concat!("sm ", env!("CARGO_PKG_VERSION"), "\n"))
        }
        (Some("help" | "-h"), [name, rest @ ..]) if name != "help" => {
            exec(tool_for(&name.to_string_lossy(), &[])?.args(rest).arg("--help"))
        }
        (Some("help" | "-h"), _) => stream::print_text(help()),
        (Some(complete::FLAG), typed) => offer(typed),
        (Some(name), rest) if !name.starts_with('-') => exec(tool_for(name, &[])?.args(rest)),
        _ => exec(tool_for("status", &[])?.args(&words)),
    }
}

fn help() -> String {
    let mut text =
        "Usage: sm [COMMAND]   Runs coding tasks overnight. Alone, it shows the status.\n"
            .to_owned();
    for (heading, verbs) in VERBS {
        for (number, Verb { name, takes, does, .. }) in verbs.iter().enumerate() {
            let heading = if number == 0 { heading } else { "" };
            text += &format!("{heading:<10}{:<17}{does}\n", format!("{name} {takes}"));
        }
    }
    text + "`sm help COMMAND` says more. `sm NAME` runs sm-NAME; `man sm` lists the tools.\n"
}

/// The command for a verb or a tool's name. The `leading` arguments go before the verb's own.
fn tool_for(name: &str, leading: &[&str]) -> Result<Command> {
    let verb = verbs().find(|verb| verb.name == name);
    let runs = verb.map_or_else(|| format!("sm-{name}"), |verb| verb.runs.to_owned());
    let (tool, argument) = verb.and(runs.split_once(' ')).unzip();
    let tool = tool.unwrap_or(&runs);
    let program = locate(tool).ok_or_else(|| match TOOLS.contains(&tool) {
        true => refusal(format!("{tool} is not installed"), "install all of sm-tools again"),
        false => unknown(name),
    })?;
    let mut command = Command::new(program);
    command.args(leading).args(argument);
    Ok(command)
}

/// A tool beside this program is of the same release, so it comes before one on PATH.
fn locate(tool: &str) -> Option<PathBuf> {
    if tool.contains('/') {
        return None;
    }
    let beside = own_directory().ok().and_then(|directory| which::which(directory.join(tool)).ok());
    beside.or_else(|| which::which_global(tool).ok())
}

fn unknown(name: &str) -> Error {
    let synonym = SYNONYMS.iter().find(|(word, _)| *word == name).map(|(_, meant)| *meant);
    let known = verbs().map(|verb| verb.name).chain(tool_names());
    let guess = synonym.or_else(|| nearest(name, known).first().copied());
    let guess = guess.map(|meant| format!("did you mean `sm {meant}`? ")).unwrap_or_default();
    let what = format!("there is no `sm {}`", shell_word(name));
    misuse(what, format!("{guess}`sm help` lists the commands"))
}

fn exec(command: &mut Command) -> Result<()> {
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// Completes the last of the `typed` words.
fn offer(typed: &[OsString]) -> Result<()> {
    let words = typed.iter().map(|word| word.to_str().unwrap_or_default()).collect_vec();
    let is_ours =
        |name: &str| verbs().any(|verb| verb.name == name) || tool_names().any(|it| it == name);
    let ask = |name, rest: &[&str]| {
        exec(tool_for(name, &[complete::FLAG])?.args(rest.iter().map(OsStr::new)))
    };
    match words[..] {
        [flag, ..] if flag.starts_with('-') => ask("status", &words),
        [start] | ["help", start] => {
            let everyday = verbs().map(|verb| (verb.name, verb.does));
            // The tools would bury the verbs, so they are offered only once a letter is typed.
            let tools = tool_names().filter(|_| !start.is_empty()).map(|name| (name, ""));
            let all = everyday.chain([("help", "List the commands")]).chain(tools);
            complete::print(start, all.unique_by(|(name, _)| *name))
        }
        // Someone else's tool knows nothing of completion, and might just run.
        [name, ref rest @ ..] if is_ours(name) => ask(name, rest),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_fits_one_screen_above_the_next_prompt() {
        let help = help();
        assert!(help.lines().count() <= 23 && help.lines().all(|line| line.len() <= 80), "{help}");
    }

    #[test]
    fn every_verb_is_a_real_command_and_is_in_the_manual() {
        let manuals = crate::cli::manuals();
        let page = include_str!("../../man/sm.7");
        for Verb { name, runs, .. } in verbs() {
            let words = runs.split(' ').collect_vec();
            let manual = manuals.iter().find(|it| it.command.get_name() == words[0]).unwrap();
            let parsed = manual.command.clone().try_get_matches_from(words.iter().chain(&["-h"]));
            assert_eq!(parsed.unwrap_err().kind(), clap::error::ErrorKind::DisplayHelp, "{name}");
            let line = format!("sm {name:<9}{}\n", runs.replace('-', r"\-"));
            assert!(page.contains(&line), "{line}");
        }
    }
}
