//! Starts a command in a sandbox.
//!
//! Every confined process starts as `sm-sandbox` in an undocumented mode, which confines itself and
//! execs the command. So one small program, with one thread, is all that makes namespaces.

use std::convert::Infallible;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};

use super::prepared::Sandbox;
use super::temporary::Temporary;
use super::{Needs, Policy, backend, caches};
use crate::util::error;
use crate::util::paths::own_directory;

pub const TOOL: &str = "sm-sandbox";

/// Holds the policy for a keeper's child.
pub const FOR_CHILD: &str = "SM_SANDBOX_CHILD";

/// Holds the policy for the commands that an agent runs, each as `sm-sandbox [-c] SCRIPT`.
const FOR_COMMANDS: &str = "SM_SANDBOX_COMMANDS";

/// Holds a descriptor that takes the reason if the command does not start, and is closed if it does.
const FOR_FAILURE: &str = "SM_SANDBOX_FAILURE";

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

fn tool_path() -> PathBuf {
    own_directory().unwrap_or_default().join(TOOL)
}

pub fn tool() -> Result<PathBuf> {
    let path = tool_path();
    anyhow::ensure!(path.exists(), "{} is missing; install all the tools again", path.display());
    Ok(path)
}

/// The arguments that confine the command which follows them.
pub fn words(policy: &Policy) -> [OsString; 3] {
    [tool_path().into(), ENTER.into(), encode(policy).into()]
}

/// A command that starts `program` confined or not at all.
pub fn command(policy: &Policy, program: &OsStr) -> Command {
    with_encoded(encode(policy).as_ref(), program)
}

fn with_encoded(policy: &OsStr, program: &OsStr) -> Command {
    let mut command = Command::new(tool_path());
    command.args([ENTER.as_ref(), policy, program]).env_remove(FOR_CHILD);
    command
}

/// The command for a keeper's child, confined if the keeper was given a policy.
pub fn child(program: &OsStr) -> Command {
    env::var_os(FOR_CHILD).map_or_else(|| Command::new(program), |it| with_encoded(&it, program))
}

/// Starts a command from [`child`]. Fails if its program did not start, in a sandbox too, so that a
/// missing agent is never taken for one that failed. This process must have one thread.
pub fn spawn(
    command: &mut Command,
    spawn: impl FnOnce(&mut Command) -> io::Result<Child>,
) -> Result<Child> {
    if env::var_os(FOR_CHILD).is_none() {
        return Ok(spawn(command)?);
    }
    let (failure, end) = io::pipe()?;
    fcntl(&end, FcntlArg::F_SETFD(FdFlag::empty()))?;
    let mut child = spawn(command.env(FOR_FAILURE, end.as_raw_fd().to_string()))?;
    drop(end);
    let why = io::read_to_string(failure)?;
    if !why.is_empty() {
        child.wait()?;
        bail!(why);
    }
    Ok(child)
}

/// Tries a sandbox, once in this process. Fails with the reason if this system can't provide one.
pub fn check() -> Result<(), String> {
    static CHECKED: OnceLock<Result<(), String>> = OnceLock::new();
    let trial = || -> Result<()> {
        tool()?;
        let temporary = Temporary::unique();
        let policy =
            Sandbox::open(&Needs { is_git_alone: true, ..Needs::default() }, &temporary)?.policy;
        let mut shell = command(&policy, "/bin/sh".as_ref());
        let output = shell.args(["-c", ":"]).stdin(Stdio::null()).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.trim().split_once("/bin/sh: ").map_or(said.trim(), |(_, why)| why);
        anyhow::ensure!(output.status.success(), "{said}");
        Ok(())
    };
    let explain = |error| format!("this system cannot confine a process ({error:#})");
    CHECKED.get_or_init(|| trial().map_err(explain)).clone()
}

/// How to let this system confine.
pub fn remedy() -> String {
    backend::remedy(&tool_path())
}

