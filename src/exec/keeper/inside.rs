//! The keeper's own process.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getppid, setsid};

use super::{Exit, NAME, Record};
use crate::base::time::Time;
use crate::exec::child;
use crate::exec::sys::disk::is_full;
use crate::exec::sys::procs::{self, Stat};

pub fn main() -> ExitCode {
    child::take_name(NAME);
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [life, record, program, arguments @ ..] = &args[..] else { return ExitCode::from(2) };
    let mut command = Command::new(program);
    // It says nothing: its stderr is its child's log, where words would pass for the child's.
    let kept = keep(life == "tied", Path::new(record), command.args(arguments));
    if kept.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn keep(tied: bool, path: &Path, command: &mut Command) -> io::Result<()> {
    let caller = getppid();
    setsid()?;
    adopt_orphans(tied)?;
    let mut file = File::options().create(true).append(true).mode(0o600).open(path)?;
    let mut write =
        |record: &Record| file.write_all((serde_json::to_string(record)? + "\n").as_bytes());
    // This first line takes the one block that the later ones need, so a full disk can't lose them.
    let mut record = Record { boot: procs::boot_id(), ..Record::default() };
    write(&record)?;

    record.exit = Some(match spawn_expendable(command) {
        Ok(child) => {
            // Blocked only now, as a child would inherit the mask.
            let signals = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGHUP]);
            signals.thread_block()?;
            record.child = Stat::of(child.as_raw()).map(|stat| stat.process);
            let _ = write(&record);
            if tied && getppid() != caller {
                end_descendants();
            }
            wait_for(child, &signals)?
        }
        Err(error) => Exit::NotStarted(format!("{}: {error}", command.get_program().display())),
    });
    record.ended_at = Some(Time::now());
    record.disk_full = is_full(path) || is_full(Path::new("."));
    let _ = write(&record);
    if reap(|_| {}) {
        end_descendants();
        reap(|_| {});
    }
    record.swept = true;
    write(&record)
}

#[cfg(target_os = "linux")]
fn adopt_orphans(tied: bool) -> nix::Result<()> {
    nix::sys::prctl::set_child_subreaper(true)?;
    nix::sys::prctl::set_pdeathsig(tied.then_some(Signal::SIGTERM))
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans(_tied: bool) -> nix::Result<()> {
    Ok(())
}

/// Starts a child that the kernel kills before the person's programs when memory runs out.
fn spawn_expendable(command: &mut Command) -> io::Result<Pid> {
    const SCORE: &str = "/proc/self/oom_score_adj";
    let own = fs::read(SCORE);
    let _ = fs::write(SCORE, "500");
    let child = command.spawn();
    let _ = own.and_then(|own| fs::write(SCORE, own));
    Ok(Pid::from_raw(child?.id().cast_signed()))
}

fn wait_for(child: Pid, signals: &SigSet) -> nix::Result<Exit> {
    loop {
        let mut exit = None;
        reap(|status| match status {
            WaitStatus::Exited(pid, code) if pid == child => exit = Some(Exit::Code(code)),
            WaitStatus::Signaled(pid, by, _) if pid == child => {
                exit = Some(Exit::Signal(by as i32))
            }
            _ => {}
        });
        if let Some(exit) = exit {
            return Ok(exit);
        }
        if signals.wait()? != Signal::SIGCHLD {
            end_descendants();
            // However politely it went, it was cut short and its exit status is no verdict.
            return Ok(Exit::Signal(Signal::SIGTERM as i32));
        }
    }
}

/// Collects the children that have ended, and says whether any are left.
fn reap(mut collected: impl FnMut(WaitStatus)) -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => return true,
            Ok(status) => collected(status),
            Err(_) => return false,
        }
    }
}

fn end_descendants() {
    let this = Pid::this().as_raw();
    procs::end(|| {
        let table = procs::all();
        procs::trees(&table, |stat| stat.parent == this).iter().map(|stat| stat.process).collect()
    });
}
