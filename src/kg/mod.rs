//! One graph a project of what a developer has been asking for, built from their own prompts.
//!
//! ```text
//! log → prompt (noise, mask) → ingest → model → journal → snapshot (lexical, extraction) → view
//!                                                  └────→ search → ask
//! ```
//!
//! The journal is the truth. Offsets and graph files only save work, and may lag behind it.

mod ask;
mod digests;
mod extraction;
mod graph;
mod hook;
mod ingest;
mod journal;
mod lexical;
mod log;
mod mask;
mod model;
mod noise;
mod prompt;
mod search;
mod snapshot;
mod view;

use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::base::error;
use crate::git;
use crate::store::{Lock, Store, file};
pub use ask::ask;
pub use hook::{default_log, record, rotate_prompt_log};
pub use ingest::{Options, ingest};
pub use journal::Journal;
pub use log::Log;
pub use search::{Period, search};
pub use snapshot::load;
pub use view::{Format, Overview, View};

/// Held by whoever changes a graph, a journal or an offset. It is taken before the store's lock.
const INGEST_LOCK: &str = "kg";

fn lock(store: &Store) -> Result<Lock> {
    store.create()?;
    let path = store.lock_file(INGEST_LOCK);
    Lock::take_within(&path, Duration::from_secs(2))?.map(Ok).unwrap_or_else(|| {
        error::say("waiting for another sm-kg-ingest to finish");
        Lock::take(&path)
    })
}

/// The project whose graph a directory's prompts go to. One that is gone stands for itself.
pub fn project(dir: &Path) -> PathBuf {
    // JSON has no way to write a path that is not UTF-8, which a symbolic link may lead to.
    git::project_root(dir).ok().filter(|root| root.to_str().is_some()).unwrap_or_else(|| {
        path::absolute(dir).unwrap_or_else(|_| dir.to_owned()).components().collect()
    })
}

/// Forgets a project's graph and prompts. The offsets stay, so no ingest brings them back.
pub fn clear(store: &Store, journal: &Journal) -> Result<()> {
    let _ingesting = lock(store)?;
    journal.remove()
}

/// Forgets every graph, damaged ones included, and every offset. Gives the projects that had one.
pub fn clear_all(store: &Store) -> Result<Vec<Journal>> {
    let _ingesting = lock(store)?;
    let (directory, cleared) = (store.graphs_dir(), Journal::all(store)?);
    // The offsets go first, so that none outlives the prompts that it vouches for.
    file::remove(&log::Offsets::file(store))?;
    // By name, which puts each graph before its journal.
    for name in crate::store::names_in(&directory)? {
        file::remove(&directory.join(name))?;
    }
    Ok(cleared)
}
