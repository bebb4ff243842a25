//! What an agent is asked to do, in terms that fit every kind of agent.

use super::sandbox::AgentSandbox;
use crate::job::SessionId;

/// The tools for an agent that must change nothing.
pub const READ_ONLY: [&str; 3] = ["Read", "Grep", "Glob"];

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Session {
    /// The session is not saved, and the user's hooks don't run.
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
    /// `None` leaves the choice to the CLI.
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Appended to the system prompt.
    pub system: Option<String>,
    /// The only tools that the agent may use, in Claude Code's names: `Read`, or `Bash(git:*)`.
    /// `None` allows all.
    pub tools: Option<Vec<String>>,
    pub budget_usd: Option<f64>,
    /// The agent must not take instructions from files in its directory, such as `CLAUDE.md`.
    pub distrusts_files: bool,
    pub schema: Option<String>,
    pub enclosure: Option<AgentSandbox>,
    /// The value of `SM_PURPOSE`, for a run that belongs to no job.
    pub purpose: Option<&'static str>,
}

impl Request {
    pub fn has_tools(&self) -> bool {
        self.tools.as_ref().is_none_or(|tools| !tools.is_empty())
    }

    /// Each allowed tool's name, with its scope if it has one.
    pub fn scoped_tools(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.tools.iter().flatten().map(|tool| match tool.split_once('(') {
            Some((name, scope)) => (name, Some(scope.strip_suffix(')').unwrap_or(scope))),
            None => (&**tool, None),
        })
    }

    /// The allowed MCP tools. `None` allows all.
    pub fn mcp_tools(&self) -> Option<Vec<&str>> {
        let tools = self.tools.as_ref()?.iter().map(String::as_str);
        Some(tools.filter(|tool| tool.starts_with("mcp__")).collect())
    }
}
