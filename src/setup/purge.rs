//! Removes the store, once `uninstall` has checked that no work would be lost.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{installed, log};
use crate::repo::room::retire;
use crate::store::{Store, file, names_in};
use crate::util::tree;

/// Removes a job's worktree, after saving any work that exists only there.
pub fn remove_worktree(worktree: &Path) -> Result<()> {
    let store = Store::open()?;
    let job = store.job_of_worktree(worktree)?.context("its job is not in the store")?;
    retire::of_job(&store, &job)
}

/// Removes the store's own files by name, so that the config and the user's other files stay.
pub fn remove_store() -> Result<()> {
    let store = Store::open()?;
    let root = store.root();
    let projects = store.projects()?.into_iter().filter(|p| matches!(p.root(), Ok(Some(_))));
    let trees = [
        store.runs_dir(),
        store.graphs_dir(),
        store.backups_dir(),
        store.warm_dir(),
        root.join("locks"),
    ];
    for top in projects.map(|project| project.path).chain(trees) {
        file::optional(tree::remove(&top), &top).context("cannot purge the store")?;
    }
    let files = [
        store.machine_file(),
        store.events_file(),
        store.prompt_log(),
        store.last_tick_file(),
        store.last_digest_file(),
    ];
    let own = [log::FILE, installed::FILE, "format"].map(|name| root.join(name));
    for path in files.into_iter().chain(own) {
        let mut rotated = path.clone().into_os_string();
        rotated.push(".1");
        file::remove(rotated.as_ref())?;
        file::remove(&path)?;
    }
    let mut emptied = Vec::new();
    for top in [store.worktrees_dir(), store.rooms_dir()] {
        emptied.extend(names_in(&top)?.into_iter().map(|name| top.join(name)));
        emptied.push(top);
    }
    for directory in emptied.into_iter().chain([root.join("projects"), root.to_owned()]) {
        // A directory that is not empty stays.
        let _ = fs::remove_dir(directory);
    }
    Ok(())
}
