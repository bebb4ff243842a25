//! Batches, bounds, quarantine and stops, with a stand-in for Claude Code.

use serde_json::json;

use super::{assert_summary, calls, ingest, line, play, widgets, with_model};
use crate::world::World;

const INGEST: &str = "sm-kg-ingest --log $T/log";

#[test]
fn two_hundred_interleaved_prompts_with_noise_take_ten_calls() {
    let world = with_model();
    world.write("log", widgets(&["/a", "/b"], 0..200));
    ingest(&world, INGEST, json!({"added": 200, "noise": 200, "calls": 10, "projects": 2}));
    let sizes = calls(&world).into_iter().map(|call| call["prompts"].as_array().unwrap().len());
    assert_eq!(sizes.collect::<Vec<_>>(), [20; 10]);
}

#[test]
fn a_run_makes_thirty_calls_and_the_next_goes_on_with_nothing_counted_twice() {
    let world = with_model();
    world.write("log", line("/rare", 0, "Widget1") + &widgets(&["/a"], 0..640));
    ingest(&world, INGEST, json!({"added": 600, "noise": 0, "calls": 30, "moreRemaining": true}));
    ingest(&world, INGEST, json!({"added": 41, "noise": 640, "calls": 3, "moreRemaining": false}));
    world.sh("sm-kg clear --all-projects").ok();
    ingest(&world, &format!("{INGEST} --all"), json!({"added": 641, "calls": 33}));
}

#[test]
fn the_model_gets_the_most_frequent_names_and_the_start_of_each_prompt() {
    let world = with_model();
    let names = (0..250).map(|n| line("/a", n, &format!("Redis in part_{n}")));
    world.pipe(names.collect::<String>() + &line("/b", 0, "OtherProject"), super::LEXICAL).ok();
    world.write("log", line("/a", 300, &"é ".repeat(3000)));
    ingest(&world, INGEST, json!({"added": 1}));
    let call = &calls(&world)[0];
    let known = call["knownNames"].as_array().unwrap();
    assert_eq!((known.len(), &known[0]), (200, &json!("Redis")));
    assert!(!known.contains(&json!("OtherProject")));
    assert_eq!(call["prompts"][0]["prompt"].as_str().unwrap().chars().count(), 1200);
}

#[test]
fn a_bad_batch_is_quarantined_until_a_retry_makes_it_good() {
    let world = with_model();
    world.write("log", widgets(&["/a"], 0..60));
    for (call, log) in [(1, "refusal"), (2, "success_plain"), (4, "refusal")] {
        play(&world, call, log);
    }
    let rows =
        ingest(&world, INGEST, json!({"added": 20, "quarantined": 40, "stopped": null})).rows();
    assert_eq!(
        rows[0],
        json!({"cwd": "/a", "added": 0, "quarantined": 20, "error": "the model refused"})
    );
    assert_eq!(rows[1]["error"], "the reply had no structured output");
    ingest(&world, "cat $T/log | sm-kg-ingest", json!({"calls": 0}));

    let retry = format!("{INGEST} --retry-quarantined");
    let totals = || world.out("sm-kg list | jq '.promptCount, .quarantined' | xargs");
    ingest(&world, &retry, json!({"added": 20, "quarantined": 20, "calls": 2}));
    assert_eq!(totals(), "40 20");
    ingest(&world, &format!("{retry} --extractor lexical"), json!({"added": 20, "calls": 0}));
    ingest(&world, &retry, json!({"added": 0, "calls": 0}));
    assert_eq!(totals(), "60 0");
}

#[test]
fn a_limit_or_an_outage_stops_the_run_with_nothing_skipped() {
    for (log, reason, code) in [
        ("limit_five_hour", "rate_limited", 0),
        ("api_529", "transient", 0),
        ("connection_refused", "transient", 0),
        ("oauth_401", "auth", 1),
        ("low_credit", "billing", 1),
    ] {
        let world = with_model();
        world.write("log", widgets(&["/a", "/b"], 0..60));
        play(&world, 2, log);
        let ran = world.sh(INGEST).fails(code, &["nothing skipped"]);
        let wanted =
            json!({"added": 20, "quarantined": 0, "stopped": reason, "moreRemaining": true});
        assert_summary(&ran, wanted);
        world.sh("rm -f $SM_HOME/machine.json").ok();
        ingest(&world, INGEST, json!({"added": 40, "calls": 3, "moreRemaining": false}));
    }
}

#[test]
fn a_paused_queue_holds_the_model_but_not_the_lexical_extractor() {
    let world = with_model();
    world.write("log", widgets(&["/a"], 0..3));
    world
        .write("store/machine.json", r#"{"paused": {"at": "2026-01-01T00:00:00Z", "now": false}}"#);
    ingest(&world, INGEST, json!({"calls": 0, "stopped": "paused", "moreRemaining": true}));
    assert!(calls(&world).is_empty());
    world.config(r#"kg.extractor = "lexical""#);
    ingest(&world, INGEST, json!({"added": 3, "stopped": null}));
}

#[test]
fn without_claude_the_error_offers_the_lexical_extractor() {
    let world = World::plain();
    world.config(r#"agent = { kind = "claude", command = ["no-such-claude"] }"#);
    world.write("log", widgets(&["/a"], 0..3));
    let ran = world.sh(INGEST).fails(1, &["no-such-claude", "--extractor lexical"]);
    assert_summary(
        &ran,
        json!({"quarantined": 0, "stopped": "launch_failed", "moreRemaining": true}),
    );
}

#[test]
fn trouble_that_the_extractor_meets_holds_the_queue_only_if_that_has_the_same_agent() {
    for log in ["no_credentials", "success_on_overage"] {
        for (kind, is_held) in [("command", false), ("claude", true)] {
            let world = with_model();
            world.config(&format!("agent = {{ kind = '{kind}', command = ['claude'] }}"));
            world.write("log", widgets(&["/a"], 0..1));
            play(&world, 1, log);
            world.sh(r#"sed -i -E 's/"resetsAt":[0-9]+/"resetsAt":4102444800/g' $T/play-1"#).ok();
            world.sh(INGEST);
            world.task("a", "", "--gate true");
            assert_eq!(world.job("a")["hold"].is_object(), is_held, "{log} {kind}");
            assert_eq!(world.sh("sm-status").stdout.contains("is held"), is_held, "{log} {kind}");

            world.write("log", widgets(&["/a"], 0..2));
            world.sh(INGEST);
            assert_eq!(calls(&world).len(), 1, "its own next call is held: {log} {kind}");
        }
    }
}
