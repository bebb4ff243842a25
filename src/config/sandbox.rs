//! The `sandbox` keys of a project.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::paths::expand_home;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum SandboxMode {
    Off,
    /// Jobs wait where the system can't confine them.
    On,
    /// Jobs run unconfined where it can't.
    Auto,
}

impl TryFrom<toml::Value> for SandboxMode {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match (value.as_bool(), value.as_str()) {
            (Some(true), _) => Ok(SandboxMode::On),
            (Some(false), _) => Ok(SandboxMode::Off),
            (_, Some("auto")) => Ok(SandboxMode::Auto),
            _ => Err("expected true, false or \"auto\""),
        }
    }
}

/// What a person adds to the sandbox's own rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxPaths {
    pub write: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub hide: Vec<PathBuf>,
}

impl SandboxPaths {
    /// Each path, with no `~`, put through `change`.
    pub fn map(&self, change: impl Fn(&Path) -> PathBuf) -> SandboxPaths {
        let all = |paths: &[PathBuf]| paths.iter().map(|path| change(&expand_home(path))).collect();
        SandboxPaths { write: all(&self.write), read: all(&self.read), hide: all(&self.hide) }
    }
}
