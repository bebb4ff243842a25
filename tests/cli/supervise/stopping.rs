//! `cancel`, `pause` and `resume`, against jobs that are running.

use super::*;

/// A gate that does as `meet` does.
const SLOW_GATE: &str =
    r#"--gate 'echo $$ >"$T/at-gate"; until [ -e "$T/go-gate" ]; do sleep 0.02; done'"#;

#[test]
fn a_cancelled_job_never_lands_or_comes_back_and_ends_with_or_without_its_supervisor() {
    for (place, supervised) in [("a", true), ("a", false), ("gate", true), ("gate", false)] {
        let world = with_claude();
        world.task("a", "setsid sleep 300 & commit; pass; meet", SLOW_GATE);
        world.task("b", "commit; pass", "--gate true --after a");
        if place == "gate" {
            release(&world, "a");
        }
        world.sh("sm-tick").ok();
        let pid = meet(&world, place);
        if !supervised {
            kill_supervisor(&world, "a");
        }
        assert_eq!(world.sh("sm-queue cancel a").ok().rows()[0]["status"], "cancelled");
        assert!(!is_alive(&pid), "{place} {supervised}");
        assert_no_process_is_left(&world);

        release(&world, "gate");
        world.sh("sm-queue resume").ok();
        world.drain();
        assert_eq!(
            (world.state("a"), counters(&world, "a")),
            ("cancelled cancelled".into(), [0, 0])
        );
        assert_eq!((landed(&world), launches(&world)), ("init".into(), "a".into()));
        assert_eq!(world.out("git show sm-job/01-a:a"), "a");
    }
}

#[test]
fn a_tick_ends_the_agent_of_a_cancel_that_was_killed_before_it_could() {
    let world = with_claude();
    world.task("a", "meet", GREEN);
    world.sh("sm-tick").ok();
    let agent = meet(&world, "a");
    kill_supervisor(&world, "a");
    world.sh("SM_CRASH_IN=sm-queue SM_CRASH_TRACE=$T/trace SM_CRASH_AT=wrote sm-queue cancel a");
    assert!(is_alive(&agent));
    world.drain();
    assert!(!is_alive(&agent));
    assert_eq!(world.state("a"), "cancelled cancelled");
}

/// Git's wrapper cancels the job just before the supervisor's `at`th git, so each moment is tried.
#[test]
fn a_cancel_that_races_a_landing_has_one_winner_and_says_which() {
    let git = r#"#!/bin/bash
        if [ -e "$T/gated" ] && [ -n "${SM_RUN_ID-}" ] && echo >>"$T/gits" && [ "$(wc -l <"$T/gits")" = "$AT" ]; then
            touch "$T/now"
            until [ -e "$T/answered" ] || grep -q '"cancelled"' "$SM_HOME"/projects/*/jobs/*; do sleep 0.02; done
        fi
        PATH=${PATH#*"$T/bin:"} exec git "$@""#;
    let mut winners = String::new();
    for at in 1.. {
        let world = with_claude();
        world.task("a", "commit; pass", r#"--gate 'touch "$T/gated"'"#);
        world.program("git", git);
        let mut run = world.command("sm-queue list | sm-run --wait >/dev/null");
        let mut run = run.env("AT", at.to_string()).spawn().unwrap();
        let is_due = || world.root.join("now").exists();
        wait_until("the moment comes", || is_due() || run.try_wait().unwrap().is_some());
        let cancel = world.sh("sm-queue cancel a");
        world.write("answered", "");
        run.wait().unwrap();
        world.drain();
        let outcome = (world.state("a"), landed(&world));
        if cancel.code == 0 {
            assert_eq!(outcome, ("cancelled cancelled".into(), "init".into()), "git {at}");
            winners.push('c');
        } else {
            cancel.fails(1, &["too late"]);
            assert_eq!(outcome, ("completed landed".into(), "init a".into()), "git {at}");
            winners.push('l');
        }
        if !is_due() {
            break;
        }
    }
    assert!(winners.contains("cll") && !winners.contains("lc"), "{winners}");
}

#[test]
fn a_pause_lets_running_jobs_land_and_starts_no_other_until_resume() {
    let world = with_claude();
    world.task("a", "meet; commit; pass", GREEN);
    world.task("b", "commit; pass", "--gate true --after a");
    world.sh("sm-tick").ok();
    meet(&world, "a");
    world.sh("sm-queue pause").ok();
    release(&world, "a");
    world.sh("sm-tick --drain --wait").ok();
    assert_eq!((landed(&world), launches(&world)), ("init a".into(), "a".into()));
    world.sh("sm-queue resume; sm-tick --drain").ok();
    assert_eq!(landed(&world), "init a b");
}

#[test]
fn pause_now_stops_an_agent_at_no_cost_and_resume_goes_on_in_its_session() {
    for supervised in [true, false] {
        let world = with_claude();
        world.task("a", "reply; echo $N >>draft; meet; commit; pass", GREEN);
        world.sh("sm-tick").ok();
        let agent = meet(&world, "a");
        if !supervised {
            kill_supervisor(&world, "a");
        }
        world.sh("sm-queue pause --now").ok();
        assert!(!is_alive(&agent));
        assert_eq!(world.state("a"), "pending paused");

        release(&world, "a");
        world.sh("sm-queue resume; sm-tick --drain").ok();
        assert_eq!((world.out("cat draft"), counters(&world, "a")), ("1\n2".into(), [0, 0]));
        assert!(world.read("flags-a-2").contains("--resume"));
    }
}

#[test]
fn pause_now_stops_a_gate_and_resume_lands_with_no_new_agent_run() {
    let world = with_claude();
    world.task("a", "commit; pass", SLOW_GATE);
    world.sh("sm-tick").ok();
    let gate = meet(&world, "gate");
    world.sh("sm-queue pause --now").ok();
    assert!(!is_alive(&gate));
    release(&world, "gate");
    world.drain();
    assert_eq!(landed(&world), "init");
    world.sh("sm-queue resume; sm-tick --drain").ok();
    assert_eq!(landed(&world), "init a");
    assert_eq!((launches(&world), counters(&world, "a")), ("a".into(), [0, 0]));
}
