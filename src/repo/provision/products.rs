//! Finds the installs and caches of a finished room that another room can reuse, and prepares them.
//!
//! A stale product must never turn a gate green. So an install is reused only as set-up left it, a
//! cache only with timestamps older than any source, and neither if it contains its old room's
//! path.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use memchr::memmem::Finder;
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3;

use super::files::remove;
use super::{cargo_target, venv};
use crate::config::toolchains::NODE_MODULES;

/// Caches that tools write inside an install as they run.
const NODE_CACHES: [&str; 4] = [".cache", ".vite", ".vite-temp", ".vitest"];
const PYTHON_CACHE: &str = "__pycache__";

/// A larger file is not searched for its room's path, so its folder is not reused.
const MAX_SEARCHED_BYTES: u64 = 256 << 20;

fn is_install(path: &Path) -> bool {
    path.ends_with(NODE_MODULES) || venv::is_virtualenv(path)
}

/// An untagged build folder, such as Maven's `target`, is no cache: it keeps the output of deleted
/// sources.
fn is_cache(path: &Path) -> bool {
    (cargo_target::is_cargo_target(path) || path.join("CACHEDIR.TAG").is_file())
        && !is_install(path)
}

/// The outermost directories below `top` that satisfy `is_kind` and contain any of `paths`. Links
/// are not followed.
fn outermost(top: &Path, paths: &[PathBuf], is_kind: fn(&Path) -> bool) -> BTreeSet<PathBuf> {
    let containing = |path: &PathBuf| {
        let starts = path.components().scan(PathBuf::new(), |start, part| {
            start.push(part);
            Some(start.clone())
        });
        let is_directory =
            |start: &PathBuf| top.join(start).symlink_metadata().is_ok_and(|it| it.is_dir());
        starts.take_while(is_directory).find(|start| is_kind(&top.join(start)))
    };
    paths.iter().filter_map(containing).collect()
}

pub fn install_folders(top: &Path, paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    outermost(top, paths, is_install)
}

/// The installs among `paths`, each with a digest of what it holds.
pub fn installs(top: &Path, paths: &[PathBuf]) -> BTreeMap<PathBuf, String> {
    let with_digest = |folder: PathBuf| (folder.clone(), digest(&top.join(folder)));
    install_folders(top, paths).into_iter().map(with_digest).collect()
}

pub fn caches(top: &Path, ignored: &[PathBuf]) -> BTreeSet<PathBuf> {
    outermost(top, ignored, is_cache)
}

/// A digest of each file's name, size and modification time.
fn digest(install: &Path) -> String {
    let is_cache = |entry: &DirEntry| {
        let name = entry.file_name();
        name == PYTHON_CACHE || (entry.depth() == 1 && NODE_CACHES.iter().any(|it| name == *it))
    };
    let mut digest = Xxh3::new();
    let walk = WalkDir::new(install).follow_root_links(false).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| !is_cache(entry)).flatten() {
        if let Some(file) = entry.path().symlink_metadata().ok().filter(|file| !file.is_dir()) {
            digest.update(entry.path().as_os_str().as_bytes());
            let stamp = format!("{} {} {}", file.len(), file.mtime(), file.mtime_nsec());
            digest.update(stamp.as_bytes());
        }
    }
    format!("{:x}", digest.digest())
}

/// Removes from `folder` whatever is specific to the room at `top`. Returns false if the folder
/// can't be reused.
pub fn make_movable(folder: &Path, top: &Path) -> Result<bool> {
    if venv::is_virtualenv(folder) {
        return Ok(true);
    }
    if cargo_target::is_cargo_target(folder) {
        return cargo_target::strip(folder).map(|()| true);
    }
    if folder.ends_with(NODE_MODULES) {
        NODE_CACHES.iter().try_for_each(|name| remove(&folder.join(name)))?;
    }
    Ok(!mentions(folder, top))
}

/// Whether any file in `folder` contains the path `top`. An unreadable file counts as containing
/// it.
fn mentions(folder: &Path, top: &Path) -> bool {
    let names = [top.to_owned(), top.canonicalize().unwrap_or(top.to_owned())];
    let names = names.each_ref().map(|name| Finder::new(name.as_os_str().as_bytes()));
    let contents = |entry: DirEntry| -> Option<Vec<u8>> {
        match entry.metadata().ok()? {
            link if link.is_symlink() => {
                Some(fs::read_link(entry.path()).ok()?.as_os_str().as_bytes().to_vec())
            }
            file if file.is_file() => {
                (file.len() <= MAX_SEARCHED_BYTES).then(|| fs::read(entry.path()).ok())?
            }
            _ => Some(Vec::new()),
        }
    };
    WalkDir::new(folder).into_iter().any(|entry| {
        let bytes = entry.ok().and_then(contents);
        bytes.is_none_or(|bytes| names.iter().any(|name| name.find(&bytes).is_some()))
    })
}

/// Caps every modification time in `cache` at `latest`.
pub fn age(cache: &Path, latest: SystemTime) -> Result<()> {
    for entry in WalkDir::new(cache).follow_root_links(false) {
        let entry = entry?;
        let file = entry.metadata()?;
        if (file.is_file() || file.is_dir()) && file.modified()? > latest {
            File::open(entry.path())?.set_modified(latest)?;
        }
    }
    Ok(())
}
