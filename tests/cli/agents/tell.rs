//! `sm-queue tell`

use serde_json::json;

use crate::supervise::{GREEN, counters, kill_supervisor, launches, meet, release, with_claude};
use crate::world::{World, wait_until};

const HELPER: &str = "--use the \"existing\" helper";

fn tell(world: &World, name: &str) {
    let row = world.sh(&format!("sm-queue tell {name} '{HELPER}'")).ok().rows().remove(0);
    assert_eq!(
        json!([row["messages"][0]["text"], row["messages"][0]["read"]]),
        json!([HELPER, false])
    );
}

#[track_caller]
fn assert_landed_at_no_cost(world: &World, name: &str) {
    world.drain();
    assert_eq!((world.state(name), counters(world, name)), ("completed landed".into(), [0, 0]));
    assert_eq!(world.job(name)["messages"][0]["read"], true);
}

#[test]
fn a_pending_job_gets_it_with_its_task_and_a_cancelled_one_says_what_to_do_instead() {
    let world = with_claude();
    world.task("a", "commit; pass", GREEN);
    world.task("b", "error 400 'Unknown parameter'", GREEN);
    tell(&world, "a");
    tell(&world, "b");
    world.sh("sm-queue tell a ' '").fails(2, &["empty"]);
    assert_landed_at_no_cost(&world, "a");
    assert!(world.read("prompt-a-1").contains(HELPER));
    world
        .sh("sm-queue cancel b; sm-queue tell b more")
        .fails(1, &["is cancelled", "sm retry 02-b -m"]);
    assert_eq!(world.job("b")["messages"][0]["read"], false);
}

#[test]
fn an_agent_at_work_is_resumed_with_it_even_if_its_supervisor_had_died() {
    for is_orphaned in [false, true] {
        let world = with_claude();
        let script = "[ $N != 1 ] || { commit first; echo x >loose; reply; meet; }; commit; pass";
        world.task("a", script, "--gate 'test -f first -a -f loose'");
        world.sh("sm-tick").ok();
        meet(&world, "a");
        if is_orphaned {
            kill_supervisor(&world, "a");
        }
        tell(&world, "a");
        assert_landed_at_no_cost(&world, "a");
        let prompt = world.read("prompt-a-2");
        assert!(prompt.starts_with("Carry on") && prompt.contains(HELPER), "{prompt}");
    }
}

#[test]
fn a_job_at_its_gate_or_in_line_goes_back_to_its_agent_and_the_others_land() {
    for [told, other] in [["a", "b"], ["b", "a"]] {
        let world = with_claude();
        world.config("project.gate_slots = 2");
        let slow = "--gate 'touch $T/gating; until [ -e $T/open ]; do sleep 0.02; done'";
        world.task("a", "commit a$N; pass", slow);
        world.task("b", "[ $N != 1 ] || meet; commit b$N; pass", "--gate 'touch $T/b-is-green'");
        world.sh("sm-tick").ok();
        wait_until("a is at its gate", || world.root.join("gating").exists());
        release(&world, "b");
        wait_until("b waits behind it", || world.root.join("b-is-green").exists());
        tell(&world, told);
        wait_until("it is back with its agent", || launches(&world).matches(told).count() == 2);
        world.write("open", "");
        assert_landed_at_no_cost(&world, told);
        assert_eq!(world.state(other), "completed landed");
        let mut expected = ["README".to_owned(), "a1".into(), "b1".into(), format!("{told}2")];
        expected.sort();
        assert_eq!(world.out("git ls-files"), expected.join("\n"));
        assert_eq!(world.out("git rev-list --count main"), "4");
    }
}

#[test]
fn a_message_that_comes_as_the_gate_ends_is_still_read_before_the_work_lands_or_rests() {
    for config in ["project.land = 'auto'", "project.isolation = 'none'", "project.land = 'review'"]
    {
        let world = World::new();
        world.config(config);
        let gate = "--gate '[ -e $T/said ] || { touch $T/said; SM_RUN_ID= sm-queue tell a late; }'";
        world.task("a", "touch work; ! grep -q late $T/prompt-$SM_JOB || touch heard", gate);
        world.drain();
        world.sh("sm-queue accept a || :; sm-tick --drain").ok();
        assert_eq!(world.out("git ls-files"), "README\nheard\nwork", "{config}");
        assert_eq!(counters(&world, "a"), [0, 0]);
    }
}

#[test]
fn work_is_not_accepted_over_a_message_that_no_agent_has_read() {
    let world = World::new();
    world.task("a", "echo x >>work", "");
    world.drain();
    world.sh("sm-queue pause; sm-queue accept a; sm-queue tell a more").ok();
    world.sh("sm-queue accept a --force").fails(1, &["no agent has read"]);
    world.sh("sm-queue resume; sm-tick --drain").ok();
    assert_eq!((world.state("a"), launches(&world)), ("needs_review no_gate".into(), "a a".into()));
}
