//! An index file: entries that can be scanned without parsing, their lookup keys (digests of files,
//! folders and words), and a cursor that says what the entries cover.
//!
//! The layout is the entries, the cursor as JSON, the entries' length and a checksum. An index is
//! only a cache, so it is replaced with no lock or fsync, and rebuilt if its checksum fails.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use crate::kg::lexical::{Terms, words_in};
use crate::store::file;
use crate::util::paths::normalize;

/// The format version, which seeds the checksum. Raise it when the entries or their keys change.
const VERSION: u64 = 1;

pub struct Index<Cursor> {
    path: PathBuf,
    pub cursor: Cursor,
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
        let (cursor, entries) = Self::read(&path).unwrap_or_default();
        Index { path, cursor, entries }
    }

    fn read(path: &Path) -> Option<(Cursor, Vec<u8>)> {
        let mut bytes = fs::read(path).ok()?;
        let (summed, sum) = bytes.split_last_chunk()?;
        if xxh3_64_with_seed(summed, VERSION) != u64::from_le_bytes(*sum) {
            return None;
        }
        let (rest, length) = summed.split_last_chunk()?;
        let length = u64::from_le_bytes(*length) as usize;
        let cursor = serde_json::from_slice(rest.get(length..)?).ok()?;
        bytes.truncate(length);
        Some((cursor, bytes))
    }

    pub fn clear(&mut self) {
        self.cursor = Cursor::default();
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
        let digests = keys.keys.iter().sorted_unstable().dedup().flat_map(|key| key.to_le_bytes());
        for field in [digests.collect(), body] {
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
        let cursor = serde_json::to_vec(&self.cursor)?;
        let mut sum = Xxh3::with_seed(VERSION);
        for part in [&self.entries[..], &cursor, &(self.entries.len() as u64).to_le_bytes()] {
            sum.update(part);
            temporary.write_all(part)?;
        }
        temporary.write_all(&sum.digest().to_le_bytes())?;
        temporary.persist(&self.path)?;
        Ok(())
    }
}

pub fn word_key(word: &str) -> u32 {
    xxh3_64_with_seed(word.as_bytes(), 0) as u32
}

pub fn path_key(path: &str) -> u32 {
    xxh3_64_with_seed(path.as_bytes(), 1) as u32
}

pub fn job_key(slug: &str) -> u32 {
    xxh3_64_with_seed(slug.as_bytes(), 2) as u32
}

/// Makes a path relative to the project's root. A path outside the project is unchanged.
pub fn from_root<'a>(path: &'a str, root: &Path) -> &'a str {
    Path::new(path).strip_prefix(root).ok().and_then(Path::to_str).unwrap_or(path)
}

/// Makes `path`, which is relative to `folder`, relative to the project's root. A path that leaves
/// the project keeps its `..`, so that it matches no file inside.
pub fn in_project(folder: &Path, path: &str) -> String {
    let whole = folder.join(path);
    normalize(&whole).unwrap_or(whole).to_string_lossy().into_owned()
}

#[derive(Default)]
pub struct Keys {
    keys: Vec<u32>,
    /// How many files were added.
    pub breadth: u32,
}

impl Keys {
    pub fn add(&mut self, key: u32) {
        self.keys.push(key);
    }

    pub fn add_file(&mut self, path: &str) {
        self.breadth += 1;
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        self.keys.extend(folders.chain(["", path]).map(path_key));
        let name = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
        self.keys.extend(words_in(&name).iter().map(|word| word_key(word)));
    }

    pub fn add_text(&mut self, text: &str, root: &Path) {
        let Terms { paths, identifiers, words } = Terms::of(text);
        paths.iter().for_each(|path| self.add_file(from_root(path, root)));
        self.keys.extend(identifiers.iter().chain(&words).map(|word| word_key(word)));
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
            (index.cursor, index.entries().filter_map(|it| it.body()).collect::<Vec<String>>())
        };
        let mut index = Index::open(path.clone());
        index.cursor = 7;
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

    #[test]
    fn a_path_outside_the_project_is_not_taken_for_one_inside() {
        assert_eq!(in_project("web".as_ref(), "./../src/a.rs"), "src/a.rs");
        assert_eq!(in_project("web".as_ref(), "../../src/a.rs"), "web/../../src/a.rs");
    }
}
