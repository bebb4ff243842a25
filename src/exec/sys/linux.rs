//! The machine as `/proc` shows it.

mod memory;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::unistd::{SysconfVar, sysconf};

use super::backend::{Backend, Memory, Process, Stat};

pub struct Linux;

fn parse_stat(pid: i32, line: &str, page: u64) -> Option<Stat> {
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
        resident_bytes: fields.get(21)?.parse::<u64>().ok()?.saturating_mul(page),
    })
}

impl Backend for Linux {
    fn stat(&self, pid: i32) -> Option<Stat> {
        let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let page = sysconf(SysconfVar::PAGE_SIZE).ok()??.try_into().ok()?;
        parse_stat(pid, &String::from_utf8_lossy(&line), page)
    }

    fn all(&self) -> Vec<Stat> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| self.stat(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    fn is_zombie(&self, pid: i32) -> bool {
        self.stat(pid).is_none() && Path::new(&format!("/proc/{pid}/stat")).exists()
    }

    fn arguments(&self, pid: i32) -> Option<Vec<String>> {
        let bytes = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect())
    }

    fn cwd(&self, pid: i32) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{pid}/cwd")).ok()
    }

    fn variable(&self, pid: i32, name: &str) -> Option<String> {
        let bytes = fs::read(format!("/proc/{pid}/environ")).ok()?;
        let mut entries = bytes.split(|byte| *byte == 0);
        let value =
            entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        Some(String::from_utf8_lossy(value?).into_owned())
    }

    /// Start times count clock ticks since boot, so they repeat after a reboot.
    fn boot_id(&self) -> String {
        fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
    }

    fn boot_time(&self) -> Option<SystemTime> {
        let table = fs::read_to_string("/proc/stat").ok()?;
        let seconds = table.lines().find_map(|line| line.strip_prefix("btime "))?.parse().ok()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
    }

    fn memory(&self) -> Option<Memory> {
        Memory::under(Path::new("/"))
    }

    fn load_per_core(&self) -> Option<f64> {
        let load: f64 =
            fs::read_to_string("/proc/loadavg").ok()?.split(' ').next()?.parse().ok()?;
        // The load is the whole machine's, so the cores are too, whatever our affinity or quota.
        Some(load / sysconf(SysconfVar::_NPROCESSORS_ONLN).ok()??.max(1) as f64)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::exec::sys::portable::Portable;

    #[test]
    fn a_name_cannot_shift_the_fields_after_it() {
        let line = "7 (a) Z (b) S 5 7 6 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 1000 33 0";
        let stat = parse_stat(7, line, 10).unwrap();
        assert_eq!((stat.parent, stat.session, stat.process.start), (5, 6, 4242));
        assert_eq!((&*stat.name, stat.resident_bytes), ("a) Z (b", 330));
    }

    #[test]
    fn both_back_ends_tell_the_same_of_a_process() {
        let mut sleep = Command::new("sleep");
        let mut child = sleep.arg("60").env("MARK", "a=b").current_dir("/").spawn().unwrap();
        let pid = child.id().cast_signed();
        crate::exec::wait::until(Duration::MAX, || Linux.variable(pid, "MARK"));
        let told = |backend: &dyn Backend| {
            let stat = backend.all().into_iter().find(|stat| stat.process.pid == pid).unwrap();
            assert_eq!(backend.stat(pid).unwrap().process, stat.process);
            let started = (backend.arguments(pid), backend.cwd(pid), backend.variable(pid, "MARK"));
            (stat.name, stat.parent, stat.session, started)
        };
        assert_eq!(told(&Linux), told(&Portable));
        child.kill().unwrap();
        crate::exec::wait::until(Duration::MAX, || Linux.is_zombie(pid).then_some(()));
        assert!(Portable.is_zombie(pid) && Portable.stat(pid).is_none());
        child.wait().unwrap();
    }
}
