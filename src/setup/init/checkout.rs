//! The person's checkout, as the reader of gates sees it.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::gate::Files;
use crate::util::text;

/// A larger file was not written by hand. A lock file may be, and is then only known to exist.
const MOST_BYTES: u64 = 1 << 20;

pub struct CheckoutFiles<'a> {
    /// A real path.
    pub top: &'a Path,
}

impl CheckoutFiles<'_> {
    /// A repository's symbolic link must not make us read, and then print, a file of the person's.
    fn real(&self, path: &str) -> Option<PathBuf> {
        self.top.join(path).canonicalize().ok().filter(|real| real.starts_with(self.top))
    }
}

impl Files for CheckoutFiles<'_> {
    fn has(&self, path: &str) -> bool {
        self.top.join(path).exists()
    }

    fn read(&self, path: &str) -> Option<Result<String, String>> {
        let path = self.real(path)?;
        if path.metadata().ok().filter(fs::Metadata::is_file)?.len() > MOST_BYTES {
            return Some(Err("it is larger than 1 MB".into()));
        }
        let decoded = fs::read(path).map_err(Into::into).and_then(|bytes| text::decode(&bytes));
        Some(decoded.map_err(|error| format!("it can't be read: {error:#}")))
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let entries = self.real(directory).into_iter().flat_map(fs::read_dir).flatten().flatten();
        entries.flat_map(|entry| entry.file_name().into_string()).sorted().collect()
    }

    fn has_program(&self, name: &str) -> bool {
        which::which(name).is_ok()
    }
}
