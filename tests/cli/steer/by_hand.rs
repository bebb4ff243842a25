//! What a person does in a job's worktree is neither lost, nor landed unasked.

use super::{files_on_main, launches};
use crate::world::{World, wait_until};

const BREAK_GIT: &str = "git config status.showUntrackedFiles bogus";
const REPAIR_GIT: &str = "git config --unset status.showUntrackedFiles";

fn in_worktree(w: &World, script: &str) {
    w.sh(&format!("cd $(sm-queue show a | jq -r .worktree); {script}")).ok();
}

#[test]
fn edits_made_after_git_failed_are_gated_and_land() {
    let once = format!("if mkdir $T/once; then {BREAK_GIT}; fi");
    // The agent breaks git, or else the gate does; and the person edits before or after the `take`.
    for (agent, gate) in [(&*once, "true"), ("true", &once)] {
        for steps in ["sm-queue take a; EDIT", "EDIT; sm-queue take a"] {
            let w = World::new();
            let gate = format!("--gate '{gate}; cat a >>$T/gated'");
            w.task("a", &format!("echo agent >a; git add a; git commit -qm a; {agent}"), &gate);
            w.drain();
            assert_eq!(w.state("a"), "pending git_failed");

            in_worktree(&w, REPAIR_GIT);
            in_worktree(&w, &steps.replace("EDIT", "echo mine | tee a >new"));
            w.sh("sm-queue accept a; sm-queue wait a").ok();
            assert_eq!((w.out("cat a new"), launches(&w)), ("mine\nmine".into(), 1), "{steps}");
            assert!(w.read("gated").ends_with("mine\n") && w.job("a")["verified"] == true);
        }
    }
}

#[test]
fn half_an_edit_after_a_stop_during_the_gate_goes_to_the_agent_first() {
    for stop in ["take", "cancel"] {
        let w = World::new();
        let gate = "--gate 'test -e $T/gating || { touch $T/gating; sleep 600; }'";
        w.task("a", "echo agent >>a; rm -f half", gate);
        w.sh("sm-tick").ok();
        wait_until("the gate runs", || w.root.join("gating").exists());
        w.sh(&format!("sm-queue {stop} a")).ok();
        in_worktree(&w, "touch half; git add half; git commit -qm half");
        w.sh("sm-queue reset a").ok();
        w.drain();
        assert_eq!((files_on_main(&w), launches(&w)), ("README a".into(), 2), "{stop}");
    }
}

#[test]
fn a_commit_made_while_a_job_waits_to_land_is_not_covered_by_its_pass_or_its_accept() {
    for (config, state, runs) in
        [("", "completed landed", 2), ("project.land = 'review'", "needs_review taken", 1)]
    {
        let w = World::new();
        w.config(config);
        w.task("a", "echo agent >>a; rm -f half", "--gate true");
        w.sh("touch a").ok();
        w.drain();
        if !config.is_empty() {
            w.sh("sm-queue accept a").ok();
            w.drain();
        }
        assert_eq!(w.state("a"), "pending landing_blocked");
        in_worktree(&w, "touch half; git add half; git commit -qm half");
        w.sh("rm a; sm-queue resume").ok();
        w.drain();
        assert_eq!((w.state("a"), launches(&w)), (state.into(), runs));
        assert!(!files_on_main(&w).contains("half"));
    }
}
