//! A system for which we have no way to confine a process.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::sandbox::Policy;

pub fn check() -> Result<(), String> {
    Err("this system cannot confine a process, as that takes Linux".into())
}

/// Makes `command` fail to start.
#[allow(unsafe_code)]
pub fn confine(command: &mut Command, _policy: &Policy, _shares_streams: bool) {
    // SAFETY: the closure touches no memory.
    unsafe { command.pre_exec(|| Err(nix::Error::EOPNOTSUPP.into())) };
}
