//! Opening a store, and its format.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::file;
use crate::config::Paths;
use crate::util::error::refusal;

/// The version of the layout and of the records in it. Format 3 only adds to format 2. Format 1 has
/// the same layout, and its rows are upgraded as they are read.
const FORMAT: u32 = 3;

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
        store.format().map(|_| store)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn exists(&self) -> bool {
        self.format_file().exists()
    }

    /// Makes the store if it isn't there, and closes an older one to the release that wrote it.
    /// Whatever writes in it without a [`Txn`](super::Txn) calls this first.
    pub fn create(&self) -> Result<()> {
        if self.format()? == Some(FORMAT) {
            return Ok(());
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
