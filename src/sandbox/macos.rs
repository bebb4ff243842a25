//! Has macOS enforce a sandbox's policy, through `sandbox-exec`.

use std::ffi::OsStr;
use std::process::{Command, Stdio};

use super::{Policy, seatbelt};

/// A confined process can't confine its children further: the kernel refuses a second profile.
pub const NESTS: bool = false;

pub const REMEDY: &str = "run outside any other sandbox";

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// Fails with the reason if this system can't confine a process.
pub fn check() -> Result<(), String> {
    let mut trial = Command::new(PROGRAM);
    trial.args(["-p", "(version 1)(allow default)(deny file-write*)", "/usr/bin/true"]);
    let why = match trial.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => format!("{PROGRAM}: {error}"),
    };
    Err(format!("this system cannot confine a process ({why})"))
}

/// A command that starts `program` confined or not at all. It can always reopen its standard
/// streams.
pub fn command(program: &OsStr, policy: &Policy, _shares_streams: bool) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(["-p", &seatbelt::profile(policy), "--"]).arg(program);
    command
}
