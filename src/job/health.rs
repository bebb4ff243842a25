//! What is known of a project's own gate on one of its bases.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Commit, Slug};
use crate::util::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// Where the gate runs.
    pub cwd: PathBuf,
    pub base: String,
    /// A digest of its commands.
    pub gate: String,
    /// The last commit that it passed on.
    pub green: Commit,
    pub green_at: Time,
    #[serde(default, skip_serializing_if = "unset")]
    pub red: Option<RedBase>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RedBase {
    pub commit: Commit,
    /// Which command failed, and how.
    pub error: String,
    /// The first landed job that it is red on.
    #[serde(default, skip_serializing_if = "unset")]
    pub since: Option<Slug>,
    /// When the gate is due to be tried there again.
    pub until: Time,
    /// How many times in a row it was red; the wait doubles with each.
    pub repeats: u32,
}
