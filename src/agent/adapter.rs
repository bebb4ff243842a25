//! What differs from one kind of agent to another.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::enclosure::Enclosure;
use crate::config::Config;
use crate::exec::keeper::Record;
use crate::exec::spec::Spec;
use crate::job::SessionId;
use crate::transcript::Classification;

pub trait Adapter {
    /// Whether it prints events, keeps a session, commits its own work and ends with a verdict.
    fn follows_protocol(&self) -> bool;

    /// What goes between a launcher and the agent's command.
    fn announcer(&self) -> Vec<String> {
        Vec::new()
    }

    /// The directories that it must write even in a sandbox, and that its commands must not.
    fn state(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Adds its flags and variables. `system` is a file that holds the request's system prompt.
    fn configure(
        &self,
        spec: Spec,
        config: &Config,
        request: &Request,
        system: &Path,
    ) -> Result<Spec>;

    /// Whether its output shows that a launcher has let it begin.
    fn has_begun(&self, output: &[u8]) -> bool;

    fn conclude(&self, last: Last) -> Classification;

    /// The arguments that open one of its sessions for a person.
    fn resume_arguments(&self, _session: &SessionId) -> Option<Vec<String>> {
        None
    }
}

/// All that is known of a launch that has ended.
pub struct Last<'a> {
    /// What its events say, if it prints any.
    pub events: Classification,
    pub record: &'a Record,
    /// The end of its output.
    pub tail: &'a [u8],
    pub has_begun: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Session {
    /// Nothing is saved, and the person's hooks don't run.
    #[default]
    Throwaway,
    New(SessionId),
    Resume(SessionId),
}

/// What to ask of the agent. A `command` agent gets only the prompt.
#[derive(Debug, Default)]
pub struct Request {
    pub prompt: String,
    pub session: Session,
    pub model: String,
    pub effort: Option<String>,
    /// Appended to the system prompt.
    pub system: Option<String>,
    /// The only tools that it may use.
    pub tools: Option<Vec<String>>,
    pub budget_usd: Option<f64>,
    /// It must not take instructions from the files of its directory.
    pub distrusts_files: bool,
    pub schema: Option<String>,
    pub enclosure: Option<Enclosure>,
}

impl Request {
    pub fn has_tools(&self) -> bool {
        self.tools.as_ref().is_none_or(|tools| !tools.is_empty())
    }

    /// The only MCP tools that it may use.
    pub fn mcp_tools(&self) -> Option<Vec<&str>> {
        let tools = self.tools.as_ref()?.iter().map(String::as_str);
        Some(tools.filter(|tool| tool.starts_with("mcp__")).collect())
    }
}
