//! `flock` locks. The kernel releases a lock when its holder dies, so none can go stale.
//!
//! Locks are taken in this order: `phone.next`, phone, forge, fetch, tick, run, `seat.lock`, gate slots,
//! base, landing, worktree, line, `store.next`, store. Exception: a job takes `seat.lock` while it holds `line.lock`. No child
//! inherits a lock, and none is unlinked while in use.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::file;
use crate::exec::wait;
use crate::job::{Interrupt, StepResult};

/// Held until dropped.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for as long as it takes.
    pub fn take(path: &Path) -> Result<Lock> {
        let file = open(path)?;
        file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Lock(file))
    }

    /// Takes a shared lock, which any number of processes may hold together.
    pub fn share(path: &Path) -> Result<Lock> {
        let file = open(path)?;
        file.lock_shared().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Lock(file))
    }

    /// Whether anyone has a [`Lock::share`] of it.
    pub fn has_holders(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| file.try_lock().is_err())
    }

    /// `None` if someone else still holds the lock after `patience`.
    pub fn take_within(path: &Path, patience: Duration) -> Result<Option<Lock>> {
        let file = open(path)?;
        let taken = wait::until(patience, || match file.try_lock() {
            Ok(()) => Some(Ok(())),
            Err(TryLockError::WouldBlock) => None,
            Err(TryLockError::Error(error)) => Some(Err(error)),
        });
        let taken = taken.transpose().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(taken.map(|()| Lock(file)))
    }

    /// Waits for the lock until `check_interrupt` fails.
    pub fn take_while(
        path: &Path,
        check_interrupt: impl Fn() -> Result<(), Interrupt>,
    ) -> StepResult<Lock> {
        wait_while(check_interrupt, || Lock::take_within(path, Duration::ZERO))
    }

    /// Probes with a shared lock, so that two probes don't take each other for a holder.
    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
    }
}

impl Drop for Lock {
    /// Unlock explicitly. Closing is not enough while a child that has yet to `exec` shares the
    /// descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Polls `probe` until it answers or fails, or until `check_interrupt` fails.
pub(super) fn wait_while<T>(
    check_interrupt: impl Fn() -> Result<(), Interrupt>,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> StepResult<T> {
    let answer = wait::for_ever(|| match check_interrupt() {
        Ok(()) => Ok(probe()?.map(Ok)),
        Err(interrupt) => Ok(Some(Err(interrupt))),
    });
    Ok(answer??)
}

fn open(path: &Path) -> Result<File> {
    path.parent().map_or(Ok(()), file::make_dir)?;
    file::private()
        .write(true)
        .open(path)
        .with_context(|| format!("cannot open {}", path.display()))
}
