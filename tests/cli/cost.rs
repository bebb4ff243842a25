//! What a killed run costs, and what the real CLI says of that.

use serde_json::json;

use crate::real_claude::Real;
use crate::supervise::{GREEN, kill_supervisor, meet, with_claude};

#[test]
fn the_real_cli_resumed_counts_a_launch_that_got_term_but_not_one_that_got_kill() {
    let Some(real) = Real::new() else { return };
    let dear = json!({"bash": "true", "usage": {"input_tokens": 50_000}});
    real.scenario("hang", json!([dear, {"bash": "sleep 1; touch $T/mark; sleep 100"}]));
    real.scenario("ok", json!([{"text": "OK"}]));
    let script = r#"
        ask='claude -p --model sonnet --output-format json --permission-mode bypassPermissions'
        for signal in TERM KILL; do
            id=$(cat /proc/sys/kernel/random/uuid)
            $ask --session-id $id MOCK_SCENARIO=hang </dev/null >/dev/null &
            until [ -e $T/mark ]; do sleep 0.05; done
            kill -$signal $!; wait $! || rm $T/mark
            $ask --resume $id MOCK_SCENARIO=ok </dev/null | jq '.total_cost_usd * 1e4 | round'
        done"#;
    assert_eq!(real.sh("key", script).ok().stdout, "1010\n4\n");
}

#[test]
fn a_launch_that_never_reports_is_counted_from_its_log_however_it_is_stopped() {
    let million_tokens = r#"event assistant '"message":{"id":"m","model":"claude-sonnet-4-5","content":[],"usage":{"input_tokens":1000000}}'"#;
    for (ending, is_supervised) in
        [("kill", true), ("cancel", true), ("cancel", false), ("take", false)]
    {
        let world = with_claude();
        world.config("limits.interruptions = 0");
        world.task("a", &format!("{million_tokens}; meet"), GREEN);
        world.sh("sm-tick").ok();
        let agent = meet(&world, "a");
        if !is_supervised {
            kill_supervisor(&world, "a");
        }
        world
            .sh(&if ending == "kill" {
                format!("kill -9 {agent}")
            } else {
                format!("sm-queue {ending} a")
            })
            .ok();
        world.drain();
        let today = world.out("jq '.spend | add' $SM_HOME/machine.json");
        assert_eq!((world.job("a")["costUsd"].as_f64(), &*today), (Some(3.0), "3"), "{ending}");
    }
}
