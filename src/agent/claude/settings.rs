//! Builds Claude Code's `--settings`. They override the user's and the project's settings, whose
//! `env` in turn overrides the environment. Only managed settings override them.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::login;
use crate::agent::profile::{SettingsConflict, command_time_limits, expand_all, merge};
use crate::agent::{LaunchRequest, Session, scope};
use crate::config::Config;
use crate::job::{Outcome, ReportedSettings, RequiredSettings};
use crate::sandbox::environment::proxy_variables;
use crate::sandbox::prepared::real;
use crate::sandbox::{Network, backend};
use crate::util::text::{clip, one_line};

pub fn settings(config: &Config, request: &LaunchRequest) -> Result<Value> {
    let env = variables(config, request)
        .into_iter()
        .chain(proxy(request))
        .map(|(name, it)| (name.into(), it.into()));
    let mut settings = json!({"env": Map::from_iter(env)});
    if request.session == Session::Throwaway || request.distrusts_files {
        settings["disableAllHooks"] = true.into();
    }
    if let Some(sandbox) = &request.sandbox {
        let unwritable = sandbox.state.iter().map(|dir| rule("Edit", &dir.join("**")));
        let private = expand_all(&config.agent, login::PRIVATE).into_iter();
        let unreadable =
            private.flat_map(|path| [rule("Read", &path.join("**")), rule("Read", &path)]);
        let rules: Vec<_> = unwritable.chain(unreadable).collect();
        settings["permissions"] = json!({"deny": rules});
    }
    if has_scopes(request) {
        settings["permissions"]["allow"] = rules_to_allow(config, request).into();
    }
    match request.mcp_tools().as_deref() {
        None => {}
        Some([]) => settings["allowedMcpServers"] = json!([]),
        Some(tools) => settings["hooks"] = json!({"PreToolUse": [refuse_all_but(tools)]}),
    }
    let shell = request.scoped_tools().filter(|(name, _)| *name == "Bash");
    let scopes: Option<Vec<_>> = shell.map(|(_, scope)| scope).collect();
    if let Some(scopes) = scopes.filter(|scopes| !scopes.is_empty()) {
        merge(&mut settings, json!({"hooks": {"PreToolUse": [scope::hook(&scopes)?]}}));
    }
    Ok(settings)
}

/// A scope such as `Bash(git:*)` is an allow rule, so it restricts only in a mode that denies
/// everything else.
pub fn permission_mode<'a>(config: &'a Config, request: &LaunchRequest) -> &'a str {
    if has_scopes(request) { "dontAsk" } else { &config.agent.permission_mode }
}

fn has_scopes(request: &LaunchRequest) -> bool {
    request.scoped_tools().any(|(_, scope)| scope.is_some())
}

fn rules_to_allow(config: &Config, request: &LaunchRequest) -> Vec<String> {
    let rule = |(name, scope)| match (name, scope) {
        // If the user chose a stricter mode, don't widen it to allow every command.
        ("Bash", None) if config.agent.permission_mode != "bypassPermissions" => None,
        (_, None) => Some(name.to_owned()),
        // Only the rules for `Edit` are matched against paths.
        ("Write" | "MultiEdit" | "NotebookEdit", Some(paths)) => Some(format!("Edit({paths})")),
        (_, Some(scope)) => Some(format!("{name}({scope})")),
    };
    request.scoped_tools().filter_map(rule).collect()
}

pub fn variables(config: &Config, request: &LaunchRequest) -> Vec<(&'static str, String)> {
    let [usual, longest] = command_time_limits(config);
    let mut variables = vec![
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1".to_owned()),
        ("BASH_DEFAULT_TIMEOUT_MS", usual.as_millis().to_string()),
        ("BASH_MAX_TIMEOUT_MS", longest.as_millis().to_string()),
    ];
    // This variable overrides `--effort`, so an inherited value must be replaced.
    variables.extend(request.effort.clone().map(|effort| ("CLAUDE_CODE_EFFORT_LEVEL", effort)));
    if request.session == Session::Throwaway || request.distrusts_files {
        // With attachments on, an `@path` in the prompt would send that file to the model.
        variables.push(("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1".to_owned()));
    }
    if request.distrusts_files {
        variables.push(("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1".to_owned()));
    }
    if let Some(sandbox) = &request.sandbox {
        variables.extend(sandbox.inner.iter().cloned());
        // Otherwise Claude Code uses `/tmp`, whatever TMPDIR says.
        let temporary = sandbox.outer.tmpdir().to_string_lossy().into_owned();
        variables.push(("CLAUDE_CODE_TMPDIR", temporary));
        // The hosts of these would be refused, and reported every morning.
        let chatter = ["DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"];
        variables.extend(chatter.map(|name| (name, "1".to_owned())));
    }
    variables
}

/// The sandbox's proxy, for which one in the person's settings would otherwise be taken.
fn proxy(request: &LaunchRequest) -> impl Iterator<Item = (&'static str, String)> {
    let is_fenced =
        request.sandbox.as_ref().is_some_and(|it| it.outer.policy.network != Network::Open);
    proxy_variables(backend::PROXY_PORT).filter(move |_| is_fenced && backend::HAS_OWN_PORTS)
}

