//! What a process asks the system to do for itself and for its children.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::{env, io};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::backend::is_portable;

/// A nameless file, in memory where it can be, so that a full disk doesn't stop us using it.
pub fn scratch_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    if let Ok(file) = nix::sys::memfd::memfd_create("sm", nix::sys::memfd::MFdFlags::MFD_CLOEXEC) {
        return Ok(file.into());
    }
    tempfile::tempfile()
}

/// This very program again under another name; on Linux, even if an upgrade has replaced its file.
pub fn program(name: &str) -> io::Result<Command> {
    let running = Some(PathBuf::from("/proc/self/exe")).filter(|it| !is_portable() && it.exists());
    let mut command = Command::new(running.map_or_else(env::current_exe, Ok)?);
    command.arg0(name);
    Ok(command)
}

/// Makes `ps` and `pkill` know a process by `name`. Elsewhere than on Linux, `pkill -f` does.
pub fn take_name(name: &'static str) {
    crate::util::error::set_program(name);
    if cfg!(target_os = "linux") {
        let _ = fs::write("/proc/self/comm", name);
    }
}

/// Closes every descriptor but the standard three, so that no caller's pipe or lock outlives the
/// caller. It must run before this process opens anything.
pub fn close_inherited() {
    let table = if is_portable() { "/dev/fd" } else { "/proc/self/fd" };
    let entries = fs::read_dir(table).into_iter().flatten().flatten();
    let open: Vec<i32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        let _ = nix::unistd::close(descriptor);
    }
}

/// Whether [`adopt_orphans`] does anything here.
pub fn can_adopt() -> bool {
    !is_portable()
}

/// Keeps all our descendants below us, and if we are `tied`, has us sent TERM when our parent dies.
#[cfg(target_os = "linux")]
pub fn adopt_orphans(tied: bool) -> nix::Result<()> {
    if !can_adopt() {
        return Ok(());
    }
    nix::sys::prctl::set_child_subreaper(true)?;
    nix::sys::prctl::set_pdeathsig(tied.then_some(Signal::SIGTERM))
}

#[cfg(not(target_os = "linux"))]
pub fn adopt_orphans(_tied: bool) -> nix::Result<()> {
    Ok(())
}

/// Lets `sigwait` return CHLD. BSD kernels discard a signal that nothing handles, even a blocked one.
#[allow(unsafe_code)]
pub fn hear_of_children() -> nix::Result<()> {
    extern "C" fn ignore(_: i32) {}
    let action = SigAction::new(SigHandler::Handler(ignore), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler does nothing.
    unsafe { sigaction(Signal::SIGCHLD, &action) }.map(drop)
}

/// Starts a child that Linux kills before the person's programs when memory runs out.
pub fn spawn_expendable(command: &mut Command) -> io::Result<Child> {
    const SCORE: &str = "/proc/self/oom_score_adj";
    let Ok(own) = fs::read(SCORE) else { return command.spawn() };
    let _ = fs::write(SCORE, "500");
    let child = command.spawn();
    let _ = fs::write(SCORE, own);
    child
}
