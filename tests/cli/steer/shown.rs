//! `accept` takes the work that was shown, or refuses.

use super::files_on_main;
use crate::world::{World, wait_until};

const REWORK: &str = "sm-queue reset a -m xyzzy; sm-tick --drain";

/// Job `a` waits for review with `seen`, and adds `unseen` if it is reworked. `b` is stacked on it.
fn in_review() -> World {
    let w = World::new();
    w.config("project = { land = 'review', gate = 'true' }");
    w.task("a", "if grep -q xyzzy $T/prompt-$SM_JOB; then touch unseen; else touch seen; fi", "");
    w.task("b", "touch top", "--after a");
    w.drain();
    w
}

fn offered(w: &World, slug: &str) -> String {
    w.out(&format!("sm-status | grep -o 'sm accept {slug}[^#]*'"))
}

#[test]
fn a_command_that_was_printed_is_for_that_work_alone() {
    let w = in_review();
    let printed = [offered(&w, "01-a"), offered(&w, "02-b")];
    w.sh(REWORK).ok();
    for command in printed {
        w.sh(&command).fails(1, &["has changed: its latest commit is", "sm diff"]);
    }
    w.sh("sm-queue accept a --commit main").fails(2, &["first 7 digits"]);
    w.sh("sm-queue accept a b --commit 1234567").fails(2, &["for one job"]);
    w.sh(&format!("{}; sm-tick --drain", offered(&w, "02-b"))).ok();
    assert_eq!(files_on_main(&w), "README seen top unseen");
}

#[test]
fn after_a_diff_reworked_work_must_be_shown_again_even_below_the_job() {
    let w = in_review();
    w.sh("sm-status diff b").fails(0, &["also lands what `sm diff 01-a` shows"]);
    w.sh(REWORK).ok();
    w.sh("sm-queue accept a").fails(1, &["01-a has been reworked since you saw it"]);
    w.sh("sm-status diff b; sm-queue accept b")
        .fails(1, &["is built on 01-a, which has been reworked"]);
    w.drain();
    assert_eq!(files_on_main(&w), "README");
    w.sh("sm-status diff a; sm-queue accept b; sm-tick --drain").ok();
    assert_eq!(files_on_main(&w), "README seen top unseen");
}

#[test]
fn what_the_person_adds_after_a_diff_is_no_rework() {
    let w = in_review();
    let by_hand =
        "cd $(sm-queue show a | jq -r .worktree); touch mine; git add .; git commit -qm mine";
    w.sh(&format!("sm-status diff a; ({by_hand}); sm-queue accept a; sm-tick --drain")).ok();
    assert_eq!(files_on_main(&w), "README mine seen");
}

#[test]
fn a_diff_that_was_read_while_the_agent_worked_covers_no_later_work() {
    let w = World::new();
    w.config("project = { land = 'review', gate = 'true' }");
    w.task("a", "touch seen $T/at; until [ -e $T/go ]; do sleep 0.02; done; touch unseen", "");
    w.sh("sm-tick").ok();
    wait_until("a is at work", || w.root.join("at").exists());
    w.sh("sm-status diff a; touch $T/go; sm-tick --drain").ok();
    w.sh("sm-queue accept a").fails(1, &["since you saw it"]);
    w.sh("sm-status diff a; sm-queue accept a; sm-tick --drain").ok();
    assert_eq!(files_on_main(&w), "README seen unseen");
}
