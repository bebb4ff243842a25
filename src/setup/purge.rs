//! Removes the store, once `uninstall` has found that no work would go with it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{installed, log};
use crate::git::Git;
use crate::store::{Store, file, names_in};

/// Not forced, so git has the last word on whether anything would be lost.
pub fn remove_worktree(worktree: &Path) -> Result<()> {
    Git::new(worktree).run(["worktree", "remove", "."]).map(drop)
}

/// Removes the store's own files by name, so that the config and anything of the person's stay.
pub fn remove_store() -> Result<()> {
    let store = Store::open()?;
    let root = store.root();
    let projects = store.projects()?.into_iter().filter(|p| matches!(p.root(), Ok(Some(_))));
    let trees = [store.runs_dir(), store.graphs_dir(), store.backups_dir(), root.join("locks")];
    for tree in projects.map(|project| project.path).chain(trees) {
        file::optional(fs::remove_dir_all(&tree), &tree).context("cannot purge the store")?;
    }
    let files =
        [store.machine_file(), store.events_file(), store.prompt_log(), store.last_tick_file()];
    let own = [log::FILE, installed::FILE, "format"].map(|name| root.join(name));
    for path in files.into_iter().chain(own) {
        let mut rotated = path.clone().into_os_string();
        rotated.push(".1");
        file::remove(rotated.as_ref())?;
        file::remove(&path)?;
    }
    let worktrees = store.worktrees_dir();
    let inner = names_in(&worktrees)?.into_iter().map(|name| worktrees.join(name));
    for directory in inner.chain([worktrees.clone(), root.join("projects"), root.to_owned()]) {
        // One that still holds something stays.
        let _ = fs::remove_dir(directory);
    }
    Ok(())
}
