//! The store: plain files that `cat` and `jq` can read, private to the user.
//!
//! Reading needs no lock, since every write is a rename. Writing needs a [`Txn`], which holds the
//! store's lock. A file that can't be parsed is an error that names it: it is never read as empty,
//! never overwritten, and stops no other job.

pub mod file;
pub mod forge;
mod gate_slots;
mod history;
mod layout;
mod line;
mod listing;
mod lock;
pub mod migrate;
mod phone;
pub mod snags;
mod sources;
pub mod tick_failures;
pub mod tick_request;
mod txn;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::{Paths, home};
use crate::sandbox::prepared::real;
use crate::util::error::refusal;

pub use file::names_in;
pub use gate_slots::{GateSlots, SpareTime};
pub use history::{each_line, is_torn};
pub use layout::{ProjectDir, RunDir, Unwritable};
pub use line::LineEntry;
pub use listing::Listing;
pub use lock::Lock;

pub use sources::PackageSources;
pub use txn::Txn;

/// The version of the layout and of the records in it.
const FORMAT: u32 = 5;

#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    /// Where new rooms go, if not in the store.
    visible_worktrees: Option<PathBuf>,
}

impl Store {
    /// Opens this user's store. One that doesn't exist reads as empty; the first write makes it.
    pub fn open() -> Result<Store> {
        Store::at(Paths::from_env()?.store)
    }

    pub fn at(root: PathBuf) -> Result<Store> {
        let visible_worktrees =
            home().ok().and_then(|home| layout::visible_worktrees(&real(&root), &real(&home)));
        let store = Store { root, visible_worktrees };
        // A store that can't be migrated yet can still be read. The first write then says why not.
        if store.format()?.is_some_and(|format| format < FORMAT) {
            let _ = store.create();
        }
        // A row that is still unconverted is reported by whatever reads it.
        let _ = migrate::retry_damaged(&store);
        Ok(store)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn exists(&self) -> bool {
        self.format_file().exists()
    }

    /// Creates the store, or migrates it from an earlier format. Code that writes without a
    /// [`Txn`] calls this first.
    pub fn create(&self) -> Result<()> {
        let _lock = match self.format()? {
            Some(FORMAT) => return Ok(()),
            Some(_) => Some(Lock::take(&self.lock_file("store"))?),
            None => None,
        };
        // Another process may have migrated it while we waited.
        match self.format()? {
            Some(FORMAT) => return Ok(()),
            Some(format) => migrate::migrate(self, format)?,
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
            Ok(newer) if newer > FORMAT => {
                let root = self.root.display();
                let what = format!("the store {root} has format {newer}, newer than our {FORMAT}");
                Err(refusal(what, "upgrade sm-tools; the store has not been touched"))
            }
            _ => Err(refusal(
                format!("{} does not hold a format version", path.display()),
                format!("if this release wrote the store, put {FORMAT} in that file"),
            )),
        }
    }
}
