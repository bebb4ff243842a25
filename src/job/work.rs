//! What a row holds for the scheduler's own use.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Phase, Site, Stage};
use crate::base::sparse::Blank;
use crate::config::SandboxPaths;
use crate::stream::Object;

/// The processes of a run, for as long as one of them may be alive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Runtime {
    #[serde(skip_serializing_if = "unset")]
    pub supervisor_pid: Option<i32>,
    /// The agent's.
    #[serde(skip_serializing_if = "unset")]
    pub pid: Option<i32>,
    #[serde(skip_serializing_if = "unset")]
    pub phase: Option<Phase>,
    /// `SM_SLOT`: unique among running jobs.
    #[serde(skip_serializing_if = "unset")]
    pub slot: Option<u32>,
}

/// What the config adds to a job's sandbox, as of its latest `Prepare`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grants {
    pub asked: SandboxPaths,
    /// Where its `link`s lead.
    pub linked: Vec<PathBuf>,
}

/// The row's `work`: the job's stage, its site, and what it remembers whatever its stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Work {
    #[serde(skip_serializing_if = "Stage::is_shown_whole")]
    pub(super) stage: Stage,
    #[serde(skip_serializing_if = "unset")]
    pub(super) site: Site,

    /// The files that the PRD declares, frozen with the gate.
    #[serde(skip_serializing_if = "unset")]
    pub files: Vec<String>,
    /// The files that it must write, frozen likewise.
    #[serde(skip_serializing_if = "unset")]
    pub artifacts: Vec<String>,
    /// The PRD's `changesTests`, frozen likewise.
    #[serde(skip_serializing_if = "unset")]
    pub changes_tests: bool,
    /// The model that its persona names.
    #[serde(skip_serializing_if = "unset")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "unset")]
    pub grants: Grants,

    /// The session has answered the whole prompt, so a resume needs only what is new.
    #[serde(skip_serializing_if = "unset")]
    pub briefed: bool,
    /// What the session had cost when it was last counted.
    #[serde(skip_serializing_if = "unset")]
    pub session_usd: f64,
    /// What has been counted for launches that were stopped, and that the session will report later.
    #[serde(skip_serializing_if = "unset")]
    pub prepaid_usd: f64,
    /// What the job had cost when it was last reset.
    #[serde(skip_serializing_if = "unset")]
    pub reset_usd: f64,
    /// What the next launch must be told.
    #[serde(skip_serializing_if = "unset")]
    pub feedback: Option<String>,

    /// Back-offs in a row.
    #[serde(skip_serializing_if = "unset")]
    pub backoffs: u32,
    /// Runs in a row that someone else's dirty files blocked.
    #[serde(skip_serializing_if = "unset")]
    pub blocked_runs: u32,
    /// How often the disk has filled up under its agent or one of its commands.
    #[serde(skip_serializing_if = "unset")]
    pub full_disks: u32,
    /// A person asked for it to start despite `hours` and the usage shares.
    #[serde(skip_serializing_if = "unset")]
    pub urgent: bool,
    #[serde(skip_serializing_if = "unset")]
    pub investigated: bool,
    /// The base and the branch as they were when we last looked for a person's merge.
    #[serde(skip_serializing_if = "unset")]
    pub merge_checked: Option<String>,

    /// The keys of store format 1. It is empty once the job has been read.
    #[serde(flatten)]
    pub(super) older: Object,
}

impl Work {
    pub(super) fn has_nothing_to_write(&self) -> bool {
        self.stage.is_shown_whole()
            && *self == Work { stage: self.stage.clone(), ..Work::default() }
    }

    /// Forgets all but the stage and the site.
    pub fn forget(&mut self) {
        let Work { stage, site, .. } = std::mem::take(self);
        *self = Work { stage, site, ..Work::default() };
    }
}

impl Blank for Work {
    fn blank() -> &'static Work {
        static BLANK: LazyLock<Work> = LazyLock::new(Work::default);
        &BLANK
    }
}
