//! What differs from one kind of agent to another.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::config::{Agent, Config, home};
use crate::exec::keeper::{Exit, Record};
use crate::exec::spec::Spec;
use crate::job::SessionId;
use crate::job::{Classification, Outcome};
use crate::sandbox::prepared::Sandbox;

/// Commands that reach past the gate.
pub const PUSHES: [&str; 4] = ["git push *", "git -C * push", "git -C * push *", "gh pr merge *"];

/// The tools of an agent that must change nothing.
pub const READ_ONLY: [&str; 3] = ["Read", "Grep", "Glob"];

pub trait Adapter {
    /// Whether it prints events, keeps a session, commits its own work and ends with a verdict.
    fn follows_protocol(&self) -> bool;

    /// Whether a new session takes the id that we give it. If not, its log names one.
    fn takes_session_id(&self) -> bool {
        false
    }

    /// Whether it may be silent for long after it starts. Behind a launcher, a line that we print
    /// then shows that it has begun.
    fn starts_silently(&self) -> bool {
        false
    }

    /// Whether it sits out a limit by itself, rather than ending.
    fn waits_for_limits(&self) -> bool {
        false
    }

    /// What it must be able to write even in a sandbox. A path that isn't there becomes a directory.
    fn state(&self, _agent: &Agent) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// The file that holds its login.
    fn login_file(&self, _agent: &Agent) -> Option<PathBuf> {
        None
    }

    /// Adds its flags and variables. `system` is a file that holds the request's system prompt.
    fn configure(
        &self,
        spec: Spec,
        config: &Config,
        request: &Request,
        system: &Path,
    ) -> Result<Spec>;

    fn conclude(&self, last: Last) -> Classification {
        with_exit(last.events, last.record)
    }
}

/// What the log says once a launcher has let an agent begin that [starts silently](Adapter::starts_silently).
pub const BEGUN: &str = "sm-run: the agent has begun";

/// The directory that a variable names for `agent`, or else `usual` in its home directory.
pub fn directory(agent: &Agent, variable: &str, usual: &str) -> Option<PathBuf> {
    let path = |name| {
        let value = agent.env.get(name).map(OsString::from).or_else(|| std::env::var_os(name));
        value.map(PathBuf::from).filter(|path| path.is_absolute())
    };
    path(variable).or_else(|| Some(path("HOME").or(home().ok())?.join(usual)))
}

/// The usual and the longest time for one of its commands. A command is silent while it runs, so
/// its time-out must come before the idle watchdog's.
pub fn command_time_limits(config: &Config) -> [Duration; 2] {
    let longest = config.limits.idle.mul_f64(0.9);
    [longest.min(Duration::from_secs(10 * 60)), longest]
}

/// Lays `ours` over `theirs` as the CLIs do their own settings: objects merge, and lists add up.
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

/// A log with no event in it can't tell a launch that failed from one that was killed; its exit can.
fn with_exit(mut run: Classification, record: &Record) -> Classification {
    if run.session_id.is_some() || run.replied {
        return run;
    }
    match (&record.exit, run.outcome) {
        (Some(exit @ Exit::Code(_)), Outcome::NoResult) => {
            run.outcome = Outcome::LaunchFailed;
            run.error = Some(format!("the agent {exit} and printed no event"));
        }
        (Some(Exit::Signal(_)) | None, Outcome::LaunchFailed) if !run.resume_failed => {
            run.outcome = Outcome::NoResult
        }
        _ => {}
    }
    run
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
    pub enclosure: Option<Enclosure>,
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

/// The sandbox that an agent is started in.
#[derive(Debug)]
pub struct Enclosure {
    pub outer: Sandbox,
    /// What only the agent itself may write.
    pub state: Vec<PathBuf>,
    /// The variables that confine its commands.
    pub inner: Vec<(&'static str, String)>,
}
