//! `history.index`: where each name's lines are, so that a look-up doesn't read a long history.
//!
//! It is derived and disposable: any reader rebuilds one that is missing, damaged or stale, and
//! does without if it can't be written. It covers the history up to some length, and what has been
//! appended since is scanned. Rows are always read from the history itself.
//!
//! The file is little-endian 64-bit words: a [`Stamp`], a checksum, the number of entries before
//! each bucket and in all, then the entries, sorted. An entry is a name's hash and a line's offset.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::{each_line, slug_of};
use crate::store::file;

/// Scanning this much costs about as much as using the index.
const MOST_UNINDEXED: u64 = 32 << 10;
const BUCKET_BITS: u32 = 12;
const BUCKETS: usize = 1 << BUCKET_BITS;
const HEADER_WORDS: usize = 5 + BUCKETS + 1;

type IndexEntry = [u64; 2];

/// Shows `visit`, oldest first, at least every line whose slug, bare name or number is in `names`.
pub fn candidates(
    history: &File,
    path: &Path,
    names: &BTreeSet<&str>,
    mut visit: impl FnMut(&[u8]),
) -> io::Result<()> {
    let length = history.metadata()?.len();
    let mut index = if length > MOST_UNINDEXED { Index::open(path, history) } else { None };
    if length.saturating_sub(index.as_ref().map_or(0, |index| index.covered)) > MOST_UNINDEXED {
        let rebuilt = build(history, index.as_ref())?;
        if file::write(path, &rebuilt).is_ok() {
            index = Index::open(path, history);
        }
    }
    let Some(index) = index else { return each_line(history, 0, |_, line| visit(line)) };
    let mut offsets = BTreeSet::new();
    for name in names {
        offsets.extend(index.offsets(xxh3_64(name.as_bytes()))?);
    }
    let mut reader = BufReader::with_capacity(2 << 10, history);
    let mut line = Vec::new();
    for offset in offsets {
        line.clear();
        reader.seek(SeekFrom::Start(offset))?;
        reader.read_until(b'\n', &mut line)?;
        visit(&line);
    }
    each_line(history, index.covered, |_, line| visit(line))
}

/// Tells a history that has only grown from one that was edited or replaced.
struct Stamp {
    covered: u64,
    inode: u64,
    /// A digest of the last covered bytes. Any edit that changes the length of a line shifts them.
    digest: u64,
    modified: u64,
}

impl Stamp {
    fn of(history: &File, covered: u64) -> io::Result<Stamp> {
        let mut last = vec![0; covered.min(4096) as usize];
        history.read_exact_at(&mut last, covered.saturating_sub(4096))?;
        let file = history.metadata()?;
        let modified = file.mtime().wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec());
        Ok(Stamp { covered, inode: file.ino(), digest: xxh3_64(&last), modified: modified as u64 })
    }
}

struct Index {
    file: File,
    covered: u64,
    starts: Vec<u64>,
}

impl Index {
    /// `None` unless the index is intact and matches this history.
    fn open(path: &Path, history: &File) -> Option<Index> {
        let file = File::open(path).ok()?;
        let header = read_words(&file, 0, HEADER_WORDS).ok()?;
        let (&[covered, inode, digest, modified, checksum], starts) = header.split_first_chunk()?;
        let now = Stamp::of(history, covered).ok()?;
        let has_grown = history.metadata().ok()?.len() > covered;
        let is_true =
            (now.inode, now.digest) == (inode, digest) && (has_grown || now.modified == modified);
        let is_whole = checksum == xxh3_64(&bytes(starts))
            && file.metadata().ok()?.len() == 8 * HEADER_WORDS as u64 + 16 * starts.last()?;
        (is_true && is_whole).then(|| Index { file, covered, starts: starts.to_vec() })
    }

    fn entries(&self, from_bucket: usize, to_bucket: usize) -> io::Result<Vec<IndexEntry>> {
        let from = self.starts[from_bucket] as usize;
        let to = self.starts[to_bucket] as usize;
        let words = read_words(&self.file, HEADER_WORDS + 2 * from, 2 * (to - from))?;
        Ok(words.as_chunks().0.to_vec())
    }

    fn offsets(&self, hash: u64) -> io::Result<impl Iterator<Item = u64>> {
        let entries = self.entries(bucket(hash), bucket(hash) + 1)?;
        Ok(entries.into_iter().filter(move |entry| entry[0] == hash).map(|entry| entry[1]))
    }
}

/// The bytes of an index that carries on from `earlier`.
fn build(history: &File, earlier: Option<&Index>) -> io::Result<Vec<u8>> {
    let mut entries = earlier.map_or(Ok(Vec::new()), |index| index.entries(0, BUCKETS))?;
    let mut covered = earlier.map_or(0, |index| index.covered);
    each_line(history, covered, |offset, line| {
        // A line with no end may still be being written.
        if !line.ends_with(b"\n") {
            return;
        }
        covered = offset + line.len() as u64;
        if let Some(slug) = slug_of(line) {
            let number = slug.number().map(|number| number.to_string());
            let names = [slug.as_str(), slug.bare()].into_iter().chain(number.as_deref());
            entries.extend(names.map(|name| [xxh3_64(name.as_bytes()), offset]));
        }
    })?;
    entries.sort_unstable();
    let before = |wanted| entries.partition_point(|entry| bucket(entry[0]) < wanted) as u64;
    let starts = bytes(&(0..=BUCKETS).map(before).collect::<Vec<_>>());
    let Stamp { covered, inode, digest, modified } = Stamp::of(history, covered)?;
    let stamp = bytes(&[covered, inode, digest, modified, xxh3_64(&starts)]);
    Ok([stamp, starts, bytes(entries.as_flattened())].concat())
}

fn bucket(hash: u64) -> usize {
    (hash >> (u64::BITS - BUCKET_BITS)) as usize
}

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn read_words(file: &File, first: usize, count: usize) -> io::Result<Vec<u64>> {
    let mut bytes = vec![0; 8 * count];
    file.read_exact_at(&mut bytes, 8 * first as u64)?;
    Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
}
