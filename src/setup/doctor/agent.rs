//! Whether each agent can start: it is there, takes our flags, is logged in, isn't root, and has
//! no settings that overrule ours.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::unistd::geteuid;

use super::finding::{Finding, Level};
use crate::agent::{Breach, adapter, trial};
use crate::config::{AgentKind, Billing, Config, variable};
use crate::exec::{child, output};
use crate::setup::agents::{locate, unconfigured};
use crate::setup::unattended;
use crate::setup::words::word;
use crate::util::error::refusal;
use crate::util::{mask, text};

/// What jobs pass to Claude Code, as its help spells them.
const CLAUDE_FLAGS: [&str; 12] = [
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
];
const CODEX_FLAGS: [&str; 6] = [
    "--json",
    "--skip-git-repo-check",
    "--dangerously-bypass-approvals-and-sandbox",
    "--config",
    "--model",
    "resume",
];
const OPENCODE_FLAGS: [&str; 7] =
    ["--format", "--print-logs", "--auto", "--agent", "--session", "--title", "--variant"];
const PATIENCE: Duration = Duration::from_secs(30);

pub fn findings(config: &Config) -> Vec<Finding> {
    let mut findings = of_one(config);
    for agent in config.agents().skip(1) {
        // The jobs of the other agents would still run.
        findings.extend(of_one(&config.running(agent)).into_iter().map(|found| Finding {
            level: if found.level == Level::Ok { Level::Ok } else { Level::Warning },
            stops: (found.level == Level::Error).then(|| agent.name.clone()),
            detail: format!("{}: {}", agent.table(), found.detail),
            ..found
        }));
    }
    findings.extend(unconfigured(config).map(|(kind, path)| {
        let name = kind.program();
        let path = path.display();
        Finding::of(
            "agents",
            Ok(format!("{path} is installed too; `[agents.{name}]` in the config adds it")),
        )
    }));
    for finding in &mut findings {
        finding.detail = mask::configured_values(&finding.detail).into_owned();
    }
    findings
}

fn of_one(config: &Config) -> Vec<Finding> {
    let agent = &config.agent;
    let find = |name: &str, key: &str| find(name, &format!("{}.{key}", agent.table()));
    let mut findings = Vec::new();
    findings
        .extend(agent.launcher.first().map(|name| Finding::of("launcher", find(name, "launcher"))));
    let found = find(agent.command.first().map_or("", String::as_str), "command");
    let is_there = found.is_ok();
    // A launcher may run it on another machine or as another user, where we can't look.
    let finding = if agent.launcher.is_empty() { Finding::of } else { Finding::mild };
    findings.push(finding("agent", found));
    if agent.kind == AgentKind::Codex && is_there {
        findings.extend([finding("flags", flags(config)), finding("login", codex_login(config))]);
    }
    if agent.kind == AgentKind::Opencode && is_there {
        // Its config can hold a key too, and some of its models need none.
        findings.extend([
            finding("flags", flags(config)),
            Finding::mild("login", opencode_login(config)),
        ]);
    }
    if agent.kind == AgentKind::Claude {
        findings.push(finding("root", root(config)));
        if is_there {
            findings
                .extend([finding("flags", flags(config)), finding("login", claude_login(config))]);
        }
        if findings.iter().all(|finding| finding.level == Level::Ok) {
            match settings(config) {
                Ok(checks) => findings.extend(checks.map(|(check, found)| finding(check, found))),
                Err(error) => findings.push(Finding::mild("settings", Err(error))),
            }
        }
    }
    findings
}

