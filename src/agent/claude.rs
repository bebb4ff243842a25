//! Claude Code, run headless.

use std::path::Path;
use std::time::Duration;

use super::adapter::{Adapter, Last, Request, Session};
use crate::config::Config;
use crate::exec::keeper::{Exit, Record};
use crate::exec::spec::Spec;
use crate::job::SessionId;
use crate::transcript::{Classification, Outcome};

pub const API_KEY: &str = "ANTHROPIC_API_KEY";

/// These wait for a person or a later time, or reach past the gate.
const DENIED: [&str; 14] = [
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

    fn configure(&self, spec: Spec, config: &Config, request: &Request, system: &Path) -> Spec {
        spec.args(flags(config, request, system)).envs(variables(config.limits.idle))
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
        Session::Throwaway => {
            add(&["--no-session-persistence", "--settings", r#"{"disableAllHooks":true}"#])
        }
    }
    if request.tools.as_ref().is_none_or(|tools| !tools.is_empty()) {
        // A resumed session does not remember its mode.
        add(&["--permission-mode", &config.agent.permission_mode]);
        add(&["--disallowedTools", &DENIED.join(",")]);
    }
    if let Some(tools) = &request.tools {
        add(&["--tools", &tools.join(",")]);
        // `--tools` limits only the built-in ones.
        if !tools.iter().any(|tool| tool.starts_with("mcp__")) {
            add(&["--strict-mcp-config"]);
        }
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

/// A command is silent while it runs, so its time-out must come before the idle watchdog's.
fn variables(idle: Duration) -> [(&'static str, String); 3] {
    let longest = idle.mul_f64(0.9);
    let usual = longest.min(Duration::from_secs(10 * 60));
    [
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1".to_owned()),
        ("BASH_DEFAULT_TIMEOUT_MS", usual.as_millis().to_string()),
        ("BASH_MAX_TIMEOUT_MS", longest.as_millis().to_string()),
    ]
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
