//! What `sm-setup doctor` checks of Claude Code.

use anyhow::Result;
use nix::unistd::geteuid;

use super::conflicts;
use crate::agent::adapter::SettingsConflict;
use crate::agent::doctor::{CheckResult, Checks, TIME_LIMIT, locate, run_cli};
use crate::agent::{Request, one_off, terms};
use crate::config::{Agent, Config, variable};
use crate::job::{Opening, Terms};
use crate::util::error::refusal;

pub const CHECKS: Checks = Checks {
    help: |agent| vec!["--permission-mode", &agent.permission_mode, "--help"],
    flags: &[
        "--output-format",
        "--verbose",
        "--model",
        "--session-id",
        "--resume",
        "--permission-mode",
        "--disallowedTools",
        "--tools",
        "--effort",
        "--settings",
        "--append-system-prompt",
        "--max-budget-usd",
    ],
    update_hint: "run `claude update`",
    login,
    is_login_optional: false,
    token_hint: Some("`CLAUDE_CODE_OAUTH_TOKEN=...` from `claude setup-token`"),
    before: |agent| vec![("root", root(agent))],
    after: settings,
};

fn login(agent: &Agent) -> Result<Option<String>> {
    let (is_logged_in, output) = run_cli(agent, &["auth", "status"])?;
    let status: serde_json::Value = output.parse().unwrap_or_default();
    let method = status["authMethod"].as_str();
    Ok(is_logged_in
        .then(|| method.map_or("logged in".into(), |how| format!("logged in, by {how}"))))
}

fn root(agent: &Agent) -> Result<String> {
    let mode = &agent.permission_mode;
    let in_sandbox = variable("IS_SANDBOX").is_some_and(|value| value.as_os_str() == "1");
    if geteuid().is_root() && mode == "bypassPermissions" && !in_sandbox {
        return Err(refusal(
            "Claude Code refuses bypassPermissions to root",
            "run sm-tools as an ordinary user, or choose another agent.permission_mode",
        ));
    }
    Ok(format!("user {} may use {mode}", geteuid()))
}

/// Checks that the CLI's own settings don't override our billing or permission mode.
fn settings(config: &Config) -> Result<Vec<CheckResult>> {
    let mut config = config.clone();
    if let Some(program) = config.agent.command.first_mut() {
        *program = locate(program)?.to_string_lossy().into_owned();
    }
    let (terms, opening) = trial(&config)?;
    let unless = |conflict: Option<SettingsConflict>, well: String| match conflict {
        Some(conflict) => Err(refusal(conflict.what, conflict.fix)),
        None => Ok(well),
    };
    let billing = match &opening.key_source {
        Some(source) => format!("an API key from {source} pays"),
        None => "the agent uses no API key".to_owned(),
    };
    let mode = format!("the agent's settings allow {}", config.agent.permission_mode);
    Ok(vec![
        ("billing", unless(conflicts::of_billing(&terms, &opening), billing)),
        ("permissions", unless(conflicts::of_mode(&terms, &opening), mode)),
    ])
}

/// Starts the CLI as a job would, without asking a model. Returns the settings that we required and
/// those that it reported.
fn trial(config: &Config) -> Result<(Terms, Opening)> {
    let request = Request {
        // The CLI answers this itself.
        prompt: "/clear".into(),
        model: config.agent.usual_model().map(String::from),
        tools: Some(vec!["Read".into()]),
        ..Request::default()
    };
    let run = one_off::run(config, &request, TIME_LIMIT)?.unwrap_or_default();
    let Some(opening) = run.opening else {
        let cause = run.error.as_deref().unwrap_or("it gave no cause");
        let what = format!("the agent did not start a session: {cause}");
        return Err(refusal(what, "try `claude -p` by hand, and check agent.command"));
    };
    Ok((terms(config, &request), opening))
}
