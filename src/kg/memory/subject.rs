//! The subject of a query, and how well each index entry matches it.

use std::collections::HashMap;
use std::path::Path;

use super::commits::{ALWAYS, Files, NOW, Span};
use super::index::{IndexEntry, from_root, in_project, path_key, word_key};

/// A place or a word is one bit of a `u64`.
const MAX_PLACES: usize = 32;
const MAX_WORDS: usize = 32;

/// An entry with no matching path is relevant if it has this many words, or `ENOUGH_SHARE` of their
/// weight.
const ENOUGH_WORDS: u32 = 3;
const ENOUGH_SHARE: f64 = 0.3;

#[derive(Default)]
pub struct Subject {
    /// Files and folders, from the project's root.
    pub places: Vec<String>,
    words: usize,
    /// The bits that each key sets, and for which time span. The low 32 bits are places, and the
    /// high 32 are words.
    bits: HashMap<u32, Vec<(Span, u64)>>,
}

pub struct Hit<'a> {
    pub entry: IndexEntry<'a>,
    /// How many entries were added after this one.
    pub age: usize,
    /// The fraction of the subject's places that the entry has.
    pub places: f64,
    /// The fraction of the subject's words that the entry has. Rare words weigh more.
    pub words: f64,
}

impl Subject {
    /// Adds a file or folder, written relative to `subdir` of the project at `root`. A path that
    /// the repository lacks is kept, since a job may have created it on another branch.
    pub fn add_place(&mut self, written: &str, root: &Path, subdir: &Path, files: &Files) {
        let path = in_project(subdir, written);
        let path = from_root(&path, root);
        let file = files.now(path).or_else(|| files.meant_at(written, NOW));
        let place = file.unwrap_or(path);
        if self.places.len() == MAX_PLACES || self.places.iter().any(|known| known == place) {
            return;
        }
        let spellings = match file {
            Some(file) => files.spellings(file),
            None => [files.moved_into(path), vec![(place, ALWAYS)]].concat(),
        };
        for (spelling, span) in spellings {
            let bit = 1 << self.places.len();
            self.bits.entry(path_key(spelling)).or_default().push((span, bit));
        }
        self.places.push(place.to_owned());
    }

    pub fn add_word(&mut self, word: &str) {
        let key = word_key(word);
        if self.words < MAX_WORDS && !self.bits.contains_key(&key) {
            self.bits.insert(key, vec![(ALWAYS, 1 << (MAX_PLACES + self.words))]);
            self.words += 1;
        }
    }

    /// The entries that have one of the places, or enough of the words.
    pub fn hits<'a>(&self, entries: impl Iterator<Item = IndexEntry<'a>>) -> Vec<Hit<'a>> {
        // A cheap filter that rejects nearly every key before the hash map is consulted.
        let mut may_match = vec![false; 1 << 16];
        self.bits.keys().for_each(|key| may_match[usize::from(*key as u16)] = true);
        let mut found = Vec::new();
        let mut counts = [0u32; MAX_WORDS];
        let mut total = 0;
        for entry in entries {
            total += 1;
            let likely = entry.keys().filter(|key| may_match[usize::from(*key as u16)]);
            let meanings = likely.filter_map(|key| self.bits.get(&key)).flatten();
            let then = meanings.filter(|(span, _)| span.contains(&entry.ts));
            let bits = then.fold(0, |all, (_, bit)| all | bit);
            if bits != 0 {
                self.words_of(bits).for_each(|word| counts[word] += 1);
                found.push((entry, total, bits));
            }
        }
        let weights = counts.map(|count| libm::log1p(total as f64 / f64::from(count.max(1))));
        let whole: f64 = weights[..self.words].iter().sum();
        let hit = |(entry, number, bits): (IndexEntry<'a>, usize, u64)| {
            let places = f64::from((bits as u32).count_ones()) / self.places.len().max(1) as f64;
            let weight: f64 = self.words_of(bits).map(|word| weights[word]).sum();
            let words = if weight > 0.0 { weight / whole } else { 0.0 };
            let has_enough =
                words >= ENOUGH_SHARE || (bits >> MAX_PLACES).count_ones() >= ENOUGH_WORDS;
            let age = total - number;
            (places > 0.0 || has_enough).then_some(Hit { entry, age, places, words })
        };
        found.into_iter().filter_map(hit).collect()
    }

    fn words_of(&self, bits: u64) -> impl Iterator<Item = usize> {
        (0..self.words).filter(move |word| bits >> (MAX_PLACES + word) & 1 == 1)
    }
}
