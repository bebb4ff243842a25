//! `kill -9` of a supervisor at each step that it takes in the middle of a train.

use super::*;
use crate::crash::{for_each_of, only_reads};

/// `b` stands between `a` and `c`, and `a` is let go once `c` is being gated. Returns the crash
/// points that `b` passed.
fn run_until(at: usize) -> (World, Vec<String>) {
    let world = train("schedule.slots = 3");
    // Only this test starts jobs, and no tick takes over before it says so.
    world.write("store/tick.sh", "true");
    world.write("hold-a", "");
    ABC.iter().for_each(|(name, script)| world.task(name, script, ""));
    world.sh("sm-queue show a | sm-run").ok();
    is_gated(&world, "a: a");
    world.sh(&format!(
        "sm-queue show b | SM_CRASH_IN=sm-supervisor SM_CRASH_TRACE=$T/trace SM_CRASH_AT={at} sm-run"
    ));
    let has_died = || at > 0 && world.read("trace").lines().count() >= at;
    wait_until("b is in line", || has_died() || world.read("gates").contains("b:"));
    world.sh("sm-queue show c | sm-run").ok();
    wait_until("c is gated", || world.read("gates").contains("c:"));
    let_go(&world, "a");
    // With no tick, so those behind a dead job must not wait for it.
    assert_no_process_is_left(&world);
    let points = world.read("trace").lines().map(String::from).collect();
    (world, points)
}

#[test]
fn a_kill_at_any_step_in_line_stalls_nobody_and_every_tip_was_gated() {
    let (_, points) = run_until(0);
    let joins = points.iter().position(|point| point.contains("line.json")).unwrap();
    let leaves = points.iter().rposition(|point| point.contains("line.json")).unwrap();
    for_each_of(leaves + 1, |at| {
        let point = &points[at - 1];
        if at <= joins || only_reads(point) {
            return;
        }
        let (world, _) = run_until(at);
        // A fast-forward that outlives its supervisor may be in the way for a moment.
        let state = world.state("c");
        assert!(state == "completed landed" || point.contains("--ff-only"), "{point}: {state}");
        world.sh("rm $SM_HOME/tick.sh; sm-queue resume; sm-tick --drain").ok();
        let order = landed(&world);
        assert!(["init a b c", "init a c b"].contains(&&*order), "{point}: {order}");
        assert_landed(&world, &order);
        assert_eq!((launches(&world), counters(&world, "b")), ("a b c".into(), [0, 0]));
    });
}

#[test]
fn a_reboot_with_a_full_train_loses_nothing() {
    let world = train("");
    line_up(&world, &ABC);
    is_gated(&world, "c: a b c");
    world.kill_all();
    world.sh(": >$(echo $SM_HOME/projects/*/line.json); rm $T/hold-*; sm-tick --drain").ok();
    assert_landed(&world, &landed(&world));
    assert_eq!(
        (world.out("git ls-files | xargs"), launches(&world)),
        ("README a b c".into(), "a b c".into())
    );
}
