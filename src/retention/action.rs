//! The actions of a sweep, as `sm-retention` prints them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::disk;
use crate::job::{JobId, Slug};

/// One line of the output.
#[derive(Debug, Serialize)]
pub struct Action {
    pub action: ActionKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slug: Option<Slug>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// The commit that each removed ref named, which git keeps for a while yet.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub refs: BTreeMap<String, String>,
    pub bytes: u64,
    pub why: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    Backup,
    RemoveBackup,
    RemoveSaves,
    RemoveDamagedWorktree,
    RemoveWorktree,
    RemoveWarmRoom,
    ArchiveJob,
    ArchivePrd,
    RemoveRun,
    RemoveLeftover,
    Rotate,
}

impl Action {
    /// Measures the size of `path`, so call it before taking the action.
    pub fn new(action: ActionKind, path: PathBuf, why: impl Into<String>) -> Action {
        let bytes = disk::size(&path);
        Action { path: Some(path), bytes, ..Action::without_path(action, why) }
    }

    pub fn without_path(action: ActionKind, why: impl Into<String>) -> Action {
        let refs = BTreeMap::new();
        Action { action, slug: None, project: None, path: None, refs, bytes: 0, why: why.into() }
    }

    pub fn of(self, job: &JobId) -> Action {
        let project = Some(job.project.clone()).filter(|root| !root.as_os_str().is_empty());
        Action { slug: Some(job.slug.clone()), project, ..self }
    }
}
