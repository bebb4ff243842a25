//! `sm-pick` as a filter. Its rules are tested as tables in the library.

use serde_json::json;

use crate::world::World;

const THREE: &str = r#"{"slug":"01-a","status":"pending"}
{"slug":"02-b","status":"pending"}
{"slug":"03-c","status":"pending"}"#;

#[test]
fn minimal_rows_need_no_store_and_leave_none() {
    let world = World::plain();
    assert_eq!(world.pipe(THREE, "env -u SM_HOME sm-pick").ok().slugs(), ["01-a", "02-b"]);
    assert_eq!(world.out("ls -A ~"), ".gitconfig");
    assert_eq!(world.out("sm-pick"), "");
}

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let world = World::plain();
    world.config("schedule.slots = 1\nproject.slots = 2");
    let count = |command| world.pipe(THREE, command).ok().rows().len();
    assert_eq!(count("sm-pick"), 1);
    assert_eq!(count("SM_SCHEDULER_MAX_CONCURRENCY=3 sm-pick"), 2);
    assert_eq!(count("SM_SCHEDULER_MAX_CONCURRENCY=3 sm-pick --project-slots 3"), 3);
    assert_eq!(count("SM_SCHEDULER_MAX_CONCURRENCY=3 sm-pick --slots 0"), 0);
    assert_eq!(count("sm-pick --slots 3 --order groups"), 1);
}

#[test]
fn another_schedulers_rows_pass_through_as_they_came() {
    let row = json!({"epicId": {"x": [1, null]}, "slug": "02-b", "status": "pending", "cwd": "/app",
        "dependsOn": ["a"], "runId": null, "parallelGroup": 2.0});
    let queue = json!({"jobs": [{"slug": "01-a", "status": "completed", "cwd": "/app"}, row]});
    assert_eq!(World::plain().pipe(queue.to_string(), "sm-pick").ok().stdout, format!("{row}\n"));
}

#[test]
fn explain_prints_each_hold_and_keeps_a_users_veto() {
    let rows = json!([
        {"slug": "01-a", "status": "failed"},
        {"slug": "02-b", "status": "pending", "dependsOn": ["a"]},
        {"slug": "03-c", "status": "pending", "hold": "not today"},
        {"slug": "04-d", "status": "pending"},
    ]);
    let world = World::plain();
    assert_eq!(world.pipe(rows.to_string(), "sm-pick").ok().slugs(), ["04-d"]);
    let explained = world.pipe(rows.to_string(), "sm-pick --explain").ok().rows();
    let hold = json!({"reason": "dependency", "detail": "it waits for 01-a, which is failed",
        "rootSlug": "01-a", "rootStatus": "failed"});
    let holds: Vec<_> = explained.iter().map(|row| row["hold"].clone()).collect();
    assert_eq!(holds, [json!(null), hold, json!("not today")]);
}

#[test]
fn a_bad_row_is_reported_and_bad_json_picks_nothing() {
    let world = World::plain();
    let bad_row = format!("{{\"slug\":\"00-x\"}}\n{THREE}");
    assert_eq!(world.pipe(bad_row, "sm-pick").fails(1, &["00-x", "status"]).rows().len(), 2);
    let cut_short = format!("{THREE}\n{{\"slug\":");
    assert_eq!(world.pipe(cut_short, "sm-pick").fails(2, &["line 4", "hint:"]).stdout, "");
}
