//! `sm-retention`: what goes, what never does, and that it can be killed anywhere.

mod saves;

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::queue::{LONG_AGO, add, change, finished};
use crate::world::{World, wait_until};

const LATER: &str = "--now 2999-01-01T12:00:00Z";

/// The slug, or else the file name, of each action of one kind.
fn acted_on(rows: &[Value], action: &str) -> Vec<String> {
    let name = |row: &Value| match (row["path"].as_str(), row["slug"].as_str()) {
        (Some(path), _) => path.rsplit('/').next().unwrap().to_owned(),
        (None, slug) => slug.unwrap().to_owned(),
    };
    rows.iter().filter(|row| row["action"] == action).map(name).collect()
}

fn add_run(world: &World, id: &str, slug: &str, written: &str) {
    world.write(
        format!("store/runs/{id}/job.json"),
        json!({"project": world.repo, "slug": slug}).to_string(),
    );
    world.write(format!("store/runs/{id}/agent-1.log"), "log");
    world.sh(&format!("touch -d '{written}' $SM_HOME/runs/{id}/*")).ok();
}

/// Every file in the store with its checksum, but for locks.
fn contents(world: &World) -> String {
    world.out("cd $SM_HOME; find . -type f ! -path './locks/*' | sort | xargs cksum")
}

#[test]
fn a_dry_run_changes_nothing_and_prints_what_apply_then_does() {
    let world = World::plain();
    world.config("retention.runs_keep = 0");
    add(&world, "a", finished("completed"));
    add_run(&world, "r1", "01-a", LONG_AGO);
    let before = contents(&world);
    let planned = world.sh(&format!("sm-retention {LATER}")).ok();
    assert_eq!(contents(&world), before);
    let kinds: Vec<_> = planned.rows().iter().map(|row| row["action"].clone()).collect();
    assert_eq!(kinds, ["backup", "archive_job", "archive_prd", "remove_run"]);
    assert!(
        planned.rows().iter().all(|row| row["bytes"].as_u64() > Some(0) && row["why"].is_string())
    );
    assert_eq!(world.sh(&format!("sm-retention --apply {LATER}")).ok().stdout, planned.stdout);
    assert_eq!(world.out(&format!("sm-retention --apply {LATER}")), "");
}

#[test]
fn only_old_finished_jobs_go_to_history_and_only_completed_ones_prds_follow() {
    let world = World::plain();
    for status in
        ["completed", "failed", "skipped", "cancelled", "needs_review", "pending", "quarantined"]
    {
        add(&world, status, finished(status));
    }
    add(
        &world,
        "recent",
        json!({"status": "completed", "finishedAt": world.out("date -u +%FT%TZ")}),
    );
    add(
        &world,
        "dying",
        json!({"status": "cancelled", "finishedAt": LONG_AGO, "runtime": {"pid": 1}}),
    );
    let rows = world.sh("SM_PRD_AUTOARCHIVE_DISABLE=1 sm-retention --apply").ok().rows();
    assert_eq!(
        acted_on(&rows, "archive_job"),
        ["01-completed", "02-failed", "03-skipped", "04-cancelled"]
    );
    assert_eq!(acted_on(&rows, "archive_prd"), [""; 0]);
    assert_eq!(
        acted_on(&world.sh("sm-retention --apply").ok().rows(), "archive_prd"),
        ["01-completed.md"]
    );
    assert!(
        world.read(world.job("completed")["prd"].as_str().unwrap()).contains("title: completed")
    );
}

#[test]
fn a_job_stays_while_its_fix_plan_is_live_or_it_holds_a_wave() {
    let world = World::plain();
    world.config("schedule.order = 'groups'");
    add(&world, "fixed", json!({"status": "cancelled", "finishedAt": LONG_AGO}));
    add(&world, "barrier", finished("failed"));
    let fix = add(&world, "plan", json!({"fixFor": "01-fixed", "isFixPlan": true}));
    let waiting = add(&world, "next", json!({}));
    assert_eq!(acted_on(&world.sh("sm-retention").ok().rows(), "archive_job"), [""; 0]);
    change(&fix, finished("cancelled"));
    change(&waiting, finished("cancelled"));
    assert_eq!(acted_on(&world.sh("sm-retention").ok().rows(), "archive_job").len(), 4);
}

