//! What `sm-forge` remembers apart from the jobs' rows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{ProjectDir, Store, file};
use crate::job::{Commit, Hold, RunId, Slug};
use crate::util::time::Time;

/// What a project's last sync saw. It only saves calls, and is rebuilt if it is lost.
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

impl Store {
    /// The host that the token with this digest belongs to. A new one belongs to `host` from now on.
    pub fn host_of_token(&self, digest: &str, host: &str) -> Result<String> {
        let path = self.root().join("token-hosts.json");
        let mut hosts: BTreeMap<String, String> = file::read_json(&path)?.unwrap_or_default();
        if !hosts.contains_key(digest) && self.exists() {
            hosts.insert(digest.into(), host.into());
            file::write_json(&path, &hosts)?;
        }
        Ok(hosts.remove(digest).unwrap_or(host.into()))
    }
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
