//! What cron, systemd and launchd share: the commands that they run, those commands' environment,
//! and helpers to quote shell lines and to run the schedulers' own programs.
//!
//! A scheduler provides almost no environment, so each command begins by setting the variables that
//! were current at install time. Only those named here are copied. Secrets go in the user's `env`
//! file.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result};
use itertools::Itertools;
use nix::unistd::{User, getuid};
use strum::IntoEnumIterator;

use crate::config::{AgentKind, Paths, expand_home, home, variable};
use crate::util::error::{Hint, refusal};
use crate::util::text;

/// The variables that locate the store and the config.
const STORE_VARIABLES: [&str; 3] = ["SM_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];
/// Variables that name directories. They are made absolute, as a scheduler has its own working
/// directory.
const DIRECTORIES: [&str; 5] =
    ["XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "CARGO_HOME", "RUSTUP_HOME"];
const SETTINGS: [&str; 2] = ["LANG", "TZ"];

/// Separates the code that sets the environment from the program that follows.
const THEN: &str = "; exec ";

/// Displays as the name of the tool that it runs.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumIter)]
pub enum ScheduledTask {
    #[strum(to_string = "sm-tick")]
    Tick,
    #[strum(to_string = "sm-retention")]
    Retention,
    #[strum(to_string = "sm-kg-ingest")]
    Ingest,
}

impl ScheduledTask {
    pub fn chosen(with_graph: bool) -> impl Iterator<Item = ScheduledTask> {
        ScheduledTask::iter().filter(move |task| with_graph || *task != ScheduledTask::Ingest)
    }

    /// A command for `sh`. `variables` is the shell code that assigns them.
    pub fn command(self, variables: &str) -> Result<String> {
        let flags = if self == ScheduledTask::Retention { " --apply" } else { "" };
        Ok(format!("{}{THEN}{}{flags}", preamble(variables)?, program(&self.to_string())?))
    }

    /// Like `command`, but piped to our log, for a scheduler that keeps none.
    pub fn logged_command(self, variables: &str) -> Result<String> {
        Ok(format!("{} 2>&1 | {} log", self.command(variables)?, program("sm-setup")?))
    }

    pub fn is_run_by(self, command: &str) -> bool {
        command.rsplit_once(THEN).is_some_and(|(_, run)| run.contains(&format!("/{self}")))
    }
}

pub fn summary(with_graph: bool) -> String {
    let graph = if with_graph { ", sm-kg-ingest hourly" } else { "" };
    format!("sm-tick every minute, sm-retention --apply daily{graph}")
}

/// The file of the user's own variables, in `sh` syntax. Only the installed commands and `sm-forge`
/// read it.
pub fn env_file() -> Result<PathBuf> {
    Ok(Paths::from_env()?.config.with_file_name("env"))
}

/// Shell code that exports `variables`, and then those of the `env` file.
pub fn preamble(variables: &str) -> Result<String> {
    let file = word(&env_file()?)?;
    Ok(format!("set -a; {variables}; [ ! -r {file} ] || . {file}"))
}

/// The preamble of an installed command.
pub fn preamble_of(command: &str) -> Option<&str> {
    command.rsplit_once(THEN).map(|(preamble, _)| preamble)
}

/// `NAME=value` for each current variable that an unattended command needs.
pub fn variables() -> Result<String> {
    // Without USER, Claude Code may not find its login.
    let user = variable("USER").or_else(|| Some(User::from_uid(getuid()).ok()??.name.into()));
    let mut values = vec![("PATH", Some(search_path()?)), ("HOME", Some(home()?)), ("USER", user)];
    values.extend(SETTINGS.map(|name| (name, variable(name))));
    let agent_homes = AgentKind::clis().filter_map(|kind| Some(kind.profile().home?.0));
    values.extend(STORE_VARIABLES.into_iter().chain(agent_homes).chain(DIRECTORIES).map(directory));
    Ok(assignments(values)?.trim_end().to_owned())
}

/// `NAME=value ` for each variable that a hook needs to find this store, whoever starts the hook.
pub fn store_variables() -> Result<String> {
    assignments(STORE_VARIABLES.map(directory))
}

fn directory(name: &str) -> (&str, Option<PathBuf>) {
    // The XDG specification says to ignore a relative path.
    let value = variable(name).filter(|path| path.is_absolute() || !name.starts_with("XDG_"));
    (name, value.and_then(|path| std::path::absolute(expand_home(&path)).ok()))
}

fn assignments<'a>(values: impl IntoIterator<Item = (&'a str, Option<PathBuf>)>) -> Result<String> {
    let set = values.into_iter().filter_map(|(name, value)| Some((name, value?)));
    set.map(|(name, value)| Ok(format!("{name}={} ", word(&value)?))).collect()
}

/// PATH, without duplicates and relative entries.
fn search_path() -> Result<PathBuf> {
    let path = variable("PATH").unwrap_or("/usr/bin:/bin".into());
    let entries = env::split_paths(&path).map(|entry| expand_home(&entry));
    Ok(env::join_paths(entries.filter(|entry| entry.is_absolute()).unique())?.into())
}

/// Ends each line that we add to one of the user's files, so that we can find it again.
pub const MARK: &str = "# sm-tools";

/// A path as one word of a one-line shell command.
pub fn word(path: &Path) -> Result<String> {
    match path.to_str().filter(|text| !text.contains(char::is_control)) {
        Some(text) => Ok(text::shell_word(text).into_owned()),
        None => Err(refusal(
            format!("{path:?} holds a control character, or is not UTF-8"),
            "rename it: it has to fit on one line of text",
        )),
    }
}

/// One of our programs, as a word of a shell command.
pub fn program(name: &str) -> Result<String> {
    word(&crate::util::paths::own_directory()?.join(name))
}

/// Runs a program in the C locale, so that its messages can be matched, and captures its output.
pub fn capture(command: &mut Command) -> std::io::Result<Output> {
    command.env("LC_ALL", "C").stdin(Stdio::null()).output()
}

/// A failed program's stderr on one line, or else its exit status.
pub fn error_text(output: &Output) -> String {
    let said = text::one_line(&String::from_utf8_lossy(&output.stderr));
    if said.is_empty() { output.status.to_string() } else { text::clip(&said, 300).into_owned() }
}

/// Runs a program for its effect. `hint` is the advice if it is missing or fails.
pub fn run_checked(program: &str, arguments: &[&str], hint: &str) -> Result<()> {
    let ran = capture(Command::new(program).args(arguments));
    let output = ran.with_context(|| format!("cannot run {program}")).hint(hint)?;
    let what = || format!("`{program} {}` failed: {}", arguments.join(" "), error_text(&output));
    if output.status.success() { Ok(()) } else { Err(refusal(what(), hint)) }
}
