//! Jobs run by the real Claude Code CLI, against the scripted model.

use serde_json::{Value, json};

use crate::real_claude::Real;

fn commit(file: &str) -> Value {
    json!({"bash": format!("echo x >{file} && git add {file} && git commit -qm {file}")})
}

fn says(verdict: &str) -> Value {
    json!({"text": format!("Done what I could.\nSCHEDULER_VERDICT: {verdict}")})
}

/// Runs `script`, drains the queue, and returns the first job's row.
fn drain_after(real: &Real, script: &str) -> Value {
    real.sh("oauth", &format!("{{ {script}\nsm-tick --drain; }} >/dev/null; sm-queue show 1"))
        .ok()
        .rows()
        .remove(0)
}

fn last_conversation(real: &Real) -> String {
    real.requests().last().unwrap()["request"]["messages"].to_string()
}

fn tools_of(request: &Value) -> Vec<&str> {
    let tools = request["request"]["tools"].as_array().unwrap();
    let mut names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    // The CLI adds this one to any list. It does nothing.
    names.retain(|name| *name != "DeferredToolPlaceholder");
    names.sort_unstable();
    names
}

#[test]
fn a_job_lands() {
    let Some(real) = Real::new() else { return };
    real.scenario("default", json!([commit("csv"), says("PASS")]));
    let job = drain_after(&real, "sm-prd-create 'Add CSV export' --gate 'test -f csv'");
    assert_eq!((&job["status"], &job["verified"]), (&json!("completed"), &json!(true)), "{job}");
    assert_eq!(
        (&job["summary"], real.read("repo/csv")),
        (&json!("Done what I could."), "x\n".into())
    );
    assert!(job["costUsd"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_job_that_fails_its_gate_is_sent_back_into_its_session_and_then_lands() {
    let Some(real) = Real::new() else { return };
    real.scenario("default", json!([commit("one"), says("PASS"), commit("two"), says("PASS")]));
    let job = drain_after(&real, "sm-prd-create a --gate 'cat one two'");
    assert_eq!((&job["status"], &job["attempts"]), (&json!("completed"), &json!(1)), "{job}");
    let conversation = last_conversation(&real);
    assert!(conversation.contains("git add one") && conversation.contains("two: No such file"));
    assert_eq!(real.sh("none", "git log --format=%s main | xargs").stdout, "two one init\n");
}

#[test]
fn a_fail_leaves_the_base_alone_and_feedback_reaches_the_resumed_conversation() {
    let Some(real) = Real::new() else { return };
    real.scenario(
        "default",
        json!([commit("one"), says("FAIL no parser"), commit("two"), says("PASS")]),
    );
    let failed = drain_after(&real, "sm-prd-create a --gate true");
    assert_eq!(
        (&failed["status"], &failed["reason"]),
        (&json!("needs_review"), &json!("agent_fail"))
    );
    assert_eq!(real.sh("none", "git log --format=%s main").stdout, "init\n");

    let job = drain_after(&real, "sm-queue reset a -m 'use the existing parser'");
    assert_eq!((&job["status"], &job["sessionId"]), (&json!("completed"), &failed["sessionId"]));
    let conversation = last_conversation(&real);
    assert!(
        conversation.contains("git add one") && conversation.contains("use the existing parser")
    );
}

#[test]
fn a_persona_gives_its_prompt_model_and_effort_and_its_tool_list_is_enforced() {
    let Some(real) = Real::new() else { return };
    let persona = "---\nname: reader\nmodel: opus\neffort: low\ntools: Read, Grep\n---\nYou only ever read.\n";
    real.write("home/.claude/agents/reader.md", persona);
    real.scenario("default", json!([{"bash": "touch $T/escaped"}, says("FAIL no shell")]));
    let job = drain_after(&real, "sm-prd-create a --gate true --agent-type reader");
    assert_eq!((&job["status"], real.root.join("escaped").exists()), (&json!("failed"), false));
    let first = &real.requests()[0];
    assert_eq!(tools_of(first), ["Grep", "Read"]);
    assert!(first["request"]["model"].as_str().unwrap().contains("opus"));
    assert!(first["request"]["system"].to_string().contains("You only ever read."));
    assert!(first["request"].to_string().contains(r#""effort":"low""#));

    drain_after(&real, "sm-prd-create b --gate true --agent-type reader --model haiku");
    assert!(
        real.requests().last().unwrap()["request"]["model"].as_str().unwrap().contains("haiku")
    );
}

#[test]
fn an_investigation_can_only_read() {
    let Some(real) = Real::new() else { return };
    real.scenario("default", json!([says("FAIL stuck")]));
    drain_after(&real, "sm-prd-create a --gate 'test -f fixed'");
    let answer = json!({"text": "<RCA>It gave up.</RCA><PLAN>MOCK_SCENARIO=fix</PLAN>"});
    real.scenario("default", json!([{"bash": "touch $T/escaped"}, answer]));
    real.scenario("fix", json!([commit("fixed"), says("PASS")]));
    let job = drain_after(&real, "sm-queue investigate a");
    assert_eq!(
        (&job["reason"], real.root.join("escaped").exists()),
        (&json!("fixed"), false),
        "{job}"
    );
    assert_eq!(tools_of(&real.requests()[1]), ["Glob", "Grep", "Read"]);
}
