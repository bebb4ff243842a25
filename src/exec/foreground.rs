//! Runs a command in the foreground. Unlike `exec`, this lets the caller clean up afterwards.

use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use nix::sys::signal::Signal::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use nix::sys::signal::{SigSet, kill};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};

use super::sys::own::enable_sigchld;

/// Forwards terminating signals to the command, and returns its exit status as a shell would.
#[allow(unsafe_code)]
pub fn run(command: &mut Command) -> io::Result<i32> {
    let signals = SigSet::from_iter([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM]);
    enable_sigchld()?;
    signals.thread_block()?;
    // SAFETY: changing the mask is async-signal-safe.
    let mut child = unsafe { command.pre_exec(move || Ok(signals.thread_unblock()?)) }.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()));
        }
        match signals.wait()? {
            SIGCHLD => {}
            // The terminal has already sent this signal to the child.
            SIGINT | SIGQUIT if has_the_terminal() => {}
            signal => kill(Pid::from_raw(child.id().cast_signed()), signal)?,
        }
    }
}

/// Like [`run`], for a caller that goes on afterwards, and can then be interrupted as before.
pub fn lend_terminal(command: &mut Command) -> io::Result<i32> {
    let mask = SigSet::thread_get_mask()?;
    let status = run(command);
    mask.thread_set_mask()?;
    status
}

fn has_the_terminal() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}
