//! Passes a policy to a process that we don't start ourselves.
//!
//! A keeper reads its child's policy from a variable. After a launcher, and for each of an agent's
//! commands, `sm-sandbox` is run in an undocumented mode: it confines itself and execs the command.

use std::convert::Infallible;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};

use super::prepared::make_temporary;
use super::{Policy, backend};
use crate::util::error;
use crate::util::paths::own_directory;

pub const TOOL: &str = "sm-sandbox";

/// Holds the policy for a keeper's child.
pub const FOR_CHILD: &str = "SM_SANDBOX_CHILD";

/// Holds the policy for the commands that an agent runs, each as `sm-sandbox [-c] SCRIPT`.
const FOR_COMMANDS: &str = "SM_SANDBOX_COMMANDS";

/// `sm-sandbox --enter POLICY PROGRAM [ARGUMENT...]`
const ENTER: &str = "--enter";

/// Names the program that Claude Code gives its commands, hooks and MCP servers to. It takes no flag.
const SHELL_PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";
const SHELL: &str = "CLAUDE_CODE_SHELL";

/// A policy that JSON can't represent becomes an empty string, which fails to decode, so nothing
/// starts.
pub fn encode(policy: &Policy) -> String {
    serde_json::to_string(policy).unwrap_or_default()
}

fn decode(text: &OsStr) -> Result<Policy> {
    serde_json::from_slice(text.as_encoded_bytes())
        .context("cannot read the sandbox's policy, whose paths must be UTF-8")
}

/// The command for a keeper's child, confined if the keeper was given a policy.
pub fn child(program: &OsStr) -> Result<Command> {
    let Some(text) = env::var_os(FOR_CHILD) else { return Ok(Command::new(program)) };
    let mut command = backend::command(program, &decode(&text)?, true);
    command.env_remove(FOR_CHILD);
    Ok(command)
}

pub fn tool() -> Result<PathBuf> {
    let path = own_directory()?.join(TOOL);
    anyhow::ensure!(path.exists(), "{} is missing; install all the tools again", path.display());
    Ok(path)
}

/// The arguments that confine the command which follows them.
pub fn words(policy: &Policy) -> Result<[OsString; 3]> {
    Ok([tool()?.into(), ENTER.into(), encode(policy).into()])
}

/// The variables that put an agent's commands in an inner sandbox, on systems where sandboxes nest.
pub fn for_commands(policy: Policy) -> Result<Vec<(&'static str, String)>> {
    if !backend::NESTS {
        return Ok(Vec::new());
    }
    Ok(vec![
        (SHELL_PREFIX, tool()?.to_string_lossy().into_owned()),
        // Otherwise the agent might write its scripts for a different shell from the one that runs
        // them.
        (SHELL, which::which(shell()).context("cannot find bash")?.to_string_lossy().into_owned()),
        (FOR_COMMANDS, encode(&Policy { is_inner: true, ..policy })),
    ])
}

/// Confines this process and execs the command. Returns `None` if it was not started for that.
pub fn main() -> Option<ExitCode> {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let Err(failure) = match &args[..] {
        [flag, policy, program, arguments @ ..] if flag == ENTER => {
            // A launcher may have brought us to another machine.
            let temporary = env::temp_dir();
            let made = if temporary.exists() { Ok(()) } else { make_temporary(&temporary) };
            made.and_then(|()| enter(policy, program, arguments))
        }
        [script] | [_, script] if args.len() == 1 || args[0] == "-c" => {
            let policy = env::var_os(FOR_COMMANDS)?;
            enter(&policy, shell().as_os_str(), &["-c".into(), script.clone()])
        }
        _ => return None,
    };
    error::set_program(TOOL);
    error::report(&failure);
    Some(ExitCode::from(126))
}

fn enter(policy: &OsStr, program: &OsStr, arguments: &[OsString]) -> Result<Infallible> {
    backend::check().map_err(|why| anyhow!(why))?;
    let policy = decode(policy)?;
    let mut command = backend::command(program, &policy, true);
    if policy.is_inner {
        command.env_remove(FOR_COMMANDS).env_remove(SHELL_PREFIX);
    }
    Err(command.args(arguments).exec()).with_context(|| format!("cannot run {}", program.display()))
}

/// The shell that the agent wrote its script for.
fn shell() -> PathBuf {
    let chosen = [SHELL, "SHELL"].into_iter().filter_map(env::var_os);
    let is_known =
        |path: &PathBuf| (path.ends_with("bash") || path.ends_with("zsh")) && path.exists();
    chosen.map(PathBuf::from).find(is_known).unwrap_or_else(|| "bash".into())
}
