//! What the last `sm-forge sync` of a project saw. It only saves calls, and is rebuilt if it is lost.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{ProjectDir, file};
use crate::job::{Commit, Hold, RunId, Slug};
use crate::util::time::Time;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ForgeRecord {
    /// When the last sync began.
    pub asked_at: Option<Time>,
    /// Why that sync could not use the forge.
    pub hold: Option<Hold>,
    pub seen: BTreeMap<Slug, Seen>,
}

/// What is known of one job's request.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Seen {
    /// The request's stamp when it last had no remark left for the agent.
    pub remarks_stamp: String,
    /// The commits that members had approved then.
    pub approved: Vec<Commit>,
    /// The base's tip and the head, when those last merged without a conflict.
    pub clean_merge: String,
    /// The job's run and the request's stamps when its checks were last judged.
    pub judged: (Option<RunId>, String, String),
    /// Its place among those that take turns to be asked about. The earliest goes first.
    pub turn: Option<Time>,
    /// That judgement may change though the stamps do not.
    pub is_unsettled: bool,
}

impl ProjectDir {
    pub fn forge_record(&self) -> ForgeRecord {
        file::read_json(&self.forge_file()).ok().flatten().unwrap_or_default()
    }

    /// The caller holds the forge's lock.
    pub fn save_forge_record(&self, record: &ForgeRecord) -> Result<()> {
        file::write_json(&self.forge_file(), record)
    }

    fn forge_file(&self) -> PathBuf {
        self.path.join("forge.json")
    }
}
