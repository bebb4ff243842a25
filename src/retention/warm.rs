//! Trims the pool of build products that wait for a new room.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::action::{Action, ActionKind};
use super::disk;
use super::sweep::Sweep;
use crate::repo::provision::warm;
use crate::store::file;
use crate::util::time::brief;

pub fn trim(sweep: &mut Sweep) -> Result<()> {
    let Sweep { store, config, now, .. } = *sweep;
    let max_age = config.retention.history_after;
    let is_short = warm::is_short_of_disk(store.root(), config.machine.min_disk_mb);
    for project in store.projects()? {
        let Some(root) = project.root()? else { continue };
        let most = config.project(&root).warm_rooms;
        let entries = disk::entries(store, &store.warm(&root))?;
        for (newer, entry) in entries.iter().rev().enumerate() {
            let why = if entry.name.starts_with('.') {
                "a crash left it".to_owned()
            } else if is_short {
                "the disk is short of space".to_owned()
            } else if newer >= most {
                format!("warm_rooms is {most}")
            } else if now.since(entry.modified()) >= max_age {
                format!("no job has wanted it for {}", brief(max_age))
            } else {
                continue;
            };
            sweep.take(Action::new(ActionKind::RemoveWarmRoom, entry.path.clone(), why), || {
                remove(&entry.path)
            });
        }
    }
    Ok(())
}

/// Hides the entry first, so that no new room takes a half-removed one.
fn remove(entry: &Path) -> Result<bool> {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    let hidden = entry.with_file_name(format!(".{}", name.trim_start_matches('.')));
    Ok(file::optional(fs::rename(entry, &hidden), entry)?.is_some() && disk::remove_tree(&hidden)?)
}
