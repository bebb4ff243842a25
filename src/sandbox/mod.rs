//! Limits what a process may read and write. `plan` computes a policy without touching the machine,
//! `prepared` gathers the facts for it, and `backend` has the kernel enforce it.

#[cfg_attr(target_os = "linux", path = "landlock.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "unsupported.rs")]
pub mod backend;
mod denial;
pub mod entry;
mod known;
mod plan;
pub mod prepared;
pub mod seatbelt;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use denial::explain;
pub use known::{Cache, Variables, caches, place};
pub use plan::{Host, Needs, plan};

/// Each level includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Files can't be read, though their names can still be listed.
    Hidden,
    Read,
    Write,
}

/// A sandbox's rules as plain data, independent of how a kernel enforces them.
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
