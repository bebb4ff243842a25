//! The settings of the checks that follow a green gate.

use glob::Pattern;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Rule {
    TestsWeakened,
    ConflictMarkers,
    SecretCommitted,
}

/// When a second agent judges a job's work.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Reviewer {
    Doubtful,
    Always,
    Never,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(pub Pattern);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Glob, String> {
        let glob = Pattern::new(text.trim_start_matches("./"));
        glob.map(Glob).map_err(|error| format!("{text:?} is no glob: {}", error.msg))
    }
}
