//! Which graph a prompt belongs to.

use std::path::{self, Path, PathBuf};

use crate::repo::git;

/// The project whose graph gets a directory's prompts. A directory that is gone counts as its own
/// project.
pub fn project(dir: &Path) -> PathBuf {
    // JSON has no way to write a path that is not UTF-8, which a symbolic link may lead to.
    git::project_root(dir).ok().filter(|root| root.to_str().is_some()).unwrap_or_else(|| {
        path::absolute(dir).unwrap_or_else(|_| dir.to_owned()).components().collect()
    })
}
