//! Copying and removing whole trees.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// Copies a file or a tree. Links inside it stay links.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        return Ok(fs::copy(from, to).map(drop)?);
    }
    fs::create_dir(to)?;
    for entry in WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir(target)?,
            kind if kind.is_symlink() => symlink(fs::read_link(entry.path())?, target)?,
            kind if kind.is_file() => drop(fs::copy(entry.path(), target)?),
            _ => {}
        }
    }
    Ok(())
}

/// Removes a file or a tree, read-only directories included, following no link.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        Ok(entry) if entry.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            for dir in
                WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_dir())
            {
                fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o700))?;
            }
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
