//! The knowledge graph. Each project has one, of the developer's prompts and of its jobs' work.
//!
//! ```text
//! log → prompt (noise, mask) → ingest → model → journal → snapshot (lexical, extraction) → view
//!                                                  └────→ search → ask
//! journal, job rows, commits → memory → context, and the files and jobs of a view
//! ```
//!
//! The journal is the truth. Offsets and graph files only save work, and may lag behind it.

mod graph;
mod ingest;
mod journal;
mod lexical;
mod log;
mod memory;
mod model;
mod prompt;
mod search;
mod snapshot;
mod view;

use std::path::{self, Path, PathBuf};

use anyhow::Result;

use crate::repo;
use crate::store::{Store, file};

pub use ingest::{Options, ingest};
pub use journal::Journal;
pub use log::{Log, default_log, record, rotate_prompt_log};
pub use memory::{Item, MAX_BYTES, Query, all, context, for_agent, load, within};
pub use search::{Period, ask, search};
pub use view::{Format, Overview, View};

/// Deletes a project's graph and prompts. The offsets stay, so no ingest brings them back.
pub fn clear(store: &Store, journal: &Journal) -> Result<()> {
    let _ingesting = journal::lock(store)?;
    journal.remove()
}

/// Deletes every graph, even a damaged one, and every offset. Returns the projects that had a
/// graph.
pub fn clear_all(store: &Store) -> Result<Vec<Journal>> {
    let _ingesting = journal::lock(store)?;
    let directory = store.graphs_dir();
    let cleared = Journal::all(store)?;
    // Remove the offsets first, so that a crash can't leave an offset past prompts that are gone.
    file::remove(&log::Offsets::file(store))?;
    // Name order removes each graph before its journal.
    for name in crate::store::names_in(&directory)? {
        file::remove(&directory.join(name))?;
    }
    Ok(cleared)
}

/// The project whose graph gets a directory's prompts. A directory that is gone counts as its own
/// project.
pub fn project(dir: &Path) -> PathBuf {
    // JSON has no way to write a path that is not UTF-8, which a symbolic link may lead to.
    repo::project_root(dir).ok().filter(|root| root.to_str().is_some()).unwrap_or_else(|| {
        path::absolute(dir).unwrap_or_else(|_| dir.to_owned()).components().collect()
    })
}
