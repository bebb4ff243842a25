//! What an agent is asked to do, in terms that fit every kind of agent.

use super::sandbox::AgentSandbox;
use crate::job::SessionId;

/// The tools of an agent that must change nothing.
pub const READ_ONLY: [&str; 3] = ["Read", "Grep", "Glob"];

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
    /// Absent leaves it to the CLI.
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Appended to the system prompt.
    pub system: Option<String>,
    /// The only tools that it may use, as Claude Code names them: `Read`, or `Bash(git:*)`.
    pub tools: Option<Vec<String>>,
    pub budget_usd: Option<f64>,
    /// It must not take instructions from the files of its directory.
    pub distrusts_files: bool,
    pub schema: Option<String>,
    pub enclosure: Option<AgentSandbox>,
    /// `SM_PURPOSE`, for a run that is no job's.
    pub purpose: Option<&'static str>,
}

impl Request {
    pub fn has_tools(&self) -> bool {
        self.tools.as_ref().is_none_or(|tools| !tools.is_empty())
    }

    /// Each of its only tools, with the scope that it is held to.
    pub fn scoped_tools(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.tools.iter().flatten().map(|tool| match tool.split_once('(') {
            Some((name, scope)) => (name, Some(scope.strip_suffix(')').unwrap_or(scope))),
            None => (&**tool, None),
        })
    }

    /// The only MCP tools that it may use.
    pub fn mcp_tools(&self) -> Option<Vec<&str>> {
        let tools = self.tools.as_ref()?.iter().map(String::as_str);
        Some(tools.filter(|tool| tool.starts_with("mcp__")).collect())
    }
}
