//! Runs the tick script whenever a tick has been requested.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use memchr::memmem;

use super::settle;
use crate::config::{Config, Paths};
use crate::run::awake;
use crate::store::tick_request::{ask, clean_environment, flag, lock_file, touch};
use crate::store::{Lock, Store, file, tick_failures};
use crate::util::error::{Hint, refusal, report, set_failed, warn};
use crate::util::paths::own_directory;
use crate::util::stream;

const SCRIPT: &str = include_str!("../../scripts/tick.sh");

/// Set for the script, which tells `sm-queue sync` to leave fetching until the tick is over.
pub(super) const IN_TICK: &str = "SM_TICK";

/// PATH with our own directory first. Ticks inherit PATH from each other, so any other copy is dropped.
fn search_path() -> Result<OsString> {
    let own = own_directory()?;
    let path = env::var_os("PATH").filter(|path| !path.is_empty());
    let path = path.unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let rest = env::split_paths(&path).filter(|directory| *directory != own);
    env::join_paths([own.clone()].into_iter().chain(rest))
        .with_context(|| format!("cannot put {} on PATH", own.display()))
}

#[derive(Clone)]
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

    /// The script that a tick would run. An empty file is ignored, so that
    /// `sm-tick --print >tick.sh` gives a copy of ours.
    pub fn script(&self) -> Result<Vec<u8>> {
        let own = if self.has_own_script()? { file::read(&self.own_script)? } else { None };
        Ok(own.unwrap_or_else(|| SCRIPT.into()))
    }

    /// Whether the script names this tool.
    pub fn runs(&self, tool: &str) -> bool {
        self.script().is_ok_and(|script| memmem::find(&script, tool.as_bytes()).is_some())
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

    /// Runs the script until no request is left, unless another tick is running. Returns whether it
    /// ran.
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
        self.wait()
    }

    /// Returns once every tick that has been asked for has run. True if this process ran one.
    pub(super) fn wait(&self) -> Result<bool> {
        let lock = Lock::take(&lock_file(&self.store))?;
        let ran = self.run_if_asked()?;
        drop(lock);
        Ok(self.answer()? || ran)
    }

    /// Fetches the remote bases that the last tick wanted, and ticks again if that completes a job.
    /// It holds no tick lock meanwhile, so a slow remote delays no start. If another process is
    /// fetching, this leaves it to that one. Returns whether a job may have changed.
    pub fn fetch(&self, waits_for_other: bool) -> Result<bool> {
        let wanted = settle::fetch_flag(&self.store);
        let path = self.store.lock_file("fetch");
        if !wanted.exists() && !path.exists() {
            return Ok(false);
        }
        let Some(_lock) = Lock::take_within(&path, Duration::ZERO)? else {
            return if waits_for_other { Lock::take(&path).map(|_| true) } else { Ok(false) };
        };
        if fs::remove_file(&wanted).is_err() {
            return Ok(false);
        }
        let merged = settle::fetch_and_settle(&self.store)?;
        if !merged.is_empty() {
            self.tick()?;
            stream::print_all(merged.iter().filter(|_| !self.quiet))?;
        }
        Ok(!merged.is_empty())
    }

    /// For the end of a drain: waits for any sync with a forge, and has the work that has been finished
    /// since then pushed. Returns false if no project has pull requests.
    pub(super) fn hand_to_forge(&self) -> Result<bool> {
        if !Config::load()?.has_pull_requests() || !self.runs("sm-forge") {
            return Ok(false);
        }
        let mut sync = Command::new(own_directory()?.join("sm-forge"));
        clean_environment(sync.args(["sync", "--for-drain"]), &self.store);
        // A forge that can't be reached is no failure of the tick, and `sm-forge` has said so.
        sync.stdin(Stdio::null()).stdout(Stdio::null()).status().context("cannot run sm-forge")?;
        Ok(true)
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
        // Ignore a failed write: `sm-status` reports an unwritable store by itself.
        let _ = tick_failures::note(&self.store, !matches!(passed, Ok(true)));
        passed.map(|_| true)
    }

    /// Whether the script succeeded.
    fn run_script(&self) -> Result<bool> {
        let own = self.has_own_script()?;
        let mut script = Command::new("bash");
        clean_environment(&mut script, &self.store);
        if own {
            script.args(["-o", "pipefail"]).arg(&self.own_script);
        } else {
            // Bash reads the file that BASH_ENV names, and may read ~/.bashrc if sshd started us.
            script.args(["--norc", "-c", SCRIPT, "tick.sh"]).env_remove("BASH_ENV");
        }
        script.env("PATH", search_path()?).env(IN_TICK, "1").stdin(Stdio::null());
        if self.quiet {
            script.stdout(Stdio::null());
        }
        let status = script.status().context("cannot run bash").hint("install bash, on PATH")?;
        match status.code() {
            Some(0) => {}
            // The tool that failed has said why.
            Some(_) if !own => set_failed(),
            _ => {
                let script = if own { &self.own_script } else { Path::new("the tick script") };
                let what = format!("{} ended with {status}", script.display());
                report(&refusal(what, "`sm tick --print` shows the script"));
            }
        }
        Ok(status.success())
    }
}
