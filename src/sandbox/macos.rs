//! Has macOS enforce a policy, through `sandbox-exec`.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::proxy::Proxy;
use super::{Network, Policy, seatbelt};

/// A confined process can't confine its children further: the kernel refuses a second profile.
pub const NESTS: bool = false;

/// Every sandbox shares the machine's loopback interface.
pub const HAS_OWN_PORTS: bool = false;

/// Each proxy takes a free port.
pub const PROXY_PORT: u16 = 0;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub fn remedy(_tool: &Path) -> String {
    "run outside any other sandbox".into()
}

/// Returns the command that runs `program` confined, and the port of its proxy if it has one.
pub fn enter(policy: &Policy, program: &OsStr) -> Result<(Command, Option<u16>)> {
    let port = match &policy.network {
        Network::Fenced(fence) => Some(Proxy::start(fence)?.listen(PROXY_PORT)?),
        Network::Open => None,
    };
    let mut command = Command::new(PROGRAM);
    command.args(["-p", &seatbelt::profile(policy), "--"]).arg(program);
    Ok((command, port))
}

/// Waits for a process that is not our child.
pub fn wait_for_exit(process: Pid) {
    while kill(process, None).is_ok() {
        thread::sleep(Duration::from_millis(100));
    }
}
