//! A project's last job number and its job keys, stored so that adding a job reads no other job.
//!
//! Both are indexes that can be rebuilt from the jobs, PRDs and history. `last-number.json` records
//! the versions of `prds/` and of the history that it covers, so it needs no fsync: a stale or lost
//! file causes a rescan. `keys/` is either complete or absent, and a key is on disk before its job.

use std::collections::HashMap;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::read::stamp_of;
use crate::job::{Job, Slug};
use crate::store::{ProjectDir, file, names_in};
use crate::util::text;

/// A larger number in a file name is a date or an id, so numbering does not continue from it.
const MAX_NUMBER: u64 = 999_999_999;

#[derive(Default, Serialize, Deserialize)]
struct LastNumber {
    last: u64,
    prds: Option<String>,
    history: Option<String>,
}

pub struct Ledger {
    pub project: ProjectDir,
    counter: LastNumber,
    /// The last number handed out, whether or not its job was written.
    issued: u64,
    /// All keys, if `keys/` was missing and has not been rewritten yet.
    rebuilt_keys: Option<HashMap<String, Slug>>,
}

impl Ledger {
    /// Writes nothing, so a dry run needs no lock.
    pub fn read(project: ProjectDir) -> Result<Ledger> {
        let counter = LastNumber::default();
        let mut ledger = Ledger { project, counter, issued: 0, rebuilt_keys: None };
        ledger.catch_up()?;
        Ok(ledger)
    }

    /// Reads what other processes have entered, and releases numbers that were issued but never
    /// entered. Call this after taking the store's lock, and write only while that lock is still
    /// held.
    pub fn catch_up(&mut self) -> Result<()> {
        self.issued = 0;
        self.rebuilt_keys = None;
        let project = self.project.clone();
        let stored = file::read(&self.counter_file())?.unwrap_or_default();
        let stored: LastNumber = file::parse_json(&stored).unwrap_or_default();
        self.counter.last = self.counter.last.max(stored.last);

        let prds = stamp_of(&project.prds_dir())?;
        if prds.is_none() || (prds != stored.prds && prds != self.counter.prds) {
            for directory in [project.prds_dir(), project.archived_prds_dir()] {
                names_in(&directory)?.iter().for_each(|name| self.raise(name));
            }
            project.job_slugs()?.iter().for_each(|slug| self.raise(slug.as_str()));
        }
        self.counter.prds = prds;

        let history = stamp_of(&project.history_file())?;
        if history != stored.history && history != self.counter.history {
            project.scan_history(|job| self.raise(job.slug.as_str()))?;
        }
        self.counter.history = history;
        Ok(())
    }

    /// The next slug. Nothing is stored until [`Ledger::enter`].
    pub fn issue(&mut self, name: &str) -> Result<Slug> {
        loop {
            let last = self.issued.max(self.counter.last);
            self.issued = last.checked_add(1).context("no number is left")?;
            let slug = format!("{:02}-{name}", self.issued).parse().map_err(|e| anyhow!("{e}"))?;
            if !self.project.job_file(&slug).exists() && !self.project.prd_file(&slug).exists() {
                return Ok(slug);
            }
        }
    }

    /// The job, live or archived, that was made with `key`.
    pub fn job_with_key(&mut self, key: Option<&str>) -> Result<Option<Job>> {
        let Some(key) = key else { return Ok(None) };
        if self.rebuilt_keys.is_none() && !self.keys_dir().exists() {
            self.rebuilt_keys = Some(self.all_keys()?);
        }
        let slug = match &self.rebuilt_keys {
            Some(keys) => keys.get(key).cloned(),
            None => match file::read_json(&self.keys_dir().join(text::digest(key))) {
                Ok(slug) => slug,
                Err(_) => self.all_keys()?.remove(key),
            },
        };
        let Some(slug) = slug else { return Ok(None) };
        // A crash can leave a key with no job.
        let job = self.project.find(&slug)?;
        Ok(job.filter(|job| job.key.as_deref().is_none_or(|own| own == key)))
    }

    /// Records a job's number and key, before the job is written.
    pub fn enter(&mut self, job: &Job) -> Result<()> {
        self.raise(job.slug.as_str());
        self.counter.last = self.counter.last.max(self.issued);
        self.counter.prds = None;
        self.save()?;
        if let Some(keys) = self.rebuilt_keys.take() {
            let unfinished = self.project.path.join(".keys");
            file::make_dir(&unfinished)?;
            for (key, slug) in keys {
                file::write_json(&unfinished.join(text::digest(key)), &slug)?;
            }
            file::rename(&unfinished, &self.keys_dir())?;
        }
        match &job.key {
            Some(key) if self.keys_dir().exists() => {
                file::write_json(&self.keys_dir().join(text::digest(key)), &job.slug)
            }
            _ => Ok(()),
        }
    }

    /// Records that the counter covers the current contents of `prds/`.
    pub fn close(&mut self) -> Result<()> {
        self.counter.prds = stamp_of(&self.project.prds_dir())?;
        self.save()
    }

    fn raise(&mut self, slug: &str) {
        let number = Slug::split(slug).0.filter(|number| *number <= MAX_NUMBER);
        self.counter.last = self.counter.last.max(number.unwrap_or(0));
    }

    fn save(&self) -> Result<()> {
        let path = self.counter_file();
        let line = serde_json::to_string(&self.counter)? + "\n";
        (file::private().write(true).open(&path))
            .and_then(|file| {
                file.write_all_at(line.as_bytes(), 0).and(file.set_len(line.len() as u64))
            })
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn all_keys(&self) -> Result<HashMap<String, Slug>> {
        let mut keys = HashMap::new();
        let mut note = |job: Job| keys.extend(job.key.map(|key| (key, job.slug)));
        // Live jobs are read first, so that one on its way to the history is not missed.
        self.project.jobs()?.jobs.into_iter().for_each(&mut note);
        self.project.scan_history(note)?;
        Ok(keys)
    }

    fn counter_file(&self) -> PathBuf {
        self.project.path.join("last-number.json")
    }

    fn keys_dir(&self) -> PathBuf {
        self.project.path.join("keys")
    }
}
