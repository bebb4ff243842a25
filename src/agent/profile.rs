//! The profile that describes each kind of agent, the request that it is given, and helpers for
//! the profiles' functions.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::doctor::Checks;
use super::sandbox::AgentSandbox;
use super::transcript::LogFormat;
use crate::config::{Agent, Config, Destination, home};
use crate::exec::spec::Spec;
use crate::job::{Classification, Outcome, ReportedSettings, RequiredSettings, SessionId};
use crate::sandbox::known;
use crate::sandbox::prepared;
use crate::sandbox::temporary::Temporary;

/// Commands that would publish work without the gate, which agents are denied.
pub const PUSHES: [&str; 4] = ["git push *", "git -C * push", "git -C * push *", "gh pr merge *"];

/// All about one kind of agent. Paths are written as in `sandbox::known`, and lists of them are
/// separated by spaces.
pub struct Profile {
    /// The program to run when the config names none.
    pub program: &'static str,
    /// The model for a job that names none. `None` leaves the choice to the CLI.
    pub default_model: Option<&'static str>,
    /// The variable that makes the CLI bill an API key even when logged in to a subscription.
    pub api_key: Option<&'static str>,
    pub login_command: &'static str,
    /// The argument that precedes a session id to open that session interactively.
    pub resume_argument: Option<&'static str>,
    /// The variable that moves the CLI's own directory, and that directory's default.
    pub home: Option<(&'static str, &'static str)>,
    /// The CLI's own files, which a sandbox hides from every other program.
    pub folders: &'static str,
    /// The person's earlier sessions, which a sandbox hides from the agent too.
    pub history: &'static str,
    /// What the agent's commands can't read of its `folders`. `None` if the agent can't run them in
    /// a sandbox of their own.
    pub hidden_from_commands: Option<&'static str>,
    /// What the agent needs to reach this model, or else its usual one, from a sandbox.
    pub login: fn(&Agent, Option<&str>) -> Login,
    /// Renews a login that the agent could not renew in a sandbox.
    pub renew_login: fn(&Agent, &Temporary),
    /// The files that the CLI's next session runs or obeys, which a sandbox keeps read-only.
    pub startup_files: &'static str,
    /// The person's own settings and instructions, which no job may write even in the agent's `state`.
    pub settings: &'static str,
    /// The agent prints events, keeps a session, commits its own work and ends with a verdict.
    pub follows_protocol: bool,
    /// How to read the agent's log. `None` if the agent prints no events.
    pub log_format: Option<&'static LogFormat>,
    /// The model of the session with this id, for a CLI that was given no model and whose log names none.
    pub model_of_session: fn(&Agent, &str) -> Option<String>,
    /// What `sm-setup doctor` checks, besides that the program exists.
    pub checks: Option<&'static Checks>,
    /// The agent may print nothing for a long time after it starts. Behind a launcher, we then print
    /// [`STARTED_MARKER`] to show that it has started.
    pub starts_silently: bool,
    /// The agent waits for a rate limit to pass, instead of exiting.
    pub waits_for_limits: bool,
    /// The agent can be restricted to a list of tools.
    pub can_limit_tools: bool,
    /// The agent understands the model and effort that a persona names.
    pub takes_persona_model: bool,
    /// A resumed launch reports the cost and tokens of the whole session, not just its own.
    pub reports_session_totals: bool,
    /// The CLI accepts our id for a new session. Otherwise we read the id from its log.
    pub takes_session_id: bool,
    /// The paths that the agent must be able to write even in a sandbox, when it works in this
    /// directory. Missing ones are created as directories.
    pub state: fn(&Agent, &Path) -> Result<Vec<PathBuf>>,
    /// Adds the agent's flags and variables. The path is a file that holds the system prompt.
    pub configure: fn(Spec, &Config, &LaunchRequest, &Path) -> Result<Spec>,
    /// The settings that the agent must report when it starts. Most agents report none.
    pub terms: fn(&Config, &LaunchRequest) -> RequiredSettings,
    /// Compares the settings that the agent reported with those required of it.
    pub conflict: fn(&RequiredSettings, &ReportedSettings) -> Option<SettingsConflict>,
}

#[derive(Default)]
pub struct Login {
    pub hosts: Vec<Destination>,
    /// The names of the secrets that the agent gets, besides its `api_key`.
    pub variables: Vec<String>,
}

/// Written to the log when a launcher starts an agent that [starts
/// silently](Profile::starts_silently).
pub const STARTED_MARKER: &str = "sm-run: the agent has begun";

/// Expands a path such as `$CODEX_HOME/auth.json` in the environment that `agent` will have.
pub fn expand(agent: &Agent, place: &str) -> Option<PathBuf> {
    expand_all(agent, place).into_iter().next()
}

/// Like [`expand`], for a list.
pub fn expand_all(agent: &Agent, places: &str) -> Vec<PathBuf> {
    let mut variables = prepared::variables();
    variables.extend(agent.env.iter().map(|(name, value)| (name.to_owned(), value.into())));
    if !variables.get("HOME").is_some_and(|home| home.is_absolute()) {
        variables.extend(home().map(|home| ("HOME".to_owned(), home)));
    }
    known::places(places, &variables).collect()
}

/// The default and maximum time-outs for one of the agent's commands. The log is silent while a
/// command runs, so both must be shorter than the idle watchdog's.
pub fn command_time_limits(config: &Config) -> [Duration; 2] {
    let longest = config.limits.idle.mul_f64(0.9);
    [longest.min(Duration::from_secs(10 * 60)), longest]
}

/// Merges `ours` into `theirs` as the CLIs merge their own settings: objects merge, and lists
/// concatenate.
pub fn merge(theirs: &mut Value, ours: Value) {
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => {
            for (key, value) in ours {
                merge(theirs.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(theirs), Value::Array(ours)) => theirs.extend(ours),
        (theirs, ours) => *theirs = ours,
    }
}

/// A setting of the agent's own that overrides one that we require.
#[derive(Debug, PartialEq)]
pub struct SettingsConflict {
    pub outcome: Outcome,
    pub what: String,
    pub fix: String,
}

impl SettingsConflict {
    /// Replaces the outcome of a run that started with this conflict, however the run ended.
    pub fn override_outcome(self, run: Classification) -> Classification {
        Classification {
            outcome: self.outcome,
            error: Some(format!("{}: {}", self.what, self.fix)),
            // The wrong billing doesn't spoil the work, but an agent that was denied its tools had
            // no fair try.
            verdict: run.verdict.filter(|_| self.outcome == Outcome::Billing),
            is_misconfigured: true,
            // A reply must not lift the hold, and a limit on the other account must not become
            // ours.
            replied: false,
            resets_at: None,
            limit_model: None,
            ..run
        }
    }
}

/// The tools for an agent that must change nothing.
pub const READ_ONLY: [&str; 3] = ["Read", "Grep", "Glob"];

/// The tools for an agent that builds, runs and tests what another has written.
pub const FOR_REVIEW: [&str; 6] = ["Read", "Grep", "Glob", "Bash", "Write", "Edit"];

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
pub struct LaunchRequest {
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
    pub sandbox: Option<AgentSandbox>,
    /// The value of `SM_PURPOSE`, for a run that belongs to no job.
    pub purpose: Option<&'static str>,
}

impl LaunchRequest {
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
