//! Resolves a project path from the config. Every tool loads the config, so this avoids running
//! git.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::paths::expand_home;

#[derive(Clone, Debug, PartialEq)]
pub enum PathKind {
    /// A repository's root.
    Repository,
    /// A directory outside git.
    Directory,
    /// The path leads to a project, but is not its root. In a message, `how` precedes the project's
    /// name.
    Near {
        project: PathBuf,
        how: &'static str,
    },
    Missing,
}

/// Returns the canonical path, or the given one if it doesn't exist, and what is there.
pub fn locate(path: &Path) -> (PathBuf, PathKind) {
    let path = expand_home(path);
    let Some(real) = path.canonicalize().ok().filter(|real| real.is_dir()) else {
        let found = nearest(&path);
        return (path, found);
    };
    let found = match project_of(&real) {
        None => PathKind::Directory,
        Some(project) if project == real => PathKind::Repository,
        Some(project) if real.join(".git").exists() => {
            PathKind::Near { project, how: "is a linked worktree of" }
        }
        Some(project) => PathKind::Near { project, how: "is a folder inside" },
    };
    (real, found)
}

/// Follows a path that is not a directory as far as it exists, ignoring letter case.
fn nearest(path: &Path) -> PathKind {
    let mut reached = PathBuf::new();
    let mut is_whole = true;
    for name in path {
        match entry_in_any_case(&reached, name) {
            Some(next) => reached = next,
            None => {
                is_whole = false;
                break;
            }
        }
    }
    let Ok(real) = reached.canonicalize() else { return PathKind::Missing };
    match project_of(&real) {
        Some(project) if project != real || !is_whole => {
            PathKind::Near { project, how: "is a path inside" }
        }
        _ if is_whole => PathKind::Near { project: real, how: "differs in letter case from" },
        _ => PathKind::Missing,
    }
}

fn entry_in_any_case(directory: &Path, name: &OsStr) -> Option<PathBuf> {
    let lower = |name: &OsStr| name.to_string_lossy().to_lowercase();
    Some(directory.join(name)).filter(|exact| exact.is_dir()).or_else(|| {
        let mut entries = fs::read_dir(directory).ok()?.flatten();
        let entry = entries.find(|entry| lower(&entry.file_name()) == lower(name))?;
        Some(entry.path()).filter(|path| path.is_dir())
    })
}

/// The root of the main repository that holds a real directory, as gitrepository-layout(5) has it.
fn project_of(directory: &Path) -> Option<PathBuf> {
    let is_bare = |path: &Path| {
        !path.ends_with(".git") && path.join("HEAD").is_file() && path.join("objects").is_dir()
    };
    let top = directory.ancestors().find(|path| path.join(".git").exists() || is_bare(path))?;
    Some(match common_directory(top) {
        Some(common) if common.ends_with(".git") => common.parent()?.to_owned(),
        Some(bare) => bare,
        None => top.to_owned(),
    })
}

/// The git directory that a linked worktree shares with its main one.
fn common_directory(top: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(top.join(".git")).ok()?;
    let own = top.join(link.strip_prefix("gitdir: ")?.trim_end());
    let common = fs::read_to_string(own.join("commondir")).ok()?;
    own.join(common.trim_end()).canonicalize().ok()
}