#[test]
fn after_everything_is_archived_no_number_returns_no_job_reruns_and_dependencies_hold() {
    let world = World::new();
    world.task("done", "echo >a", "--gate true");
    world.task("broke", "exit 1", "--gate true");
    world.drain();
    world.sh(&format!("sm-retention --apply {LATER}")).ok();
    assert_eq!(world.out("sm-queue list"), "");
    // An editor, or a restored folder, puts the old file back.
    world
        .sh("cd $SM_HOME/projects/*; cp prds-archived/01-done.md prds/; rm -f last-number.json")
        .ok();
    world.task("after-done", "cp a b", "--gate true --after done");
    world.task("after-broke", "echo >c", "--gate true --after broke");
    world.drain();
    assert_eq!(world.out("sort $T/launches"), "01-done\n02-broke\n03-after-done");
    assert_eq!([world.state("3"), world.state("4")], ["completed landed", "pending"]);
}

#[test]
fn runs_go_when_old_and_not_among_the_newest_but_never_an_unfinished_jobs() {
    let world = World::plain();
    world.config("retention.runs_keep = 2");
    add(&world, "done", finished("completed"));
    add(&world, "open", finished("needs_review"));
    for (id, written) in
        [("a1", LONG_AGO), ("a2", "now"), ("a3", LONG_AGO), ("a4", LONG_AGO), ("a5", LONG_AGO)]
    {
        add_run(&world, id, "01-done", written);
        add_run(&world, &id.replace('a', "b"), "02-open", written);
    }
    assert_eq!(acted_on(&world.sh("sm-retention --apply").ok().rows(), "remove_run"), ["a3", "a1"]);
    assert_eq!(world.out("ls -A $SM_HOME/runs | xargs"), "a2 a4 a5 b1 b2 b3 b4 b5");
    let rows = world.sh(&format!("sm-retention {LATER}")).ok().rows();
    assert_eq!(acted_on(&rows, "remove_run"), ["a2"]);
}

#[test]
fn empty_runs_go_at_any_age_unless_in_use() {
    let world = World::plain();
    add(&world, "open", json!({"runId": "claimed"}));
    let starting = world.out("date -u +%Y%m%dT%H%M%S.000Z-00000000");
    world.sh(&format!("mkdir -p $SM_HOME/runs/{{e{{1..50}},claimed,{starting}}}")).ok();
    world.write("store/runs/unlocked/lock", "");
    let lock = File::open(world.write("store/runs/locked/lock", "")).unwrap();
    lock.lock().unwrap();
    world.sh("sm-retention --apply").ok();
    assert_eq!(world.out("ls -A $SM_HOME/runs | xargs"), format!("{starting} claimed locked"));
}

#[test]
fn a_finished_jobs_worktree_goes_only_with_its_work_saved() {
    let world = World::new();
    let work = "echo 1 >committed; git add .; git commit -qm work; exit 1";
    world.task("dropped", work, "--gate true");
    world.task("review", work, "--gate true");
    world.drain();
    let tree = |name| world.job(name)["worktree"].as_str().unwrap().to_owned();
    let (dropped, review) = (tree("dropped"), tree("review"));
    world.sh(&format!("sm-queue cancel dropped; echo precious >'{dropped}/untracked'")).ok();
    let rows = world.sh(&format!("sm-retention --apply {LATER}")).ok().rows();
    assert_eq!(acted_on(&rows, "remove_worktree"), ["01-dropped"]);
    assert!(!fs::exists(dropped).unwrap() && fs::exists(review).unwrap());
    assert_eq!(world.out("git show sm-job/01-dropped:committed"), "1");
    assert!(world.out("git log -p --glob='refs/sm/*'").contains("+precious"));

    world.write("tasks/dropped", "test -e committed; echo >finished");
    world.sh("sm-queue reset dropped").ok();
    world.drain();
    assert_eq!(world.state("dropped"), "completed landed");
}

