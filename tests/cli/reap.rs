//! `sm-reap`: who is alive. What a new supervisor then does is tested with the crashes.

use std::fs::File;

use serde_json::{Value, json};

use crate::queue::add;
use crate::world::{World, source, wait_until};

/// The `reap` that a running row with these keys is given, or null.
fn reap(world: &World, mut row: Value) -> Value {
    (row["slug"], row["status"]) = (json!("07-reap-me"), json!("running"));
    let rows = world.pipe(row.to_string(), "sm-reap --now 2026-01-01T12:00:00Z").ok().rows();
    rows.first().map_or(Value::Null, |row| row["reap"].clone())
}

/// Starts a process, and returns its pid once its command line is `name 600`.
fn process(world: &World, before: &str, name: &str) -> i32 {
    let pid =
        world.out(&format!("({before} exec -a '{name}' sleep 600) >/dev/null 2>&1 & echo $!"));
    wait_until("it has started", || {
        world.read(format!("/proc/{pid}/cmdline")).starts_with(&format!("{name}\0"))
    });
    pid.parse().unwrap()
}

fn dead_pid(world: &World) -> i32 {
    world.out("echo $$").parse().unwrap()
}

#[test]
fn our_run_is_alive_exactly_while_its_lock_is_held_whatever_its_pid() {
    let world = World::plain();
    let lock = File::open(world.write("store/runs/r1/lock", "")).unwrap();
    lock.lock().unwrap();
    let row = json!({"runId": "r1", "startedAt": "2020-01-01T00:00:00Z"});
    assert_eq!(reap(&world, row.clone()), Value::Null);
    assert_eq!(
        reap(&world, json!({"runId": "r1", "runtime": {"pid": dead_pid(&world)}})),
        Value::Null
    );
    lock.unlock().unwrap();
    let expected = json!({"action": "finish", "reason": "supervisor_gone", "outcome": "never_ran"});
    assert_eq!(reap(&world, row), expected);
}

#[test]
fn a_living_agent_is_adopted_and_a_recycled_pid_is_not() {
    let world = World::plain();
    world.write("store/runs/r1/lock", "");
    let with_pid = |pid: i32| reap(&world, json!({"runId": "r1", "runtime": {"pid": pid}}));
    let agent = process(&world, "SM_RUN_ID=r1", "agent");
    assert_eq!(
        with_pid(agent),
        json!({"action": "adopt", "reason": "supervisor_gone", "pid": agent})
    );
    assert_eq!(with_pid(process(&world, "SM_RUN_ID=r2", "claude"))["action"], "finish");
}

#[test]
fn a_job_that_ended_after_it_was_listed_is_not_reaped() {
    let world = World::plain();
    world.write("store/runs/r1/lock", "");
    add(&world, "a", json!({"status": "completed", "runId": "r1"}));
    assert_eq!(world.out("sm-queue list | jq '.status = \"running\"' | sm-reap"), "");
    add(&world, "b", json!({"status": "investigating", "runId": "its-directory-is-gone"}));
    assert_eq!(world.sh("sm-queue list | sm-reap").ok().slugs(), ["02-b"]);
}

#[test]
fn the_outcome_is_the_one_classifiers_and_never_ran_needs_an_empty_log() {
    let world = World::plain();
    let pid = dead_pid(&world);
    let outcome =
        |log| reap(&world, json!({"log": log, "runtime": {"pid": pid}}))["outcome"].clone();
    for name in ["limit_five_hour", "success_quotes_limit", "sigkill_mid_tool"] {
        let log = source(&format!("tests/fixtures/claude-cli/logs/{name}.log"));
        let classified = world.sh(&format!("sm-classify '{}'", log.display())).rows();
        assert_eq!(outcome(Some(log)), classified[0]["outcome"]);
    }
    assert_eq!(outcome(Some(world.write("empty", ""))), "never_ran");
    assert_eq!(outcome(Some(world.root.join("absent"))), "never_ran");
    assert_eq!(outcome(None), Value::Null);
}

#[test]
fn a_foreign_pid_is_alive_only_as_a_claude_that_is_no_zombie() {
    let world = World::plain();
    let reason = |pid: i32| reap(&world, json!({"runtime": {"pid": pid}}))["reason"].clone();
    assert_eq!(reason(process(&world, "", "/opt/claude")), Value::Null);
    assert_eq!(reason(process(&world, "", "editor")), "pid_reused");
    assert_eq!(reason(dead_pid(&world)), "pid_gone");
    let mut zombie = world.command("exec -a claude true").spawn().unwrap();
    wait_until("it is a zombie", || {
        world.read(format!("/proc/{}/stat", zombie.id())).contains(") Z")
    });
    assert_eq!(reason(zombie.id().cast_signed()), "pid_gone");
    zombie.wait().unwrap();
}

#[test]
fn a_foreign_row_with_no_pid_has_its_grace_and_is_then_looked_for() {
    let world = World::plain();
    let started = |time: &str| json!({"startedAt": format!("2026-01-01T{time}:00Z")});
    assert_eq!(reap(&world, started("11:51")), Value::Null);
    assert_eq!(reap(&world, started("11:50"))["reason"], "no_process");

    let mut in_worktree = started("09:00");
    in_worktree["worktree"] = json!(world.write("tree/src/file", "").ancestors().nth(2));
    process(&world, "", "claude -p 107-reap-me.md");
    assert_eq!(reap(&world, in_worktree.clone())["reason"], "no_process");
    process(&world, "cd $T/tree/src;", "node");
    assert_eq!(reap(&world, in_worktree), Value::Null);

    let by_slug = r#"echo '{"slug":"08-named","status":"running","startedAt":"2020-01-01T00:00:00Z"}' | sm-reap # claude"#;
    assert_eq!(world.sh(by_slug).ok().slugs(), ["08-named"]);
    process(&world, "", "claude -p prds/08-named.md");
    assert_eq!(world.out(by_slug), "");
}

#[test]
fn a_row_of_unknown_age_gets_a_warning_and_is_left_alone() {
    let world = World::plain();
    for started in [json!(null), json!("last night")] {
        let row = json!({"slug": "a", "status": "running", "startedAt": started});
        let ran = world.pipe(row.to_string(), "sm-reap --grace 0").ok();
        assert!(ran.stdout.is_empty() && ran.stderr.contains("warning: a has neither"), "{ran:?}");
        let dead = json!({"startedAt": started, "runtime": {"pid": dead_pid(&world)}});
        assert_eq!(reap(&world, dead)["reason"], "pid_gone");
    }
}

#[test]
fn apply_gives_the_job_a_supervisor_that_finishes_it() {
    let world = World::new();
    let script = "touch $T/began; until [ -e $T/go ]; do sleep 0.02; done; echo x >x";
    world.task("a", script, "--gate true");
    world.sh("sm-tick").ok();
    wait_until("the agent runs", || world.root.join("began").exists());
    wait_until("its pid is stored", || world.job("a")["runtime"]["pid"].is_number());
    world.sh(&format!("kill -9 {}", world.job("a")["runtime"]["supervisorPid"])).ok();
    wait_until("it is reaped", || {
        world.out("sm-queue list | sm-reap | jq -r .reap.action") == "adopt"
    });
    assert_eq!(world.sh("sm-queue list | sm-reap --apply").ok().slugs(), ["01-a"]);
    world.sh("touch $T/go; sm-queue wait a").ok();
    assert_eq!(world.read("launches"), "01-a\n");
}
