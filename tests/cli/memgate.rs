//! `sm-memgate` as a filter. Its arithmetic is tested in the library.

use serde_json::json;

use crate::queue::add;
use crate::world::{World, wait_until};

const THREE: &str = r#"{"slug":"01-a","status":"pending"}
{"slug":"02-b","status":"pending"}
{"slug":"03-c","status":"pending"}"#;
const GATE: &str = "sm-memgate --reserve-mb 1000 --job-mb 1000 --available-mb 3500";

#[test]
fn the_leading_rows_that_fit_pass_and_explain_shows_the_rest() {
    let world = World::plain();
    let ran = world.pipe(THREE, &format!("env -u SM_HOME {GATE}")).ok();
    assert_eq!(ran.slugs(), ["01-a", "02-b"]);
    assert_eq!(world.out("ls -A ~"), ".gitconfig");
    let rows = world.pipe(THREE, &format!("{GATE} --explain")).ok().rows();
    assert_eq!((&rows[1]["hold"], &rows[2]["hold"]["reason"]), (&json!(null), &json!("memory")));
}

#[test]
fn a_held_row_is_dropped_and_takes_no_room() {
    let rows = format!(r#"{{"slug":"00-x","status":"pending","hold":true}}{THREE}"#);
    assert_eq!(World::plain().pipe(rows, GATE).ok().slugs(), ["01-a", "02-b"]);
}

#[test]
fn running_jobs_are_those_on_stdin_or_else_the_stores() {
    let world = World::plain();
    add(&world, "x", json!({"status": "running"}));
    add(&world, "y", json!({"status": "investigating"}));
    assert_eq!(world.pipe(THREE, GATE).ok().stdout, "");
    let with_one = format!(r#"{{"slug":"09-z","status":"running"}}{THREE}"#);
    assert_eq!(world.pipe(with_one, GATE).ok().slugs(), ["01-a"]);
    assert_eq!(world.pipe(THREE, &format!("{GATE} --running 0")).ok().rows().len(), 2);
    assert_eq!(world.pipe(THREE, &format!("{GATE} --consumed-mb 1500")).ok().rows().len(), 2);
}

#[test]
fn what_a_running_jobs_whole_tree_holds_is_credited() {
    let world = World::plain();
    // The grandchild holds 40 MB. The pid in the row is its small parent's.
    world.write(
        "hog",
        "x=$(head -c 40000000 /dev/zero | tr '\\0' x); touch $T/grown; sleep 600; echo $x",
    );
    let pid = world.out("(bash $T/hog; :) >/dev/null 2>&1 & echo $!");
    wait_until("the job has grown", || world.root.join("grown").exists());
    let passed = |pid: &str| {
        let rows = format!(r#"{{"slug":"x","status":"running","runtime":{{"pid":{pid}}}}}{THREE}"#);
        world.pipe(rows, "sm-memgate --job-mb 30 --available-mb 35").ok().rows().len()
    };
    assert_eq!((passed(&pid), passed("null")), (1, 0));
}

#[test]
fn a_nearly_full_disk_holds_every_job() {
    let world = World::plain();
    world.config("machine.min_disk_mb = 1_000_000_000_000");
    let rows = world.pipe(THREE, "sm-memgate --explain").ok().rows();
    assert!(rows.len() == 3 && rows.iter().all(|row| row["hold"]["reason"] == "disk"), "{rows:?}");
}
