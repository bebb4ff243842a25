//! What a command comes to: a check, or a reason why it can't be in a gate.

use super::tools::{Home, Kind, Tool};
use crate::util::text::has_any;
use crate::verify::diff::is_named_as_a_check;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Why {
    #[error("it runs on no push to a branch, and no pull request")]
    NotOnPush,
    #[error("its `if` keeps it from an ordinary run")]
    Condition,
    #[error("its failure is ignored")]
    MayFail,
    #[error("it runs on Windows or macOS")]
    OtherSystem,
    #[error("its job checks out another repository")]
    OtherRepository,
    #[error("it needs services that CI starts: {0}")]
    Services(String),
    #[error("it needs the secret {0}")]
    Secret(String),
    #[error("it releases, publishes, deploys or uploads")]
    Release,
    #[error("it installs packages")]
    Installs,
    #[error("as it is written, it rewrites files, hides a failure or can't run in a room")]
    Rewrites,
    #[error("it needs a value or a path that only CI has")]
    Variable,
    #[error("it is part of a longer shell construct")]
    Entangled,
    #[error("it needs another toolchain or target")]
    OtherToolchain,
    #[error("{0} is not installed")]
    Missing(String),
    #[error("only pre-commit can run it, which clones it from the network")]
    NeedsPreCommit,
    #[error("pre-commit clones from the network, so its hooks are judged one by one")]
    RunsHooks,
    #[error("it is no known check")]
    Unknown,
    #[error("it runs `{0}`, and {1}")]
    Reaches(String, Box<Why>),
}

#[derive(Clone, Debug)]
pub struct Check {
    /// From the project's top.
    pub directory: String,
    /// Each as `NAME=value`.
    pub variables: Vec<String>,
    /// A pipeline that lists the files to pass to the command.
    pub files: Option<String>,
    pub command: String,
    pub tools: Vec<&'static Tool>,
    /// Where the command must be run from, if it does not see to that itself.
    pub needs: Option<Home>,
    /// The directories in which it runs programs from `node_modules`, through other scripts.
    pub packages: Vec<String>,
    /// Whether the script that it is in does just the same.
    pub is_verbatim: bool,
    /// Where it came from, if that can be said more exactly than by its file.
    pub source: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Finding {
    Check(Check),
    /// A command that can't be in a gate. `tools` are the checks that it would have run.
    Unfit {
        what: String,
        why: Why,
        tools: Vec<&'static Tool>,
    },
}

impl Finding {
    pub fn unfit(what: &str, why: Why) -> Finding {
        Finding::Unfit { what: what.into(), why, tools: Vec::new() }
    }

    /// Makes a check unfit, if there is a reason.
    pub fn rule_out(&mut self, why: Option<&Why>) {
        if let (Finding::Check(check), Some(why)) = (&*self, why) {
            *self = Finding::Unfit {
                what: check.command.clone(),
                why: why.clone(),
                tools: check.tools.clone(),
            };
        }
    }

    pub fn check(&self) -> Option<&Check> {
        if let Finding::Check(check) = self { Some(check) } else { None }
    }
}

impl Why {
    pub fn is_release(&self) -> bool {
        matches!(self, Why::Release) || matches!(self, Why::Reaches(_, why) if why.is_release())
    }
}

/// Whether a person would miss this command from their gate.
pub fn is_worth_naming(what: &str, why: &Why, tools: &[&Tool]) -> bool {
    match why {
        _ if !tools.is_empty() => tools.iter().any(|tool| tool.kind != Kind::Build),
        Why::Installs => false,
        Why::NeedsPreCommit | Why::Missing(_) => true,
        _ => !has_any(what, &["sed -", "gh pr "]) && is_named_as_a_check(what),
    }
}
