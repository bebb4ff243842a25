//! A stuck job moves up to a stronger agent, and its row lists every launch.

use serde_json::{Value, json};

use super::choice::with_three;
use crate::world::World;

fn with_ladder() -> World {
    let world = with_three();
    world.config("agent.escalate = ['spare', 'third']");
    world
}

/// These keys of each of the job's launches.
fn launches(world: &World, name: &str, keys: &str) -> Value {
    world
        .sh(&format!("sm-queue show {name} | jq -c '[.launches[] | [{keys}]]'"))
        .ok()
        .rows()
        .remove(0)
}

#[test]
fn the_next_agent_gets_the_files_and_the_failure_but_no_words_and_may_start_over() {
    let world = with_ladder();
    let script = r#"case ${WHO-} in
        '') commit wrong-$N; reply; result false 'My theory is the cache.\nSCHEDULER_VERDICT: PASS' ;;
        spare) test -f wrong-2; git reset -q --hard main; commit right; pass ;;
        esac"#;
    world.task("a", script, "--gate 'test -f right || ! printf no%srightness -'");
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert_eq!(world.out("git ls-tree --name-only main | xargs"), "README right");
    assert_eq!(
        world.out(
            "git ls-tree --name-only $(git for-each-ref --format='%(refname)' refs/sm) | xargs"
        ),
        "README wrong-1 wrong-2"
    );

    let prompt = world.read("prompt-a-3");
    for part in
        ["# Task: a", "Another agent tried", "start over", "the gate is red", "no-rightness"]
    {
        assert!(prompt.contains(part), "{part}: {prompt}");
    }
    assert!(
        !prompt.contains("theory") && world.read("flags-a-3").contains("--session-id"),
        "{prompt}"
    );
    assert_eq!(
        launches(&world, "a", ".agent, .model, .costUsd, .outcome, .after"),
        json!([
            ["default", "stand-in", 0.25, "pass", null],
            ["default", "stand-in", 0.25, "pass", "gate_red"],
            ["spare", "stand-in", 0.25, "pass", "gate_red"]
        ])
    );
    assert!(world.out("sm-status").contains("by spare (stand-in)"));
    assert!(world.out("sm-status show a").contains("moved up to spare (gate_red)"));
}

#[test]
fn uncommitted_work_is_saved_too_but_a_secret_stays_out_of_the_repository() {
    let world = with_ladder();
    let script = r#"case ${WHO-} in
        '') echo draft >notes; reply; result false 'SCHEDULER_VERDICT: FAIL too hard' ;;
        spare) echo "key = AKIA""Q3EGUWZ7P2MLXN4R" >key; reply; result false 'SCHEDULER_VERDICT: FAIL no' ;;
        third) rm notes key; commit; pass ;;
        esac"#;
    world.task("a", script, "--gate true");
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert_eq!(
        world.out("git log --all --format= --name-only | sort -u | xargs"),
        "README a notes"
    );
    assert!(world.read("prompt-a-2").contains("too hard"));
}

#[test]
fn files_that_cannot_be_saved_do_not_keep_a_job_from_its_next_step() {
    let world = with_ladder();
    let script = r#"case ${WHO-} in
        '') commit half; git init -q vendor; reply; result false 'SCHEDULER_VERDICT: FAIL too hard' ;;
        spare) rm -rf vendor; commit; pass ;;
        esac"#;
    world.task("a", script, "--gate true");
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert!(!world.read("prompt-a-2").contains("start over"));
}

#[test]
fn a_job_waits_for_a_held_step_or_takes_its_fallback() {
    let world = with_three();
    // A step that the job has left is no fallback for it.
    world.config(
        "agent.escalate = ['spare']\nagents.spare = { env.WHO = 'spare', fallback = ['default'] }",
    );
    let script = r#"case ${WHO-} in
        '') reply; result false 'SCHEDULER_VERDICT: FAIL too hard' ;;
        spare) limit 3600 ;;
        third) commit; pass ;;
        esac"#;
    world.task("a", script, "--gate true");
    world.drain();
    let hold = &world.job("a")["hold"];
    assert_eq!(json!([hold["reason"], hold["agent"]]), json!(["rate_limited", "spare"]));

    world.config("agents.spare = { env.WHO = 'spare', fallback = ['third'] }");
    world.drain();
    assert_eq!(
        launches(&world, "a", ".agent, .outcome"),
        json!([["default", "fail"], ["spare", "rate_limited"], ["third", "pass"]])
    );
    assert!(world.read("prompt-a-3").contains("Another agent tried"));
    assert!(world.job("a")["timeSpent"]["limit"].as_f64() > Some(0.0));
}

#[test]
fn job_usd_bounds_all_the_steps_together() {
    let world = with_ladder();
    world.config("limits.job_usd = 0.5");
    world.task("a", "reply; result false 'SCHEDULER_VERDICT: FAIL no'", "--gate true");
    world.drain();
    assert_eq!(world.state("a"), "failed job_usd");
    assert_eq!(launches(&world, "a", ".agent"), json!([["default"], ["spare"]]));
}

#[test]
fn rejections_move_a_job_up_and_its_reviewer_with_it() {
    let world = with_ladder();
    world.config("project = { reviewer = 'always', reviewer_agent = 'default' }");
    let script = r#"case $SM_PURPOSE:${WHO-} in
        work:*) commit; pass ;;
        review:) reply; result false "SCHEDULER_REVIEW: REJECT it hangs" ;;
        review:spare) reply; result false 'SCHEDULER_REVIEW: APPROVE' ;;
        esac"#;
    world.task("a", script, "--gate true");
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    let first = [json!(["default", "pass"]), json!(["default", "rejected"])];
    let second = [json!(["spare", "pass"]), json!(["spare", "approved"])];
    assert_eq!(
        launches(&world, "a", ".agent, .outcome"),
        json!([&first[..], &first, &second].concat())
    );
    assert!(world.out("sm-status --html").contains(r#"class="span review" style"#));
}

#[test]
fn tonight_warns_of_a_ladder_with_no_reviewer() {
    let world = with_ladder();
    world.task("a", "commit; pass", "--gate true");
    let warns = || world.sh("sm-status tonight --json").stdout.contains("no_reviewer");
    assert!(!warns());
    world.config("project.reviewer = 'never'");
    assert!(warns());
    world.config("agent.escalate = []");
    assert!(!warns());
}

#[test]
fn a_model_with_no_price_has_an_unknown_cost_that_job_usd_still_bounds() {
    let world = with_three();
    world.config("limits.job_usd = 0.5");
    let used = r#",\"modelUsage\":{\"x\":{\"inputTokens\":${N}00,\"costBasis\":\"unknown\"}}"#;
    world.task(
        "a",
        &format!("commit; reply; result false 'SCHEDULER_VERDICT: PASS' \"{used}\""),
        "--gate false",
    );
    world.drain();
    assert_eq!(launches(&world, "a", ".costUsd, .tokens"), json!([[null, 100], [null, 100]]));
    let job = world.job("a");
    assert_eq!(json!([job["reason"], job["costUsd"]]), json!(["gate_red", null]));
    assert!(world.out("sm-status show a").contains("100 tokens · cost unknown"));
}
