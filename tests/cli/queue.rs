//! Looking at the queue: `sm-queue list`, `show`, `history`, `events` and `wait`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::world::{World, wait_until};

/// Long enough ago for `sm-retention` to archive a job that finished then.
pub const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Creates a job, lays `keys` over its stored row, and returns its file.
pub fn add(world: &World, name: &str, keys: Value) -> PathBuf {
    let cwd = keys["cwd"].as_str().unwrap_or(".");
    let row = world.sh(&format!("cd '{cwd}'; sm-prd-create {name}")).ok().rows().remove(0);
    let project =
        PathBuf::from(row["prd"].as_str().unwrap()).ancestors().nth(2).unwrap().to_owned();
    let file = project.join(format!("jobs/{}.json", row["slug"].as_str().unwrap()));
    change(&file, keys);
    file
}

pub fn change(file: &Path, keys: Value) {
    let mut row: serde_json::Map<String, Value> =
        serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let Value::Object(keys) = keys else { panic!("{keys}") };
    row.extend(keys);
    let new = file.with_file_name(".new");
    fs::write(&new, Value::Object(row).to_string()).and_then(|()| fs::rename(new, file)).unwrap();
}

pub fn finished(status: &str) -> Value {
    json!({"status": status, "finishedAt": LONG_AGO})
}

/// Adds a job's row to its project's history, and leaves its file alone.
fn copy_to_history(world: &World, file: &Path) {
    world
        .sh(&format!("f='{}'; jq -c . \"$f\" >>\"${{f%/jobs/*}}/history.jsonl\"", file.display()))
        .ok();
}

fn archive(world: &World, name: &str, keys: Value) {
    let file = add(world, name, keys);
    copy_to_history(world, &file);
    fs::remove_file(file).unwrap();
}

#[test]
fn with_no_store_there_is_nothing_to_see_and_none_is_made() {
    let world = World::plain();
    let script =
        "unset SM_HOME; for command in list history events wait; do sm-queue $command; done";
    assert_eq!(world.out(&format!("{script}; ls -A ~")), ".gitconfig");
}

#[test]
fn list_filters_by_status_and_by_project() {
    let world = World::new();
    let other = world.write("other/file", "").parent().unwrap().to_owned();
    add(&world, "a", json!({}));
    add(&world, "b", json!({"status": "needs_review"}));
    add(&world, "c", json!({"cwd": other, "status": "failed"}));
    assert_eq!(world.sh("sm-queue list").ok().slugs(), ["01-c", "01-a", "02-b"]);
    assert_eq!(
        world.sh("sm-queue list --status failed,needs_review").ok().slugs(),
        ["01-c", "02-b"]
    );
    assert_eq!(world.sh("mkdir sub; sm-queue list --cwd sub").ok().slugs(), ["01-a", "02-b"]);
    assert_eq!(world.sh("rm -r ../other; sm-queue list --cwd $T/other").ok().slugs(), ["01-c"]);
    world.sh("sm-queue list --status done").fails(2, &["completed"]);
}

#[test]
fn list_and_show_give_a_back_off_as_a_hold_until_it_ends() {
    let world = World::plain();
    add(&world, "a", json!({"notBefore": "2999-01-01T00:00:00Z", "reason": "transient"}));
    let hold = |command: &str| world.sh(command).ok().rows()[0]["hold"].clone();
    assert_eq!(hold("sm-queue list")["until"], "2999-01-01T00:00:00Z");
    assert_eq!(hold("sm-queue show a"), hold("sm-queue list"));
    assert_eq!(hold("sm-queue list --now 2999-01-02T00:00:00Z"), json!(null));
    assert_eq!(world.out("sm-queue list | sm-pick"), "");
}

#[test]
fn list_adds_the_history_rows_that_live_jobs_depend_on() {
    let world = World::plain();
    archive(&world, "a", finished("completed"));
    archive(&world, "unrelated", finished("completed"));
    add(&world, "b", json!({"dependsOn": ["a"]}));
    let rows = world.sh("sm-queue list").ok().rows();
    assert_eq!(
        (rows.len(), &rows[1]["slug"], &rows[1]["archived"]),
        (2, &json!("01-a"), &json!(true))
    );
    assert_eq!(world.sh("sm-queue list | sm-pick").ok().slugs(), ["03-b"]);
    assert_eq!(world.sh("sm-queue list --status pending").ok().slugs(), ["03-b"]);
}

