//! Has Linux enforce a sandbox's policy, through Landlock.
//!
//! Landlock can only grant access, and a grant covers a whole subtree. So a directory that contains
//! an exception gets no grant, and each of its other entries gets one. A confined process can't add
//! to such a directory, or open entries that were added after it started.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::{Access, Policy};

/// A confined process can confine its children further.
pub const NESTS: bool = true;

pub const REMEDY: &str =
    "enable Landlock (see /sys/kernel/security/lsm; a container must allow it)";

/// Before this ABI, a confined process could not move a file to another directory.
const MIN_ABI: ABI = ABI::V2;

/// This ABI adds truncation. Later ones govern sockets and devices, which we leave alone.
const MAX_ABI: ABI = ABI::V3;

/// Fails with the reason if this system can't confine a process.
pub fn check() -> Result<(), String> {
    let why = "this system cannot confine a process, as that takes Linux 5.19 or later with \
               Landlock enabled";
    empty().map(drop).map_err(|_| why.to_owned())
}

/// A command that starts `program` confined or not at all. With `shares_streams`, it may reopen our
/// standard streams, as `>/dev/stderr` does.
#[allow(unsafe_code)]
pub fn command(program: &OsStr, policy: &Policy, shares_streams: bool) -> Command {
    let mut command = Command::new(program);
    let mut ruleset = ruleset(policy, shares_streams).ok();
    let restrict = move || match ruleset.take().map(RulesetCreated::restrict_self) {
        Some(Ok(_)) => Ok(()),
        Some(Err(_)) => Err(io::Error::last_os_error()),
        None => Err(nix::Error::EOPNOTSUPP.into()),
    };
    // SAFETY: the closure makes system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(restrict) };
    command
}

fn handling() -> Result<Ruleset, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(MIN_ABI))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(MAX_ABI))
}

fn empty() -> Result<RulesetCreated, RulesetError> {
    handling()?.create()
}

fn ruleset(policy: &Policy, shares_streams: bool) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset =
        if policy.is_inner { empty()? } else { handling()?.scope(Scope::Signal)?.create()? };
    // Every directory can be listed, because build tools list their ancestors, which contain hidden
    // paths.
    grant(&mut ruleset, Path::new("/"), AccessFs::ReadDir.into())?;
    for (path, access) in &policy.rules {
        for access in [Access::Read, Access::Write].into_iter().filter(|it| it <= access) {
            let exceptions: Vec<&Path> = policy.exceptions(path, access).collect();
            grant_around(&mut ruleset, path, &exceptions, rights(access))?;
        }
    }
    if shares_streams {
        for stream in [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()] {
            let flags = fcntl(stream, FcntlArg::F_GETFL).map(OFlag::from_bits_truncate);
            let is_output = flags.is_ok_and(|it| it.intersects(OFlag::O_WRONLY | OFlag::O_RDWR));
            let access = if is_output { Access::Write } else { Access::Read };
            // A pipe has no path, and needs no grant.
            let file = fs::canonicalize(format!("/proc/self/fd/{}", stream.as_raw_fd()));
            if let Some(file) = file.ok().filter(|file| !file.is_dir()) {
                grant(&mut ruleset, &file, rights(access))?;
            }
        }
    }
    Ok(ruleset)
}

/// The rights that `access` adds to the level before it. Creating device files is never allowed, as
/// one could open any disk.
fn rights(access: Access) -> BitFlags<AccessFs> {
    match access {
        Access::Hidden => BitFlags::EMPTY,
        Access::Read => AccessFs::from_read(MAX_ABI),
        Access::Write => {
            AccessFs::from_write(MAX_ABI) & !(AccessFs::MakeChar | AccessFs::MakeBlock)
        }
    }
}

fn grant_around(
    ruleset: &mut RulesetCreated,
    path: &Path,
    exceptions: &[&Path],
    rights: BitFlags<AccessFs>,
) -> Result<(), RulesetError> {
    let below: Vec<&Path> = exceptions.iter().copied().filter(|it| it.starts_with(path)).collect();
    if below.is_empty() {
        return grant(ruleset, path, rights);
    }
    if below.contains(&path) || path.is_symlink() {
        return Ok(());
    }
    let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries.try_for_each(|entry| grant_around(ruleset, &entry.path(), &below, rights))
}

/// Skips a missing path, and a symbolic link, whose target has its own rule.
fn grant(
    ruleset: &mut RulesetCreated,
    path: &Path,
    rights: BitFlags<AccessFs>,
) -> Result<(), RulesetError> {
    let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW;
    let Ok(file) = File::options().read(true).custom_flags(flags.bits()).open(path) else {
        return Ok(());
    };
    let rights = match file.metadata() {
        Ok(found) if found.is_dir() => rights,
        Ok(found) if !found.is_symlink() => rights & AccessFs::from_file(MAX_ABI),
        _ => return Ok(()),
    };
    ruleset.add_rule(PathBeneath::new(file, rights)).map(drop)
}
