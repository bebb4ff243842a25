//! The refs under `refs/sm/`, and `~damaged` worktrees.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::queue::{LONG_AGO, add, change};
use crate::world::World;

const LATER: &str = "--now 2999-01-01T12:00:00Z";

fn ended(status: &str, reason: &str) -> Value {
    json!({"status": status, "reason": reason, "finishedAt": LONG_AGO})
}

/// Adds a job that has two saves and a damaged worktree, all made just now.
fn add_saved(world: &World, name: &str, keys: Value) -> PathBuf {
    let file = add(world, name, keys);
    let slug = file.file_stem().unwrap().display();
    let script = format!(
        "git update-ref refs/sm/{slug}/last HEAD; git update-ref refs/sm/{slug}/0123 HEAD
        tree=$SM_HOME/worktrees/$(ls $SM_HOME/projects)/{slug}~damaged-r1
        mkdir -p $tree/cache; echo work >$tree/cache/file; chmod a-w $tree/cache"
    );
    world.sh(&script).ok();
    file
}

fn with_saves(world: &World) -> String {
    world.out("git for-each-ref --format='%(refname)' refs/sm | cut -d/ -f3 | uniq | xargs")
}

fn with_damaged_worktrees(world: &World) -> String {
    world.out("ls $SM_HOME/worktrees/* | cut -d~ -f1 | xargs")
}

#[track_caller]
fn assert_kept(world: &World, slugs: &str) {
    assert_eq!(with_saves(world), slugs);
    assert_eq!(with_damaged_worktrees(world), slugs);
}

#[test]
fn only_what_landed_goes_unasked_and_an_unfinished_jobs_never() {
    let world = World::new();
    add_saved(&world, "landed", ended("completed", "landed"));
    add_saved(&world, "merged", ended("completed", "merged"));
    let fixed = add_saved(&world, "fixed", ended("completed", "fixed"));
    change(&fixed, json!({"landedCommit": "0123"}));
    add_saved(&world, "done", ended("completed", "marked_done"));
    add_saved(&world, "satisfied", ended("completed", "already_satisfied"));
    add_saved(&world, "failed", ended("failed", "agent_fail"));
    add_saved(&world, "reverted", ended("cancelled", "reverted"));
    add_saved(&world, "parked", ended("needs_review", "gate_red"));
    world.sh("git pack-refs --all; git branch sm-job/06-failed").ok();

    let before = with_saves(&world);
    let planned = world.sh(&format!("sm-retention {LATER}")).ok();
    assert_kept(&world, &before);
    let first = planned.rows().into_iter().find(|row| row["action"] == "remove_saves").unwrap();
    assert_eq!(first["refs"]["refs/sm/01-landed/last"], world.out("git rev-parse HEAD"));
    assert_eq!(world.sh(&format!("sm-retention --apply {LATER}")).ok().stdout, planned.stdout);
    assert_kept(&world, "04-done 05-satisfied 06-failed 07-reverted 08-parked");

    // By now they are in history.
    assert_eq!(world.sh("sm-queue list").ok().slugs(), ["08-parked"]);
    world.sh(&format!("sm-retention --apply --unlanded {LATER}")).ok();
    assert_kept(&world, "08-parked");
    world.sh("git rev-parse --verify sm-job/06-failed").ok();
}

#[test]
fn both_the_job_and_the_copy_must_be_old() {
    let world = World::new();
    add_saved(&world, "old", ended("completed", "landed"));
    let late = add_saved(&world, "late", ended("completed", "landed"));
    change(&late, json!({"finishedAt": "2998-12-31T12:00:00Z"}));
    world.sh("sm-retention --apply --unlanded").ok();
    assert_kept(&world, "01-old 02-late");
    world.sh(&format!("sm-retention --apply {LATER}")).ok();
    assert_kept(&world, "02-late");
}

#[test]
fn a_job_that_is_live_again_or_seeds_another_keeps_its_copies() {
    let world = World::new();
    let again = add_saved(&world, "again", ended("completed", "landed"));
    world.sh(&format!("cd $SM_HOME/projects/*; cat {} >>history.jsonl", again.display())).ok();
    world.sh("echo >>$SM_HOME/projects/$(ls $SM_HOME/projects)/history.jsonl").ok();
    change(&again, json!({"status": "pending", "reason": null}));
    add_saved(&world, "broken", ended("failed", "agent_fail"));
    add_saved(&world, "undone", ended("cancelled", "reverted"));
    let fix = add(&world, "mend", json!({"isFixPlan": true, "fixFor": "02-broken"}));
    let revert = add(&world, "undo", json!({"reverts": "03-undone"}));
    let sweep = format!("sm-retention --apply --unlanded {LATER}");
    world.sh(&sweep).ok();
    assert_kept(&world, "01-again 02-broken 03-undone");
    change(&fix, ended("completed", "landed"));
    change(&revert, ended("completed", "landed"));
    world.sh(&sweep).ok();
    assert_kept(&world, "01-again");
}

#[test]
fn rows_on_stdin_narrow_it_and_the_saves_of_no_job_stay() {
    let world = World::new();
    add_saved(&world, "a", ended("completed", "landed"));
    add_saved(&world, "b", ended("completed", "landed"));
    world.sh(&format!("sm-queue show a | sm-retention --apply {LATER} -")).ok();
    assert_kept(&world, "02-b");
    world.sh("git update-ref refs/sm/02-b-too/last HEAD").ok();
    world.sh(&format!("sm-retention --apply --unlanded {LATER}")).ok();
    assert_eq!(with_saves(&world), "02-b-too");
}

#[test]
fn with_the_repository_gone_a_damaged_worktree_may_be_the_only_copy() {
    let world = World::new();
    add_saved(&world, "a", ended("completed", "landed"));
    world.sh("rm -rf .git").ok();
    assert_eq!(world.sh(&format!("sm-retention --apply {LATER}")).ok().stderr, "");
    assert_eq!(with_damaged_worktrees(&world), "01-a");
    world.sh(&format!("sm-retention --apply --unlanded {LATER}")).ok();
    assert_eq!(with_damaged_worktrees(&world), "");
}
