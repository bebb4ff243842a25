//! What prints without end, or eats the disk, is stopped.

use crate::landing::{JOB, ends, lands, launches, retry_after, run, strict};
use crate::real_claude::has_namespaces;
use crate::supervise::{
    GREEN, assert_no_process_is_left, counters, kill_supervisor, meet, release, with_claude,
};
use crate::world::{World, wait_until};

const FLOOD: &str = "echo first; yes flood";
const TOO_MUCH: &str = "printed more than limits.log_mb (1 MB)";

fn capped() -> World {
    let world = strict();
    world.config("limits.log_mb = 1");
    world
}

/// The one log of this name, which must have been cut.
#[track_caller]
fn shortened(world: &World, name: &str) -> String {
    let log = world.out(&format!("cat $SM_HOME/runs/*/{name}.log"));
    assert!(log.len() < 600 << 10, "{}", log.len());
    assert_eq!(log.matches("\n[sm-tools left out ").count(), 1);
    log
}

#[test]
fn a_flooding_gate_is_red_even_if_it_ignores_term_or_ends_well() {
    for gate in [FLOOD, "trap '' TERM; echo first; yes", "echo first; seq 200000"] {
        let world = capped();
        run(&world, "save a 1", gate);
        ends(&world, "needs_review gate_red", &[TOO_MUCH]);
        assert!(shortened(&world, "gate").starts_with(&format!("$ {gate}\nfirst\n")));
        assert_no_process_is_left(&world);
    }
}

#[test]
fn a_log_below_the_cap_is_kept_whole() {
    let world = capped();
    run(&world, "save a 1", "seq 150000");
    lands(&world);
    assert_eq!(world.out("cat $SM_HOME/runs/*/gate.log | wc -l"), "150001");
}

#[test]
fn a_flooding_set_up_or_publish_command_has_failed() {
    let world = capped();
    world.config(&format!("project.setup = ['{FLOOD}']"));
    run(&world, "save a 1", "true");
    ends(&world, "pending setup_failed", &[TOO_MUCH]);
    shortened(&world, "setup");

    world.config("project = { setup = [], land = 'review', publish = ['yes'] }");
    retry_after(&world, "");
    ends(&world, "needs_review publish_failed", &[TOO_MUCH]);
    shortened(&world, "publish");
}

#[test]
fn a_flooding_agent_is_parked_at_once() {
    let world = capped();
    run(&world, "save a 1; yes $(seq 99)", "true");
    ends(&world, "needs_review flooded", &[TOO_MUCH]);
    assert_eq!(launches(&world), 1);
}

#[test]
fn an_agent_that_floods_with_no_supervisor_is_stopped_and_its_log_can_be_classified() {
    let world = with_claude();
    world.config("limits.log_mb = 1");
    world.task("a", r#"meet; yes "$(reply)""#, GREEN);
    world.sh("sm-tick").ok();
    meet(&world, "a");
    kill_supervisor(&world, "a");
    release(&world, "a");
    wait_until("the keeper has ended", || world.processes().is_empty());
    let log = shortened(&world, "agent-1");
    let torn = log.lines().filter(|line| serde_json::from_str::<serde_json::Value>(line).is_err());
    // The note, and perhaps the line that was being written.
    assert!(torn.count() <= 2);
    let read = world.sh("sm-classify $SM_HOME/runs/*/agent-1.log").ok().rows().remove(0);
    assert_eq!(read["outcome"], "no_result");
    assert_eq!(read["sessionId"], world.job("a")["sessionId"]);

    world.drain();
    assert_eq!(world.state("a"), "failed flooded");
    assert_eq!(counters(&world, "a"), [0, 0]);
}

#[test]
fn an_agent_that_floods_before_its_first_event_holds_no_other_job() {
    let world = with_claude();
    world.config("limits.log_mb = 1");
    world.program("claude", "#!/bin/sh\nexec yes error $(seq 99)\n");
    world.task("a", "", GREEN);
    world.drain();
    assert_eq!(world.state("a"), "failed flooded");
    assert_eq!(world.out("sm-status --json | jq -c .problems"), "[]");
}

#[test]
fn a_flooding_hook_makes_the_job_wait() {
    let world = strict();
    world
        .sh("printf '#!/bin/sh\\nexec yes\\n' >.git/hooks/post-checkout; chmod +x .git/hooks/*")
        .ok();
    run(&world, "save a 1", "true");
    ends(&world, "pending git_failed", &["its hook printed more than 64 MB"]);
}

/// Runs the queue three times with the store on a disk of 16 MB, of which 8 must stay free.
fn three_tries(agent: &str, gate: &str) -> Option<Vec<String>> {
    let world = strict();
    if !has_namespaces(&world) {
        return None;
    }
    world.config("machine.min_disk_mb = 8\nlimits.interruptions = 0");
    world.program("eat", "#!/bin/sh\nhead -c 10M /dev/zero >$SM_HOME/eaten\nsleep 300\n");
    world.task("job", agent, &format!("--gate {gate}"));
    let script = r#"
        mkdir "$T/disk"; mount -t tmpfs -o size=16m none "$T/disk"
        cp -a "$T/store/." "$T/disk"; mount --bind "$T/disk" "$T/store"
        for try in 1 2 3; do
            sm-queue resume >&2; sm-tick --drain >&2; rm "$SM_HOME/eaten"
            sm-queue show job | jq -r '"\(.status) \(.reason) \(.attempts) \(.interruptions // 0): \(.error)"'
        done"#;
    world.write("script", script);
    let states = world.out("unshare --mount bash -e -o pipefail $T/script");
    Some(states.lines().map(String::from).collect())
}

#[test]
fn a_run_that_eats_the_disk_waits_and_is_parked_the_third_time() {
    for (agent, gate) in [("touch a; eat", "true"), ("save a 1", "eat")] {
        let Some(states) = three_tries(agent, gate) else { return };
        for waits in &states[..2] {
            assert!(waits.starts_with("pending disk_full 0 0: the disk filled up"), "{states:?}");
        }
        assert!(states[2].starts_with("needs_review disk_full 0 0"), "{states:?}");
        assert!(states[2].ends_with("this job may be the cause"), "{states:?}");
    }
}

#[test]
fn a_run_that_starts_below_the_line_is_left_alone() {
    let world = strict();
    world.config("machine.min_disk_mb = 999_999_999");
    world.task("job", "sleep 0.5; save a 1", "--gate 'sleep 0.5'");
    world.sh(&format!("sm-queue show {JOB} | jq -c 'del(.hold)' | sm-run --wait")).ok();
    lands(&world);
}
