//! A job that is run again while its reversal is on its way.

use super::files_on_main;
use crate::world::{World, wait_until};

/// Job `a` has landed `code`, and its reversal is at a gate that waits for `$T/go`. Told to, the agent
/// adds `docs` too.
fn reverting(more: &str) -> World {
    let w = World::new();
    w.program(
        "gate",
        "#!/bin/sh\n[ -e code ] || { touch $T/at; until [ -e $T/go ]; do sleep 0.02; done; }",
    );
    w.config("project.gate = 'gate'");
    w.config(more);
    let script =
        "[ -e code ] || touch code; if grep -q xyzzy $T/prompt-$SM_JOB; then touch docs; fi";
    w.task("a", script, "");
    w.write("tasks/follow-up-a", script);
    w.sh("sm-tick --drain; sm-queue revert a").ok();
    wait_until("the reversal is at its gate", || w.root.join("at").exists());
    w
}

#[test]
fn every_new_run_waits_until_the_reversal_has_landed() {
    for (name, again) in [
        ("a", "sm-queue reset a -m xyzzy; sm-queue start a"),
        ("a", "sm-queue archive a --done; sm-queue reset a --force --fresh -m xyzzy"),
        ("follow-up-a", "sm-queue archive a --done; sm-queue reset a -m xyzzy"),
    ] {
        let w = reverting("");
        w.sh(again).fails(0, &["waits until its earlier work is taken back by 02-revert-a"]);
        w.sh(&format!("sm-tick; sm-queue show {name} | sm-run || true")).ok();
        assert!(w.out(&format!("sm-status show {name}")).contains("pending (reverted)"), "{again}");
        w.sh("touch $T/go; sm-tick --drain").ok();
        assert_eq!(w.state(name), "completed landed");
        assert_eq!(files_on_main(&w), "README code docs", "{again}");
    }
}

#[test]
fn a_reversal_that_is_called_off_frees_the_job_and_cannot_come_back_after_it() {
    let w = reverting("");
    w.sh("sm-queue reset a -m xyzzy; sm-queue cancel revert-a; sm-tick --drain").ok();
    assert_eq!(files_on_main(&w), "README code docs");
    for command in ["accept", "reset"] {
        w.sh(&format!("sm-queue {command} revert-a")).fails(1, &["called off", "sm revert 01-a"]);
    }
}

#[test]
fn a_reversal_that_needs_an_agent_does_not_wait_for_the_wave_that_waits_for_it() {
    let w = reverting("schedule.order = 'groups'");
    w.write("tasks/revert-a", "touch note");
    w.sh("sm-queue cancel revert-a; sm-queue reset revert-a -m again; sm-queue reset a -m xyzzy")
        .ok();
    w.sh("touch $T/go; sm-tick --drain").ok();
    assert_eq!(files_on_main(&w), "README code docs note");
}
