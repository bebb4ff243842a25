//! Starting and waiting for short-lived children.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};

use super::sys::procs::GRACE;

/// Gives the child a session of its own: no terminal, and none of the signals sent to our group.
#[allow(unsafe_code)]
pub fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe, and the closure touches no memory.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) }
}

/// Waits for a child that leads its own group. `None` if it had to be ended, at `limit` or once it
/// `has_overrun`. With no `limit`, that is still asked, but the child is never signalled.
pub fn wait_unless(
    child: &mut Child,
    limit: Option<Duration>,
    mut has_overrun: impl FnMut() -> bool + Send,
) -> io::Result<Option<ExitStatus>> {
    const LOOK_EVERY: Duration = Duration::from_millis(25);
    let started = Instant::now();
    let group = Pid::from_raw(child.id().cast_signed());
    let (waiting, waited) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let timer = scope.spawn(move || {
            let overdue = |wait| waited.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            let mut late = false;
            while !late && overdue(LOOK_EVERY) {
                let has_overrun = has_overrun();
                late = limit.is_some_and(|limit| has_overrun || started.elapsed() >= limit);
            }
            if late && killpg(group, Signal::SIGTERM).is_ok() {
                let told = Instant::now();
                while overdue(LOOK_EVERY) && told.elapsed() < GRACE && !has_overrun() {}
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

/// A nameless file, in memory where it can be, so that a full disk doesn't stop us using it.
pub fn scratch_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    if let Ok(file) = nix::sys::memfd::memfd_create("sm", nix::sys::memfd::MFdFlags::MFD_CLOEXEC) {
        return Ok(file.into());
    }
    tempfile::tempfile()
}

/// The directory that our programs are installed in.
pub fn own_directory() -> io::Result<PathBuf> {
    let mut path = env::current_exe()?;
    path.pop();
    Ok(path)
}

/// This very program again under another name, even if an upgrade has replaced its file.
pub fn own_program(name: &str) -> io::Result<Command> {
    let running = PathBuf::from("/proc/self/exe");
    let mut command = Command::new(if running.exists() { running } else { env::current_exe()? });
    command.arg0(name);
    Ok(command)
}

/// Whether [`own_program`] started this process under `name`.
pub fn is_called(name: &str) -> bool {
    env::args_os().next().is_some_and(|called| called == name)
}

/// Makes `ps` and `pkill` know a process from [`own_program`] by its name.
pub fn take_name(name: &'static str) {
    crate::base::error::set_program(name);
    let _ = std::fs::write("/proc/self/comm", name);
}

/// Closes every descriptor but the standard three, so that no caller's pipe or lock outlives the
/// caller. It must run before this process opens anything.
pub fn close_inherited() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        let _ = nix::unistd::close(descriptor);
    }
}
