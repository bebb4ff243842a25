//! Claude Code, run headless.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::adapter::{Adapter, Last, Request, Session};
use super::claude_settings::{merge, of_command, settings, variables};
use super::files;
use crate::config::{Config, home};
use crate::exec::keeper::{Exit, Record};
use crate::exec::spec::Spec;
use crate::job::{Reason, SessionId, Why};
use crate::transcript::{Classification, Outcome};

pub const API_KEY: &str = "ANTHROPIC_API_KEY";

/// These wait for a person or a later time, work on in the background or in other sessions, or
/// reach past the gate.
const DENIED: [&str; 18] = [
    "AskUserQuestion",
    "ScheduleWakeup",
    "Monitor",
    "CronCreate",
    "CronDelete",
    "CronList",
    "EnterPlanMode",
    "ExitPlanMode",
    "EnterWorktree",
    "ExitWorktree",
    "Workflow",
    "RemoteTrigger",
    "ListAgents",
    "SendMessage",
    "Bash(git push *)",
    "Bash(git -C * push)",
    "Bash(git -C * push *)",
    "Bash(gh pr merge *)",
];

pub struct Claude;

impl Adapter for Claude {
    fn follows_protocol(&self) -> bool {
        true
    }

    fn state(&self) -> Vec<PathBuf> {
        let chosen = std::env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from);
        let usual = || Some(home().ok()?.join(".claude"));
        chosen.filter(|path| path.is_absolute()).or_else(usual).into_iter().collect()
    }

    fn configure(
        &self,
        spec: Spec,
        config: &Config,
        request: &Request,
        system: &Path,
    ) -> Result<Spec> {
        let settings = settings_value(&spec, config, request, &system.with_extension("settings"))?;
        let spec = spec.args(flags(config, request, system)).args(["--settings".into(), settings]);
        Ok(spec.envs(variables(config, request)))
    }

    fn has_begun(&self, output: &[u8]) -> bool {
        output.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"{\""))
    }

    fn conclude(&self, last: Last) -> Classification {
        with_exit(last.events, last.record)
    }

    fn resume_arguments(&self, session: &SessionId) -> Option<Vec<String>> {
        Some(vec!["--resume".into(), session.to_string()])
    }
}

fn flags(config: &Config, request: &Request, system: &Path) -> Vec<String> {
    let mut flags = Vec::new();
    let mut add = |words: &[&str]| flags.extend(words.iter().map(|word| (*word).to_owned()));
    add(&["-p", "--output-format", "stream-json", "--verbose", "--model", &request.model]);
    match &request.session {
        Session::New(id) => add(&["--session-id", id]),
        Session::Resume(id) => add(&["--resume", id]),
        Session::Throwaway => add(&["--no-session-persistence"]),
    }
    let mut denied = Vec::new();
    if request.has_tools() {
        // A resumed session does not remember its mode.
        add(&["--permission-mode", &config.agent.permission_mode]);
        denied.extend(DENIED);
    }
    // `--tools` limits only the built-in ones, and a managed MCP config forbids
    // `--strict-mcp-config`.
    if request.mcp_tools().is_some_and(|tools| tools.is_empty()) {
        denied.push("mcp__*");
    }
    add(&["--disallowedTools", &denied.join(",")]);
    if let Some(tools) = &request.tools {
        add(&["--tools", &tools.join(",")]);
    }
    let budget = request.budget_usd.map(|usd| format!("{:.4}", usd.max(0.0001)));
    let system = request.system.as_ref().map(|_| system.to_string_lossy());
    let optional = [
        ("--effort", request.effort.as_deref()),
        ("--append-system-prompt-file", system.as_deref()),
        ("--max-budget-usd", budget.as_deref()),
        ("--json-schema", request.schema.as_deref()),
    ];
    for (flag, value) in optional {
        value.into_iter().for_each(|value| add(&[flag, value]));
    }
    flags
}

/// The one value of `--settings`. The CLI reads only the last, so ours takes in any that
/// `agent.command` has. Those may hold secrets, and go in `file`, where `ps` doesn't show them.
fn settings_value(
    spec: &Spec,
    config: &Config,
    request: &Request,
    file: &Path,
) -> Result<OsString> {
    let ours = settings(config, request);
    let dir = spec.dir.as_deref().unwrap_or(Path::new("."));
    let theirs = of_command(&config.agent.command, dir)
        .map_err(|error| Why::trouble(Reason::LaunchFailed, format!("{error:#}")))?;
    let Some(mut both) = theirs else { return Ok(ours.to_string().into()) };
    merge(&mut both, ours);
    files::create(file, &both.to_string())?;
    Ok(file.into())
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
