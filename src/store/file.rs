//! Reads and writes that survive a crash.
//!
//! A write is temp file, fsync, rename, fsync of the directory: a reader sees the old file or the
//! new one. An append starts on a line of its own, so a torn last line spoils only itself.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::exec::crash;
use crate::util::error::refusal;
use crate::util::{stream, text};

/// `None` where the path doesn't exist; any other failure names it.
pub fn optional<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot use {}", path.display())),
    }
}

/// A string that changes whenever the file is written or replaced. Job rows store it as `prdStamp`.
pub fn stamp(of: fs::Metadata) -> String {
    format!("{:x}-{:x}-{:x}.{:x}", of.ino(), of.size(), of.ctime(), of.ctime_nsec())
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    optional(fs::read(path), path)
}

/// The sorted names in a directory, without hidden ones. A missing directory has none.
pub fn names_in(directory: &Path) -> Result<Vec<String>> {
    let listed = || -> std::io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(directory)? {
            let name = entry?.file_name().into_string().ok();
            names.extend(name.filter(|name| !name.starts_with('.')));
        }
        names.sort_unstable();
        Ok(names)
    };
    Ok(optional(listed(), directory)?.unwrap_or_default())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    let hint = "it has been left as it is: repair it in an editor, or move it out of the store";
    let damaged = |error| refusal(format!("{} is damaged: {error:#}", path.display()), hint);
    parse_json(&bytes).map(Some).map_err(damaged)
}

/// Parses a stored record, which a person may have saved from an editor or from Nushell.
pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes)
        .or_else(|_| stream::decode(&serde_json::from_str(&text::decode(bytes)?)?))
}

/// Replaces a file, making its directory if need be.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    crash::point("write", path.display());
    let directory = parent(path);
    make_dir(directory)?;
    let replace = || -> io::Result<()> {
        let mut temporary = tempfile::Builder::new().prefix(".tmp-").tempfile_in(directory)?;
        temporary.as_file_mut().write_all(bytes)?;
        temporary.as_file().sync_all()?;
        temporary.persist(path)?;
        sync(directory)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))?;
    crash::point("wrote", path.display());
    Ok(())
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, &json_lines([value])?)
}

fn json_lines<T: Serialize>(records: impl IntoIterator<Item = T>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for record in records {
        serde_json::to_writer(&mut bytes, &record)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

/// Appends a JSON line for each record.
pub fn append<T: Serialize>(path: &Path, records: impl IntoIterator<Item = T>) -> Result<()> {
    crash::point("append", path.display());
    let mut bytes = json_lines(records)?;
    make_dir(parent(path))?;
    let mut add = || -> io::Result<()> {
        let mut file = private().read(true).append(true).open(path)?;
        let length = file.metadata()?.len();
        let mut last = [b'\n'];
        file.read_at(&mut last, length.saturating_sub(1))?;
        if last != [b'\n'] {
            bytes.insert(0, b'\n');
        }
        file.write_all(&bytes)?;
        file.sync_data()?;
        if length == 0 { sync(parent(path)) } else { Ok(()) }
    };
    add().with_context(|| format!("cannot append to {}", path.display()))?;
    crash::point("appended", path.display());
    Ok(())
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    crash::point("rename", from.display());
    make_dir(parent(to))?;
    fs::rename(from, to)
        .and_then(|()| sync(parent(to)))
        .and_then(|()| sync(parent(from)))
        .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    crash::point("remove", path.display());
    optional(fs::remove_file(path).and_then(|()| sync(parent(path))), path).map(drop)
}

/// Makes a directory and its parents, private to the user.
pub fn make_dir(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    make_dir(parent(path))?;
    match DirBuilder::new().mode(0o700).create(path) {
        Err(_) if path.is_dir() => Ok(()),
        made => made
            .and_then(|()| sync(parent(path)))
            .with_context(|| format!("cannot create {}", path.display())),
    }
}

/// Options that create a file private to the user.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}

/// Puts a file or a directory on disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_append_survives_a_torn_last_line() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("log");
        fs::write(&path, "1\n{\"to").unwrap();
        append(&path, [2, 3]).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "1\n{\"to\n2\n3\n");
    }

    #[test]
    fn an_empty_file_is_damaged_and_a_missing_one_is_absent() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a.json");
        assert_eq!(read_json::<Vec<u8>>(&path).unwrap(), None);
        fs::write(&path, "").unwrap();
        assert!(read_json::<Vec<u8>>(&path).unwrap_err().to_string().contains("a.json is damaged"));
    }
}
