//! Has Linux enforce a policy, through namespaces that need no root.
//!
//! A mount namespace shows the process only the files of its rules, and a network namespace gives it
//! a loopback interface of its own. It then loses the capabilities by which it could undo either.

mod mounts;
mod syscalls;
mod view;

use std::ffi::OsStr;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow};
use landlock::{Ruleset, RulesetAttr, Scope};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{Pid, getegid, geteuid};
use rustix::process::{PidfdFlags, pidfd_open};
use rustix::thread::{self, CapabilitySet};

use super::fence::Fence;
use super::proxy::Proxy;
use super::{Network, Policy};
use crate::util::text::shell_word;

/// A confined process can confine its children further.
pub const NESTS: bool = true;

/// A fenced sandbox has a loopback interface of its own, so its servers clash with no others.
pub const HAS_OWN_PORTS: bool = true;

/// The proxy's port in every sandbox. No well-known server uses it.
pub const PROXY_PORT: u16 = 61_873;

/// How to let this system confine. `tool` is `sm-sandbox`.
pub fn remedy(tool: &Path) -> String {
    let tool = shell_word(&tool.to_string_lossy()).into_owned();
    format!(
        "allow user namespaces on Linux 5.12 or later (a container must allow them too). On Ubuntu \
         24.04 and later, install an AppArmor profile with `{tool} --print-apparmor | sudo sh -c \
         'cd /etc/apparmor.d && cat >sm-sandbox && apparmor_parser -r sm-sandbox'`"
    )
}

/// Confines this process, which must have one thread. Returns the command that runs `program` in its
/// place, and the port of its proxy if it has one.
pub fn enter(policy: &Policy, program: &OsStr) -> Result<(Command, Option<u16>)> {
    let here = env::current_dir().unwrap_or_else(|_| "/".into());
    // The list of sockets belongs to a network namespace, so this comes before we leave it.
    let view = view::View::of(policy);
    let fence = match &policy.network {
        Network::Fenced(fence) if *fence != Fence::default() => Some((fence, Proxy::start(fence)?)),
        // With nothing to let through and nothing to log, a proxy would have no work.
        _ => None,
    };
    // Their errors mislead: a limit on namespaces reads as a full disk.
    enter_namespaces(policy).map_err(|error| {
        anyhow!(
            "it may make no user namespace: {:?}",
            Errno::try_from(error).unwrap_or(Errno::EPERM)
        )
    })?;
    let mut port = None;
    if let Some((fence, proxy)) = fence {
        raise_loopback().context("cannot make a private network")?;
        port = Some(proxy.listen(PROXY_PORT)?);
        let mut shared = Vec::from_iter(fence.allowed.iter().filter_map(|it| it.local_port()));
        shared.sort_unstable();
        shared.dedup();
        shared.into_iter().try_for_each(|port| proxy.forward(port))?;
    }
    mounts::lay_out(&view, &policy.temporary)?;
    // The old working directory is on a mount that the new ones cover.
    env::set_current_dir(here).or_else(|_| env::set_current_dir("/"))?;
    drop_privileges().context("cannot drop the sandbox's privileges")?;
    if !policy.is_inner {
        syscalls::restrict().context("cannot filter the sandbox's system calls")?;
        // From Linux 6.12 on. A ruleset that covered files too would forbid a nested sandbox.
        let scopes = Ruleset::default().scope(Scope::Signal | Scope::AbstractUnixSocket)?;
        scopes.create()?.restrict_self()?;
    }
    Ok((Command::new(program), port))
}

fn enter_namespaces(policy: &Policy) -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    let mut kinds = CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS;
    kinds.set(CloneFlags::CLONE_NEWIPC, !policy.is_inner);
    kinds.set(CloneFlags::CLONE_NEWNET, policy.network != Network::Open);
    unshare(kinds)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

#[allow(unsafe_code)]
fn raise_loopback() -> io::Result<()> {
    use nix::libc;
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request only reads the `ifreq`.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
    Ok(Errno::result(status).map(drop)?)
}

/// Any user but root loses every capability at `exec`. Root keeps those of the bounding set.
fn drop_privileges() -> io::Result<()> {
    thread::set_no_new_privs(true)?;
    // Root needs this one to be root in a nested sandbox.
    let others = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    for capability in others.filter(|capability| *capability != CapabilitySet::SETFCAP) {
        match thread::remove_capability_from_bounding_set(capability) {
            // The kernel knows no more of them.
            Err(rustix::io::Errno::INVAL) => break,
            removed => removed?,
        }
    }
    // What runs before the `exec` must have no more rights than the command.
    let kept = CapabilitySet::SETFCAP;
    let sets = thread::CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    Ok(thread::set_capabilities(None, sets)?)
}

/// Waits for a process that is not our child.
pub fn wait_for_exit(process: Pid) {
    let process = rustix::process::Pid::from_raw(process.as_raw());
    let Some(Ok(handle)) = process.map(|it| pidfd_open(it, PidfdFlags::empty())) else { return };
    let mut watched = [PollFd::new(std::os::fd::AsFd::as_fd(&handle), PollFlags::POLLIN)];
    while poll(&mut watched, PollTimeout::NONE) == Err(nix::Error::EINTR) {}
}
