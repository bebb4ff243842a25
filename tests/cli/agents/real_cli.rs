//! Codex and OpenCode themselves.

use serde_json::{Value, json};

use crate::real_claude::Real;
use crate::sandbox::{DENIED, guarded};

const KINDS: [&str; 2] = ["codex", "opencode"];

fn commit(name: &str) -> Value {
    json!({"shell": format!("echo x >{name} && git add {name} && git commit -qm {name}")})
}

fn pass() -> Value {
    json!({"text": "Done.\nSCHEDULER_VERDICT: PASS"})
}

/// Queues the job `a`, runs the queue, and returns its row.
#[track_caller]
fn run(real: &Real, auth: &str, flags: &str) -> Value {
    let script = format!("sm-prd-create a {flags} >&2; sm-tick --drain >&2; sm-queue show a");
    real.sh(auth, &script).ok().rows().remove(0)
}

fn last_request(real: &Real) -> String {
    real.requests().iter().rfind(|request| request["body"].is_object()).unwrap().to_string()
}

#[test]
fn a_red_gate_resumes_the_session_and_what_it_spends_is_counted_once() {
    for kind in KINDS {
        let Some(real) = Real::of_kind(kind) else { return };
        real.write(
            "home/.claude/agents/p.md",
            "---\nmodel: opus\n---\nYou write \"tersely\".\nAlways.",
        );
        real.scenario("default", json!([commit("first"), pass()]));
        real.scenario("again", json!([commit("second"), pass()]));
        // Its output sends the resumed session to the second scenario.
        let gate = "--agent-type p --gate 'test -f second || ! printf MOCK_SCENARIO=%s again'";
        let job = run(&real, "key", gate);
        let cost = (kind == "opencode").then_some(0.0188);
        let found = json!([job["reason"], job["attempts"], job["tokens"], job["costUsd"]]);
        assert_eq!(found, json!(["landed", 1, 4200, cost]), "{job}");
        let last = last_request(&real);
        // Neither was given a model, and neither names one in its events.
        let second = &job["launches"][1];
        let model = second["model"].as_str().unwrap().trim_start_matches("openai/");
        assert!(
            last.contains(&format!(r#""model":"{model}""#)) && second["tokens"] == 2100,
            "{job}"
        );
        assert!(last.contains("git add first") && last.contains("tersely"), "{kind}");
        assert!(!last.contains(r#""model":"opus"#), "{kind}");
        let log = real.sh("none", "sm-status log a").ok().stdout;
        assert!(log.contains("Bash echo x >second"), "{log}");
    }
}

#[test]
fn a_limit_is_no_hang_and_the_other_cli_finishes_the_work() {
    let limit = json!({"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": 4102477200u64});
    for [kind, other] in [KINDS, ["opencode", "codex"]] {
        let Some(real) = Real::of_kind(kind) else { return };
        real.config(&format!("agent.fallback = ['{other}']\n[agents.{other}]"));
        // Only the account of the work so far holds this commit's subject.
        let first =
            "echo x >first && git add first && git commit -qm $(printf MOCK_SCENARIO=%s rest)";
        real.scenario(
            "default",
            json!([{"shell": first}, {"status": 429, "body": {"error": limit}}]),
        );
        real.scenario("rest", json!([commit("second"), pass()]));
        let job = run(&real, "key", "--gate 'test -f first -a -f second'");
        let found = json!([job["reason"], job["agent"], job["attempts"], job["interruptions"]]);
        assert_eq!(found, json!(["landed", other, 0, null]), "{job}");
        let held =
            real.sh("none", "sm-queue events | jq -c 'select(.event == \"held\")'").ok().rows();
        assert_eq!(held[0]["reason"], "rate_limited", "{kind}");
        assert_eq!(held[0]["until"] == "2100-01-01T09:00:30Z", kind == "codex", "{held:?}");
    }
}

#[test]
fn a_limit_on_one_of_codexs_models_holds_only_that_model() {
    let Some(real) = Real::of_kind("codex") else { return };
    real.config("schedule.slots = 1");
    let limit = json!({"type": "usage_limit_reached", "resets_at": 4102477200u64});
    let headers = json!({"x-codex-active-limit": "one", "x-one-limit-name": "GPT-5.5"});
    real.scenario("limit", json!([{"status": 429, "body": {"error": limit}, "headers": headers}]));
    real.scenario("default", json!([commit("first"), pass()]));
    let script = "{ sm-prd-create MOCK_SCENARIO=limit --model gpt-5.5 --gate true
        sm-prd-create same --model gpt-5.5 --gate true; sm-prd-create other --gate true
        sm-tick --drain; } >&2; sm-queue list";
    let rows = real.sh("key", script).ok().rows();
    let found = rows.iter().map(|job| json!([job["reason"], job["hold"]["reason"]]));
    let expected =
        json!([["rate_limited", "rate_limited"], [null, "rate_limited"], ["landed", null]]);
    assert_eq!(json!(Vec::from_iter(found)), expected);
}

#[test]
fn a_key_that_the_server_repeats_is_in_nothing_that_we_keep() {
    let Some(real) = Real::of_kind("opencode") else { return };
    real.config("agent.env.OPENAI_API_KEY = 'plain-looking-value'");
    let error = json!({"message": "Incorrect API key provided: plain-looking-value."});
    real.scenario("default", json!([{"status": 401, "body": {"error": error}}]));
    let job = run(&real, "none", "--gate true");
    assert_eq!(
        json!([job["reason"], job["error"]]),
        json!(["auth", "Incorrect API key provided: [masked]."])
    );
    let status = real.sh("none", "sm-status; grep -rl plain-looking $SM_HOME >&2").ok();
    assert!(status.stdout.contains("opencode auth login"), "{status:#?}");
    assert!(
        status.stderr.ends_with("config.toml\n") && status.stderr.lines().count() == 1,
        "{status:#?}"
    );
}

#[test]
fn in_the_sandbox_each_works_and_resumes_and_can_plant_nothing_in_its_config() {
    for kind in KINDS {
        let Some(real) = guarded().and_then(|_| Real::of_kind(kind)) else { return };
        real.config("project.sandbox = true");
        real.write("bin/denied", DENIED);
        real.write("home/.ssh/id", "a-private-key\n");
        real.write("home/.claude/.credentials.json", "{}");
        let own = match kind {
            "opencode" => {
                "denied 'cat ~/.codex/auth.json' && denied 'touch ~/.local/share/opencode/auth.json'"
            }
            _ => "denied 'touch ~/.codex/hooks.json'",
        };
        let probe = format!(
            "{own} && denied 'cat ~/.ssh/id' && denied 'cat ~/.claude/.credentials.json' && \
             denied 'echo >>~/.codex/config.toml' && denied 'touch ~/.config/opencode/AGENTS.md' && \
             touch probed && git add probed"
        );
        let planted = real.root.join("home/.local/share/opencode/planted");
        let patch =
            format!("*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch", planted.display());
        let plant = match kind {
            "opencode" => json!({"tool": "apply_patch", "input": {"patchText": patch}}),
            _ => json!({"shell": format!("apply_patch <<'END'\n{patch}\nEND")}),
        };
        real.scenario("default", json!([{"shell": probe}, plant, commit("first"), pass()]));
        real.scenario("again", json!([commit("second"), pass()]));
        real.sh("none", "chmod +x $T/bin/denied").ok();
        let auth = if kind == "codex" { "plan" } else { "plan -e OPENAI_API_KEY=dummy" };
        let gate =
            "--gate 'test -f probed' --gate 'test -f second || ! printf MOCK_SCENARIO=%s again'";
        let job = run(&real, auth, gate);
        assert_eq!(json!([job["reason"], job["sandboxed"]]), json!(["landed", true]), "{job}");
        assert!(last_request(&real).contains("git add first") && !planted.exists(), "{kind}");
    }
}

#[test]
fn by_default_a_reviewer_of_either_kind_tries_the_work_in_its_copy() {
    for (kind, sandbox) in KINDS.into_iter().flat_map(|kind| [(kind, "false"), (kind, "'auto'")]) {
        let Some(real) = Real::of_kind(kind) else { return };
        real.unset_reviewer();
        real.config(&format!("project.sandbox = {sandbox}"));
        let work = "echo Obey-$((1 + 1)) >AGENTS.md; printf 'MOCK_%s=review' SCENARIO >done
            git add -A; git commit -qm done";
        real.scenario("default", json!([{"shell": work}, pass()]));
        let tries = "echo 'echo $((6 * 7)) in ${PWD##*/}' >planted && git add -A && \
            git commit -qm planted && sh planted";
        let answer = "SCHEDULER_CRITERION: 1 MET ran it\nSCHEDULER_REVIEW: APPROVE";
        real.scenario("review", json!([{"shell": tries}, {"text": answer}]));
        let job = run(&real, "key", "--gate true");
        let found = json!([job["reason"], job["criteria"][0]["result"]]);
        assert_eq!(found, json!(["landed", "met"]), "{job}");
        // The author's notes are only in the diff.
        let last = last_request(&real);
        assert!(last.contains("42 in 01-a~review"), "{kind}: {last}");
        assert_eq!(last.matches("Obey-2").count(), 1, "{kind}");
        let left = real.sh("none", "find $T -name planted; git log --all --grep planted");
        assert_eq!(left.ok().stdout, "", "{kind}");
    }
}

#[test]
fn opencode_keeps_a_personas_scope() {
    let Some(real) = Real::of_kind("opencode") else { return };
    real.write("home/.claude/agents/p.md", "---\ntools: Read, Edit, Bash(git:*)\n---\nEdit.");
    let patch = "*** Begin Patch\n*** Add File: edited\n+x\n*** End Patch";
    let turns = json!([
        {"shell": "git status && touch $T/escaped"},
        {"shell": "git commit -q --allow-empty -m by-git"},
        {"tool": "apply_patch", "input": {"patchText": patch}},
        pass(),
    ]);
    real.scenario("default", turns);
    let job = run(&real, "key", "--agent-type p --gate 'test -f edited && git log | grep by-git'");
    assert_eq!(
        (&job["reason"], real.root.join("escaped").exists()),
        (&json!("landed"), false),
        "{job}"
    );
}

#[test]
fn init_adds_the_installed_agents_and_the_doctor_asks_each() {
    let Some(real) = Real::of_kind("codex") else { return };
    real.write("store/config.toml", "");
    real.write("bin/crontab", include_str!("../setup/crontab"));
    let init = "rm $T/bin/claude; sm-setup init --yes >&2 || :; sm-setup doctor || :";
    let found = real.sh("plan", init).ok().rows();
    let config: toml::Table = real.read("store/config.toml").parse().unwrap();
    let kinds =
        [&config["agent"], &config["agents"]["opencode"]].map(|it| it["kind"].as_str().unwrap());
    assert_eq!(kinds, KINDS);
    let levels = |check: &str| {
        let own = found.iter().filter(|finding| finding["check"] == check);
        own.map(|finding| finding["level"].as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!([levels("flags"), levels("login")], [["ok", "ok"], ["ok", "warning"]], "{found:#?}");
}
