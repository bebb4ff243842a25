//! Reads task files from the disk.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::prd::{self, Prd};
use crate::store::{file, names_in};
use crate::util::error::misuse;

/// Reads a PRD, stopping one byte past the size limit. `-` is stdin.
pub fn read_bounded(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, prd::MAX_BYTES + 1, "a PRD")
}

/// Reads at most `limit` bytes of a file, or of stdin for `-`. `what` names the expected input.
pub fn read_up_to(path: &Path, limit: usize, what: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read = |input: &mut dyn Read| input.take(limit as u64).read_to_end(&mut bytes);
    let done = match path.to_str() {
        Some("-") if io::stdin().is_terminal() => {
            return Err(misuse(format!("expects {what} on stdin"), "name a file instead of `-`"));
        }
        Some("-") => read(&mut io::stdin()),
        _ => File::open(path).and_then(|mut file| read(&mut file)),
    };
    done.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// The markdown files directly in a folder, except a README, in natural order: `9-a.md` before
/// `10-a.md`.
pub fn markdown_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut names = names_in(folder)?;
    names.retain(|name| {
        let name = name.to_lowercase();
        let stem = name.strip_suffix(".md").or(name.strip_suffix(".markdown"));
        stem.is_some_and(|stem| stem != "readme")
    });
    names.sort_by_cached_key(|name| {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        let key = |run: &[u8]| match String::from_utf8_lossy(run).parse::<u64>() {
            Ok(number) => (b'0', number),
            Err(_) => (run[0], 0),
        };
        (runs.map(key).collect::<Vec<_>>(), name.clone())
    });
    Ok(names.iter().map(|name| folder.join(name)).filter(|path| path.is_file()).collect())
}

pub fn read_prd(path: &Path) -> Result<Prd> {
    prd::parse(&read_bounded(path)?).with_context(|| path.display().to_string())
}

/// A string that changes whenever the file is written, made from its metadata. `None` if there is
/// no file.
pub fn stamp_of(path: &Path) -> Result<Option<String>> {
    let stamp = |of: Metadata| {
        format!("{:x}-{:x}-{:x}.{:x}", of.ino(), of.size(), of.ctime(), of.ctime_nsec())
    };
    Ok(file::optional(path.metadata(), path)?.map(stamp))
}
