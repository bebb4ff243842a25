//! Processes, as `/proc` shows them. Without `/proc` none are found, and none are signalled.
//!
//! A pid can be reused, so a [`Process`] is a pid with its start time, and is checked again just
//! before any signal.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::exec::wait;

/// How long a process has between TERM and KILL.
pub const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub pid: i32,
    /// In clock ticks since boot.
    pub start: u64,
}

/// A living process: zombies have none.
#[derive(Clone, Debug)]
pub struct Stat {
    pub process: Process,
    pub name: String,
    pub parent: i32,
    pub session: i32,
    pub resident_pages: u64,
}

impl Stat {
    pub fn of(pid: i32) -> Option<Stat> {
        Stat::parse(pid, &String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
    }

    fn parse(pid: i32, line: &str) -> Option<Stat> {
        // The name may hold spaces and parentheses; nothing after it does.
        let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        // A main thread that has exited shows as a zombie while other threads run on.
        if matches!(*fields.first()?, "Z" | "X") && matches!(*fields.get(17)?, "0" | "1") {
            return None;
        }
        Some(Stat {
            process: Process { pid, start: fields.get(19)?.parse().ok()? },
            name: name.to_owned(),
            parent: fields.get(1)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            resident_pages: fields.get(21)?.parse().ok()?,
        })
    }
}

impl Process {
    pub fn is_alive(self) -> bool {
        Stat::of(self.pid).is_some_and(|stat| stat.process == self)
    }

    pub fn signal(self, signal: Signal) {
        if self.is_alive() {
            // It may end by itself at any moment.
            let _ = kill(Pid::from_raw(self.pid), signal);
        }
    }

    pub fn arguments(self) -> Option<Vec<String>> {
        let bytes = fs::read(format!("/proc/{}/cmdline", self.pid)).ok()?;
        Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect())
    }

    pub fn cwd(self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()
    }

    /// A variable of the environment that it started with.
    pub fn variable(self, name: &str) -> Option<String> {
        let bytes = fs::read(format!("/proc/{}/environ", self.pid)).ok()?;
        let mut entries = bytes.split(|byte| *byte == 0);
        let value =
            entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        Some(String::from_utf8_lossy(value?).into_owned())
    }
}

/// Start times count from boot, so one that was stored means nothing after the next.
pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

pub fn boot_time() -> Option<SystemTime> {
    let table = fs::read_to_string("/proc/stat").ok()?;
    let seconds = table.lines().find_map(|line| line.strip_prefix("btime "))?.parse().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

/// Every living process but this one.
pub fn all() -> Vec<Stat> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| *pid != Pid::this().as_raw()).filter_map(Stat::of).collect()
}

/// The processes of `table` that `is_root` picks, and all their descendants.
pub fn trees(table: &[Stat], is_root: impl Fn(&Stat) -> bool) -> Vec<&Stat> {
    let mut found = Vec::new();
    let mut children: HashMap<i32, Vec<&Stat>> = HashMap::new();
    for stat in table {
        if is_root(stat) {
            found.push(stat);
        } else {
            children.entry(stat.parent).or_default().push(stat);
        }
    }
    let mut next = 0;
    while let Some(stat) = found.get(next) {
        found.extend(children.remove(&stat.process.pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// Sends TERM to whatever `find` finds, then KILL to what is left, until it finds nothing.
pub fn end(mut find: impl FnMut() -> Vec<Process>) {
    let mut told = Vec::new();
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let ended = wait::until(GRACE, || {
            // One that has lost its parent may no longer be found, but is still ours.
            told.retain(|process: &Process| process.is_alive());
            let new: Vec<_> = find().into_iter().filter(|found| !told.contains(found)).collect();
            told.extend(&new);
            let targets = if signal == Signal::SIGKILL { &told } else { &new };
            targets.iter().for_each(|process| process.signal(signal));
            told.is_empty().then_some(())
        });
        if ended.is_some() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_name_cannot_shift_the_fields_after_it() {
        let line = "7 (a) Z (b) S 5 7 6 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 1000 33 0";
        let stat = Stat::parse(7, line).unwrap();
        assert_eq!((stat.parent, stat.session, stat.process.start), (5, 6, 4242));
        assert_eq!((&*stat.name, stat.resident_pages), ("a) Z (b", 33));
    }

    #[test]
    fn a_recycled_pid_is_neither_alive_nor_signalled() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let real = Stat::of(child.id().try_into().unwrap()).unwrap().process;
        let earlier = Process { start: real.start - 1, ..real };
        assert!(!earlier.is_alive());
        earlier.signal(Signal::SIGKILL);
        real.signal(Signal::SIGTERM);
        let status = child.wait().unwrap();
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(15));
    }
}
