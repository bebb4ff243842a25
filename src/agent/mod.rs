//! Launches an agent and watches it, for jobs, the planner and the knowledge graph.
//!
//! To add a kind of agent, write its folder and add one line to the `agents!` list below.

pub mod doctor;
mod launch;
mod one_off;
mod profile;
pub mod prompt;
mod sandbox;
pub mod scope;
pub mod transcript;
mod watch;

use std::fs::File;
use std::path::Path;

use crate::job::Classification;
use crate::util::time::Time;
pub use launch::{resume_command, start, terms};
pub use one_off::{Answer, PLANNING, Planning, Question, ask, plan};
use profile::Profile;
pub use profile::{FOR_REVIEW, LaunchRequest, READ_ONLY, Session};
pub use sandbox::{AgentSandbox, Launching, folders};
pub use watch::Watch;

/// Each `Name in folder` declares the module `folder` and the variant `AgentKind::Name`, which the
/// config spells in lower case. The module must export a [`Profile`] called `PROFILE`.
///
/// rustfmt doesn't follow a `mod` inside a macro, so name these folders' `mod.rs` to it.
macro_rules! agents {
    ($($(#[$attribute:meta])* $name:ident in $folder:ident,)*) => {
        $(mod $folder;)*

        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize, serde::Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "lowercase")]
        pub enum AgentKind { $($(#[$attribute])* $name),* }

        impl AgentKind {
            const ALL: &[AgentKind] = &[$(AgentKind::$name),*];

            pub fn profile(self) -> &'static Profile {
                match self { $(AgentKind::$name => &$folder::PROFILE),* }
            }
        }
    };
}

agents! {
    #[default]
    Claude in claude,
    Codex in codex,
    Opencode in opencode,
    Command in command,
}

impl AgentKind {
    /// The kinds that stand for a particular CLI, the default first.
    pub fn clis() -> impl Iterator<Item = AgentKind> {
        AgentKind::ALL.iter().copied().filter(|kind| kind.profile().follows_protocol)
    }

    /// What the log of any kind of agent shows, if it can be read.
    pub fn read_log(log: &Path) -> Option<Classification> {
        transcript::classify(File::open(log).ok()?, &Time::now().local()).ok()
    }
}
