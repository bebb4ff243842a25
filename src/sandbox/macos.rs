//! Has macOS enforce a policy, through Seatbelt.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::path::Path;
use std::process::Command;
use std::ptr;

use anyhow::{Context, Result, bail};
use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::unistd::Pid;

use super::proxy::Proxy;
use super::seatbelt::{self, listeners};
use super::{Network, Policy};

/// A confined process can't confine its children further: the kernel refuses a second profile.
pub const NESTS: bool = false;

/// Every sandbox shares the machine's loopback interface.
pub const HAS_OWN_PORTS: bool = false;

/// Each proxy takes a free port.
pub const PROXY_PORT: u16 = 0;

pub fn remedy(_tool: &Path) -> String {
    "run outside any other sandbox".into()
}

/// Confines this process, which must have one thread. Returns the command that runs `program` in its
/// place, and the port of its proxy if it has one.
pub fn enter(policy: &Policy, program: &OsStr) -> Result<(Command, Option<u16>)> {
    let (in_use, port) = match &policy.network {
        Network::Fenced(fence) => {
            // The proxy starts second, so that its port is not among those to close.
            let in_use = listeners::find(&listeners::LISTERS)?;
            (in_use, Some(Proxy::start(fence)?.listen(PROXY_PORT)?))
        }
        Network::Open => (BTreeSet::new(), None),
    };
    confine(&seatbelt::profile(policy, &in_use)).context("cannot apply the Seatbelt profile")?;
    Ok((Command::new(program), port))
}

/// Makes the call that Nix and WebKit make. With `sandbox-exec`, none of our own code would run
/// inside the sandbox, to link its caches or to report that the program is missing.
#[allow(unsafe_code)]
fn confine(profile: &str) -> Result<()> {
    unsafe extern "C" {
        fn sandbox_init_with_parameters(
            profile: *const c_char,
            flags: u64,
            parameters: *const *const c_char,
            error: *mut *mut c_char,
        ) -> c_int;
    }
    let profile = CString::new(profile)?;
    let (no_parameters, mut error) = ([ptr::null()], ptr::null_mut());
    // SAFETY: the profile and the list of parameters each end with a null, and outlive the call.
    let status = unsafe {
        sandbox_init_with_parameters(profile.as_ptr(), 0, no_parameters.as_ptr(), &raw mut error)
    };
    match status {
        0 => Ok(()),
        _ if error.is_null() => bail!("the system gave no reason"),
        // SAFETY: the call left a C string there. It is not freed, as this process now exits.
        _ => bail!("{}", unsafe { CStr::from_ptr(error) }.to_string_lossy().trim()),
    }
}

/// Waits for a process that is not our child. One that has gone already gives an event at once.
pub fn wait_for_exit(process: Pid) {
    let (Ok(queue), Ok(id)) = (Kqueue::new(), usize::try_from(process.as_raw())) else { return };
    let exit =
        KEvent::new(id, EventFilter::EVFILT_PROC, EvFlags::EV_ADD, FilterFlag::NOTE_EXIT, 0, 0);
    while queue.kevent(&[exit], &mut [exit], None) == Err(nix::Error::EINTR) {}
}
