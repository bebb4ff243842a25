//! Starting and waiting for short-lived children.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, io, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};

use super::stopwatch::Stopwatch;
pub use super::sys::own::{program as own_program, scratch_file};
use super::sys::procs::GRACE;

/// Gives the child a session of its own: no terminal, and none of the signals sent to our group.
#[allow(unsafe_code)]
pub fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe, and the closure touches no memory.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) }
}

/// Waits for a child that leads its own process group. Kills the group and returns `None` at
/// `limit`, or once `has_overrun`. With no `limit`, `has_overrun` is still called, but nothing is
/// killed.
pub fn wait_unless(
    child: &mut Child,
    limit: Option<Duration>,
    mut has_overrun: impl FnMut() -> bool + Send,
) -> io::Result<Option<ExitStatus>> {
    const LOOK_EVERY: Duration = Duration::from_millis(25);
    let mut clock = Stopwatch::start();
    let group = Pid::from_raw(child.id().cast_signed());
    let (waiting, waited) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let timer = scope.spawn(move || {
            let overdue = |wait| waited.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            let mut late = false;
            while !late && overdue(LOOK_EVERY) {
                let has_overrun = has_overrun();
                late = limit.is_some_and(|limit| has_overrun || clock.awake() >= limit);
            }
            if late && killpg(group, Signal::SIGTERM).is_ok() {
                let mut signalled = Stopwatch::start();
                while overdue(LOOK_EVERY) && signalled.awake() < GRACE && !has_overrun() {}
                // Even if the leader goes, the rest of its group may not.
                let _ = killpg(group, Signal::SIGKILL);
            }
            late
        });
        let status = child.wait();
        drop(waiting);
        let late = timer.join().unwrap_or(false);
        status.map(|status| (!late).then_some(status))
    })
}

/// Whether [`own_program`] started this process under `name`.
pub fn is_called(name: &str) -> bool {
    env::args_os().next().is_some_and(|called| called == name)
}
