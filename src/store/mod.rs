//! The store: plain files that `cat` and `jq` can read, private to the user.
//!
//! Reading needs no lock, since every write is a rename. Writing needs a [`Txn`], which holds the
//! store's lock. A file that can't be parsed is an error that names it: it is never read as empty,
//! never overwritten, and stops no other job.

pub mod file;
mod history;
mod layout;
mod lock;
mod txn;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use crate::base::error::{refusal, report};
use crate::config::Paths;
use crate::job::{Job, JobId, Machine};
pub use layout::{ProjectDir, RunDir};
pub use lock::Lock;
pub use txn::Txn;

/// The version of the layout and of the records in it.
const FORMAT: u32 = 1;

#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

/// The jobs that could be read, and an error for each file that couldn't.
#[derive(Debug, Default)]
pub struct Listing {
    pub jobs: Vec<Job>,
    pub damaged: Vec<Error>,
}

impl Listing {
    /// The jobs, after reporting each damaged file.
    pub fn reported(self) -> Vec<Job> {
        self.damaged.iter().for_each(report);
        self.jobs
    }
}

impl Store {
    /// Opens this user's store. One that doesn't exist reads as empty; the first write makes it.
    pub fn open() -> Result<Store> {
        Store::at(Paths::from_env()?.store)
    }

    pub fn at(root: PathBuf) -> Result<Store> {
        let store = Store { root };
        let path = store.format_file();
        let Some(bytes) = file::read(&path)? else { return Ok(store) };
        match String::from_utf8_lossy(&bytes).trim().parse::<u32>() {
            Ok(FORMAT) => Ok(store),
            Ok(newer) if newer > FORMAT => Err(refusal(
                format!(
                    "the store {} has format {newer}, newer than our {FORMAT}",
                    store.root.display()
                ),
                "upgrade sm-tools; the store has not been touched",
            )),
            _ => Err(refusal(
                format!("{} does not hold a format version", path.display()),
                format!("if this release wrote the store, put {FORMAT} in that file"),
            )),
        }
    }

    pub fn exists(&self) -> bool {
        self.format_file().exists()
    }

    /// Makes the store if it isn't there. Whatever writes in it without a [`Txn`] calls this first.
    pub fn create(&self) -> Result<()> {
        if self.exists() {
            return Ok(());
        }
        file::write(&self.format_file(), format!("{FORMAT}\n").as_bytes())
    }

    pub fn machine(&self) -> Result<Machine> {
        Ok(file::read_json(&self.machine_file())?.unwrap_or_default())
    }

    /// A live job: one that has a file in `jobs/`.
    pub fn job(&self, id: &JobId) -> Result<Option<Job>> {
        read_job(&self.project(&id.project).job_file(&id.slug))
    }

    /// A live job that must exist.
    pub fn existing(&self, id: &JobId) -> Result<Job> {
        self.job(id)?.ok_or_else(|| {
            let what = format!("there is no job {} in {}", id.slug, id.project.display());
            refusal(what, "`sm-queue list` shows the jobs")
        })
    }

    /// Every live job, by project and then by number.
    pub fn jobs(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        for project in self.projects()? {
            match project.jobs() {
                Ok(mut own) => {
                    listing.jobs.append(&mut own.jobs);
                    listing.damaged.append(&mut own.damaged);
                }
                Err(error) => listing.damaged.push(error),
            }
        }
        Ok(listing)
    }

    /// The jobs that hold a slot: running ones, and stopped ones whose processes may be alive.
    /// Damaged files are for a full listing to report.
    pub fn jobs_in_slots(&self) -> Result<Vec<Job>> {
        // Most rows can be ruled out without being parsed.
        let words = ["running", "investigating", "runtime"].map(memchr::memmem::Finder::new);
        let mut jobs = Vec::new();
        for project in self.projects()? {
            for path in project.job_slugs()?.iter().map(|slug| project.job_file(slug)) {
                let bytes = fs::read(&path).unwrap_or_default();
                if words.iter().any(|word| word.find(&bytes).is_some()) {
                    jobs.extend(read_job(&path).ok().flatten());
                }
            }
        }
        jobs.retain(|job| job.status.is_active() || job.runtime.is_some());
        Ok(jobs)
    }
}

impl ProjectDir {
    /// The project's live jobs, by number.
    pub fn jobs(&self) -> Result<Listing> {
        let mut slugs = self.job_slugs()?;
        slugs.sort_by(|a, b| a.order().cmp(&b.order()));
        let mut listing = Listing::default();
        for slug in slugs {
            match read_job(&self.job_file(&slug)) {
                Ok(job) => listing.jobs.extend(job),
                Err(error) => listing.damaged.push(error),
            }
        }
        Ok(listing)
    }
}

fn read_job(path: &Path) -> Result<Option<Job>> {
    let Some(mut job) = file::read_json::<Job>(path)? else { return Ok(None) };
    if path.file_stem().is_none_or(|stem| stem != job.slug.as_str()) {
        let what = format!("{} holds the job {}", path.display(), job.slug);
        return Err(refusal(what, "give the file its job's name, or move it out of the store"));
    }
    job.hold = None;
    Ok(Some(job))
}

/// The names in a directory, sorted, less hidden ones. One that doesn't exist has none.
pub fn names_in(directory: &Path) -> Result<Vec<String>> {
    let listed = || -> std::io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(directory)? {
            names.extend(
                entry?.file_name().into_string().ok().filter(|name| !name.starts_with('.')),
            );
        }
        names.sort_unstable();
        Ok(names)
    };
    Ok(file::optional(listed(), directory)?.unwrap_or_default())
}
