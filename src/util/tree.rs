//! Removes a tree, in which a build may have left directories that can't be written or read.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

/// Removes a directory tree without following symlinks.
pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_dir_all(path).or_else(|_| {
        open_up(path);
        fs::remove_dir_all(path)
    })
}

fn open_up(path: &Path) {
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        // Ignore a failure here. If it matters, the removal reports it.
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
        fs::read_dir(path).into_iter().flatten().flatten().for_each(|it| open_up(&it.path()));
    }
}
