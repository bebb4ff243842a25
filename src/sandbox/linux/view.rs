//! Turns a policy into the tree of files that the process will see.
//!
//! A mount over a file is undone when someone outside replaces that file, and a missing file can't be
//! mounted over at all. So a directory with such an exception is rebuilt: it is replaced by an empty
//! one, into which its other entries are mounted. Nothing can be added to it, and what appears in it
//! later is not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::sandbox::Access::{Hidden, Read, Write};
use crate::sandbox::prepared::real;
use crate::sandbox::{Policy, Rules};

/// A device can be written through a read-only mount, which keeps its mode from changing.
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// The parts of `/proc` by which root changes the whole machine, with no capability.
const KERNEL_SETTINGS: [&str; 4] = ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"];

/// The sockets by which a program finds the name of a user who is not in `/etc/passwd`. They look up
/// no hosts.
const USER_DATABASES: [&str; 2] = ["/var/lib/sss/pipes/nss", "/run/systemd/userdb"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mount {
    /// The machine's own file or tree at this path.
    Own {
        is_writable: bool,
    },
    /// An empty directory that holds only the mounts below it, or a file that can't be opened.
    Hidden,
    /// The sandbox's private `/tmp`.
    Temporary,
    /// A new set of terminals.
    Terminals,
    SharedMemory,
}

pub struct View {
    /// Each path comes before those below it.
    pub mounts: BTreeMap<PathBuf, Mount>,
    /// The symbolic links to make where a mount has covered them.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl View {
    pub fn of(policy: &Policy) -> View {
        let mut rules = policy.rules.clone();
        let mut links = policy.links.clone();
        let sockets = bound_sockets().filter(|socket| policy.rules.access(socket) == Read);
        rules.set(Hidden, sockets);
        rules.set(Read, USER_DATABASES.map(PathBuf::from));
        for directory in to_rebuild(&rules) {
            rebuild(&directory, &mut rules, &mut links);
        }
        // A nested sandbox writes its user map in `/proc`.
        rules.set(Write, ["/proc".into()]);
        rules.set(Read, KERNEL_SETTINGS.map(PathBuf::from));

        let mut own_kinds = Vec::new();
        if !policy.is_inner && !rules.0.contains_key(Path::new("/dev")) {
            rules.set(Hidden, ["/dev".into()]);
            rules.set(Read, DEVICES.map(|name| Path::new("/dev").join(name)));
            links.extend(DEVICE_LINKS.map(|(link, target)| (link.into(), target.into())));
            own_kinds.push(("/dev/pts".into(), Mount::Terminals));
        }
        let memory =
            if policy.is_inner { Mount::Own { is_writable: true } } else { Mount::SharedMemory };
        let scratch =
            [("/tmp", Mount::Temporary), ("/var/tmp", Mount::Temporary), ("/dev/shm", memory)];
        for (tmp, kind) in scratch.map(|(path, kind)| (real(path.as_ref()), kind)) {
            if rules.0.get(&tmp) == Some(&Hidden) {
                // The directories on the way to a mount must not be the job's to change.
                let paths = rules.0.keys().chain(links.keys()).filter_map(|path| path.parent());
                let tops = paths.filter_map(|path| path.strip_prefix(&tmp).ok()?.iter().next());
                for top in Vec::from_iter(tops.map(|top| tmp.join(top))) {
                    rules.0.entry(top).or_insert(Hidden);
                }
                own_kinds.push((tmp, kind));
            }
        }

        let mount = |(path, access)| match access {
            Hidden => (path, Mount::Hidden),
            _ => (path, Mount::Own { is_writable: access == Write }),
        };
        View { mounts: rules.0.into_iter().map(mount).chain(own_kinds).collect(), links }
    }
}

/// The sockets that have a path. A read-only mount does not keep a process from connecting to one.
fn bound_sockets() -> impl Iterator<Item = PathBuf> {
    let table =
        String::from_utf8_lossy(&fs::read("/proc/net/unix").unwrap_or_default()).into_owned();
    let paths = table.lines().filter_map(|line| line.find(" /").map(|at| &line[at + 1..]));
    let paths: BTreeSet<PathBuf> = paths.map(PathBuf::from).collect();
    paths.into_iter().filter_map(|path| path.canonicalize().ok())
}

/// The directories that have an exception which a mount could not hold.
fn to_rebuild(rules: &Rules) -> BTreeSet<PathBuf> {
    let holder = |(path, access): (&Path, _)| {
        let found = path.symlink_metadata().ok();
        let directory = path.ancestors().skip(1).find(|above| above.is_dir())?;
        let around = rules.access(directory);
        // A writable directory stays whole if it can, or no file could be added to it.
        let can_be_covered = found.is_some_and(|found| found.is_dir() || around == Write);
        let is_needed = !can_be_covered && around > access && directory.parent().is_some();
        is_needed.then(|| directory.to_owned())
    };
    rules.exceptions().filter_map(holder).collect()
}

fn rebuild(directory: &Path, rules: &mut Rules, links: &mut BTreeMap<PathBuf, PathBuf>) {
    let access = rules.access(directory);
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        match (entry.file_type(), entry.path()) {
            (Ok(kind), path) if kind.is_symlink() => {
                links.extend(fs::read_link(&path).map(|target| (path, target)));
            }
            (Ok(kind), _) if kind.is_socket() && access == Read => {}
            (_, path) => drop(rules.0.entry(path).or_insert(access)),
        }
    }
    rules.set(Hidden, [directory.to_owned()]);
}
