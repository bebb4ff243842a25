//! What the real CLI says that runs cost, which the estimate for a killed one rests on.

use serde_json::json;

use crate::real_claude::Real;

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
