//! Checks that each agent can start: it is installed, takes our flags, is logged in, and passes its
//! own checks.

use anyhow::Result;
use itertools::Itertools;

use super::{Finding, Level};
use crate::agent::doctor::{Checks, locate, run_cli};
use crate::config::{Agent, Billing, Config, variable};
use crate::setup::init::unconfigured;
use crate::setup::unattended::{self, word};
use crate::util::error::refusal;
use crate::util::{mask, text};

pub fn findings(config: &Config) -> Vec<Finding> {
    let mut findings = of_one(config);
    for agent in config.agents().skip(1) {
        // A fault here is only a warning, because other agents' jobs would still run.
        findings.extend(of_one(&config.running(agent)).into_iter().map(|found| Finding {
            level: if found.level == Level::Ok { Level::Ok } else { Level::Warning },
            stops: (found.level == Level::Error).then(|| agent.name.clone()),
            detail: format!("{}: {}", agent.table(), found.detail),
            ..found
        }));
    }
    for (kind, path) in unconfigured(config) {
        let (name, path) = (kind.profile().program, path.display());
        let detail = format!("{path} is installed too; `[agents.{name}]` in the config adds it");
        findings.push(Finding::of("agents", Ok(detail)));
    }
    for finding in &mut findings {
        finding.detail = mask::configured_values(&finding.detail).into_owned();
    }
    findings
}

fn of_one(config: &Config) -> Vec<Finding> {
    let agent = &config.agent;
    let find = |name: &str, key: &str| find(name, &format!("{}.{key}", agent.table()));
    let launcher = agent.launcher.first().map(|name| find(name, "launcher"));
    let mut findings = Vec::from_iter(launcher.map(|found| Finding::of("launcher", found)));
    let found = find(agent.command.first().map_or("", String::as_str), "command");
    let is_there = found.is_ok();
    // A launcher may run the agent on another machine or as another user, so faults here are only
    // warnings.
    let finding = if agent.launcher.is_empty() { Finding::of } else { Finding::mild };
    findings.push(finding("agent", found));
    let Some(checks) = agent.kind.profile().checks else { return findings };
    let to_finding = |(check, result)| finding(check, result);
    findings.extend((checks.before)(agent).into_iter().map(to_finding));
    if is_there {
        findings.push(finding("flags", flags(agent, checks)));
        let login = (checks.login)(agent)
            .and_then(|login| login.map_or_else(|| logged_out(agent, checks), Ok));
        let finding = if checks.is_login_optional { Finding::mild } else { finding };
        findings.push(finding("login", login));
    }
    if findings.iter().all(|finding| finding.level == Level::Ok) {
        match (checks.after)(config) {
            Ok(results) => findings.extend(results.into_iter().map(to_finding)),
            Err(error) => findings.push(Finding::mild("settings", Err(error))),
        }
    }
    findings
}

fn find(name: &str, key: &str) -> Result<String> {
    let path = variable("PATH").unwrap_or_default();
    locate(name).map(|found| found.display().to_string()).map_err(|_| {
        refusal(
            format!("`{name}` is not on the PATH that ticks have: {}", path.display()),
            format!("run `sm setup cron` or `sm setup systemd` from a shell that finds it, or put its full path in {key}"),
        )
    })
}

fn flags(agent: &Agent, checks: &Checks) -> Result<String> {
    let table = agent.table();
    let (ok, help) = run_cli(agent, &(checks.help)(agent))?;
    if !ok {
        let what = format!("the agent fails: {}", text::clip(&text::one_line(&help), 300));
        let fix = format!("check {table}.command and {table}.permission_mode in the config");
        return Err(refusal(what, fix));
    }
    let missing = checks.flags.split(' ').filter(|flag| !help.contains(flag)).join(", ");
    if !missing.is_empty() {
        let update = checks.update_hint;
        let fix = format!("{update}; for another program, set {table}.kind = \"command\"");
        return Err(refusal(format!("the agent's help lacks {missing}"), fix));
    }
    Ok("the agent takes the flags that jobs use".into())
}

fn logged_out(agent: &Agent, checks: &Checks) -> Result<String> {
    let file = word(&unattended::env_file()?)?;
    let table = agent.table();
    let with_env =
        if agent.env.is_empty() { String::new() } else { format!(" with {table}.env set") };
    let log_in = format!("run `{}`{with_env}", agent.kind.profile().login_command);
    let fix = match (agent.kind.profile().api_key, agent.billing) {
        (None, _) => format!("{log_in}, or put a provider's key in {file}, with mode 600"),
        (Some(key), Billing::Api) => format!("put `{key}=...` in {file}, with mode 600"),
        (Some(key), _) if variable(key).is_some() => format!(
            "{key} is kept from the agent: to pay with it, add `billing = \"api\"` under [{table}]; or {log_in}"
        ),
        _ => match checks.token_hint {
            Some(token) => format!("{log_in}, or put {token} in {file}, with mode 600"),
            None => log_in,
        },
    };
    Err(refusal("the agent is not logged in, in the environment that ticks have", fix))
}
