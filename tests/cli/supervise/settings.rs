//! Claude Code's own settings: those that we overrule, and those that hold the queue.

use super::real::{FINISH, PASS};
use super::*;
use crate::real_claude::Real;

const KEY: &str = r#","apiKeySource":"apiKeyHelper""#;
const NO_BYPASS: &str = r#","apiKeySource":"none","permissionMode":"default""#;
const SETTINGS: &str = "home/.claude/settings.json";
const INGEST: &str = "sm-kg-ingest --log $T/history";
const HISTORY: &str = r#"{"display":"add a CSV export","timestamp":1767225600000,"project":"/a"}
"#;

/// Asserts that `machine.json` has one hold, with this reason and these words.
#[track_caller]
fn assert_held(machine: &str, reason: &str, words: &[&str]) {
    let machine: Value = machine.parse().unwrap();
    let holds = machine["holds"].as_array().unwrap();
    assert_eq!((holds.len(), &holds[0]["reason"]), (1, &json!(reason)), "{machine}");
    let detail = holds[0]["detail"].as_str().unwrap();
    assert!(words.iter().all(|word| detail.contains(word)), "{detail}");
}

/// Job `b` is next in line after `a`, whose agent opens so and then does `script`.
fn opening_with(opening: &str, script: &str) -> World {
    let world = with_claude();
    world.config("schedule.slots = 1\nlimits.backoff = '1h'");
    world.write("opening", opening);
    world.task("a", script, GREEN);
    world.task("b", "commit; pass", GREEN);
    world.drain();
    world
}

#[test]
fn a_key_or_a_forbidden_mode_stops_the_agent_and_holds_the_queue_until_it_is_allowed() {
    let cases = [
        (KEY, "billing", ["apiKeyHelper", "remove", "billing = \"api\""], "billing = 'api'"),
        (
            NO_BYPASS,
            "launch_failed",
            ["default", "disableBypassPermissionsMode", "agent.permission_mode"],
            "permission_mode = 'manual'",
        ),
    ];
    for (opening, reason, words, allowance) in cases {
        let world = opening_with(opening, "[ $N != 1 ] || { reply; sleep 600; }; commit; pass");
        assert_eq!(world.state("a"), format!("pending {reason}"));
        assert_eq!(launches(&world), "a");
        assert_held(&world.read("store/machine.json"), reason, &words);

        world.config(&format!("agent.{allowance}"));
        world.sh("sm-queue resume").ok();
        world.drain();
        for name in ["a", "b"] {
            assert_eq!(world.state(name), "completed landed");
            assert_eq!(counters(&world, name), [0, 0]);
        }
    }
}

