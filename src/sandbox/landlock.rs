//! Has Linux enforce a sandbox's policy, through Landlock.
//!
//! Landlock can only grant, and a grant covers all that is below it. So a directory that holds an
//! exception gets no grant, and each of its other entries gets one. Nothing can be added to such a
//! directory from inside, and what is added from outside stays closed to those already running.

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

/// Before this one, no confined process could move a file to another directory.
const OLDEST: ABI = ABI::V2;

/// This one adds truncation. Later ones govern sockets and devices, which we leave alone.
const NEWEST: ABI = ABI::V3;

/// Says why, if this system can't confine.
pub fn check() -> Result<(), String> {
    let why = "this system cannot confine a process, as that takes Linux 5.19 or later with \
               Landlock enabled";
    empty().map(drop).map_err(|_| why.to_owned())
}

/// `program`, which will start confined or not at all. With `shares_streams`, it inherits our standard
/// streams and may open them again, as `>/dev/stderr` does.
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
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))
}

fn empty() -> Result<RulesetCreated, RulesetError> {
    handling()?.create()
}

fn ruleset(policy: &Policy, shares_streams: bool) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset =
        if policy.is_inner { empty()? } else { handling()?.scope(Scope::Signal)?.create()? };
    // Build tools list each directory above their own, and those hold what is hidden.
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

/// What `access` adds to the one before it. A device file of one's own would open any disk.
fn rights(access: Access) -> BitFlags<AccessFs> {
    match access {
        Access::Hidden => BitFlags::EMPTY,
        Access::Read => AccessFs::from_read(NEWEST),
        Access::Write => AccessFs::from_write(NEWEST) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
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

/// A path that isn't there gets nothing. Nor does a symbolic link: where it leads has its own rule.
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
        Ok(found) if !found.is_symlink() => rights & AccessFs::from_file(NEWEST),
        _ => return Ok(()),
    };
    ruleset.add_rule(PathBeneath::new(file, rights)).map(drop)
}
