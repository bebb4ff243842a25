//! Hash maps keyed by a text's digest. A large ingest looks up tens of millions of words, so each
//! is hashed once and never copied.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub type ByDigest<T> = HashMap<u64, T, BuildHasherDefault<IdentityHasher>>;

/// Digests are stored, so the function never changes.
pub fn digest(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

#[derive(Default)]
pub struct IdentityHasher(u64);

impl Hasher for IdentityHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64_with_seed(bytes, self.0);
    }

    fn write_u64(&mut self, digest: u64) {
        self.0 = digest;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
