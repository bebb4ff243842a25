//! Runs the tick script. Ticks never overlap, and none that is asked for is lost.
//!
//! Asking is setting a flag, then trying the lock. Whoever holds the lock runs the script until the
//! flag stays clear, and looks once more after unlocking. So a script always starts after the last
//! request, and any number of requests during one run collapse into one more. Whoever takes the
//! lock, even for a moment, owes that last look: a request may have taken it for a tick.

mod drain;
mod progress;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::base::error::{Hint, refusal, report, set_failed, warn};
use crate::config::Paths;
use crate::exec::child::{in_own_session, own_directory};
use crate::exec::env::scrub;
use crate::store::{Lock, Store, file};
pub use drain::drain;

const SCRIPT: &str = include_str!("../../scripts/tick.sh");

/// Asks for a tick, in the background. Cron's next one makes up for a failure, so it only warns.
pub fn spawn() {
    let start = || -> Result<()> {
        let store = Store::open()?;
        let mut command = Command::new(own_directory()?.join("sm-tick"));
        // Asking here lets a tick that is about to start anyway answer for this one.
        if ask(&store).is_ok() {
            if Lock::take_within(&lock_file(&store), Duration::ZERO).is_ok_and(|it| it.is_none()) {
                return Ok(());
            }
            command.arg("--if-asked");
        }
        clean_environment(&mut command, &store);
        command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        in_own_session(&mut command).spawn()?;
        Ok(())
    };
    if let Err(error) = start() {
        warn(format_args!("cannot start sm-tick: {error:#}"));
    }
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
    /// Whoever asked meanwhile took us for a tick.
    fn drop(&mut self) {
        self.lock = None;
        if flag(self.store).exists() {
            spawn();
        }
    }
}

fn lock_file(store: &Store) -> PathBuf {
    store.lock_file("tick")
}

fn flag(store: &Store) -> PathBuf {
    store.lock_file("tick.asked")
}

fn ask(store: &Store) -> Result<()> {
    store.create()?;
    touch(&flag(store))
}

fn touch(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), file::make_dir)?;
    let touched = file::private().write(true).open(path);
    touched
        .and_then(|file| file.set_modified(SystemTime::now()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A tick that carried a run's id would be swept away with that run.
fn clean_environment(command: &mut Command, store: &Store) {
    scrub(command);
    if env::var_os("SM_HOME").is_some_and(|home| !home.is_empty()) {
        command.env("SM_HOME", store.root());
    }
}

/// PATH with our own directory first, and only there: ticks inherit it from each other.
fn search_path() -> Result<OsString> {
    let own = own_directory()?;
    let path = env::var_os("PATH").filter(|path| !path.is_empty());
    let path = path.unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let rest = env::split_paths(&path).filter(|directory| *directory != own);
    env::join_paths([own.clone()].into_iter().chain(rest))
        .with_context(|| format!("cannot put {} on PATH", own.display()))
}

pub struct Ticker {
    store: Store,
    /// Where the user's own script would be.
    own_script: PathBuf,
    /// Discards the rows that the script prints.
    quiet: bool,
}

impl Ticker {
    pub fn new() -> Result<Ticker> {
        let paths = Paths::from_env()?;
        let own_script = paths.config.with_file_name("tick.sh");
        Ok(Ticker { store: Store::at(paths.store)?, own_script, quiet: false })
    }

    /// The script that a tick would run. An empty file is none, so that
    /// `sm-tick --print >tick.sh` gives a copy of ours.
    pub fn script(&self) -> Result<Vec<u8>> {
        let own = if self.has_own_script()? { file::read(&self.own_script)? } else { None };
        Ok(own.unwrap_or_else(|| SCRIPT.into()))
    }

    fn has_own_script(&self) -> Result<bool> {
        let found = file::optional(fs::metadata(&self.own_script), &self.own_script)?;
        Ok(found.is_some_and(|script| script.len() > 0))
    }

    /// Runs the script, or leaves that to the tick in progress.
    pub fn tick(&self) -> Result<()> {
        ask(&self.store)?;
        self.answer().map(drop)
    }

    /// Runs the script for as long as it is asked for and no other tick does. True if it ran.
    pub fn answer(&self) -> Result<bool> {
        let (flag, mut ran) = (flag(&self.store), false);
        while flag.exists() {
            let Some(_lock) = Lock::take_within(&lock_file(&self.store), Duration::ZERO)? else {
                break;
            };
            ran |= self.run_if_asked()?;
        }
        Ok(ran)
    }

    /// Returns once a whole tick has run since the call. True if this process ran one.
    fn tick_and_wait(&self) -> Result<bool> {
        ask(&self.store)?;
        let lock = Lock::take(&lock_file(&self.store))?;
        let ran = self.run_if_asked()?;
        drop(lock);
        Ok(self.answer()? || ran)
    }

    /// The caller holds the lock.
    fn run_if_asked(&self) -> Result<bool> {
        let flag = flag(&self.store);
        if file::optional(fs::remove_file(&flag), &flag)?.is_none() {
            return Ok(false);
        }
        if let Err(error) = touch(&self.store.last_tick_file()) {
            warn(format_args!("{error:#}"));
        }
        let own = self.has_own_script()?;
        let mut bash = Command::new("bash");
        bash.args(["-o", "pipefail"]).env("PATH", search_path()?).stdin(Stdio::null());
        if own {
            bash.arg(&self.own_script);
        } else {
            bash.args(["-c", SCRIPT, "tick.sh"]);
        }
        if self.quiet {
            bash.stdout(Stdio::null());
        }
        clean_environment(&mut bash, &self.store);
        let status = bash.status().context("cannot run bash").hint("install bash, on PATH")?;
        match status.code() {
            Some(0) => {}
            // The tool that failed has said why.
            Some(_) if !own => set_failed(),
            _ => {
                let script = if own { &self.own_script } else { Path::new("the tick script") };
                let what = format!("{} ended with {status}", script.display());
                report(&refusal(what, "`sm-tick --print` shows the script"));
            }
        }
        Ok(true)
    }
}
