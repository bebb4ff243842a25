//! OpenCode, run as `opencode run`.

mod log;
mod login;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::doctor::{Checks, run_cli};
use super::profile::{PUSHES, Profile, command_time_limits, expand, expand_all, merge};
use super::sandbox::variable;
use super::{LaunchRequest, Session};
use crate::config::{Agent, Config};
use crate::exec::spec::Spec;
use crate::job::{Cause, Reason};
use crate::sandbox::entry;
use crate::sandbox::prepared::real;

/// The variable for a config that overrides the user's and the project's.
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

/// The name of the OpenCode agent that we define, because an agent's rules override all others.
const AGENT_NAME: &str = "sm-job";

pub const PROFILE: Profile = Profile {
    program: "opencode",
    default_model: None,
    api_key: None,
    login_command: "opencode auth login",
    resume_argument: Some("--session"),
    home: None,
    folders: "$XDG_DATA_HOME/opencode $XDG_STATE_HOME/opencode $XDG_CONFIG_HOME/opencode",
    history: "",
    hidden_from_commands: Some(
        "$XDG_DATA_HOME/opencode $XDG_STATE_HOME/opencode $XDG_CONFIG_HOME/opencode/opencode.json \
         $XDG_CONFIG_HOME/opencode/opencode.jsonc",
    ),
    login: login::login,
    renew_login: |_, _| {},
    startup_files: "$XDG_CONFIG_HOME/opencode ~/.opencode",
    settings: "$XDG_CONFIG_HOME/opencode",
    follows_protocol: true,
    log_format: Some(&log::FORMAT),
    model_of_session: |agent, _| login::usual_model(agent),
    checks: Some(&CHECKS),
    starts_silently: true,
    waits_for_limits: true,
    can_limit_tools: true,
    takes_persona_model: false,
    reports_session_totals: false,
    takes_session_id: false,
    state,
    configure,
    terms: |_, _| Default::default(),
    conflict: |_, _| None,
};

fn state(agent: &Agent, directory: &Path) -> Result<Vec<PathBuf>> {
    // OpenCode can't start without its config's directory, or without a `.gitignore` in each directory
    // that it takes config from. It couldn't create them in the sandbox.
    let _ = expand(agent, "$XDG_CONFIG_HOME/opencode").map(fs::create_dir_all);
    let mut configs =
        expand_all(agent, "$XDG_CONFIG_HOME/opencode $OPENCODE_CONFIG_DIR ~/.opencode");
    // A job may have made this a link to anywhere.
    configs.extend(Some(directory.join(".opencode")).filter(|own| !own.is_symlink()));
    for config in configs {
        let ignored = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n";
        let file = File::create_new(config.join(".gitignore"));
        let _ = file.and_then(|mut file| file.write_all(ignored.as_bytes()));
    }
    let state = ["$XDG_STATE_HOME/opencode", "$XDG_CACHE_HOME/opencode", "$XDG_DATA_HOME/opencode"];
    Ok(state.into_iter().filter_map(|place| expand(agent, place)).collect())
}

fn configure(spec: Spec, config: &Config, request: &LaunchRequest, system: &Path) -> Result<Spec> {
    let mut settings = given_settings(&config.agent)?;
    merge(&mut settings, own_settings(request, system)?);
    let [usual, _] = command_time_limits(config);
    let mut variables = vec![
        (CONFIG, settings.to_string()),
        ("OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS", usual.as_millis().to_string()),
    ];
    if request.distrusts_files {
        variables.push(("OPENCODE_DISABLE_PROJECT_CONFIG", "1".into()));
    }
    if let Some(sandbox) = &request.sandbox {
        variables.extend(sandbox.inner.iter().cloned());
        // Its catalogue's host would be refused, and reported every morning.
        variables.push(("OPENCODE_DISABLE_MODELS_FETCH", "1".into()));
    }
    Ok(spec.args(arguments(request)).envs(variables))
}

