//! `sm-queue import`: our backups, and claude-code-session-manager's files.

use serde_json::{Value, json};

use crate::queue::{LONG_AGO, add, finished};
use crate::world::World;

const SCHEDULER: &str = "repo/session-manager-operations/scheduler";

/// A project as that app leaves it.
fn project() -> World {
    let world = World::new();
    let row = |slug: &str, status: &str, keys: Value| {
        let mut row = json!({"slug": slug, "status": status, "cwd": world.repo, "runId": null,
            "dependsOn": null, "error": null, "landedCommit": null, "finishedAt": null, "epicId": "e1"});
        row.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        row
    };
    let jobs = [
        row("11-next", "pending", json!({"dependsOn": ["shipped"], "parallelGroup": 11})),
        row(
            "12-busy",
            "running",
            json!({"runtime": {"pid": 1}, "gate": "none", "next": "land", "error": {"code": 3}}),
        ),
        row("13-stopped", "failed", json!({"cancelledAt": LONG_AGO})),
        row("14-broke", "failed", json!({"error": "exit 1", "startedAt": LONG_AGO})),
    ];
    let history = [
        row("40-shipped", "failed", json!({"runId": "2020-01-01T00-00-00-000Z"})),
        json!({"kind": "note", "slug": "40-shipped"}),
        row(
            "40-shipped",
            "completed",
            json!({"runId": "2020-01-02T00-00-00-000Z", "landedCommit": "abc"}),
        ),
    ];
    let write = |name: &str, text: &str| drop(world.write(format!("{SCHEDULER}/{name}"), text));
    write("state/queue.json", &format!("{:#}", json!({"jobs": jobs, "paused": null})));
    write("state/history.jsonl", &history.map(|row| format!("{row}\n")).concat());
    let prd = |title| {
        format!(
            "---\r\ntitle: {title}\r\ncwd: {}\r\ngate: [true]\r\n---\r\n# Goal\r\n",
            world.repo.display()
        )
    };
    write("epics/e1/prds/11-next.md", &prd("Next: a step"));
    for slug in ["12-busy", "15-unqueued", "40-shipped"] {
        write(&format!("prds/{slug}.md"), &prd(slug));
    }
    world
}

fn states(world: &World) -> String {
    world.out("sm-queue list | jq -r '\"\\(.slug) \\(.status)\"' | xargs")
}

const IMPORTED: &str = "11-next quarantined 12-busy quarantined 13-stopped cancelled 14-broke failed \
                        15-unqueued quarantined 40-shipped completed";

#[test]
fn a_project_arrives_whole_starts_nothing_and_is_left_as_it_was() {
    let world = project();
    let source = || world.out("find session-manager-operations -type f | sort | xargs cksum");
    let before = source();
    assert_eq!(world.sh("cd /; sm-queue import $T/repo").ok().rows().len(), 7);
    assert_eq!(world.out("sm-tick --drain"), "");
    assert_eq!((states(&world), source()), (IMPORTED.into(), before));
    assert_eq!(world.job("shipped")["landedCommit"], "abc");
    assert_eq!(world.job("broke")["error"], "exit 1");
    assert_eq!(world.job("next")["title"], "Next: a step");
    assert_eq!(world.out("sm-prd-create new | jq -r .slug"), "41-new");
}

#[test]
fn keys_that_we_do_not_share_are_kept_aside_and_steer_nothing() {
    let world = project();
    world.sh("sm-queue import .").ok();
    let busy = world.job("busy");
    assert!(["runtime", "gate", "next"].iter().all(|key| busy[key].is_null()), "{busy}");
    assert_eq!(
        (&busy["imported"]["epicId"], &busy["imported"]["error"]),
        (&json!("e1"), &json!({"code": 3}))
    );
}

#[test]
fn an_adopted_job_runs_with_its_dependency_and_a_second_import_changes_nothing() {
    let world = project();
    world.write("tasks/next", "echo >a");
    world.sh("sm-queue import .").ok();
    // Only the row named the dependency, and it must outlive the next edit of the file.
    world.sh("echo more >>\"$(sm-queue show next | jq -r .prd)\"; sm-queue sync; sm-queue adopt next").ok();
    assert_eq!(world.job("next")["dependsOn"].as_array().unwrap().len(), 1);
    world.drain();
    assert_eq!(world.state("next"), "completed landed");
    assert_eq!(world.out("sm-queue import ."), "");
    world.sh("sm-retention --apply --now 2999-01-01T00:00:00Z").ok();
    assert_eq!(world.out("sm-queue import ."), "");
    assert_eq!(world.state("next"), "completed landed");
}

