//! Opening a store, and its format.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Lock, file, migrate};
use crate::config::Paths;
use crate::util::error::refusal;

/// The version of the layout and of the records in it.
const FORMAT: u32 = 4;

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
        // A store that can't be migrated yet can still be read. The first write then says why not.
        if store.format()?.is_some_and(|format| format < FORMAT) {
            let _ = store.create();
        }
        Ok(store)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn exists(&self) -> bool {
        self.format_file().exists()
    }

    /// Creates the store, or migrates it from an earlier format. Code that writes without a
    /// [`Txn`](super::Txn) calls this first.
    pub fn create(&self) -> Result<()> {
        let _lock = match self.format()? {
            Some(FORMAT) => return Ok(()),
            Some(_) => Some(Lock::take(&self.lock_file("store"))?),
            None => None,
        };
        // Another process may have migrated it while we waited.
        match self.format()? {
            Some(FORMAT) => return Ok(()),
            Some(_) => migrate::migrate(self)?,
            None => {}
        }
        file::write(&self.format_file(), format!("{FORMAT}\n").as_bytes())
    }

    fn format_file(&self) -> PathBuf {
        self.root.join("format")
    }

    fn format(&self) -> Result<Option<u32>> {
        let path = self.format_file();
        let Some(bytes) = file::read(&path)? else { return Ok(None) };
        match String::from_utf8_lossy(&bytes).trim().parse::<u32>() {
            Ok(known @ 1..=FORMAT) => Ok(Some(known)),
            Ok(newer) if newer > FORMAT => Err(refusal(
                format!(
                    "the store {} has format {newer}, newer than our {FORMAT}",
                    self.root.display()
                ),
                "upgrade sm-tools; the store has not been touched",
            )),
            _ => Err(refusal(
                format!("{} does not hold a format version", path.display()),
                format!("if this release wrote the store, put {FORMAT} in that file"),
            )),
        }
    }
}
