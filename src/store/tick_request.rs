//! Asking for a tick, and keeping one from running.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::{Lock, Store, file};
use crate::config::variable;
use crate::exec::child::in_own_session;
use crate::exec::env::scrub;
use crate::util::error::{refusal, warn};
use crate::util::paths::own_directory;

/// Asks for a tick, in the background. Cron's next one makes up for a failure, so it only warns.
pub fn spawn() {
    let start = || -> Result<()> {
        let store = Store::open()?;
        let mut command = Command::new(own_directory()?.join("sm-tick"));
        // Set the flag here, so that a tick that is about to start anyway can serve this request.
        if ask(&store).is_ok() {
            if Lock::take_within(&lock_file(&store), Duration::ZERO).is_ok_and(|it| it.is_none()) {
                return Ok(());
            }
            command.arg("--if-asked");
        }
        Ok(detach(&mut command, &store)?)
    };
    if let Err(error) = start() {
        warn(format_args!("cannot start sm-tick: {error:#}"));
    }
}

/// Starts one of our own programs, to outlive this one and any run that this one is part of.
pub fn detach(command: &mut Command, store: &Store) -> io::Result<()> {
    clean_environment(command, store);
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    in_own_session(command).spawn().map(drop)
}

/// No tick runs while this is held.
pub struct Interval<'a> {
    store: &'a Store,
    lock: Option<Lock>,
}

impl<'a> Interval<'a> {
    /// The wait is bounded, since the caller may itself be part of a user's tick.
    pub fn begin(store: &'a Store) -> Result<Self> {
        let lock = Lock::take_within(&lock_file(store), Duration::from_secs(20))?;
        let hint = "run this outside tick.sh, and check that no tick is stuck";
        let lock = lock.ok_or_else(|| refusal("a tick has been running for 20s", hint))?;
        Ok(Interval { store, lock: Some(lock) })
    }
}

impl Drop for Interval<'_> {
    /// A request that came meanwhile saw the lock and assumed that a tick was running, so start one
    /// for it.
    fn drop(&mut self) {
        self.lock = None;
        if flag(self.store).exists() {
            spawn();
        }
    }
}

pub fn lock_file(store: &Store) -> PathBuf {
    store.lock_file("tick")
}

pub fn flag(store: &Store) -> PathBuf {
    store.lock_file("tick.asked")
}

pub fn ask(store: &Store) -> Result<()> {
    store.create()?;
    touch(&flag(store))
}

pub fn touch(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), file::make_dir)?;
    let touched = file::private().write(true).open(path);
    touched
        .and_then(|file| file.set_modified(SystemTime::now()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Removes the run's variables. A tick that carried a run's id would be killed when that run ends.
pub fn clean_environment(command: &mut Command, store: &Store) {
    scrub(command);
    if variable("SM_HOME").is_some() {
        command.env("SM_HOME", store.root());
    }
}
