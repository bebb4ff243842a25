//! A system for which we have no way to confine a process.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::Policy;

pub const NESTS: bool = false;

pub const REMEDY: &str = "use Linux or macOS";

pub fn check() -> Result<(), String> {
    Err("this system cannot confine a process, as that takes Linux or macOS".into())
}

/// A command that fails to start.
#[allow(unsafe_code)]
pub fn command(program: &OsStr, _policy: &Policy, _shares_streams: bool) -> Command {
    let mut command = Command::new(program);
    // SAFETY: the closure touches no memory.
    unsafe { command.pre_exec(|| Err(nix::Error::EOPNOTSUPP.into())) };
    command
}