/// An agent that does `script` before it prints anything, and then its whole log at once.
fn ending_unseen(opening: &str, script: &str, reply: &str) -> World {
    let world = with_claude();
    let init = format!(r#"{{"type":"system","subtype":"init","session_id":"s"{opening}}}"#);
    let result = json!({"type": "result", "num_turns": 1, "total_cost_usd": 1, "result": reply});
    world.write("log", format!("{init}\n{result}\n"));
    world.program("claude", &format!("#!/bin/sh\n{script}\nexec cat \"$T/log\""));
    world.config("limits.backoff = '1h'");
    world.task("a", "", GREEN);
    world.drain();
    world
}

#[test]
fn work_that_a_key_has_already_paid_for_lands_and_its_cost_is_not_notional() {
    let world = ending_unseen(KEY, FINISH, PASS);
    assert_eq!(world.state("a"), "completed landed");
    assert_held(&world.read("store/machine.json"), "billing", &["apiKeyHelper"]);
    let status = "sm-queue resume >&2; sm-status --json | jq -c '[.spentTodayUsd > 0, .notional]'";
    assert_eq!(world.out(status), "[true,false]");
    assert_eq!(ending_unseen("", FINISH, PASS).out(status), "[true,true]");
}

#[test]
fn what_an_agent_says_after_its_tools_were_denied_parks_nothing() {
    for reply in [PASS, "SCHEDULER_VERDICT: FAIL denied", "I may not."] {
        let world = ending_unseen(NO_BYPASS, ":", reply);
        assert_eq!(world.state("a"), "pending launch_failed");
        assert_eq!(counters(&world, "a"), [0, 0]);
    }
}

#[test]
fn settings_in_the_agents_command_that_cannot_be_read_are_named() {
    let world = with_claude();
    world.config("agent.command = ['claude', '--settings=absent.json']\nlimits.backoff = '1h'");
    world.task("a", "commit; pass", GREEN);
    world.drain();
    assert_eq!(world.state("a"), "pending launch_failed");
    assert!(world.job("a")["error"].to_string().contains("absent.json"));

    world.config("agent.command = ['claude']");
    world.sh("sm-queue resume").ok();
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
}

#[test]
fn the_real_cli_is_stopped_when_its_settings_bring_a_key_or_forbid_our_mode() {
    let no_bypass = json!({"permissions": {"disableBypassPermissionsMode": "disable"}});
    let cases = [
        (SETTINGS, json!({"env": {"ANTHROPIC_API_KEY": "dummy"}}), "billing", "ANTHROPIC_API_KEY"),
        (SETTINGS, json!({"apiKeyHelper": "echo dummy"}), "billing", "apiKeyHelper"),
        ("etc/claude-code/managed-settings.json", no_bypass, "launch_failed", "disableBypass"),
    ];
    for (file, settings, reason, cause) in cases {
        let Some(real) = Real::new() else { return };
        real.config("limits.backoff = '1h'");
        real.write(file, settings.to_string());
        real.scenario("default", json!([{"stall": 100, "text": PASS}]));
        real.write("history", HISTORY);
        let script = "sm-prd-create a --gate true >&2; sm-tick --drain >&2; sm-queue show a";
        let job = real.sh("oauth", script).ok().rows().remove(0);
        assert_eq!([&job["status"], &job["reason"]], ["pending", reason], "{job:#}");
        assert_eq!((&job["attempts"], &job["interruptions"]), (&json!(0), &Value::Null));
        assert_held(&real.read("store/machine.json"), reason, &[cause]);
        if reason == "billing" {
            real.sh("oauth", &format!("rm $SM_HOME/machine.json; {INGEST}")).fails(1, &[cause]);
            assert_held(&real.read("store/machine.json"), reason, &[cause]);
        }
    }
}

#[test]
fn our_variables_beat_the_real_clis_settings_and_the_shell_and_the_persons_others_stay() {
    let theirs = json!({"env": {
        "BASH_DEFAULT_TIMEOUT_MS": "9999999",
        "BASH_MAX_TIMEOUT_MS": "9999999",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "0",
        "CLAUDE_CODE_EFFORT_LEVEL": "low",
        "THEIRS": "kept",
    }});
    for file in [SETTINGS, "own.json"] {
        let Some(real) = Real::new() else { return };
        real.config("limits.idle = '100s'");
        let path = real.write(file, theirs.to_string());
        if file != SETTINGS {
            real.config(&format!("agent.command = ['claude', '--settings', {path:?}]"));
        }
        let show =
            "printenv BASH_{DEFAULT,MAX}_TIMEOUT_MS CLAUDE_CODE_DISABLE_BACKGROUND_TASKS THEIRS";
        let work = format!(r#"{show} | xargs >"$T/seen"; {FINISH}"#);
        real.scenario("default", json!([{"bash": work}, {"text": PASS}]));
        let script = "sm-prd-create a --gate true --effort high
            CLAUDE_CODE_EFFORT_LEVEL=medium sm-tick --drain";
        real.sh("oauth", script).ok();
        assert_eq!(real.read("seen"), "90000 90000 1 kept\n");
        assert_eq!(real.requests()[0]["request"]["output_config"]["effort"], "high");
    }
}

/// The real CLI with the MCP servers `x` and `y` in `file`, and a persona `p` with these tools.
fn with_mcp_servers(file: &str, tools: &str) -> Option<Real> {
    let real = Real::new()?;
    let script = real.write("mcp_server.py", include_str!("mcp_server.py"));
    let server = json!({"command": "python3", "args": [script]});
    real.write(file, json!({"mcpServers": {"x": server, "y": server}}).to_string());
    real.write(
        "home/.claude/agents/p.md",
        format!("---\nname: p\ntools: {tools}\n---\nBe brief.\n"),
    );
    Some(real)
}

const MCP_CONFIGS: [&str; 2] = ["etc/claude-code/managed-mcp.json", "home/.claude.json"];
const AS_PERSONA: &str =
    "sm-prd-create a --gate true --agent-type p >&2; sm-tick --drain >&2; sm-queue show a";

#[test]
fn a_persona_and_the_knowledge_graph_start_without_the_real_clis_mcp_tools() {
    for file in MCP_CONFIGS {
        let Some(real) = with_mcp_servers(file, "Bash") else { return };
        real.scenario("default", json!([{"bash": FINISH}, {"text": PASS}]));
        assert_eq!(real.sh("oauth", AS_PERSONA).ok().rows()[0]["reason"], "landed");
        real.write("history", HISTORY);
        real.sh("oauth", INGEST).ok();
        let names = |logged: &Value| -> Vec<Value> {
            let tools = logged["request"]["tools"].as_array().unwrap();
            tools.iter().map(|tool| tool["name"].clone()).collect()
        };
        let mut offered: Vec<_> = real.requests().iter().flat_map(names).collect();
        offered.retain(|name| name != "DeferredToolPlaceholder");
        offered.dedup();
        assert_eq!(offered, ["Bash", "StructuredOutput"]);
    }
}

#[test]
fn a_persona_that_names_mcp_tools_can_call_only_those_with_the_real_cli() {
    let Some(real) = with_mcp_servers(MCP_CONFIGS[0], "Bash, mcp__x__one, mcp__y") else { return };
    let call = |tool| json!({"tool": tool, "input": {}});
    let mut turns = ["mcp__x__one", "mcp__y__two", "mcp__x__two"].map(call).to_vec();
    turns.extend([json!({"bash": FINISH}), json!({"text": PASS})]);
    real.scenario("default", turns.into());
    assert_eq!(real.sh("oauth", AS_PERSONA).ok().rows()[0]["reason"], "landed");
    let count = |turn: usize, words| {
        real.requests()[turn]["request"]["messages"].to_string().matches(words).count()
    };
    assert_eq!([count(2, "the tool ran"), count(3, "the tool ran")], [2, 2]);
    assert!(count(3, "not on the list") > 0);
}
