//! Closes the ways out that no namespace covers.

use std::collections::BTreeMap;

use anyhow::Result;
use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64, a system call's number with this bit set is the same call of the x32 ABI.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = X32 | 514;

pub fn restrict() -> Result<()> {
    let when = |argument, value| -> Result<SeccompRule> {
        let is_equal =
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value);
        Ok(SeccompRule::new(vec![is_equal?])?)
    };
    // These type into the terminal that `sm-sandbox` was started from.
    let typing = vec![when(1, libc::TIOCSTI as _)?, when(1, libc::TIOCLINUX as _)?];
    let denied = [
        (libc::SYS_ioctl, typing.clone()),
        // A virtual machine's host is reached with no network interface.
        (libc::SYS_socket, vec![when(0, libc::AF_VSOCK as _)?]),
        // A ring could make such a socket with no system call.
        (libc::SYS_io_uring_setup, Vec::new()),
        // The session's keyring may hold the person's secrets.
        (libc::SYS_keyctl, Vec::new()),
        (libc::SYS_request_key, Vec::new()),
    ];
    let mut rules = BTreeMap::from(denied.clone());
    rules.extend(denied.map(|(number, rules)| (number | X32, rules)));
    rules.insert(X32_IOCTL, typing);
    let refusal = SeccompAction::Errno(libc::EPERM as _);
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, architecture)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
