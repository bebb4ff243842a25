//! An index file: entries that can be scanned without parsing, and a cursor (`mark`) that says what
//! they cover.
//!
//! The layout is the entries, the cursor as JSON, the entries' length and a checksum. An index is
//! only a cache, so it is replaced with no lock or fsync, and rebuilt if its checksum fails.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use super::keys::Keys;
use crate::store::file;

/// The format version, which seeds the checksum. Raise it when the entries or their keys change.
const VERSION: u64 = 1;

pub struct Index<Cursor> {
    path: PathBuf,
    pub mark: Cursor,
    entries: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct IndexEntry<'a> {
    /// Milliseconds since 1970.
    pub ts: i64,
    /// How many files the entry involves.
    pub breadth: u32,
    keys: &'a [u8],
    body: &'a [u8],
    whole: &'a [u8],
}

impl IndexEntry<'_> {
    pub fn keys(&self) -> impl Iterator<Item = u32> {
        self.keys.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes))
    }

    pub fn body<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(self.body).ok()
    }

    fn first(bytes: &[u8]) -> Option<IndexEntry<'_>> {
        let (ts, rest) = bytes.split_first_chunk()?;
        let (breadth, rest) = rest.split_first_chunk()?;
        let (keys, rest) = split_field(rest)?;
        let (body, rest) = split_field(rest)?;
        let whole = &bytes[..bytes.len() - rest.len()];
        let ts = i64::from_le_bytes(*ts);
        Some(IndexEntry { ts, breadth: u32::from_le_bytes(*breadth), keys, body, whole })
    }
}

fn split_field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

impl<Cursor: Default + Serialize + DeserializeOwned> Index<Cursor> {
    pub fn open(path: PathBuf) -> Index<Cursor> {
        let (mark, entries) = Self::read(&path).unwrap_or_default();
        Index { path, mark, entries }
    }

    fn read(path: &Path) -> Option<(Cursor, Vec<u8>)> {
        let mut bytes = fs::read(path).ok()?;
        let (summed, sum) = bytes.split_last_chunk()?;
        if xxh3_64_with_seed(summed, VERSION) != u64::from_le_bytes(*sum) {
            return None;
        }
        let (rest, length) = summed.split_last_chunk()?;
        let length = u64::from_le_bytes(*length) as usize;
        let mark = serde_json::from_slice(rest.get(length..)?).ok()?;
        bytes.truncate(length);
        Some((mark, bytes))
    }

    pub fn clear(&mut self) {
        self.mark = Cursor::default();
        self.entries.clear();
    }

    /// The entries, in the order in which they were added.
    pub fn entries(&self) -> impl Iterator<Item = IndexEntry<'_>> {
        let mut rest = &self.entries[..];
        std::iter::from_fn(move || {
            IndexEntry::first(rest).inspect(|it| rest = &rest[it.whole.len()..])
        })
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&IndexEntry) -> bool) {
        let kept: Vec<_> = self.entries().filter(|it| keep(it)).map(|it| it.whole).collect();
        self.entries = kept.concat();
    }

    pub fn add(&mut self, ts: i64, keys: &Keys, body: &impl Serialize) -> Result<()> {
        let body = serde_json::to_vec(body)?;
        self.entries.extend(ts.to_le_bytes());
        self.entries.extend(keys.breadth.to_le_bytes());
        for field in [keys.to_bytes(), body] {
            self.entries.extend(u32::try_from(field.len())?.to_le_bytes());
            self.entries.extend(field);
        }
        Ok(())
    }

    /// Writes the index. Errors are ignored, because a read-only store should still answer queries.
    pub fn save(&self) {
        let _ = self.write();
    }

    fn write(&self) -> Result<()> {
        let directory = self.path.parent().unwrap_or(Path::new("."));
        file::make_dir(directory)?;
        let mut temporary = tempfile::Builder::new().prefix(".tmp-").tempfile_in(directory)?;
        let mark = serde_json::to_vec(&self.mark)?;
        let mut sum = Xxh3::with_seed(VERSION);
        for part in [&self.entries[..], &mark, &(self.entries.len() as u64).to_le_bytes()] {
            sum.update(part);
            temporary.write_all(part)?;
        }
        temporary.write_all(&sum.digest().to_le_bytes())?;
        temporary.persist(&self.path)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_that_is_cut_or_changed_anywhere_reads_as_empty() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("index");
        let read = || {
            let index = Index::<u32>::open(path.clone());
            (index.mark, index.entries().filter_map(|it| it.body()).collect::<Vec<String>>())
        };
        let mut index = Index::open(path.clone());
        index.mark = 7;
        index.add(1, &Keys::default(), &"dropped").unwrap();
        index.add(2, &Keys::default(), &"kept").unwrap();
        index.retain(|entry| entry.ts == 2);
        index.save();
        assert_eq!(read(), (7, vec!["kept".to_owned()]));

        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            for damaged in [&whole[..at], &changed] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(read(), (0, vec![]));
            }
        }
    }
}
