//! A sandbox's rules as plain data, independent of how a kernel enforces them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Each level includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Files can't be read, though their names can still be listed.
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// Keyed by canonical path. A rule covers everything below its path, down to the next rule.
    pub rules: BTreeMap<PathBuf, Access>,
    /// This sandbox is nested in another, whose processes it may signal.
    pub is_inner: bool,
}

impl Policy {
    /// The access allowed at a canonical path.
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.rules.get(above).copied()).unwrap_or(Access::Hidden)
    }

    /// The paths below `path` where less than `access` is allowed.
    pub fn exceptions<'a>(
        &'a self,
        path: &'a Path,
        access: Access,
    ) -> impl Iterator<Item = &'a Path> {
        let stricter = self.rules.iter().filter(move |(_, allowed)| **allowed < access);
        let stricter = stricter.map(|(below, _)| below.as_path());
        stricter.filter(move |below| *below != path && below.starts_with(path))
    }
}
