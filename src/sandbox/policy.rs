//! A sandbox as plain data, which no kernel's way of enforcing it shows through.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Each allows all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Its files can't be read. Their names can still be listed.
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// By real path. A rule holds for all that is below it, down to the next rule.
    pub rules: BTreeMap<PathBuf, Access>,
    /// It lies within another sandbox, whose processes it may signal.
    pub is_inner: bool,
}

impl Policy {
    /// What may be done at a real path.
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
