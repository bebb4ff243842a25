//! The store: plain files that `cat` and `jq` can read, private to the user.
//!
//! Reading needs no lock, since every write is a rename. Writing needs a [`Txn`], which holds the
//! store's lock. A file that can't be parsed is an error that names it: it is never read as empty,
//! never overwritten, and stops no other job.

pub mod file;
mod history;
mod layout;
mod listing;
mod lock;
mod txn;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::error::refusal;
use crate::config::Paths;
use crate::job::{Job, JobId, Machine};
pub use layout::{ProjectDir, RunDir};
pub use listing::Listing;
use listing::read_job;
pub use lock::Lock;
pub use txn::Txn;

/// The version of the layout and of the records in it.
const FORMAT: u32 = 1;

#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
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
