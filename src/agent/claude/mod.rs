//! Claude Code, run headless.

mod log;
mod login;
pub(super) mod meter;
pub(super) mod prices;
mod settings;

use std::path::Path;

use anyhow::Result;
use nix::unistd::geteuid;

use super::doctor::{Checks, DoctorCheck, TIME_LIMIT, locate, run_cli};
use super::launch::write_private;
use super::profile::{PUSHES, Profile, SettingsConflict, merge};
use super::{LaunchRequest, Session, one_off};
use crate::config::{Agent, Billing, Config, variable};
use crate::exec::spec::Spec;
use crate::job::{Cause, Reason, RequiredSettings};
use crate::util::error::refusal;
use settings::{of_command, permission_mode, settings, variables};

/// Tools that wait for a person or a later time, or keep working in the background or in other
/// sessions. They are listed as `--disallowedTools` takes them.
const DENIED: &str = "AskUserQuestion,ScheduleWakeup,Monitor,CronCreate,CronDelete,CronList,\
    EnterPlanMode,ExitPlanMode,EnterWorktree,ExitWorktree,Workflow,RemoteTrigger,ListAgents,\
    SendMessage";

pub const PROFILE: Profile = Profile {
    program: "claude",
    default_model: Some("sonnet"),
    api_key: Some("ANTHROPIC_API_KEY"),
    login_command: "claude auth login",
    resume_argument: Some("--resume"),
    home: Some(("CLAUDE_CONFIG_DIR", "~/.claude")),
    folders: "$CLAUDE_CONFIG_DIR ~/.claude.json ~/.claude.json.backup",
    history: login::HISTORY,
    hidden_from_commands: Some(login::PRIVATE),
    login: login::login,
    renew_login: |_, _| {},
    startup_files: "$CLAUDE_CONFIG_DIR ~/.claude.json",
    settings: login::SETTINGS,
    follows_protocol: true,
    log_format: Some(&log::FORMAT),
    model_of_session: |_, _| None,
    checks: Some(&CHECKS),
    starts_silently: false,
    waits_for_limits: false,
    can_limit_tools: true,
    takes_persona_model: true,
    reports_session_totals: true,
    takes_session_id: true,
    state: login::state,
    configure,
    terms,
    conflict: settings::conflict,
};

fn configure(spec: Spec, config: &Config, request: &LaunchRequest, system: &Path) -> Result<Spec> {
    let ours = settings(config, request)?;
    let theirs = of_command(&config.agent.command, spec.dir.as_deref().unwrap_or(Path::new(".")))
        .map_err(|error| Cause::trouble(Reason::LaunchFailed, format!("{error:#}")))?;
    let mut spec = spec.args(flags(config, request, system)).envs(variables(config, request));
    if request.sandbox.is_some() {
        // The sandbox's proxy looks for the person's own in the environment.
        let mut named = login::variables_in_settings(&config.agent);
        named.retain(|name, _| name.to_uppercase().ends_with("_PROXY"));
        spec = spec.envs(named);
    }
    let Some(mut both) = theirs else { return Ok(spec.args(["--settings", &ours.to_string()])) };
    // The CLI reads only the last `--settings`, so ours includes those from `agent.command`. They
    // may hold secrets, so they go in a file, out of sight of `ps`.
    merge(&mut both, ours);
    let file = system.with_extension("settings");
    write_private(&file, &both.to_string())?;
    Ok(spec.args(["--settings"]).args([file]))
}

fn terms(config: &Config, request: &LaunchRequest) -> RequiredSettings {
    RequiredSettings {
        on_subscription: config.agent.billing == Billing::Subscription,
        permission_mode: request.has_tools().then(|| permission_mode(config, request).to_owned()),
    }
}

fn flags(config: &Config, request: &LaunchRequest, system: &Path) -> Vec<String> {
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
        denied.extend([DENIED].into_iter().chain(pushes.iter().map(String::as_str)));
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

const CHECKS: Checks = Checks {
    help: |agent| vec!["--permission-mode", &agent.permission_mode, "--help"],
    flags: "--output-format --verbose --model --session-id --resume --permission-mode \
            --disallowedTools --tools --effort --settings --append-system-prompt --max-budget-usd",
    update_hint: "run `claude update`",
    login: describe_login,
    is_login_optional: false,
    token_hint: Some("`CLAUDE_CODE_OAUTH_TOKEN=...` from `claude setup-token`"),
    before: |agent| vec![("root", check_root(agent))],
    after: check_settings,
};

fn describe_login(agent: &Agent) -> Result<Option<String>> {
    let (is_logged_in, output) = run_cli(agent, &["auth", "status"])?;
    let status: serde_json::Value = output.parse().unwrap_or_default();
    let method = status["authMethod"].as_str();
    Ok(is_logged_in
        .then(|| method.map_or("logged in".into(), |how| format!("logged in, by {how}"))))
}

fn check_root(agent: &Agent) -> Result<String> {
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

/// Checks that the CLI's own settings don't override our billing or permission mode, by starting it
/// as a job would. No model is asked.
fn check_settings(config: &Config) -> Result<Vec<DoctorCheck>> {
    let mut config = config.clone();
    if let Some(program) = config.agent.command.first_mut() {
        *program = locate(program)?.to_string_lossy().into_owned();
    }
    let request = LaunchRequest {
        // The CLI answers this itself.
        prompt: "/clear".into(),
        model: config.agent.usual_model().map(String::from),
        tools: Some(vec!["Read".into()]),
        ..LaunchRequest::default()
    };
    let run = one_off::run(&config, &request, TIME_LIMIT)?.unwrap_or_default();
    let Some(opening) = run.opening else {
        let cause = run.error.as_deref().unwrap_or("it gave no cause");
        let what = format!("the agent did not start a session: {cause}");
        return Err(refusal(what, "try `claude -p` by hand, and check agent.command"));
    };
    let terms = terms(&config, &request);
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
        ("billing", unless(settings::billing_conflict(&terms, &opening), billing)),
        ("permissions", unless(settings::mode_conflict(&terms, &opening), mode)),
    ])
}
