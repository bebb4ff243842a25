//! An agent's command line, environment and files.
//!
//! The prompt is a file on stdin, where its size and its first characters can't matter. Output goes
//! straight to the log, so the agent outlives whoever started it.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::watch::{BEGUN, Watch, record_of};
use crate::config::{AgentKind, Billing, Config, expand_home};
use crate::exec::keeper::{Keeper, Life};
use crate::job::Launch;
use crate::store::file;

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

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Session {
    /// Nothing is saved, and the person's hooks don't run.
    #[default]
    Throwaway,
    New(String),
    Resume(String),
}

/// What to ask of the agent. A `command` agent gets only the prompt.
#[derive(Debug, Default)]
pub struct Request<'a> {
    pub prompt: &'a str,
    pub session: Session,
    pub model: &'a str,
    pub effort: Option<&'a str>,
    /// Appended to the system prompt.
    pub system: Option<&'a str>,
    /// The only tools that it may use.
    pub tools: Option<&'a [String]>,
    pub budget_usd: Option<f64>,
    pub schema: Option<&'a str>,
}

/// Starts the agent that `launch` describes. `arrange` gives it its directory and its marks.
pub fn start(
    config: &Config,
    launch: &Launch,
    request: &Request,
    life: Life,
    arrange: impl FnOnce(&mut Command),
) -> Result<Watch> {
    let prompt = launch.log.with_extension("prompt");
    let system = launch.log.with_extension("system");
    create(&prompt, request.prompt)?;
    if let Some(text) = request.system {
        create(&system, text)?;
    }
    let (stdin, stdout) = (File::open(&prompt)?, create(&launch.log, "")?);
    let stderr = stdout.try_clone()?;
    let argv = argv(config, launch, request, &system);
    let keeper = Keeper::start(life, &record_of(launch), &argv, |command| {
        arrange(command.stdin(stdin).stdout(stdout).stderr(stderr));
        if config.agent.billing == Billing::Subscription {
            command.env_remove(API_KEY);
        }
        if launch.kind == AgentKind::Claude {
            command.envs(claude_variables(config.limits.idle));
        }
    })?;
    Watch::new(launch.clone(), keeper)
}

fn create(path: &Path, text: &str) -> Result<File> {
    let written = file::private().append(true).open(path).and_then(|mut file| {
        file.set_len(0)?;
        file.write_all(text.as_bytes())?;
        Ok(file)
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn argv(config: &Config, launch: &Launch, request: &Request, system: &Path) -> Vec<String> {
    let mut argv = Vec::new();
    if launch.began_at.is_none() {
        argv.extend(with_home(&config.agent.launcher));
        if launch.kind == AgentKind::Command {
            // It may never print anything, and the clocks must start when it does.
            argv.extend(
                ["/bin/sh", "-c", &format!("echo '{BEGUN}' >&2; exec \"$@\""), "sh"]
                    .map(String::from),
            );
        }
    }
    argv.extend(with_home(&config.agent.command));
    if launch.kind == AgentKind::Claude {
        argv.extend(claude_flags(config, request, system));
    }
    argv
}

/// A configured command, whose program may start with `~`.
fn with_home(command: &[String]) -> impl Iterator<Item = String> {
    let program = command.first().map(|program| expand_home(program.as_ref()));
    let program = program.map(|program| program.to_string_lossy().into_owned());
    program.into_iter().chain(command.iter().skip(1).cloned())
}

fn claude_flags(config: &Config, request: &Request, system: &Path) -> Vec<String> {
    let mut flags = Vec::new();
    let mut add = |words: &[&str]| flags.extend(words.iter().map(|word| (*word).to_owned()));
    add(&["-p", "--output-format", "stream-json", "--verbose", "--model", request.model]);
    match &request.session {
        Session::New(id) => add(&["--session-id", id]),
        Session::Resume(id) => add(&["--resume", id]),
        Session::Throwaway => {
            add(&["--no-session-persistence", "--settings", r#"{"disableAllHooks":true}"#])
        }
    }
    if request.tools.is_none_or(|tools| !tools.is_empty()) {
        // A resumed session does not remember its mode.
        add(&["--permission-mode", &config.agent.permission_mode]);
        add(&["--disallowedTools", &DENIED.join(",")]);
    }
    if let Some(tools) = request.tools {
        add(&["--tools", &tools.join(",")]);
        // `--tools` limits only the built-in ones.
        if !tools.iter().any(|tool| tool.starts_with("mcp__")) {
            add(&["--strict-mcp-config"]);
        }
    }
    let budget = request.budget_usd.map(|usd| format!("{:.4}", usd.max(0.0001)));
    let system = request.system.map(|_| system.to_string_lossy());
    let optional = [
        ("--effort", request.effort),
        ("--append-system-prompt-file", system.as_deref()),
        ("--max-budget-usd", budget.as_deref()),
        ("--json-schema", request.schema),
    ];
    for (flag, value) in optional {
        value.into_iter().for_each(|value| add(&[flag, value]));
    }
    flags
}

/// A command is silent while it runs, so its time-out must come before the idle watchdog's.
fn claude_variables(idle: Duration) -> [(&'static str, String); 3] {
    let longest = idle.mul_f64(0.9);
    let usual = longest.min(Duration::from_secs(10 * 60));
    [
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1".to_owned()),
        ("BASH_DEFAULT_TIMEOUT_MS", usual.as_millis().to_string()),
        ("BASH_MAX_TIMEOUT_MS", longest.as_millis().to_string()),
    ]
}

/// The command that opens a job's session for a person, where there is one.
pub fn resume_command(config: &Config, session: Option<&str>) -> Option<Command> {
    let (program, arguments) = config.agent.command.split_first()?;
    let session = session.filter(|_| config.agent.kind == AgentKind::Claude)?;
    let mut command = Command::new(expand_home(program.as_ref()));
    command.args(arguments).args(["--resume", session]);
    if config.agent.billing == Billing::Subscription {
        command.env_remove(API_KEY);
    }
    Some(command)
}