/// Whether its own settings leave a job the billing and the permission mode of our config.
fn settings(config: &Config) -> Result<[(&'static str, Result<String>); 2]> {
    let mut config = config.clone();
    if let Some(program) = config.agent.command.first_mut() {
        *program = locate(program)?.to_string_lossy().into_owned();
    }
    let (terms, opening) = trial(&config, PATIENCE)?;
    let unless = |breach: Option<Breach>, well: String| match breach {
        Some(breach) => Err(refusal(breach.what, breach.fix)),
        None => Ok(well),
    };
    let billing = match &opening.key_source {
        Some(source) => format!("an API key from {source} pays"),
        None => "the agent uses no API key".to_owned(),
    };
    let mode = format!("the agent's settings allow {}", config.agent.permission_mode);
    Ok([
        ("billing", unless(Breach::of_billing(&terms, &opening), billing)),
        ("permissions", unless(Breach::of_mode(&terms, &opening), mode)),
    ])
}

fn find(name: &str, key: &str) -> Result<String> {
    let path = variable("PATH").unwrap_or_default();
    locate(name).map(|found| found.display().to_string()).map_err(|_| {
        refusal(
            format!("`{name}` is not on the PATH that ticks have: {}", path.display()),
            format!("run `sm-setup cron` or `sm-setup systemd` from a shell that finds it, or put its full path in {key}"),
        )
    })
}

fn root(config: &Config) -> Result<String> {
    let mode = &config.agent.permission_mode;
    let in_sandbox = variable("IS_SANDBOX").is_some_and(|value| value.as_os_str() == "1");
    if geteuid().is_root() && mode == "bypassPermissions" && !in_sandbox {
        return Err(refusal(
            "Claude Code refuses bypassPermissions to root",
            "run sm-tools as an ordinary user, or choose another agent.permission_mode",
        ));
    }
    Ok(format!("user {} may use {mode}", geteuid()))
}

/// Whether the agent succeeded with these arguments, and all that it printed.
fn ask(config: &Config, arguments: &[&str]) -> Result<(bool, String)> {
    let (program, own) = config.agent.command.split_first().context("agent.command is empty")?;
    let mut said = child::scratch_file()?;
    let mut command = Command::new(locate(program)?);
    command
        .args(own)
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(said.try_clone()?)
        .stderr(said.try_clone()?);
    config.agent.withheld_key().into_iter().fold(&mut command, Command::env_remove);
    command.envs(config.agent.env.iter());
    let mut agent = child::in_own_session(&mut command)
        .spawn()
        .with_context(|| format!("cannot run {program}"))?;
    let status = child::wait_unless(&mut agent, Some(PATIENCE), || output::spill(&said))?;
    let status = status.ok_or_else(|| {
        refusal(format!("`{program} {}` did not answer", arguments.join(" ")), "try it by hand")
    })?;
    let mut bytes = Vec::new();
    said.rewind()?;
    said.take(1 << 20).read_to_end(&mut bytes)?;
    Ok((status.success(), String::from_utf8_lossy(&bytes).into_owned()))
}

fn flags(config: &Config) -> Result<String> {
    let agent = &config.agent;
    let (arguments, flags, update): (&[_], &[_], _) = match agent.kind {
        AgentKind::Codex => (&["exec", "--help"], &CODEX_FLAGS, "update Codex"),
        AgentKind::Opencode => (&["run", "--help"], &OPENCODE_FLAGS, "run `opencode upgrade`"),
        _ => (
            &["--permission-mode", &agent.permission_mode, "--help"],
            &CLAUDE_FLAGS,
            "run `claude update`",
        ),
    };
    let table = agent.table();
    let (ok, help) = ask(config, arguments)?;
    if !ok {
        let what = format!("the agent fails: {}", text::clip(&text::one_line(&help), 300));
        return Err(refusal(
            what,
            format!("check {table}.command and {table}.permission_mode in the config"),
        ));
    }
    let missing: Vec<_> = flags.iter().copied().filter(|flag| !help.contains(flag)).collect();
    if !missing.is_empty() {
        let what = format!("the agent's help lacks {}", missing.join(", "));
        return Err(refusal(
            what,
            format!("{update}; for another program, set {table}.kind = \"command\""),
        ));
    }
    Ok("the agent takes the flags that jobs use".into())
}

fn codex_login(config: &Config) -> Result<String> {
    let agent = &config.agent;
    // `codex login status` knows of neither.
    let key =
        agent.kind.api_key().filter(|key| agent.env.get(key).is_some() || variable(key).is_some());
    if let Some(key) = key.filter(|_| agent.billing == Billing::Api) {
        return Ok(format!("{key} pays"));
    }
    let settings =
        adapter(agent.kind).login_file(agent).map(|file| file.with_file_name("config.toml"));
    let settings =
        settings.and_then(|file| std::fs::read_to_string(file).ok()?.parse::<toml::Table>().ok());
    if settings.is_some_and(|settings| settings.contains_key("model_provider")) {
        return Ok("its config names a provider of its own".into());
    }
    match ask(config, &["login", "status"])? {
        (true, _) => Ok("logged in".into()),
        (false, _) => logged_out(config),
    }
}

fn opencode_login(config: &Config) -> Result<String> {
    let (ok, said) = ask(config, &["auth", "list"])?;
    let has_one = !said.contains(" 0 credentials") || said.contains("environment variable");
    if ok && has_one { Ok("it has a provider's credentials".into()) } else { logged_out(config) }
}

fn claude_login(config: &Config) -> Result<String> {
    let (ok, said) = ask(config, &["auth", "status"])?;
    if ok {
        let status: serde_json::Value = said.parse().unwrap_or_default();
        return Ok(status["authMethod"]
            .as_str()
            .map_or("logged in".into(), |how| format!("logged in, by {how}")));
    }
    logged_out(config)
}

fn logged_out(config: &Config) -> Result<String> {
    let agent = &config.agent;
    let file = word(&unattended::env_file()?)?;
    let table = agent.table();
    let with_env =
        if agent.env.is_empty() { String::new() } else { format!(" with {table}.env set") };
    let log_in = format!("run `{}`{with_env}", agent.kind.login_command());
    let fix = match (agent.kind.api_key(), agent.billing) {
        (None, _) => format!("{log_in}, or put a provider's key in {file}, with mode 600"),
        (Some(key), Billing::Api) => format!("put `{key}=...` in {file}, with mode 600"),
        (Some(key), _) if variable(key).is_some() => format!(
            "{key} is kept from the agent: to pay with it, add `billing = \"api\"` under [{table}]; or {log_in}"
        ),
        _ if agent.kind == AgentKind::Claude => format!(
            "{log_in}, or put `CLAUDE_CODE_OAUTH_TOKEN=...` from `claude setup-token` in {file}, with mode 600"
        ),
        _ => log_in,
    };
    Err(refusal("the agent is not logged in, in the environment that ticks have", fix))
}