fn arguments(request: &LaunchRequest) -> Vec<&str> {
    // OpenCode reports a rate limit only in its logs.
    let mut words = vec!["run", "--format", "json", "--print-logs", "--log-level", "ERROR"];
    words.extend(["--auto", "--agent", AGENT_NAME]);
    words.extend(match &request.session {
        Session::Resume(id) => ["--session", id],
        // Without a title, OpenCode would ask a model for one.
        Session::New(_) | Session::Throwaway => ["--title", AGENT_NAME],
    });
    words.extend(request.model.iter().flat_map(|model| ["--model", model]));
    words.extend(request.effort.iter().flat_map(|effort| ["--variant", effort]));
    words
}

/// The settings that the user has already put in [`CONFIG`].
fn given_settings(agent: &Agent) -> Result<Value> {
    let given = variable(agent, CONFIG);
    let Some(given) = given.filter(|text| !text.trim().is_empty()) else { return Ok(json!({})) };
    let what = format!("{CONFIG} must be a JSON object, with no comments");
    let object: Map<String, Value> =
        serde_json::from_str(&given).map_err(|_| Cause::trouble(Reason::LaunchFailed, what))?;
    Ok(object.into())
}

fn own_settings(request: &LaunchRequest, system: &Path) -> Result<Value> {
    let mut settings = json!({
        "agent": {AGENT_NAME: {"mode": "primary", "permission": permissions(request)}},
        "autoupdate": false,
        // Snapshots would keep a second copy of each room, for an undo that nobody uses.
        "snapshot": false,
    });
    if request.system.is_some() {
        settings["instructions"] = json!([system]);
    }
    if let Some(sandbox) = &request.sandbox {
        settings["shell"] = json!(entry::tool()?);
        // OpenCode's file tools run in its own process, which the sandbox lets write its state.
        let denial = |path: &PathBuf| (format!("{}/*", real(path).display()), json!("deny"));
        let guarded: Map<_, _> = sandbox.state.iter().map(denial).collect();
        settings["permission"]["external_directory"] = guarded.clone().into();
        let own = &mut settings["agent"][AGENT_NAME]["permission"]["external_directory"];
        merge(own, guarded.into());
    }
    Ok(settings)
}

/// OpenCode applies the last rule that matches a call.
fn permissions(request: &LaunchRequest) -> Value {
    let mut rules = match request.tools {
        Some(_) => json!({"*": "deny", "external_directory": {"*": "allow"}}),
        None => json!({"bash": {}}),
    };
    for (tool, scope) in request.scoped_tools() {
        let pattern = scope.unwrap_or("*").trim_start_matches("./").replace(":*", " *");
        match (tool, scope) {
            ("Bash", _) => rules["bash"][pattern] = "allow".into(),
            ("Read", _) => rules["read"][pattern] = "allow".into(),
            ("Edit" | "Write" | "MultiEdit", _) => rules["edit"][pattern] = "allow".into(),
            ("Grep" | "Glob" | "WebFetch" | "WebSearch" | "TodoWrite" | "Skill", None) => {
                rules[tool.to_lowercase()] = "allow".into()
            }
            // Other tools stay denied. A subagent, for example, would have every tool.
            _ => {}
        }
    }
    for tool in request.mcp_tools().into_iter().flatten() {
        let name = tool.trim_start_matches("mcp__");
        let name =
            if name.contains("__") { name.replacen("__", "_", 1) } else { format!("{name}_*") };
        rules[name] = "allow".into();
    }
    if let Some(commands) = rules.get_mut("bash") {
        PUSHES.into_iter().for_each(|command| commands[command] = "deny".into());
    }
    rules
}

const CHECKS: Checks = Checks {
    help: |_| vec!["run", "--help"],
    flags: "--format --print-logs --auto --agent --session --title --variant",
    update_hint: "run `opencode upgrade`",
    login: describe_login,
    // OpenCode's config can hold a key too, and some of its models need none.
    is_login_optional: true,
    token_hint: None,
    before: |_| Vec::new(),
    after: |_| Ok(Vec::new()),
};

fn describe_login(agent: &Agent) -> Result<Option<String>> {
    let (ok, list) = run_cli(agent, &["auth", "list"])?;
    let has_one = !list.contains(" 0 credentials") || list.contains("environment variable");
    Ok((ok && has_one).then(|| "it has a provider's credentials".into()))
}