#[test]
fn the_files_can_be_named_one_by_one() {
    let world = project();
    let files = "state/history.jsonl state/queue.json prds epics/e1/prds/11-next.md";
    world
        .sh(&format!("cd $T/{SCHEDULER}; for file in {files}; do sm-queue import $file; done"))
        .ok();
    assert_eq!(states(&world), IMPORTED);
}

#[test]
fn a_bad_row_or_line_is_reported_and_the_rest_arrive() {
    let world = World::plain();
    let rows = json!([{"slug": "../out", "status": "failed"}, {"slug": "01-a", "status": "pending", "dependsOn": 7},
        {"slug": "02-b", "status": "blocked"}]);
    let ran = world
        .pipe(rows.to_string(), "sm-queue import -")
        .fails(1, &["../out", "dependsOn", "02-b has no PRD"]);
    assert_eq!(ran.slugs(), ["02-b"]);
    world.write(
        "history.jsonl",
        "{\"slug\":\"03-c\",\"sta\n{\"slug\":\"04-d\",\"status\":\"completed\"}",
    );
    assert_eq!(
        world.sh("sm-queue import $T/history.jsonl").fails(1, &["line 1"]).slugs(),
        ["04-d"]
    );
    world
        .sh("echo '{\"jobs\":[' >queue.json; sm-queue import queue.json")
        .fails(2, &["queue.json", "not JSON"]);
    world.sh("mkdir empty; sm-queue import empty").fails(1, &["holds no queue.json"]);
    world.sh("SM_RUN_ID=r SM_JOB=j sm-queue import .").fails(1, &["job"]);
}

#[test]
fn a_kill_at_any_step_is_made_good_by_importing_again() {
    let world = project();
    let state = || {
        world.out("cd $SM_HOME/projects/*; ls prds prds-archived; wc -l history.jsonl")
            + &states(&world)
    };
    world.sh("SM_CRASH_IN=sm-queue SM_CRASH_TRACE=$T/steps sm-queue import .").ok();
    let expected = state();
    for (index, step) in world.read("steps").lines().enumerate() {
        world.sh("rm -rf $T/trace $SM_HOME/{format,projects,events.jsonl}").ok();
        let crash =
            format!("SM_CRASH_IN=sm-queue SM_CRASH_TRACE=$T/trace SM_CRASH_AT={}", index + 1);
        assert_eq!(world.out(&format!("{crash} sm-queue import . || echo $?")), "137", "{step}");
        world.sh("sm-queue sync; sm-queue import .").ok();
        assert_eq!(state(), expected, "{step}");
    }
}

#[test]
fn with_every_job_file_deleted_the_backup_brings_the_queue_back() {
    let world = World::new();
    add(&world, "old", finished("completed"));
    world.sh("sm-retention --apply; rm $SM_HOME/backups/*").ok();
    add(&world, "review", json!({"status": "needs_review", "reason": "gate_red", "attempts": 3}));
    add(&world, "broke", json!({"status": "failed", "costUsd": 1.5}));
    world.task("waits", "echo >a", "--gate true --after old --key k");
    let queue = || {
        let unfinished = "if .slug == \"04-waits\" then del(.status, .reason, .error) else . end";
        world.out(&format!("sm-queue list | jq -cS 'del(.prdStamp, .prd) | {unfinished}'; cat $SM_HOME/projects/*/prds*/*"))
    };
    let before = queue();
    world.sh("sm-retention --apply --now 2000-01-01T00:00:00Z").ok();
    // A tick may come first, and take the PRDs for new ones. Or more than the job files may be gone.
    for loss in [
        "rm $SM_HOME/projects/*/jobs/*",
        "rm $SM_HOME/projects/*/jobs/*; sm-tick",
        "rm -r $SM_HOME/projects",
    ] {
        world.sh(&format!("{loss}; sm-queue import $SM_HOME/backups/*; sm-tick")).ok();
        assert_eq!(queue(), before, "{loss}");
        assert_eq!(world.state("waits"), "quarantined imported");
    }
    assert_eq!(world.out("sm-prd-create again --key k | jq -r .slug"), "04-waits");
    world.sh("sm-queue adopt waits").ok();
    world.drain();
    assert_eq!(world.state("waits"), "completed landed");
}

#[test]
fn a_history_that_was_saved_as_one_array_is_read_whole() {
    let world = World::plain();
    let rows = r#"[{"slug":"01-a","status":"completed"}]"#;
    let ran = world.pipe(rows, "jq . >history.json && sm-queue import history.json").ok();
    assert_eq!(ran.slugs(), ["01-a"]);
}
