//! A system for which we have no way to confine a process.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use nix::unistd::Pid;

use super::Policy;

pub const NESTS: bool = false;
pub const HAS_OWN_PORTS: bool = false;
pub const PROXY_PORT: u16 = 0;

pub fn remedy(_tool: &Path) -> String {
    "use Linux or macOS".into()
}

pub fn enter(_policy: &Policy, _program: &OsStr) -> Result<(Command, Option<u16>)> {
    bail!("that takes Linux or macOS")
}

pub fn wait_for_exit(_process: Pid) {}