#[test]
fn a_job_that_had_committed_nothing_resumes_among_its_files_after_retention() {
    let world = World::new();
    world.task("a", "echo precious >draft; exit 1", "--gate true");
    world.drain();
    world.sh(&format!("sm-queue cancel a; sm-retention --apply {LATER}")).ok();
    world.write("tasks/a", "grep -q precious draft");
    world.sh("sm-queue reset a").ok();
    world.drain();
    assert_eq!(
        (world.state("a"), world.out("cat draft")),
        ("completed landed".into(), "precious".into())
    );
}

#[test]
fn one_backup_is_written_a_day_and_five_are_kept() {
    let world = World::plain();
    let job = add(&world, "a", json!({}));
    world.write("store/backups/mine.json", "");
    world.sh("for day in 1 2 3 4 5 6 7; do for hour in 01 23; do sm-retention --apply --now 1970-01-0${day}T$hour:00:00Z; done; done").ok();
    let kept = "mine.json queue-176400.json queue-262800.json queue-349200.json queue-435600.json queue-522000.json";
    assert_eq!(world.out("ls $SM_HOME/backups | xargs"), kept);
    // A queue that was lost must not push out the backups that hold it.
    fs::remove_file(job).unwrap();
    assert_eq!(world.out("sm-retention --apply"), "");
}

#[test]
fn a_large_event_log_is_rotated_and_can_still_be_read() {
    let world = World::plain();
    add(&world, "a", json!({}));
    world.sh("{ head -c 11000000 /dev/zero | tr '\\0' ' '; echo; } >>$SM_HOME/events.jsonl").ok();
    assert_eq!(acted_on(&world.sh("sm-retention --apply").ok().rows(), "rotate"), ["events.jsonl"]);
    add(&world, "b", json!({}));
    assert_eq!(world.sh("sm-queue events").ok().slugs(), ["01-a", "02-b"]);
}

#[test]
fn if_the_queue_cannot_be_read_whole_nothing_is_touched() {
    let world = World::plain();
    add(&world, "a", finished("completed"));
    fs::write(add(&world, "b", json!({})), "{").unwrap();
    world.write("store/runs/empty/lock", "");
    let before = contents(&world);
    world.sh("sm-retention --apply").fails(1, &["02-b.json is damaged", "nothing was removed"]);
    assert_eq!(contents(&world), before);
}

#[test]
fn no_link_is_followed() {
    let world = World::plain();
    world.config("retention.runs_keep = 0");
    add(&world, "a", finished("completed"));
    add_run(&world, "r1", "01-a", LONG_AGO);
    world.write("outside/queue-1.json", "mine");
    let links = "cd $SM_HOME; project=$(ls projects); mkdir -p worktrees/$project
        mv projects/$project/prds $T/outside/; ln -s $T/outside/prds projects/$project/prds
        for link in runs/linked runs/r1/inner backups worktrees/$project/01-a; do ln -s $T/outside $link; done";
    world.sh(links).ok();
    let rows = world.sh(&format!("sm-retention --apply {LATER}")).ok().rows();
    assert_eq!(acted_on(&rows, "remove_run"), ["r1"]);
    assert_eq!(
        world.out("cd $T/outside; find . -type f | sort | xargs"),
        "./prds/01-a.md ./queue-1.json"
    );
}

#[test]
fn rows_on_stdin_confine_it_to_those_jobs() {
    let world = World::plain();
    add(&world, "a", finished("failed"));
    add(&world, "b", finished("failed"));
    add(&world, "c", json!({}));
    let lie =
        format!("sm-queue show a c | jq '. + {}' | sm-retention - --apply", finished("failed"));
    assert_eq!(world.sh(&lie).ok().slugs(), ["01-a"]);
    let foreign = json!({"slug": "x", "status": "failed", "finishedAt": LONG_AGO}).to_string();
    let ran = world.pipe(&foreign, "sm-retention -").ok();
    assert_eq!(ran.slugs(), ["x"]);
    assert_eq!(ran.rows()[0].get("project"), None);
    world.pipe(&foreign, "sm-retention - --apply").fails(1, &["no job x"]);
}

