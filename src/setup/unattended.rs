//! The commands that cron, systemd or launchd runs, and the environment that they are given.
//!
//! A scheduler starts with almost none, so each command opens by setting that of now. Only the
//! variables named here are copied, and none holds a secret: those go in the person's `env` file.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::unistd::{User, getuid};

use super::words::{program, word};
use crate::config::{AgentKind, Paths, expand_home, home, variable};

/// These say where the store and the config are.
const STORE_VARIABLES: [&str; 3] = ["SM_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];
/// A scheduler has its own working directory, so these are made absolute, as the store's are.
const DIRECTORIES: [&str; 5] =
    ["XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "CARGO_HOME", "RUSTUP_HOME"];
const SETTINGS: [&str; 2] = ["LANG", "TZ"];

/// Parts the setting of the environment from the program that is then run.
const THEN: &str = "; exec ";

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Tick,
    Retention,
    Ingest,
}

impl Task {
    pub const ALL: [Task; 3] = [Task::Tick, Task::Retention, Task::Ingest];

    pub fn chosen(with_graph: bool) -> impl Iterator<Item = Task> {
        Task::ALL.into_iter().filter(move |task| with_graph || *task != Task::Ingest)
    }

    pub fn tool(self) -> &'static str {
        match self {
            Task::Tick => "sm-tick",
            Task::Retention => "sm-retention",
            Task::Ingest => "sm-kg-ingest",
        }
    }

    /// A command for `sh`. `variables` is the shell code that assigns them.
    pub fn command(self, variables: &str) -> Result<String> {
        let flags = if self == Task::Retention { " --apply" } else { "" };
        Ok(format!("{}{THEN}{}{flags}", preamble(variables)?, program(self.tool())?))
    }

    /// The same, for a scheduler that keeps no log of its own.
    pub fn logged_command(self, variables: &str) -> Result<String> {
        Ok(format!("{} 2>&1 | {} log", self.command(variables)?, program("sm-setup")?))
    }

    pub fn is_run_by(self, command: &str) -> bool {
        command.rsplit_once(THEN).is_some_and(|(_, run)| run.contains(&format!("/{}", self.tool())))
    }
}

pub fn summary(with_graph: bool) -> String {
    let graph = if with_graph { ", sm-kg-ingest hourly" } else { "" };
    format!("sm-tick every minute, sm-retention --apply daily{graph}")
}

/// The person's own variables, in `sh` syntax. We never write or read it.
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

/// `NAME=value` for each variable of now that an unattended command needs.
pub fn variables() -> Result<String> {
    // Without USER, Claude Code may not find its login.
    let user = variable("USER").or_else(|| Some(User::from_uid(getuid()).ok()??.name.into()));
    let mut values = vec![("PATH", Some(search_path()?)), ("HOME", Some(home()?)), ("USER", user)];
    values.extend(SETTINGS.map(|name| (name, variable(name))));
    let agent_homes = AgentKind::clis().filter_map(|kind| Some(kind.profile().home?.0));
    values.extend(STORE_VARIABLES.into_iter().chain(agent_homes).chain(DIRECTORIES).map(directory));
    Ok(assignments(values)?.trim_end().to_owned())
}

/// `NAME=value ` for each variable that leads a hook to this store, whatever started the hook.
pub fn store_variables() -> Result<String> {
    assignments(STORE_VARIABLES.map(directory))
}

fn directory(name: &str) -> (&str, Option<PathBuf>) {
    // By the XDG rules a relative path is as good as none.
    let value = variable(name).filter(|path| path.is_absolute() || !name.starts_with("XDG_"));
    (name, value.and_then(|path| std::path::absolute(expand_home(&path)).ok()))
}

fn assignments<'a>(values: impl IntoIterator<Item = (&'a str, Option<PathBuf>)>) -> Result<String> {
    let set = values.into_iter().filter_map(|(name, value)| Some((name, value?)));
    set.map(|(name, value)| Ok(format!("{name}={} ", word(&value)?))).collect()
}

/// PATH, less repeats and what depends on the working directory.
fn search_path() -> Result<PathBuf> {
    let path = variable("PATH").unwrap_or("/usr/bin:/bin".into());
    let mut seen = HashSet::new();
    let usable = |entry: &PathBuf| Path::is_absolute(entry) && seen.insert(entry.clone());
    Ok(env::join_paths(env::split_paths(&path).map(|e| expand_home(&e)).filter(usable))?.into())
}
