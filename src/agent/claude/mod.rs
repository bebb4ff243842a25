//! Claude Code, run headless.

mod checks;
mod conflicts;
mod log;
mod meter;
pub(super) mod prices;
mod settings;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::settings::{of_command, permission_mode, settings, variables};
use super::adapter::{Adapter, PUSHES, Profile, SettingsConflict, expand, merge};
use super::doctor::Checks;
use super::launch::write_private;
use super::transcript::LogFormat;
use super::{Request, Session};
use crate::config::{Agent, Billing, Config};
use crate::exec::spec::Spec;
use crate::job::{Opening, Reason, Terms, Why};

/// Tools that wait for a person or a later time, or keep working in the background or in other
/// sessions.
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
    "Workflow",
    "RemoteTrigger",
    "ListAgents",
    "SendMessage",
];

pub const PROFILE: Profile = Profile {
    program: "claude",
    default_model: Some("sonnet"),
    api_key: Some("ANTHROPIC_API_KEY"),
    login_command: "claude auth login",
    resume_argument: Some("--resume"),
    home: Some(("CLAUDE_CONFIG_DIR", "~/.claude")),
    login_file: Some("$CLAUDE_CONFIG_DIR/.credentials.json"),
    startup_files: "$CLAUDE_CONFIG_DIR ~/.claude.json",
    follows_protocol: true,
    can_limit_tools: true,
    takes_persona_model: true,
    reports_session_totals: true,
};

pub struct Claude;

impl Adapter for Claude {
    fn log_format(&self) -> Option<&'static LogFormat> {
        Some(&log::FORMAT)
    }

    fn checks(&self) -> Option<&'static Checks> {
        Some(&checks::CHECKS)
    }

    fn takes_session_id(&self) -> bool {
        true
    }

    fn state(&self, agent: &Agent) -> Result<Vec<PathBuf>> {
        Ok(expand(agent, "$CLAUDE_CONFIG_DIR").into_iter().collect())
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

    fn terms(&self, config: &Config, request: &Request) -> Terms {
        Terms {
            on_subscription: config.agent.billing == Billing::Subscription,
            permission_mode: request
                .has_tools()
                .then(|| permission_mode(config, request).to_owned()),
        }
    }

    fn conflict(&self, terms: &Terms, opening: &Opening) -> Option<SettingsConflict> {
        conflicts::find(terms, opening)
    }
}

fn flags(config: &Config, request: &Request, system: &Path) -> Vec<String> {
    let mut flags = Vec::new();
    let mut add = |words: &[&str]| flags.extend(words.iter().map(|word| (*word).to_owned()));
    add(&["-p", "--output-format", "stream-json", "--verbose"]);
    match &request.session {
        Session::New(id) => add(&["--session-id", id]),
        Session::Resume(id) => add(&["--resume", id]),
        Session::Throwaway => add(&["--no-session-persistence"]),
    }
    let pushes = PUSHES.map(|command| format!("Bash({command})"));
    let mut denied = Vec::new();
    if request.has_tools() {
        // A resumed session does not remember its mode.
        add(&["--permission-mode", permission_mode(config, request)]);
        denied.extend(DENIED.into_iter().chain(pushes.iter().map(String::as_str)));
    }
    // `--tools` limits only the built-in ones, and a managed MCP config forbids
    // `--strict-mcp-config`.
    if request.mcp_tools().is_some_and(|tools| tools.is_empty()) {
        denied.push("mcp__*");
    }
    add(&["--disallowedTools", &denied.join(",")]);
    if request.tools.is_some() {
        let names: Vec<_> = request.scoped_tools().map(|(name, _)| name).collect();
        add(&["--tools", &names.join(",")]);
    }
    let budget = request.budget_usd.map(|usd| format!("{:.4}", usd.max(0.0001)));
    let system = request.system.as_ref().map(|_| system.to_string_lossy());
    let optional = [
        ("--model", request.model.as_deref()),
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

/// The value of `--settings`. The CLI reads only the last such flag, so ours includes any settings
/// from `agent.command`. Those may hold secrets, so they go in `file`, out of sight of `ps`.
fn settings_value(
    spec: &Spec,
    config: &Config,
    request: &Request,
    file: &Path,
) -> Result<OsString> {
    let ours = settings(config, request)?;
    let dir = spec.dir.as_deref().unwrap_or(Path::new("."));
    let theirs = of_command(&config.agent.command, dir)
        .map_err(|error| Why::trouble(Reason::LaunchFailed, format!("{error:#}")))?;
    let Some(mut both) = theirs else { return Ok(ours.to_string().into()) };
    merge(&mut both, ours);
    write_private(file, &both.to_string())?;
    Ok(file.into())
}