#[test]
fn a_job_that_is_reset_after_the_plan_was_made_keeps_everything() {
    let world = World::plain();
    world.config("retention.runs_keep = 0");
    let job = add(&world, "a", finished("completed"));
    add_run(&world, "r1", "01-a", LONG_AGO);
    let lock = File::open(world.store.join("locks/store")).unwrap();
    lock.lock().unwrap();
    let mut retention = world.command("sm-retention --apply >$T/actions").spawn().unwrap();
    wait_until("it has read the queue", || world.read("actions").contains("backup"));
    change(&job, json!({"status": "pending", "finishedAt": null}));
    lock.unlock().unwrap();
    assert!(retention.wait().unwrap().success());
    assert_eq!(world.read("actions").lines().count(), 1);
    assert!(job.exists() && world.store.join("runs/r1/agent-1.log").exists());
}

#[test]
fn a_kill_at_any_step_loses_no_record_and_doubles_none() {
    let world = World::new();
    world.config("retention.runs_keep = 0");
    world.task("landed", "echo >a", "--gate true");
    world.task(
        "dropped",
        "echo 1 >committed; git add .; git commit -qm work; exit 1",
        "--gate true",
    );
    world.drain();
    let tree = world.job("dropped")["worktree"].as_str().unwrap().to_owned();
    world.sh(&format!("sm-queue cancel dropped; echo precious >'{tree}/untracked'")).ok();
    wait_until("the last tick has ended", || world.processes().is_empty());
    add(&world, "open", json!({}));
    world.sh("mkdir -p $SM_HOME/backups; touch $SM_HOME/backups/queue-{1..5}.json; mkdir $T/saved; cp -a $T/repo $T/store $T/saved").ok();
    let apply = format!("sm-retention --apply {LATER} >/dev/null");
    let state = || {
        world.out(
            "cd $SM_HOME; cat projects/*/history.jsonl | jq -c '[.slug, .status]'; ls -A runs backups worktrees/* projects/*/{jobs,prds,prds-archived}
            cd $T/repo; git branch; git worktree list | wc -l; git log -p --glob='refs/sm/*' | grep +precious | uniq",
        )
    };
    world.sh(&format!("SM_CRASH_IN=sm-retention SM_CRASH_TRACE=$T/steps {apply}")).ok();
    let (expected, steps) = (state(), world.read("steps"));
    assert!(steps.lines().count() >= 12, "{steps}");
    for (index, step) in steps.lines().enumerate() {
        world.sh("cd $T; rm -rf repo store trace; cp -a saved/* .").ok();
        let crash =
            format!("SM_CRASH_IN=sm-retention SM_CRASH_TRACE=$T/trace SM_CRASH_AT={}", index + 1);
        assert_eq!(world.out(&format!("{crash} {apply} || echo $?")), "137", "{step}");
        assert_eq!(world.sh("sm-queue history").ok().rows().len(), 2, "{step}");
        assert_eq!(world.out("sm-queue sync"), "", "{step}");
        world.sh(&apply).ok();
        assert_eq!(state(), expected, "{step}");
    }
}

#[test]
fn a_job_stays_while_an_imported_fix_plan_that_names_it_is_live() {
    let rows = r#"{"slug":"05-e","status":"failed","finishedAt":"2020-01-01T00:00:00Z"}
        {"slug":"05-fix-e","status":"pending","isFixPlan":true}
        {"slug":"06-f","status":"failed","finishedAt":"2020-01-01T00:00:00Z"}"#;
    assert_eq!(World::plain().pipe(rows, "sm-retention -").ok().slugs(), ["06-f"]);
}