#[test]
fn a_job_file_is_listed_and_holds_its_slot_however_long_it_is_or_was_saved() {
    let saved: [fn(String) -> Vec<u8>; 4] = [
        |row| (row + "\n").into(),
        |row| (" ".repeat(5000) + &row + "\n").into(),
        |row| format!("\u{feff}{row}\r\n").into(),
        |row| format!("\u{feff}{row}\n").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in saved {
        let world = World::plain();
        let file = add(&world, "a", json!({"status": "running", "hold": "stale"}));
        add(&world, "b", json!({}));
        fs::write(&file, save(fs::read_to_string(&file).unwrap())).unwrap();
        assert_eq!(
            world.out("sm-queue list | jq -c '[.status, .hold]' | head -1"),
            r#"["running",null]"#
        );
        let ran = world.sh("sm-queue show b | sm-run").ok();
        assert!(ran.stderr.contains("02-b was not started"), "{}", ran.stderr);
    }
}

#[test]
fn a_torn_job_file_is_an_error_is_left_alone_and_holds_only_its_dependents() {
    let world = World::plain();
    let torn = add(&world, "a", finished("completed"));
    copy_to_history(&world, &torn);
    add(&world, "a", finished("completed"));
    add(&world, "by-slug", json!({"dependsOn": ["01-a"]}));
    add(&world, "by-name", json!({"dependsOn": ["a"]}));
    add(&world, "free", json!({}));
    fs::write(&torn, "{\"slug\":\"01-a\",\"sta").unwrap();
    let listed = world.sh("sm-queue list").fails(1, &["01-a.json is damaged", "hint:"]);
    assert_eq!(listed.slugs(), ["02-a", "03-by-slug", "04-by-name", "05-free"]);
    assert!(listed.rows()[2]["hold"]["detail"].as_str().unwrap().contains("01-a.json is damaged"));
    assert_eq!(world.pipe(listed.stdout, "sm-pick").ok().slugs(), ["05-free"]);
    world.sh("sm-queue show 1").fails(1, &["01-a.json is damaged"]);
    assert_eq!(fs::read_to_string(&torn).unwrap(), "{\"slug\":\"01-a\",\"sta");
}

#[test]
fn a_damaged_history_row_holds_only_its_dependents() {
    let world = World::plain();
    archive(&world, "a", finished("completed"));
    archive(&world, "b", finished("completed"));
    add(&world, "after-a", json!({"dependsOn": ["a"]}));
    add(&world, "after-b", json!({"dependsOn": ["b"]}));
    world
        .sh(r#"echo '{"slug":"01-a","status":"faild"}' | tee -a $SM_HOME/projects/*/history.jsonl"#)
        .ok();
    assert_eq!(world.sh("sm-queue list | sm-pick").slugs(), ["04-after-b"]);
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let world = World::plain();
    world.write("store/format", "6\n");
    for command in ["sm-queue list", "sm-tick", "sm-retention --apply", "sm-queue import -"] {
        world.sh(command).fails(1, &["format 6", "upgrade"]);
    }
    assert_eq!(world.out("ls $SM_HOME"), "config.toml\nformat");
}

#[test]
fn a_job_is_named_by_slug_name_number_or_row_live_or_archived() {
    let world = World::plain();
    archive(&world, "old", finished("completed"));
    add(&world, "new", json!({}));
    for (names, slug) in [("01-old old 1 01", "01-old"), ("02-new new 2", "02-new")] {
        for name in names.split(' ') {
            assert_eq!(world.job(name)["slug"], slug);
        }
        assert_eq!(world.sh(&format!("sm-queue show {names}")).ok().slugs(), [slug]);
    }
    assert_eq!(world.job("old")["archived"], true);
    let rows = world.sh("sm-queue list | jq '.title = \"edited\"' | sm-queue show -").ok().rows();
    assert_eq!(rows[0]["title"], "new");
    let minimal = r#"{"slug":"01-old","status":"pending"}"#;
    assert_eq!(world.pipe(minimal, "sm-queue show -").ok().rows()[0]["status"], "completed");
}

#[test]
fn an_unknown_or_ambiguous_name_is_reported_and_the_rest_are_shown() {
    let world = World::plain();
    for name in ["export", "twin", "twin"] {
        add(&world, name, json!({}));
    }
    let ran = world.sh("sm-queue show exprot twin 1");
    let words = ["no job exprot", "did you mean export?", "02-twin --cwd", "03-twin --cwd"];
    assert_eq!(ran.fails(1, &words).slugs(), ["01-export"]);
}

#[test]
fn a_name_in_two_projects_means_the_current_directorys() {
    let world = World::new();
    let other = world.write("other/file", "").parent().unwrap().to_owned();
    archive(&world, "here", finished("completed"));
    add(&world, "there", json!({"cwd": other}));
    assert_eq!(world.sh("mkdir sub; cd sub; sm-queue show 1").ok().slugs(), ["01-here"]);
    assert_eq!(world.sh("sm-queue show 1 --cwd ../other").ok().slugs(), ["01-there"]);
    assert_eq!(world.sh("sm-queue show there").ok().slugs(), ["01-there"]);
    world.sh("sm-queue show there --cwd .").fails(1, &["no job there"]);
    world.sh("cd /; sm-queue show 1").fails(1, &["01-here --cwd", "01-there --cwd"]);
}

#[test]
fn history_merges_live_and_archived_jobs_newest_first() {
    let world = World::plain();
    let on = |day: u8, status| json!({"status": status, "finishedAt": format!("2026-01-0{day}T00:00:00Z")});
    archive(&world, "a", on(2, "completed"));
    add(&world, "b", on(1, "failed"));
    copy_to_history(&world, &add(&world, "c", on(3, "completed")));
    add(&world, "d", json!({}));
    assert_eq!(world.sh("sm-queue history").ok().slugs(), ["03-c", "01-a", "02-b"]);
    assert_eq!(world.sh("sm-queue history --limit 2").ok().slugs(), ["03-c", "01-a"]);
    assert_eq!(world.out("sm-queue history --limit 0"), "");
}

#[test]
fn follow_survives_a_torn_line_and_a_rotation_and_ends_with_its_reader() {
    let world = World::plain();
    add(&world, "a", json!({}));
    let mut follower =
        world.command("sm-queue events --follow | head -3 >$T/seen").spawn().unwrap();
    world.sh("printf '{\"at\":' >>$SM_HOME/events.jsonl; sm-prd-create b").ok();
    world.sh("mv $SM_HOME/events.jsonl{,.1}; sm-prd-create c").ok();
    wait_until("the follower ends", || follower.try_wait().unwrap().is_some());
    assert!(follower.wait().unwrap().success());
    assert_eq!(world.sh("cat $T/seen").slugs(), ["01-a", "02-b", "03-c"]);
    assert_eq!(world.out("sm-queue events"), world.read("seen").trim());
}

#[test]
fn wait_succeeds_only_if_the_named_jobs_completed() {
    let world = World::plain();
    let file = add(&world, "a", json!({}));
    add(&world, "b", json!({"status": "needs_review"}));
    world.sh("sm-queue wait a --timeout 10ms").fails(1, &["01-a is still pending"]);
    world.sh("sm-queue wait --timeout 0").fails(1, &["01-a is still pending"]);
    let waiter = world.command("sm-queue wait a").stdout(Stdio::piped()).spawn().unwrap();
    change(&file, finished("completed"));
    let waited = waiter.wait_with_output().unwrap();
    assert!(
        waited.status.success() && String::from_utf8_lossy(&waited.stdout).contains("completed")
    );
    assert_eq!(world.sh("sm-queue wait a b").fails(1, &["02-b is needs_review"]).rows().len(), 2);
    world.sh("sm-queue wait a nothing").fails(1, &["no job nothing"]);
    world.sh("sm-queue wait").ok();
}
