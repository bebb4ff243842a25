//! Carries out a plan.
//!
//! A file is replaced by rename, so a reader never sees half of it. A symbolic link stays a link,
//! and a file keeps its mode and its owner.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use anyhow::{Context, Result};

use super::change::{Change, Step, link_target};
use super::{cron, launchd, purge, systemd};
use crate::store::{Store, file};
use crate::util::stream::{self, ClosedPipe};

/// Makes the changes, unless this is a dry run, and prints each. A closed pipe stops none of them.
pub fn apply(changes: impl IntoIterator<Item = Change>, dry_run: bool) -> Result<()> {
    for mut change in changes {
        if !dry_run {
            change.steps.iter().try_for_each(take)?;
            change.applied = !change.steps.is_empty();
        }
        match stream::print(&change) {
            Err(error) if !error.is::<ClosedPipe>() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

fn take(step: &Step) -> Result<()> {
    match step {
        Step::Write { path, bytes, mode } => {
            replace(path, bytes, *mode).with_context(|| format!("cannot write {}", path.display()))
        }
        Step::Remove(path) => file::remove(path),
        Step::RemoveIfEmpty(folder) => fs::remove_dir(folder).or(Ok(())),
        Step::Rename { from, to } => file::rename(from, to),
        Step::CreateStore => Store::open()?.create(),
        Step::Record(installed) => installed.save(),
        Step::Crontab(table) => cron::write(table),
        Step::Systemctl(arguments) => systemd::systemctl(arguments),
        Step::Launchctl(arguments) => launchd::launchctl(arguments),
        Step::RemoveWorktree(path) => purge::remove_worktree(path),
        Step::Purge => purge::remove_store(),
    }
}

fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let path = link_target(path)?;
    let directory = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    let mut builder = tempfile::Builder::new();
    let old = fs::metadata(&path).ok();
    builder.permissions(Permissions::from_mode(old.as_ref().map_or(mode, |_| 0o600)));
    let mut temporary = builder.prefix(".sm-").tempfile_in(directory)?;
    temporary.write_all(bytes)?;
    if let Some(old) = old {
        // Only root can chown, but only root could be writing another user's file.
        let _ = fchown(temporary.as_file(), Some(old.uid()), Some(old.gid()));
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    Ok(())
}
