//! Codex, run as `codex exec`.
//!
//! Codex's own sandbox can't start inside ours, and Codex can't run its commands in a narrower one.
//! So ours lets it write only those of its files that no later session runs or obeys.

mod log;
mod login;
mod session;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::doctor::{Checks, run_cli};
use super::profile::{Profile, expand};
use super::{LaunchRequest, Session};
use crate::config::{Agent, Billing, Config, variable};
use crate::exec::spec::Spec;

/// A directory for Codex's databases. By default they sit beside its config, where a sandbox can't
/// let it create files.
const DATABASES: &str = "sm-tools";

pub const PROFILE: Profile = Profile {
    program: "codex",
    default_model: None,
    api_key: Some("CODEX_API_KEY"),
    login_command: "codex login",
    resume_argument: Some("resume"),
    home: Some(("CODEX_HOME", "~/.codex")),
    folders: "$CODEX_HOME",
    history: "",
    hidden_from_commands: None,
    login: login::login,
    renew_login: login::renew,
    startup_files: "$CODEX_HOME",
    settings: "$CODEX_HOME/config.toml $CODEX_HOME/AGENTS.md $CODEX_HOME/hooks.json \
        $CODEX_HOME/prompts $CODEX_HOME/rules $CODEX_HOME/skills",
    follows_protocol: true,
    log_format: Some(&log::FORMAT),
    model_of_session: |agent, id| session::model(&home(agent)?, id),
    checks: Some(&CHECKS),
    starts_silently: false,
    waits_for_limits: false,
    // Codex reads and searches through its shell.
    can_limit_tools: false,
    takes_persona_model: false,
    reports_session_totals: true,
    takes_session_id: false,
    state,
    configure,
    terms: |_, _| Default::default(),
    conflict: |_, _| None,
};

fn state(agent: &Agent, _: &Path) -> Result<Vec<PathBuf>> {
    let home = home(agent).context("cannot find Codex's directory; set CODEX_HOME")?;
    // Codex fills this file in, and can't start without it.
    let id = home.join("installation_id");
    let made = fs::create_dir_all(&home)
        .and_then(|()| File::options().append(true).create(true).open(&id));
    made.with_context(|| format!("cannot write {}", id.display()))?;
    let directories = ["sessions", "thread-writer-locks", DATABASES].map(|name| home.join(name));

    Ok(directories.into_iter().chain([id]).collect())
}

fn configure(spec: Spec, config: &Config, request: &LaunchRequest, _: &Path) -> Result<Spec> {
    let databases = request.sandbox.as_ref().and(home(&config.agent));
    let databases = databases.map(|home| ("CODEX_SQLITE_HOME", home.join(DATABASES)));
    let no_renewal = request.sandbox.as_ref().map(|_| login::NO_RENEWAL);
    Ok(with_arguments(spec, request).envs(databases).envs(no_renewal))
}

fn home(agent: &Agent) -> Option<PathBuf> {
    expand(agent, "$CODEX_HOME")
}

fn with_arguments(spec: Spec, request: &LaunchRequest) -> Spec {
    let mut words = vec!["exec", "--json", "--skip-git-repo-check"];
    let mut settings = vec![
        // Otherwise Codex waits for the network for ever, and keeps its slot.
        ("features.unbounded_connection_retries", toml::Value::from(false)),
        // A login shell can reset PATH, and the agent's commands must find the same programs as the
        // gate.
        ("allow_login_shell", false.into()),
        ("features.shell_snapshot", false.into()),
    ];
    // Codex can't be limited to a list of tools, so the nearest thing is to forbid all writes.
    let only_reads =
        request.tools.is_some() && request.scoped_tools().all(|it| it != ("Bash", None));
    if only_reads && request.sandbox.is_none() {
        words.extend(["--sandbox", "read-only"]);
        settings.push(("approval_policy", "never".into()));
    } else {
        words.push("--dangerously-bypass-approvals-and-sandbox");
    }
    if request.distrusts_files {
        settings.push(("project_doc_max_bytes", 0.into()));
    }
    if request.distrusts_files || request.session == Session::Throwaway {
        settings.push(("features.hooks", false.into()));
    }
    settings.extend(request.effort.as_deref().map(|it| ("model_reasoning_effort", it.into())));
    settings.extend(request.system.as_deref().map(|it| ("developer_instructions", it.into())));
    words.extend(request.model.iter().flat_map(|model| ["--model", model]));

    let settings =
        settings.into_iter().flat_map(|(key, value)| ["--config".into(), format!("{key}={value}")]);
    let end: &[&str] = match &request.session {
        Session::Throwaway => &["--ephemeral", "-"],
        Session::New(_) => &["-"],
        Session::Resume(id) => &["resume", id, "-"],
    };
    spec.args(words).args(settings).args(end)
}

const CHECKS: Checks = Checks {
    help: |_| vec!["exec", "--help"],
    flags: "--json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox --config \
            --model resume",
    update_hint: "update Codex",
    login: describe_login,
    is_login_optional: false,
    token_hint: None,
    before: |_| Vec::new(),
    after: |_| Ok(Vec::new()),
};

fn describe_login(agent: &Agent) -> Result<Option<String>> {
    // `codex login status` ignores an API key in the environment, and a custom provider.
    let is_set = |key: &&str| agent.env.get(key).is_some() || variable(key).is_some();
    let key = agent.kind.profile().api_key.filter(is_set);
    if let Some(key) = key.filter(|_| agent.billing == Billing::Api) {
        return Ok(Some(format!("{key} pays")));
    }
    if login::settings(agent).contains_key("model_provider") {
        return Ok(Some("its config names a provider of its own".into()));
    }
    let (is_logged_in, _) = run_cli(agent, &["login", "status"])?;
    Ok(is_logged_in.then(|| "logged in".into()))
}
