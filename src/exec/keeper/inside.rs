//! The keeper's own process.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};
use std::thread;

use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getppid, setsid};

use super::bounds::{Bounds, Gauge, Overrun};
use super::{Exit, NAME, Record};
use crate::base::time::Time;
use crate::exec::sys::disk::is_full;
use crate::exec::sys::procs::{self, Process, Stat};
use crate::exec::{child, entry, output};

/// How much of each end of a flooded log is kept, at most.
const KEPT_END: u64 = 1 << 20;

/// The bound that the child was ended for.
static OVERRUN: OnceLock<Overrun> = OnceLock::new();

pub fn main() -> ExitCode {
    child::take_name(NAME);
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let [life, record, log_mb, min_disk_mb, program, arguments @ ..] = &args[..] else {
        return ExitCode::from(2);
    };
    let number = |word: &OsString| word.to_string_lossy().parse().unwrap_or(0);
    let bounds = Bounds { log_mb: number(log_mb), min_disk_mb: number(min_disk_mb) };
    let mut command = Command::new(program);
    // It says nothing: its stderr is its child's log, where words would pass for the child's.
    let kept = keep(life == "tied", Path::new(record), bounds, command.args(arguments));
    if kept.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn keep(tied: bool, path: &Path, bounds: Bounds, command: &mut Command) -> io::Result<()> {
    let caller = getppid();
    setsid()?;
    adopt_orphans(tied)?;
    let mut file = File::options().create(true).append(true).mode(0o600).open(path)?;
    let mut write =
        |record: &Record| file.write_all((serde_json::to_string(record)? + "\n").as_bytes());
    // This first line takes the one block that the later ones need, so a full disk can't lose them.
    let mut record = Record { boot: procs::boot_id(), ..Record::default() };
    write(&record)?;
    let log = Arc::new(File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let places = [path, Path::new(".")];
    let gauge = Gauge::new(log.clone(), places, bounds);
    let was_full = places.into_iter().any(is_full);

    record.exit = Some(match spawn_expendable(command) {
        Ok(child) => {
            // Blocked only now, as a child would inherit the mask.
            let signals = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGHUP]);
            signals.thread_block()?;
            record.child = Stat::of(child.as_raw()).map(|stat| stat.process);
            let _ = write(&record);
            let gauge = gauge.clone();
            // It inherits the mask, so signals still come to this thread alone.
            let _ = thread::Builder::new().spawn(move || guard(&gauge, bounds));
            if tied && getppid() != caller {
                end_descendants();
            }
            wait_for(child, &signals)?
        }
        Err(error) => Exit::NotStarted(format!("{}: {error}", command.get_program().display())),
    });
    record.ended_at = Some(Time::now());
    let is_full = places.into_iter().any(is_full);
    // One that ends between two looks is judged as if it had been seen.
    let flood = gauge.has_flooded(bounds).then_some(Overrun::Log);
    let filled = (is_full && !was_full).then_some(Overrun::Disk);
    record.overrun = flood.or(OVERRUN.get().copied()).or(filled);
    record.disk_full = is_full || record.overrun == Some(Overrun::Disk);
    let _ = write(&record);
    if reap(|_| {}) {
        end_descendants();
        reap(|_| {});
    }
    if gauge.has_flooded(bounds) {
        let _ = output::shorten(&log, KEPT_END.min(bounds.log_bytes() / 4));
    }
    record.swept = true;
    write(&record)
}

/// Has the keeper end a child that breaks a bound, and kills what goes on regardless.
fn guard(gauge: &Gauge, bounds: Bounds) {
    let next_overrun = |bounds| loop {
        thread::sleep(gauge.pause(bounds));
        if let Some(overrun) = gauge.overrun(bounds) {
            return overrun;
        }
    };
    let _ = OVERRUN.set(next_overrun(bounds));
    let _ = kill(Pid::this(), Signal::SIGTERM);
    loop {
        next_overrun(bounds.stretched());
        descendants().iter().for_each(|process| process.signal(Signal::SIGKILL));
    }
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
    entry::confine_child(command).map_err(io::Error::other)?;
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
    procs::end(descendants);
}

fn descendants() -> Vec<Process> {
    let this = Pid::this().as_raw();
    let table = procs::all();
    procs::trees(&table, |stat| stat.parent == this).iter().map(|stat| stat.process).collect()
}
