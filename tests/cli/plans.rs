//! Large plans, which share the store with others while they are made.

mod across_projects;
mod planner;

use std::collections::{HashMap, HashSet};
use std::fs::File;

use serde_json::{Value, json};

use crate::world::{World, wait_until};

/// Writes `$T/plan`: tasks `t1` to `tN`, with the keys `k1` to `kN`.
fn with_plan(tasks: usize) -> World {
    let world = World::plain();
    let spec = |n| json!({"title": format!("t{n}"), "key": format!("k{n}"), "gate": "true"});
    world.write("plan", (1..=tasks).map(|n| format!("{}\n", spec(n))).collect::<String>());
    world
}

fn hold_the_store(world: &World) -> File {
    let lock = File::open(world.write("store/locks/store", "")).unwrap();
    lock.lock().unwrap();
    lock
}

fn is_someone_next(world: &World) -> bool {
    File::open(world.store.join("locks/store.next")).is_ok_and(|it| it.try_lock_shared().is_err())
}

fn rows(world: &World, file: &str) -> Vec<Value> {
    world.sh(&format!("cat $T/{file}")).ok().rows()
}

/// Asserts that the queue holds `t1` to `tN` once each, chained, with rows and PRDs that agree.
#[track_caller]
fn assert_one_chain(world: &World, tasks: usize) {
    let jobs = world.sh("sm-queue list").ok().rows();
    let slug = |job: &Value| job["slug"].as_str().unwrap().to_owned();
    let numbers: HashSet<String> =
        jobs.iter().map(|job| slug(job).split('-').next().unwrap().to_owned()).collect();
    assert_eq!(numbers.len(), jobs.len());
    let keyed: Vec<&Value> = jobs.iter().filter(|job| job["key"].is_string()).collect();
    let keys: Vec<Value> = keyed.iter().map(|job| job["key"].clone()).collect();
    assert_eq!(keys, Vec::from_iter((1..=tasks).map(|n| json!(format!("k{n}")))));

    let events = rows(world, "store/events.jsonl");
    let created: HashMap<String, usize> =
        events.iter().enumerate().rev().map(|(place, event)| (slug(event), place)).collect();
    for pair in keyed.windows(2) {
        assert_eq!(pair[1]["dependsOn"], json!([slug(pair[0])]));
        assert!(world.read(pair[1]["prd"].as_str().unwrap()).contains(&slug(pair[0])));
        assert!(created[&slug(pair[0])] < created[&slug(pair[1])]);
    }
}

#[test]
fn a_plan_is_checked_whole_while_another_holds_the_store() {
    let world = with_plan(100);
    let _held = hold_the_store(&world);
    let last = r#"{"title":"last","dependsOn":["nothing"]}"#;
    world
        .sh(&format!("(cat $T/plan; echo '{last}') | sm-prd-create --chain"))
        .fails(1, &["`nothing` matches no job"]);
    assert_eq!(world.out("sm-queue list"), "");
}

#[test]
fn a_writer_that_waits_gets_its_turn_within_a_batch_or_two() {
    let world = with_plan(200);
    let held = hold_the_store(&world);
    let mut plan = world.command("sm-prd-create --chain <$T/plan >$T/out").spawn().unwrap();
    wait_until("the plan waits for the store", || is_someone_next(&world));
    let mut one = world.command("exec sm-prd-create one --gate true >/dev/null").spawn().unwrap();
    let pid = one.id().to_string();
    wait_until("the other writer waits too", || {
        let is_its_wait = |line: &str| line.contains("->") && line.split(' ').any(|it| it == pid);
        world.read("/proc/locks").lines().any(is_its_wait)
    });
    drop(held);
    assert!(one.wait().unwrap().success() && plan.wait().unwrap().success());

    let slugs = world.sh("sm-queue list").ok().slugs();
    let place = slugs.iter().position(|slug| slug.ends_with("-one")).unwrap();
    assert!(place < 100, "{place}");
    assert_eq!(slugs.last().unwrap(), "201-t200");
    assert_one_chain(&world, 200);
    assert_eq!(rows(&world, "out")[199]["slug"], "201-t200");
}

#[test]
fn the_same_plan_from_several_writers_makes_each_job_once() {
    let world = with_plan(80);
    let writers = "for n in 1 2 3; do sm-prd-create --chain <$T/plan >$T/out$n & done
        for n in 1 2 3 4; do sm-prd-create other$n --gate true; done; wait";
    world.sh(writers).ok();
    assert_one_chain(&world, 80);
    let printed = ["out1", "out2", "out3"].map(|file| rows(&world, file));
    for step in 0..80 {
        let rows = printed.each_ref().map(|rows| &rows[step]);
        assert!(rows.iter().all(|row| row["slug"] == rows[0]["slug"]), "{rows:?}");
        assert_eq!(rows.iter().filter(|row| row["created"] == true).count(), 1, "{rows:?}");
    }
}

#[test]
fn a_plan_that_was_killed_half_way_is_finished_by_running_it_again() {
    let world = with_plan(40);
    let crash = "SM_CRASH_IN=sm-prd-create SM_CRASH_TRACE=$T/trace SM_CRASH_AT=prds/20-t20.md";
    assert_ne!(world.sh(&format!("{crash} sm-prd-create --chain <$T/plan")).code, 0);
    assert_one_chain(&world, 19);
    world.sh("sm-prd-create --chain <$T/plan").ok();
    assert_one_chain(&world, 40);
}
