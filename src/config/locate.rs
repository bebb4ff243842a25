//! What a path in the config is on the disk. Every tool loads the config, so git is not run.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::paths::expand_home;

#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    /// A repository's root.
    Repository,
    /// A directory outside git.
    Directory,
    /// It leads to a project, but is not its root. `how` goes before the project's name.
    Near {
        project: PathBuf,
        how: &'static str,
    },
    Missing,
}

/// The real path, or else the path as given, and what is there.
pub fn locate(path: &Path) -> (PathBuf, Found) {
    let path = expand_home(path);
    let Some(real) = path.canonicalize().ok().filter(|real| real.is_dir()) else {
        let found = nearest(&path);
        return (path, found);
    };
    let found = match project_of(&real) {
        None => Found::Directory,
        Some(project) if project == real => Found::Repository,
        Some(project) if real.join(".git").exists() => {
            Found::Near { project, how: "is a linked worktree of" }
        }
        Some(project) => Found::Near { project, how: "is a folder inside" },
    };
    (real, found)
}

/// Follows a path that is no directory as far as it goes, in any letter case.
fn nearest(path: &Path) -> Found {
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
    let Ok(real) = reached.canonicalize() else { return Found::Missing };
    match project_of(&real) {
        Some(project) if project != real || !is_whole => {
            Found::Near { project, how: "is a path inside" }
        }
        _ if is_whole => Found::Near { project: real, how: "differs in letter case from" },
        _ => Found::Missing,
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

/// Where a linked worktree's repository is.
fn common_directory(top: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(top.join(".git")).ok()?;
    let own = top.join(link.strip_prefix("gitdir: ")?.trim_end());
    let common = fs::read_to_string(own.join("commondir")).ok()?;
    own.join(common.trim_end()).canonicalize().ok()
}
