//! Whether the agent can start: it is there, takes our flags, is logged in, isn't root, and has
//! no settings that overrule ours.

use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::unistd::geteuid;

use super::finding::{Finding, Level};
use crate::agent::{API_KEY, Breach, trial};
use crate::base::error::refusal;
use crate::base::text;
use crate::config::{AgentKind, Billing, Config};
use crate::exec::{child, output};
use crate::setup::dirs::variable;
use crate::setup::unattended;
use crate::setup::words::word;

/// What jobs pass to Claude Code, as its help spells them.
const FLAGS: [&str; 12] = [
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
const PATIENCE: Duration = Duration::from_secs(30);

pub fn findings(config: &Config) -> Vec<Finding> {
    let agent = &config.agent;
    let mut findings = Vec::new();
    findings
        .extend(agent.launcher.first().map(|name| Finding::of("launcher", find(name, "launcher"))));
    let found = find(agent.command.first().map_or("", String::as_str), "command");
    let is_there = found.is_ok();
    // A launcher may run it on another machine or as another user, where we can't look.
    let finding = if agent.launcher.is_empty() { Finding::of } else { Finding::mild };
    findings.push(finding("agent", found));
    if agent.kind == AgentKind::Claude {
        findings.push(finding("root", root(config)));
        if is_there {
            findings.extend([finding("flags", flags(config)), finding("login", login(config))]);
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

fn locate(name: &str) -> which::Result<PathBuf> {
    // sm-tick puts its own directory first.
    which::which_in(name, child::own_directory().ok(), ".").or_else(|_| which::which(name))
}

fn find(name: &str, key: &str) -> Result<String> {
    let path = variable("PATH").unwrap_or_default();
    locate(name).map(|found| found.display().to_string()).map_err(|_| {
        refusal(
            format!("`{name}` is not on the PATH that ticks have: {}", path.display()),
            format!("run `sm-setup cron` or `sm-setup systemd` from a shell that finds it, or put its full path in agent.{key}"),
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
    if config.agent.billing == Billing::Subscription {
        command.env_remove(API_KEY);
    }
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
    let (ok, help) = ask(config, &["--permission-mode", &config.agent.permission_mode, "--help"])?;
    if !ok {
        let what = format!("the agent fails: {}", text::clip(&text::one_line(&help), 300));
        return Err(refusal(what, "check agent.command and agent.permission_mode in the config"));
    }
    let missing: Vec<_> = FLAGS.into_iter().filter(|flag| !help.contains(flag)).collect();
    if !missing.is_empty() {
        let what = format!("the agent's help lacks {}", missing.join(", "));
        return Err(refusal(
            what,
            "run `claude update`; for another program, set agent.kind = \"command\"",
        ));
    }
    Ok("the agent takes the flags that jobs use".into())
}

fn login(config: &Config) -> Result<String> {
    let (ok, said) = ask(config, &["auth", "status"])?;
    if ok {
        let status: serde_json::Value = said.parse().unwrap_or_default();
        return Ok(status["authMethod"]
            .as_str()
            .map_or("logged in".into(), |how| format!("logged in, by {how}")));
    }
    let file = word(&unattended::env_file()?)?;
    let fix = match config.agent.billing {
        Billing::Api => format!("put `{API_KEY}=...` in {file}, with mode 600"),
        Billing::Subscription if variable(API_KEY).is_some() => format!(
            "{API_KEY} is kept from the agent: to pay with it, add `billing = \"api\"` under [agent]; or run `claude auth login`"
        ),
        Billing::Subscription => format!(
            "run `claude auth login`, or put `CLAUDE_CODE_OAUTH_TOKEN=...` from `claude setup-token` in {file}, with mode 600"
        ),
    };
    Err(refusal("the agent is not logged in, in the environment that ticks have", fix))
}
