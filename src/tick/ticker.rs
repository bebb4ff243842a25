//! Answers requests for a tick, by running the script.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::config::{Config, Paths};
use crate::run::awake;
use crate::store::tick_failures;
use crate::store::tick_request::{ask, clean_environment, flag, lock_file, touch};
use crate::store::{Lock, Store, file};
use crate::util::error::{Hint, refusal, report, set_failed, warn};
use crate::util::paths::own_directory;

const SCRIPT: &str = include_str!("../../scripts/tick.sh");

/// Under this name, `sm-run` does all that [`SCRIPT`] does.
pub const BUILT_IN: &str = "sm-tick-script";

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
    pub(super) store: Store,
    /// Where the user's own script would be.
    own_script: PathBuf,
    /// Discards the rows that the script prints.
    pub(super) quiet: bool,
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
        let flag = flag(&self.store);
        let mut ran = false;
        while flag.exists() {
            let Some(_lock) = Lock::take_within(&lock_file(&self.store), Duration::ZERO)? else {
                break;
            };
            ran |= self.run_if_asked()?;
        }
        Ok(ran)
    }

    /// Returns once a whole tick has run since the call. True if this process ran one.
    pub(super) fn tick_and_wait(&self) -> Result<bool> {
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
        let passed = self.run_script();
        if let Ok(config) = Config::load() {
            awake::start_if_wanted(&self.store, &config);
        }
        // A store that can't take this is named by `sm-status` itself.
        let _ = tick_failures::note(&self.store, !matches!(passed, Ok(true)));
        passed.map(|_| true)
    }

    /// Whether the script succeeded.
    fn run_script(&self) -> Result<bool> {
        let own = self.has_own_script()?;
        let mut script =
            Command::new(if own { "bash".into() } else { own_directory()?.join("sm-run") });
        if own {
            script.args(["-o", "pipefail"]).arg(&self.own_script);
        } else {
            script.arg0(BUILT_IN);
        }
        script.env("PATH", search_path()?).stdin(Stdio::null());
        if self.quiet {
            script.stdout(Stdio::null());
        }
        clean_environment(&mut script, &self.store);
        let hint = if own { "install bash, on PATH" } else { "install all the tools again" };
        let cannot = format!("cannot run {}", script.get_program().display());
        let status = script.status().context(cannot).hint(hint)?;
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
        Ok(status.success())
    }
}
