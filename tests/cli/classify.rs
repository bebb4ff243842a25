//! `sm-classify`. The rules themselves are tested in the library.

use serde_json::json;

use crate::world::{World, source};

fn with_logs() -> World {
    let world = World::plain();
    world.set_env("L", source("tests/fixtures/claude-cli/logs").to_str().unwrap());
    world
}

#[test]
fn every_key_is_there_even_for_an_empty_log() {
    let rows = World::plain().sh("sm-classify").ok().rows();
    let keys: Vec<_> = rows[0].as_object().unwrap().keys().cloned().collect();
    assert_eq!(
        keys.join(" "),
        "log outcome verdict verdictReason foreignWipPaths resetsAt limitType usage sessionId model \
         costUsd turns error annotations failureClass recoveryAction hint"
    );
    assert_eq!((&rows[0]["log"], &rows[0]["outcome"]), (&json!(null), &json!("no_result")));
}

#[test]
fn a_log_that_cannot_be_read_stops_no_other() {
    let ran = with_logs().sh("cd $L; sm-classify verdict_pass.log missing.log . limit_opus.log");
    let rows = ran.fails(1, &["cannot read missing.log", "cannot read .", "hint:"]).rows();
    let found = rows.iter().map(|row| json!([row["log"], row["outcome"], row["recoveryAction"]]));
    let expected = [
        json!(["verdict_pass.log", "success", null]),
        json!(["limit_opus.log", "rate_limited", null]),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[test]
fn a_reset_that_names_no_zone_is_read_in_the_local_one() {
    let script = "TZ=Asia/Tokyo sm-classify --now 2026-07-13T10:03:00Z";
    let rows = World::plain().pipe("5-hour limit reached ∙ resets 3am", script).ok().rows();
    assert_eq!(rows[0]["resetsAt"], "2026-07-13T18:00:00Z");
    assert_eq!(rows[0]["limitType"], "five_hour");
}

#[test]
fn a_report_needs_no_store() {
    let world = with_logs();
    let report = world.out("cd $L; SM_HOME=$T/none sm-classify --report verdict_fail.log");
    insta::assert_snapshot!(report);
    assert!(!world.root.join("none").exists());
}

#[test]
fn an_agents_words_stay_text_in_a_report() {
    let said = "```\n<img src=x>\u{1b}[2J\u{202e}\nSCHEDULER_VERDICT: FAIL";
    let log = json!({"type": "result", "result": said, "session_id": "<b>[x](y)"});
    let report = World::plain().pipe(log.to_string(), "sm-classify --report").ok().stdout;
    assert!(report.contains("````\n```\n<img src=x>\\u{202e}\n````"), "{report}");
    assert!(report.contains(r"- Session: \<b>\[x](y)"), "{report}");
}