/// A rule for the file tools, which run in Claude Code's own process and so can reach its state. An
/// `Edit` rule covers every tool that writes, in every mode.
fn rule(tool: &str, path: &Path) -> String {
    // Any character that a pattern would misread is matched by a `*`.
    let path = real(path).to_string_lossy().replace(['(', ')', '[', ']', '\\'], "*");
    format!("{tool}(/{path})")
}

/// A hook that refuses every MCP tool but `tools`, which no deny rule can express. A name may be a
/// whole server's, or contain `*`.
fn refuse_all_but(tools: &[&str]) -> Value {
    let pattern = |tool: &&str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-*".contains(c);
        let name = tool.replace(|c| !is_plain(c), "_").replace('*', ".*");
        if tool.matches("__").count() == 1 { format!("{name}(__.*)?") } else { name }
    };
    let asked: Vec<_> = tools.iter().map(pattern).collect();
    let refusal = "echo 'This tool is not on the list of your persona.' >&2; exit 2";
    json!({
        "matcher": format!("^(?!({})$)mcp__", asked.join("|")),
        "hooks": [{"type": "command", "command": refusal}],
    })
}

/// The settings that `agent.command` itself passes, as JSON or as a file under `dir`.
pub fn of_command(command: &[String], dir: &Path) -> Result<Option<Value>> {
    let value = |(index, word): (usize, &String)| match word.as_str() {
        "--settings" => command.get(index + 1).cloned(),
        _ => word.strip_prefix("--settings=").map(String::from),
    };
    let Some(value) = command.iter().enumerate().rev().find_map(value) else { return Ok(None) };
    let read = || -> Result<Map<String, Value>> {
        if value.trim_start().starts_with('{') {
            return Ok(serde_json::from_str(&value)?);
        }
        let text = std::fs::read_to_string(dir.join(&value)).with_context(|| value.clone())?;
        Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
    };
    Ok(Some(read().context("cannot read the --settings in agent.command")?.into()))
}

/// Detects a setting of Claude Code's own that overrides ours. Such settings come from files that we
/// don't read and can't always override, so we rely on what the CLI reports when it starts.
pub fn conflict(terms: &RequiredSettings, opening: &ReportedSettings) -> Option<SettingsConflict> {
    billing_conflict(terms, opening).or_else(|| mode_conflict(terms, opening))
}

pub fn billing_conflict(
    terms: &RequiredSettings,
    opening: &ReportedSettings,
) -> Option<SettingsConflict> {
    let source = opening.key_source.as_deref().filter(|_| terms.on_subscription)?;
    let removal = match source {
        "/login managed key" => "run `claude auth logout`, and log in with your subscription",
        _ => "remove it from Claude Code's settings",
    };
    Some(SettingsConflict {
        outcome: Outcome::Billing,
        what: format!("Claude Code bills an API key from {}, not your subscription", shown(source)),
        fix: format!(
            "{removal}; or, to pay with it, add `billing = \"api\"` to its table in the config, such as [agent]"
        ),
    })
}

pub fn mode_conflict(
    terms: &RequiredSettings,
    opening: &ReportedSettings,
) -> Option<SettingsConflict> {
    let asked = terms.permission_mode.as_deref()?;
    let given = opening.permission_mode.as_deref()?;
    // The flag says `manual` for the mode that the event calls `default`.
    if asked == given || (asked == "manual" && given == "default") {
        return None;
    }
    let given = shown(given);
    let setting = match asked {
        "bypassPermissions" => "permissions.disableBypassPermissionsMode",
        _ => "what forbids that mode",
    };
    Some(SettingsConflict {
        outcome: Outcome::LaunchFailed,
        what: format!(
            "Claude Code does not allow the permission mode {asked}, and falls back to {given}"
        ),
        fix: format!(
            "remove {setting} from its settings, or set agent.permission_mode to a mode that they allow"
        ),
    })
}

fn shown(word: &str) -> String {
    clip(&one_line(word), 100).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conflict_is_a_key_on_a_subscription_or_another_mode_than_was_asked() {
        let bypass = Some("bypassPermissions");
        let cases = [
            (true, Some("apiKeyHelper"), bypass, bypass, Some(Outcome::Billing)),
            (false, Some("apiKeyHelper"), bypass, bypass, None),
            (true, None, bypass, Some("acceptEdits"), Some(Outcome::LaunchFailed)),
            (true, None, Some("auto"), Some("default"), Some(Outcome::LaunchFailed)),
            (true, None, Some("manual"), Some("default"), None),
            (true, None, None, Some("default"), None),
            (true, None, bypass, None, None),
        ];
        for (on_subscription, key, asked, given, outcome) in cases {
            let terms =
                RequiredSettings { on_subscription, permission_mode: asked.map(String::from) };
            let opening = ReportedSettings {
                key_source: key.map(String::from),
                permission_mode: given.map(String::from),
            };
            let found = conflict(&terms, &opening).map(|conflict| conflict.outcome);
            assert_eq!(found, outcome, "{terms:?} {opening:?}");
        }
    }
}
