//! Defers HUP, INT and TERM until the program has cleaned up. A second signal ends it at once.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGTERM};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, raise, sigaction};

static CAUGHT: AtomicI32 = AtomicI32::new(0);

extern "C" fn note(signal: c_int) {
    CAUGHT.store(signal, Ordering::Relaxed);
}

/// Starts deferring. A signal that was already ignored, as under `nohup`, stays ignored.
#[allow(unsafe_code)]
pub fn defer() -> nix::Result<()> {
    let flags = SaFlags::SA_RESTART | SaFlags::SA_RESETHAND;
    let ours = SigAction::new(SigHandler::Handler(note), flags, SigSet::empty());
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        // SAFETY: the handler only stores to an atomic, and the other action has no handler.
        unsafe {
            let before = sigaction(signal, &ours)?;
            if matches!(before.handler(), SigHandler::SigIgn) {
                sigaction(signal, &before)?;
            }
        }
    }
    Ok(())
}

pub fn waiting() -> Option<Signal> {
    Signal::try_from(CAUGHT.load(Ordering::Relaxed)).ok()
}

/// Raises the deferred signal, if any, so that a calling shell's loop ends too.
pub fn raise_deferred() -> nix::Result<()> {
    waiting().map_or(Ok(()), raise)
}
