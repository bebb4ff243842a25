//! Codex's hosts and login, and the renewal of that login outside the sandbox.
//!
//! Codex saves a renewed login by making a new file beside its config, which a sandbox forbids. A
//! refresh token works only once, so a renewal inside would log the person out.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::thread;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toml::Table;

use crate::agent::doctor::{TIME_LIMIT, cli_command};
use crate::agent::profile::{Login, expand};
use crate::agent::sandbox::{https, variable};
use crate::config::{Agent, Destination};
use crate::exec::child;
use crate::sandbox::temporary::Temporary;
use crate::store::Lock;
use crate::util::error::warn;

/// Sends a renewal to a port where nothing listens, so that the refresh token is not spent. Codex
/// quotes the URL in its error, whose words then hold the agent until a run renews the login outside.
pub const NO_RENEWAL: (&str, &str) =
    ("CODEX_REFRESH_TOKEN_URL_OVERRIDE", "http://127.0.0.1:1/login-expired");

/// The providers that Codex knows without being told, and where they listen.
const LOCAL_MODELS: [(&str, &str); 2] =
    [("ollama", "http://localhost:11434"), ("lmstudio", "http://localhost:1234")];

pub fn settings(agent: &Agent) -> Table {
    let file = expand(agent, "$CODEX_HOME/config.toml");
    file.and_then(|file| fs::read_to_string(file).ok()?.parse().ok()).unwrap_or_default()
}

pub fn login(agent: &Agent, _model: Option<&str>) -> Login {
    let settings = serde_json::to_value(settings(agent)).unwrap_or_default();
    let values = |table: &Value| {
        Vec::from_iter(table.as_object().into_iter().flatten().map(|it| it.1.clone()))
    };
    // A profile or a flag may choose any of the providers.
    let providers = values(&settings["model_providers"]);
    let tables = [vec![settings.clone()], values(&settings["profiles"])].concat();
    let of = |tables: &[Value], key: &str| -> Vec<String> {
        tables.iter().filter_map(|table| table[key].as_str().map(String::from)).collect()
    };

    let chosen =
        [of(&tables, "model_provider"), of(&tables, "oss_provider"), agent.command.clone()];
    let is_chosen = |name: &str| chosen.iter().flatten().any(|word| word.contains(name));
    let mut urls = [
        of(&providers, "base_url"),
        of(&tables, "openai_base_url"),
        of(&tables, "chatgpt_base_url"),
    ]
    .concat();
    urls.extend(
        ["OPENAI_BASE_URL", "CODEX_OSS_BASE_URL"].iter().filter_map(|it| variable(agent, it)),
    );
    urls.extend(LOCAL_MODELS.iter().filter(|(name, _)| is_chosen(name)).map(|it| it.1.to_owned()));
    // `--config openai_base_url="URL"`, in the agent's command.
    let given = agent.command.iter().filter_map(|word| word.split_once("base_url="));
    urls.extend(given.map(|(_, url)| url.trim_matches(['"', '\'']).to_owned()));
    let mut hosts = https("chatgpt.com auth.openai.com api.openai.com");
    hosts.extend(urls.iter().filter_map(|url| Destination::of_url(url)));

    let headers = providers.iter().flat_map(|provider| values(&provider["env_http_headers"]));
    let mut variables = of(&providers, "env_key");
    variables.extend(headers.filter_map(|name| name.as_str().map(String::from)));
    variables.extend(["CODEX_ACCESS_TOKEN", NO_RENEWAL.0].map(String::from));
    Login { hosts, variables }
}

/// Has Codex renew its login if that is due. A failure is only a warning, since the run that follows
/// reports a login that doesn't work.
pub fn renew(agent: &Agent, temporary: &Temporary) {
    if !expand(agent, "$CODEX_HOME/auth.json").is_some_and(|login| login.exists()) {
        return;
    }
    // Of two renewals at once, the second would use a spent token.
    let lock = Lock::take_within(&temporary.top.with_file_name("codex-login.lock"), 2 * TIME_LIMIT);
    if let Err(error) = lock.and_then(|_held| read_account(agent)) {
        warn(format_args!("cannot renew Codex's login: {error:#}"));
    }
}

fn read_account(agent: &Agent) -> Result<()> {
    let mut command = cli_command(agent, &["app-server"])?;
    command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = command.spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("no pipe")?;
    let client = json!({"name": "sm-tools", "version": env!("CARGO_PKG_VERSION")});
    let conversation = thread::spawn(move || {
        let mut replies = BufReader::new(output).lines().map_while(Result::ok);
        let mut call = |request: Value| {
            writeln!(input, "{request}").ok()?;
            let parse = |line: String| line.parse::<Value>().ok();
            let is_reply = |reply: &Value| reply["id"] == request["id"];
            replies.by_ref().filter_map(parse).find(is_reply)?.get("result").cloned()
        };
        call(json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}}))?;
        // The server ends when its input is closed.
        call(json!({"id": 2, "method": "account/read", "params": {"refreshToken": false}}))
    });
    child::wait_unless(&mut server, Some(TIME_LIMIT), || false)?;
    conversation.join().ok().flatten().map(drop).context("`codex app-server` gave no account")
}
