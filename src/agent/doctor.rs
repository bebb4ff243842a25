//! What `sm-setup doctor` asks of an agent's CLI, and how it runs one.

use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::config::{Agent, Config, expand_home};
use crate::exec::{child, output};
use crate::util::error::refusal;

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(30);

/// A check's name, with a description of what is well or an error whose hint is the fix.
pub type DoctorCheck = (&'static str, Result<String>);

pub struct Checks {
    /// The arguments that print the CLI's help.
    pub help: fn(&Agent) -> Vec<&str>,
    /// The flags that jobs use, as the help spells them, separated by spaces.
    pub flags: &'static str,
    /// How to update a CLI that lacks one of `flags`.
    pub update_hint: &'static str,
    /// Describes the login, or returns `None` if the CLI is logged out.
    pub login: fn(&Agent) -> Result<Option<String>>,
    /// The CLI may work even when `login` finds nothing.
    pub is_login_optional: bool,
    /// A line for the environment file that stands in for a login.
    pub token_hint: Option<&'static str>,
    /// The checks that don't need the program.
    pub before: fn(&Agent) -> Vec<DoctorCheck>,
    /// The checks that start a session, which run once all others have passed.
    pub after: fn(&Config) -> Result<Vec<DoctorCheck>>,
}

/// Finds a program as a tick would.
pub fn locate(name: &str) -> which::Result<PathBuf> {
    let name = expand_home(name.as_ref());
    // sm-tick puts its own directory first.
    which::which_in(&name, crate::util::paths::own_directory().ok(), ".")
        .or_else(|_| which::which(&name))
}

/// The command that runs the agent's CLI, unconfined and in a session of its own.
pub fn cli_command(agent: &Agent, arguments: &[&str]) -> Result<Command> {
    let (program, own) = agent.command.split_first().context("agent.command is empty")?;
    let mut command = Command::new(locate(program)?);
    agent.withheld_key().into_iter().fold(&mut command, Command::env_remove);
    child::in_own_session(command.args(own).args(arguments).envs(agent.env.iter()));
    Ok(command)
}

/// Runs the agent's CLI. Returns whether it succeeded, and its stdout and stderr.
pub fn run_cli(agent: &Agent, arguments: &[&str]) -> Result<(bool, String)> {
    let mut command = cli_command(agent, arguments)?;
    let program = &agent.command[0];
    let mut printed = child::scratch_file()?;
    command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(printed.try_clone()?);
    let mut process = command.spawn().with_context(|| format!("cannot run {program}"))?;
    let status = child::wait_unless(&mut process, Some(TIME_LIMIT), || output::spill(&printed))?;
    let status = status.ok_or_else(|| {
        refusal(format!("`{program} {}` did not answer", arguments.join(" ")), "try it by hand")
    })?;
    let mut bytes = Vec::new();
    printed.rewind()?;
    printed.take(1 << 20).read_to_end(&mut bytes)?;
    Ok((status.success(), String::from_utf8_lossy(&bytes).into_owned()))
}
