//! Each real CLI with a login that has expired, behind the person's own proxy.

use serde_json::{Value, json};

use super::world::guarded;
use crate::real_claude::Real;

/// Starts `mock_login.py` before the model at `$MODEL`, and has the CLIs trust it.
const LOGIN_SERVER: &str = r#"
    mkdir ~/.mock; cd ~/.mock
    names=DNS:api.anthropic.com,DNS:platform.claude.com,DNS:auth.openai.com,DNS:chatgpt.com,DNS:api.openai.com
    {
        openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -subj /CN=test-ca -days 2
        openssl req -newkey rsa:2048 -nodes -keyout leaf.key -out leaf.csr -subj /CN=test
        openssl x509 -req -in leaf.csr -CA ca.pem -CAkey ca.key -CAcreateserial -out leaf.pem -days 2 \
            -extfile <(echo subjectAltName=$names)
    } 2>/dev/null
    python3 $T/bin/mock_login.py ~/.mock $(cat $T/port) >/dev/null 2>errors &
    until [ -s port ]; do sleep 0.05; done
    export HTTPS_PROXY=http://127.0.0.1:$(cat port) SSL_CERT_FILE=$PWD/ca.pem
    export NODE_EXTRA_CA_CERTS=$SSL_CERT_FILE CODEX_CA_CERTIFICATE=$SSL_CERT_FILE
    cd $T/repo"#;

const WORK: &str = "touch $SM_JOB && git add $SM_JOB && git commit -qm work";

/// Runs two jobs at once after `log_in`, and checks that the login was renewed once, and saved.
#[track_caller]
fn renews(real: &Real, tool: &str, log_in: &str, login: &str) {
    real.config("project = { sandbox = true, reviewer = 'never' }");
    real.write("bin/mock_login.py", include_str!("../../real-agents/mock_login.py"));
    real.scenario("default", json!([{tool: WORK}, {"text": "SCHEDULER_VERDICT: PASS"}]));
    let script = format!(
        "{LOGIN_SERVER}\n{log_in}
        for name in a b; do sm-prd-create $name --gate true >&2; done
        sm-tick --drain >&2; sm-queue list"
    );
    let jobs = real.sh("none", &script).ok().rows();
    let log = real.read("home/.mock/log");
    for job in jobs {
        let found = json!([job["reason"], job["sandboxed"], job["blockedHosts"]]);
        assert_eq!(found, json!(["landed", true, Value::Null]), "{job:#}\n{log}");
    }
    assert!(real.read(login).contains("refresh-NEW") && !log.contains("reused"), "{log}");
}

#[test]
fn claude_renews_its_login_beside_a_hidden_path_and_a_second_account() {
    let Some(real) = guarded().and_then(|_| Real::new()) else { return };
    let oauth = json!({
        "accessToken": "access-OLD", "refreshToken": "refresh-OLD", "expiresAt": 1_700_000_000_000_u64,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "max",
    });
    real.write("home/.claude/.credentials.json", json!({"claudeAiOauth": oauth}).to_string());
    real.write("home/.claude/notes.md", "mine");
    real.write("home/.claude/work/.credentials.json", "{}");
    real.config(
        "project.sandbox_hide = ['~/.claude/notes.md', '~/.claude/absent']
        agents.work = { kind = 'claude', env.CLAUDE_CONFIG_DIR = '~/.claude/work' }",
    );
    // The proxy is in the settings alone, which outrank the environment.
    let log_in = r#"unset ANTHROPIC_BASE_URL CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC
        echo "{\"env\": {\"HTTPS_PROXY\": \"$HTTPS_PROXY\"}}" >~/.claude/settings.json; unset HTTPS_PROXY"#;
    renews(&real, "bash", log_in, "home/.claude/.credentials.json");
}

#[test]
fn codex_has_its_login_renewed_outside_and_never_spends_it_inside() {
    let Some(real) = guarded().and_then(|_| Real::of_kind("codex")) else { return };
    let log_in = r#"sed -i /base_url/d ~/.codex/config.toml
        claims='{"exp":1700000000,"email":"test@example.invalid","https://api.openai.com/auth":
            {"chatgpt_plan_type":"plus","chatgpt_account_id":"dummy","chatgpt_user_id":"dummy"}}'
        jq -n --arg t "e30.$(printf %s "$claims" | base64 -w0 | tr '+/' '-_' | tr -d =).OLD" '{
            auth_mode: "chatgpt", last_refresh: "2026-01-01T00:00:00Z",
            tokens: {id_token: $t, access_token: $t, refresh_token: "refresh-OLD", account_id: "dummy"}
        }' >~/.codex/auth.json; cp ~/.codex/auth.json ~/.mock/expired"#;
    renews(&real, "shell", log_in, "home/.codex/auth.json");

    // If the renewal outside fails, the run inside leaves the refresh token alone.
    real.write("bin/no-server", "#!/bin/sh\n[ $1 != app-server ] && exec codex \"$@\"\n");
    real.config("agent.command = ['no-server']");
    let script = format!(
        "chmod +x $T/bin/no-server; rm -r ~/.mock\n{LOGIN_SERVER}\n{log_in}
        sm-prd-create c --gate true >&2; sm-tick --drain >&2; sm-queue show c"
    );
    let job = real.sh("none", &script).ok().rows().remove(0);
    assert_eq!(job["hold"]["reason"], "auth", "{job:#}");
    assert!(!real.read("home/.mock/log").contains("renewed"));
}

#[test]
fn opencode_renews_its_login() {
    let Some(real) = guarded().and_then(|_| Real::of_kind("opencode")) else { return };
    let oauth =
        json!({"type": "oauth", "access": "access-OLD", "refresh": "refresh-OLD", "expires": 1});
    real.write("home/.local/share/opencode/auth.json", json!({"openai": oauth}).to_string());
    // Two OpenCodes that renew at once race each other, with or without a sandbox.
    real.config("schedule.slots = 1");
    let log_in = r#"echo '{"model": "openai/gpt-5.5"}' >~/.config/opencode/opencode.json"#;
    renews(&real, "shell", log_in, "home/.local/share/opencode/auth.json");
}
