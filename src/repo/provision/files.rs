//! Copying, replacing and removing files and trees.

use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::store::file;
use crate::util::tree;

/// The prefix of an absolute `path` that is `directory`, or resolves to it through symbolic links.
pub fn alias_in<'a>(path: &'a Path, directory: &Path) -> Option<&'a Path> {
    let leads_there =
        |start: &&Path| *start == directory || start.canonicalize().is_ok_and(|it| it == directory);
    path.ancestors().filter(|start| start.is_absolute()).find(leads_there)
}

/// `path` relative to `directory`, even if it reaches `directory` through symbolic links.
pub fn below<'a>(path: &'a Path, directory: &Path) -> Option<&'a Path> {
    path.strip_prefix(alias_in(path, directory)?).ok()
}

/// Copies a file or a tree. Links stay links, and files keep their timestamps, which build tools
/// rely on.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        return copy_file(from, to);
    }
    fs::create_dir(to)?;
    for entry in WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir(target)?,
            kind if kind.is_symlink() => symlink(fs::read_link(entry.path())?, target)?,
            kind if kind.is_file() => copy_file(entry.path(), &target)?,
            _ => {}
        }
    }
    Ok(())
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to)?;
    Ok(fs::File::open(to)?.set_modified(from.metadata()?.modified()?)?)
}

/// Writes a file below `top`, or removes it if `bytes` is empty. An agent may have put links there,
/// and none is followed.
pub fn replace(top: &Path, name: &Path, bytes: &[u8]) -> Result<()> {
    let above: Vec<_> = name.ancestors().skip(1).map(|folder| top.join(folder)).collect();
    for folder in above.iter().rev().skip(1) {
        if !folder.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
            remove(folder)?;
            fs::create_dir(folder)?;
        }
    }
    let path = top.join(name);
    if bytes.is_empty() || path.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
        remove(&path)?;
    }
    if bytes.is_empty() { Ok(()) } else { file::write(&path, bytes) }
}

/// Removes a file or a tree, read-only directories included, following no link.
pub fn remove(path: &Path) -> Result<()> {
    // With a final slash, a link would be taken for the directory that it points to.
    let path = path.components().as_path();
    let removed = match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(()),
        Ok(entry) if entry.is_dir() => tree::remove(path),
        _ => fs::remove_file(path),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
