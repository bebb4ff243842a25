//! Usage limits, shares, spending, hours and outages: each holds the queue and fails no job.

use serde_json::Value;

use crate::supervise::{GREEN, counters, landed, launches, meet, release, with_claude};
use crate::world::{World, wait_until};

/// One job at a time, so that the order of launches is known.
fn one_slot() -> World {
    let world = with_claude();
    world.config("schedule.slots = 1\nlimits.reset_margin = '0s'");
    world
}

/// Why the queue holds a job, `later` seconds from now.
#[track_caller]
fn hold_in(world: &World, name: &str, later: u32) -> String {
    let filter = format!(r#"select(.slug | endswith("-{name}")) | .hold.reason // "free""#);
    world
        .out(&format!("sm-queue list --now $(date -ud +{later}sec +%FT%T.999Z) | jq -r '{filter}'"))
}

#[track_caller]
fn hold(world: &World, name: &str) -> String {
    hold_in(world, name, 0)
}

#[test]
fn one_limit_holds_the_whole_queue_until_its_reset_and_margin_and_spends_nothing() {
    let world = one_slot();
    world.config("limits = { reset_margin = '30m', attempts = 0, interruptions = 0 }");
    world.task("a", "reply; echo $N >>draft; [ $N != 1 ] || limit 3600; commit; pass", GREEN);
    world.task("b", "commit; pass", GREEN);
    world.drain();
    world.sh("sm-queue pause; sm-queue resume").ok();
    world.drain();
    assert_eq!((world.state("a"), launches(&world)), ("pending rate_limited".into(), "a".into()));
    let holds = [0, 4000, 5401].map(|later| hold_in(&world, "b", later));
    assert_eq!(holds, ["rate_limited", "rate_limited", "free"]);

    world.sh("sm-queue resume").ok();
    world.drain();
    assert_eq!((landed(&world), world.out("cat draft")), ("init a b".into(), "1\n2".into()));
    assert!(world.read("flags-a-2").contains("--resume"));
    assert_eq!(world.job("a")["costUsd"], 0.5);
}

#[test]
fn drain_with_wait_sits_out_a_limit() {
    let world = one_slot();
    world.task("a", "[ $N != 1 ] || limit 3; commit; pass", GREEN);
    world.sh("sm-tick --drain --wait").ok();
    assert_eq!((landed(&world), launches(&world)), ("init a".into(), "a a".into()));
    assert!(world.read("prompt-a-2").contains("# Task"), "the first prompt had no answer");
}

#[test]
fn work_that_passed_before_the_limit_came_lands_and_the_queue_is_held() {
    let world = one_slot();
    world.task("a", "commit; pass; limit 3600", GREEN);
    world.task("b", "commit; pass", GREEN);
    world.drain();
    assert_eq!((landed(&world), hold(&world, "b")), ("init a".into(), "rate_limited".into()));
}

#[test]
fn a_limit_on_one_model_holds_no_job_of_another_even_when_that_meets_a_limit_too() {
    let world = one_slot();
    world.task("a", "limit 400000 seven_day_opus", "--gate true --model opus");
    world.task("b", "commit; pass", "--gate true --model claude-opus-5");
    world.task("c", "commit; pass", GREEN);
    world.task("d", "limit 3600", GREEN);
    world.drain();
    assert_eq!((launches(&world), landed(&world)), ("a c d".into(), "init c".into()));
    assert_eq!(["b", "d"].map(|name| hold_in(&world, name, 3601)), ["rate_limited", "free"]);
}

#[test]
fn after_a_limit_one_job_goes_first_and_the_rest_follow_its_first_reply() {
    let world = with_claude();
    world.config("schedule.project_slots = 3");
    world.task("a", "[ $N != 1 ] || limit 3600; meet; reply; sleep 300", GREEN);
    world.drain();
    world.task("b", "commit; pass", GREEN);
    world.task("c", "commit; pass", GREEN);
    world.sh("sm-queue resume; sm-tick").ok();
    meet(&world, "a");
    world.sh("sm-tick; sm-queue list | jq -c 'del(.hold)' | sm-run").ok();
    assert_eq!((launches(&world), hold(&world, "b")), ("a a".into(), "probe".into()));
    release(&world, "a");
    world.sh("sm-queue wait b c --timeout 90s").ok();
}

#[test]
fn a_reading_at_a_windows_share_holds_new_starts_while_its_own_job_goes_on() {
    for (window, used, expected) in [
        ("five_hour", 0.9, "usage_share"),
        ("seven_day", 0.8, "usage_share"),
        ("five_hour", 0.8, "free"),
    ] {
        let world = one_slot();
        let reading = format!(
            r#"'"status":"allowed","unifiedWindows":{{"{window}":{{"utilization":{used},"resetsAt":'$((EPOCHSECONDS + 3600))'}}}}'"#
        );
        world.task("a", &format!("reply; usage {reading}; meet; commit; pass"), GREEN);
        world.task("b", "commit; pass", GREEN);
        world.sh("sm-tick").ok();
        wait_until("the reading is stored", || world.read("store/machine.json").contains("usage"));
        assert_eq!([hold(&world, "b"), hold_in(&world, "b", 3601)], [expected, "free"]);
        release(&world, "a");
        world.drain();
        assert_eq!(landed(&world), if expected == "free" { "init a b" } else { "init a" });
    }
}

#[test]
fn overage_holds_new_starts_until_it_is_allowed() {
    let world = one_slot();
    world.task("a", r#"usage '"status":"rejected","isUsingOverage":true'; commit; pass"#, GREEN);
    world.task("b", "commit; pass", GREEN);
    world.drain();
    world.sh("sm-queue resume").ok();
    world.drain();
    assert_eq!((landed(&world), hold(&world, "b")), ("init a".into(), "overage".into()));
    world.config("limits.overage = true");
    world.drain();
    assert_eq!(landed(&world), "init a b");
}

/// A zone in which it is about noon, so that no test meets midnight.
fn at_noon(world: &World) {
    let hour: i32 = world.out("date -u +%-H").parse().unwrap();
    world.set_env("TZ", &format!("TST{}", hour - 12));
}

#[test]
fn daily_usd_holds_new_starts_and_send_backs_until_midnight() {
    let world = one_slot();
    at_noon(&world);
    world.config("limits.daily_usd = 0.5");
    world.task("a", "commit; pass", GREEN);
    world.task("b", "commit; pass", "--gate false");
    world.task("c", "commit; pass", GREEN);
    world.drain();
    assert_eq!((launches(&world), world.state("b")), ("a b".into(), "pending daily_usd".into()));
    assert_eq!([hold(&world, "c"), hold_in(&world, "c", 13 * 3600)], ["daily_usd", "free"]);
}

#[test]
fn outside_its_hours_the_queue_starts_only_what_a_person_asks_for() {
    let world = with_claude();
    at_noon(&world);
    world.config("schedule.hours = '22:00-07:00'");
    world.task("a", "commit; pass", GREEN);
    world.task("b", "commit; pass", GREEN);
    world.sh("sm-queue start b").ok();
    world.drain();
    assert_eq!(landed(&world), "init b");
    assert_eq!([hold(&world, "a"), hold_in(&world, "a", 11 * 3600)], ["hours", "free"]);
}

#[test]
fn auth_and_billing_hold_the_queue_at_once_and_other_failures_at_the_third() {
    let cases = [
        ("error 401 'Please run /login'", "auth", "a"),
        ("error 400 'Credit balance is too low'", "billing", "a"),
        ("error 529 Overloaded", "transient", "a b c"),
        ("error 404 'No such model'", "launch_failed", "a b c"),
    ];
    for (script, reason, launched) in cases {
        let world = one_slot();
        world.config("limits.backoff = '20m'");
        for name in ["a", "b", "c", "d"] {
            world.task(name, script, GREEN);
        }
        world.drain();
        assert_eq!((launches(&world), hold(&world, "d")), (launched.into(), reason.into()));
    }
}

#[test]
fn a_long_outage_fails_no_job_and_spends_no_counter_or_time() {
    let world = with_claude();
    world.config("limits = { backoff = '10ms', attempts = 0, interruptions = 0 }");
    let script =
        r#"[ "$(wc -l <"$T/launches")" -gt 9 ] || error 529 Overloaded; meet; commit; pass"#;
    world.task("a", script, GREEN);
    world.task("b", script, GREEN);
    let mut drain = world.command("sm-tick --drain --wait &>/dev/null").spawn().unwrap();
    wait_until("the outage is over", || world.read("launches").lines().count() > 9);
    for name in ["a", "b"] {
        assert_eq!(world.job(name)["agentSeconds"], Value::Null);
    }
    _ = (release(&world, "a"), release(&world, "b"));
    assert!(drain.wait().unwrap().success());
    for name in ["a", "b"] {
        assert_eq!(
            (world.state(name), counters(&world, name)),
            ("completed landed".into(), [0, 0])
        );
    }
    assert_eq!(world.out("jq -c '[.holds, .failures]' $SM_HOME/machine.json"), "[null,null]");
}

#[test]
fn a_job_that_can_never_start_holds_up_no_other_however_it_fails() {
    for fault in ["404 'No such model'", "403 Forbidden", "500 Oops", "429 'Rate limited'"] {
        let world = one_slot();
        world.config("limits.backoff = '300ms'");
        world.task("a", &format!("error {fault}"), GREEN);
        world.task("b", "commit; pass", GREEN);
        wait_until(&format!("b lands despite {fault}"), || {
            world.sh("sm-tick").ok();
            world.state("b") == "completed landed"
        });
        assert!(["pending", "running"].contains(&world.job("a")["status"].as_str().unwrap()));
        assert_eq!(counters(&world, "a"), [0, 0]);
    }
}

#[test]
fn a_project_whose_set_up_fails_is_held_alone_and_costs_no_agent_run() {
    let world = one_slot();
    world.sh("git clone -q . $T/other").ok();
    let setup = r#"setup = ['test -e "$T/mended"']"#;
    world.config(&format!("limits.backoff = '20m'\n[projects.{:?}]\n{setup}", world.repo));
    world.task("a", "commit; pass", GREEN);
    world.task("b", "commit; pass", GREEN);
    world.task("c", "commit; pass", "--gate true --cwd $T/other");
    world.drain();
    assert_eq!((launches(&world), hold(&world, "b")), ("c".into(), "setup_failed".into()));
    assert_eq!(world.job("b")["runId"], Value::Null);

    world.sh("touch $T/mended; sm-queue resume").ok();
    world.drain();
    assert_eq!(landed(&world), "init a b");
}
