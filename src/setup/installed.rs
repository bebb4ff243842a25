//! Records what `uninstall` could not discover: which repositories have the hook, where the skill
//! is, and what Claude Code's settings were before we changed them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::store::{Store, file};

pub const FILE: &str = "setup.json";

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Installed {
    /// Directories of hooks.
    pub git_hooks: BTreeSet<PathBuf>,
    /// Each settings file's earlier text, or `None` where we made the file.
    pub claude_settings: BTreeMap<PathBuf, Option<String>>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skills: BTreeSet<PathBuf>,
}

impl Installed {
    pub fn path() -> Result<PathBuf> {
        Ok(Store::open()?.root().join(FILE))
    }

    pub fn load() -> Result<Installed> {
        Ok(file::read_json(&Installed::path()?)?.unwrap_or_default())
    }

    pub fn save(&self) -> Result<()> {
        Store::open()?.create()?;
        file::write_json(&Installed::path()?, self)
    }
}
