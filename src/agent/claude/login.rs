//! What Claude Code needs of a sandbox: its hosts, its login and its own files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use serde_json::Value;

use super::settings::of_command;
use crate::agent::profile::{Login, expand};
use crate::agent::sandbox::{gateway, https};
use crate::config::Agent;
use crate::sandbox::prepared::real;

/// The person's own prompts and transcripts.
pub const HISTORY: &str =
    "$CLAUDE_CONFIG_DIR/history.jsonl $CLAUDE_CONFIG_DIR/projects $CLAUDE_CONFIG_DIR/paste-cache";

/// The files that hold the login, keys for MCP servers, or pieces of other sessions.
pub const PRIVATE: &str = "~/.claude.json ~/.claude.json.backup $CLAUDE_CONFIG_DIR/.claude.json \
    $CLAUDE_CONFIG_DIR/.credentials.json $CLAUDE_CONFIG_DIR/settings.json $CLAUDE_CONFIG_DIR/backups \
    $CLAUDE_CONFIG_DIR/file-history $CLAUDE_CONFIG_DIR/debug $CLAUDE_CONFIG_DIR/plans \
    $CLAUDE_CONFIG_DIR/ide";

pub const SETTINGS: &str = "\
    $CLAUDE_CONFIG_DIR/settings.json $CLAUDE_CONFIG_DIR/settings.local.json \
    $CLAUDE_CONFIG_DIR/.claude.json $CLAUDE_CONFIG_DIR/.config.json $CLAUDE_CONFIG_DIR/CLAUDE.md \
    $CLAUDE_CONFIG_DIR/agents $CLAUDE_CONFIG_DIR/commands $CLAUDE_CONFIG_DIR/hooks \
    $CLAUDE_CONFIG_DIR/local $CLAUDE_CONFIG_DIR/output-styles $CLAUDE_CONFIG_DIR/plugins \
    $CLAUDE_CONFIG_DIR/rules $CLAUDE_CONFIG_DIR/skills";

const MANAGED_SETTINGS: [&str; 2] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
];

const TOKENS: &str = "CLAUDE_CODE_OAUTH_TOKEN ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS \
    CLAUDE_CODE_CLIENT_KEY CLAUDE_CODE_CLIENT_KEY_PASSPHRASE";

/// The variable that chooses a cloud's models, that cloud's hosts, and its credentials.
const CLOUDS: [(&str, &str, &str); 3] = [
    (
        "CLAUDE_CODE_USE_BEDROCK",
        "bedrock-runtime.{AWS_REGION}.amazonaws.com bedrock.{AWS_REGION}.amazonaws.com \
         sts.{AWS_REGION}.amazonaws.com",
        "AWS_BEARER_TOKEN_BEDROCK AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN",
    ),
    (
        "CLAUDE_CODE_USE_VERTEX",
        "aiplatform.googleapis.com {CLOUD_ML_REGION}-aiplatform.googleapis.com oauth2.googleapis.com",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ),
    (
        "CLAUDE_CODE_USE_FOUNDRY",
        "{ANTHROPIC_FOUNDRY_RESOURCE}.services.ai.azure.com",
        "ANTHROPIC_FOUNDRY_API_KEY",
    ),
];

/// The longest name that Claude Code gives a project's folder before it adds a hash.
const LONGEST_NAME: usize = 200;

pub fn login(agent: &Agent, _model: Option<&str>) -> Login {
    let mut all = BTreeMap::from_iter(
        env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
    );
    all.extend(agent.env.iter().map(|(name, value)| (name.to_owned(), value.to_owned())));
    all.extend(variables_in_settings(agent));

    let mut hosts = https("api.anthropic.com platform.claude.com");
    let urls = all.iter().filter(|(name, _)| name.starts_with("ANTHROPIC_"));
    hosts.extend(urls.filter_map(|(name, value)| gateway(name, value)));
    let mut variables = vec![TOKENS];
    let is_on = |name: &str| all.get(name).is_some_and(|it| !["", "0", "false"].contains(&&**it));
    for (_, own, credentials) in CLOUDS.into_iter().filter(|(switch, ..)| is_on(switch)) {
        let fill =
            |text: String, (name, value): (_, &String)| text.replace(&format!("{{{name}}}"), value);
        hosts.extend(https(&all.iter().fold(own.to_owned(), fill)));
        variables.push(credentials);
    }
    let variables = variables.into_iter().flat_map(str::split_whitespace);
    Login { hosts, variables: variables.map(String::from).collect() }
}

/// The `env` of the person's settings. A project's settings are left out, as a job can write those.
pub fn variables_in_settings(agent: &Agent) -> BTreeMap<String, String> {
    let read = |path: PathBuf| {
        fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}').parse::<Value>().ok()
    };
    let own = expand(agent, "$CLAUDE_CONFIG_DIR/settings.json").and_then(read);
    let given = of_command(&agent.command, Path::new("/")).ok().flatten();
    let managed = MANAGED_SETTINGS.map(PathBuf::from).map(read);
    let mut variables = BTreeMap::new();
    for settings in [own, given].into_iter().chain(managed).flatten() {
        for (name, value) in settings["env"].as_object().into_iter().flatten() {
            variables.insert(name.clone(), value.as_str().map_or(value.to_string(), String::from));
        }
    }
    variables
}

/// Claude Code's directory, and the one folder of transcripts that a session in `directory` uses.
pub fn state(agent: &Agent, directory: &Path) -> Result<Vec<PathBuf>> {
    let Some(home) = expand(agent, "$CLAUDE_CONFIG_DIR") else { return Ok(Vec::new()) };
    let transcripts = home.join("projects").join(folder_name(&real(directory).to_string_lossy()));
    Ok(vec![home, transcripts])
}

/// Claude Code's name for the folder of a directory's transcripts.
fn folder_name(directory: &str) -> String {
    let plain = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).unwrap_or(b'-');
    let name: String = directory.encode_utf16().map(plain).map(char::from).collect();
    if name.len() <= LONGEST_NAME {
        return name;
    }
    let step = |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(i32::from(unit));
    let hash = directory.encode_utf16().fold(0, step).unsigned_abs();
    let remainders = std::iter::successors(Some(hash), |rest| Some(rest / 36).filter(|it| *it > 0));
    let digits = Vec::from_iter(remainders.filter_map(|rest| char::from_digit(rest % 36, 36)));
    format!("{}-{}", &name[..LONGEST_NAME], String::from_iter(digits.into_iter().rev()))
}
