//! The hosts and the keys of the providers that OpenCode may use.

use std::collections::BTreeMap;
use std::fs;

use itertools::Itertools;
use regex_lite::Regex;
use serde::Deserialize;

use super::CONFIG;
use crate::agent::profile::{Login, expand, expand_all};
use crate::agent::sandbox::{https, variable};
use crate::config::{Agent, Destination};

const CONFIG_FILES: &str = "$XDG_CONFIG_HOME/opencode/config.json $OPENCODE_CONFIG \
    $XDG_CONFIG_HOME/opencode/opencode.json $XDG_CONFIG_HOME/opencode/opencode.jsonc";

/// The providers whose hosts are built into OpenCode, with their keys. Its catalogue has the others.
const PROVIDERS: [(&str, &str, &str); 9] = [
    ("anthropic", "api.anthropic.com platform.claude.com", "ANTHROPIC_API_KEY"),
    ("openai", "api.openai.com chatgpt.com auth.openai.com", "OPENAI_API_KEY"),
    ("google", "generativelanguage.googleapis.com", "GOOGLE_GENERATIVE_AI_API_KEY GEMINI_API_KEY"),
    ("opencode", "opencode.ai", "OPENCODE_API_KEY"),
    ("openrouter", "openrouter.ai", "OPENROUTER_API_KEY"),
    ("github-copilot", "api.githubcopilot.com *.githubcopilot.com", ""),
    ("groq", "api.groq.com", "GROQ_API_KEY"),
    ("mistral", "api.mistral.ai", "MISTRAL_API_KEY"),
    ("xai", "api.x.ai", "XAI_API_KEY"),
];

/// An entry of the catalogue that OpenCode downloads.
#[derive(Deserialize)]
struct Provider {
    api: Option<String>,
    #[serde(default)]
    env: Vec<String>,
}

/// Only the person's own config is read, as a job can write a project's.
fn own_config(agent: &Agent) -> String {
    let files = expand_all(agent, CONFIG_FILES).into_iter().flat_map(fs::read_to_string);
    Vec::from_iter(files.chain(variable(agent, CONFIG))).join("\n")
}

/// The config may have comments and trailing commas, so it is searched and not parsed.
fn search(config: &str, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).expect("a constant pattern");
    pattern.captures_iter(config).map(|found| found[1].to_owned()).collect()
}

/// The model that the config names, if it names only one.
pub fn usual_model(agent: &Agent) -> Option<String> {
    search(&own_config(agent), r#""model"\s*:\s*"([^"]+)""#).into_iter().all_equal_value().ok()
}

pub fn login(agent: &Agent, model: Option<&str>) -> Login {
    let config = own_config(agent);
    let found = |pattern| search(&config, pattern);
    let mut chosen = found(r#""(?:small_)?model"\s*:\s*"([^"/]+)/"#);
    chosen.extend(model.and_then(|model| model.split_once('/')).map(|(name, _)| name.to_owned()));
    let mut variables = found(r"\{env:(\w+)\}");
    let mut urls = found(r#""(?:baseURL|api)"\s*:\s*"([^"]+)""#);
    for url in &mut urls {
        let name = url.strip_prefix("{env:").and_then(|rest| rest.split('}').next());
        *url = name.and_then(|name| variable(agent, name)).unwrap_or(url.clone());
    }

    let mut hosts = Vec::new();
    // With no model named, OpenCode takes the one that was used last.
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|it| it == name);
    for (name, own, keys) in PROVIDERS.into_iter().filter(|(name, ..)| is_chosen(name)) {
        hosts.extend(https(own));
        urls.extend(variable(agent, &format!("{}_BASE_URL", name.to_uppercase())));
        variables.extend(keys.split_whitespace().map(String::from));
    }
    chosen.retain(|name| PROVIDERS.iter().all(|(known, ..)| known != name));
    if !chosen.is_empty() {
        for (_, provider) in catalogue(agent).into_iter().filter(|(it, _)| chosen.contains(it)) {
            urls.extend(provider.api);
            variables.extend(provider.env);
        }
    }
    hosts.extend(urls.iter().filter_map(|url| Destination::of_url(url)));
    variables.push(CONFIG.into());
    Login { hosts, variables }
}

fn catalogue(agent: &Agent) -> BTreeMap<String, Provider> {
    let file = expand(agent, "$XDG_CACHE_HOME/opencode/models.json");
    file.and_then(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()).unwrap_or_default()
}