/// An AppArmor profile that lets `sm-sandbox` make user namespaces, and restricts nothing.
pub fn apparmor_profile() -> Result<String> {
    let path = tool()?.to_string_lossy().into_owned();
    let is_special = |c: char| r#"\"*?[]{}^@"#.contains(c);
    let escaped = |c: char| if is_special(c) { format!("\\{c}") } else { c.into() };
    let path: String = path.chars().map(escaped).collect();
    Ok(format!(
        "abi <abi/4.0>,\ninclude <tunables/global>\n\n\
         profile {TOOL} \"{path}\" flags=(unconfined) {{\n  userns,\n}}\n"
    ))
}

/// The variables that put an agent's commands in an inner sandbox, on systems where sandboxes nest.
pub fn for_commands(policy: &Policy) -> Result<Vec<(&'static str, String)>> {
    if !backend::NESTS {
        return Ok(Vec::new());
    }
    Ok(vec![
        (SHELL_PREFIX, tool()?.to_string_lossy().into_owned()),
        // Otherwise the agent might write its scripts for a different shell from the one that runs
        // them.
        (SHELL, which::which(shell()).context("cannot find bash")?.to_string_lossy().into_owned()),
        (FOR_COMMANDS, encode(policy)),
    ])
}

/// Confines this process and execs the command. Returns `None` if it was not started for that.
pub fn main() -> Option<ExitCode> {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let report = failure_pipe();
    let (Err(failure), program) = match &args[..] {
        [flag, policy, program, arguments @ ..] if flag == ENTER => {
            (enter(policy, program, arguments), program.into())
        }
        [script] | [_, script] if args.len() == 1 || args[0] == "-c" => {
            let policy = env::var_os(FOR_COMMANDS)?;
            (enter(&policy, shell().as_os_str(), &["-c".into(), script.clone()]), shell())
        }
        _ => return None,
    };
    error::set_program(TOOL);
    let is_missing =
        failure.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::NotFound);
    match report {
        Some(mut pipe) => drop(write!(pipe, "{failure:#}")),
        None => error::say(format_args!("cannot run {}: {failure:#}", program.display())),
    }
    Some(ExitCode::from(if is_missing { 127 } else { 126 }))
}

#[allow(unsafe_code)]
fn failure_pipe() -> Option<File> {
    let descriptor = env::var(FOR_FAILURE).ok()?.parse().ok().filter(|number| *number > 2)?;
    // SAFETY: `spawn` left this descriptor open for us, and nothing else here uses it.
    let pipe = unsafe { File::from_raw_fd(descriptor) };
    let _ = fcntl(&pipe, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC));
    Some(pipe)
}

fn enter(policy: &OsStr, program: &OsStr, arguments: &[OsString]) -> Result<Infallible> {
    let policy: Policy = serde_json::from_slice(policy.as_encoded_bytes())
        .context("cannot read the sandbox's policy, whose paths must be UTF-8")?;
    // A launcher may have brought us to another machine.
    if !policy.temporary.tmpdir().exists() {
        policy.temporary.make()?;
    }
    let (mut command, proxy) = backend::enter(&policy, program)?;
    caches::borrow(&policy.borrowed);
    command.env_clear().envs(policy.environment.apply(env::vars_os(), proxy));
    command.env_remove(FOR_FAILURE);
    if policy.is_inner {
        command.env_remove(FOR_COMMANDS).env_remove(SHELL_PREFIX);
    }
    Err(command.args(arguments).exec().into())
}

/// The shell that the agent wrote its script for.
fn shell() -> PathBuf {
    let chosen = [SHELL, "SHELL"].into_iter().filter_map(env::var_os);
    let is_known =
        |path: &PathBuf| (path.ends_with("bash") || path.ends_with("zsh")) && path.exists();
    chosen.map(PathBuf::from).find(is_known).unwrap_or_else(|| "bash".into())
}
