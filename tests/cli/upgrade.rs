//! A store that an earlier release wrote opens whole, and its jobs carry on.
//!
//! `tests/fixtures/make-old-store` says how each job came to be as it is.

use std::fs;

use serde_json::{Value, json};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::world::{World, source};

/// The fixture, unpacked. What the old release printed of it is in `$T/printed`.
fn old_world() -> World {
    world_of(1)
}

fn world_of(format: u32) -> World {
    let world = World::plain();
    world.program("claude", include_str!("supervise/claude"));
    let fixture = source(&format!("tests/fixtures/format-{format}"));
    world.sh("git init -q --template=").ok();
    world.pipe(fs::read(fixture.join("repo.export")).unwrap(), "git fast-import --quiet").ok();
    world
        .sh("git for-each-ref --format='delete %(refname)' refs/dangling | git update-ref --stdin")
        .ok();

    let digest = format!("{:016x}", xxh3_64(world.repo.to_str().unwrap().as_bytes()));
    let fill = |text: &str| {
        text.replace("@ROOT@", world.root.to_str().unwrap())
            .replace("@PROJECT@", &format!("repo-{}", &digest[..12]))
            // A run's processes are found by its id, so no two tests may share one.
            .replace("@RUN@", &digest[..8])
    };
    for (from, to) in [("root", "."), ("printed", "printed")] {
        let from = fixture.join(from);
        let entries = WalkDir::new(&from).into_iter().map(|entry| entry.unwrap().into_path());
        for path in entries.filter(|path| path.is_file()) {
            let name =
                path.strip_prefix(&from).unwrap().to_str().unwrap().replace("dot-git", ".git");
            world.write(format!("{to}/{}", fill(&name)), fill(&fs::read_to_string(&path).unwrap()));
        }
    }
    let indexes = "git read-tree HEAD; git checkout-index -au
        for tree in $SM_HOME/worktrees/*/*; do git -C $tree read-tree HEAD; done";
    world.sh(indexes).ok();
    // An agent that a reboot cut short has worked until its log was last written.
    let last = r#"jq -rs 'map(.startedAt) | max' $T/printed/list.jsonl"#;
    world.sh(&format!("touch -d $({last}) $SM_HOME/runs/*/*.log")).ok();
    world.write("earlier-launches", world.read("launches"));
    world
}

/// The rows that a script prints, less the scheduler's own notes.
#[track_caller]
fn rows(world: &World, script: &str) -> Vec<Value> {
    world.sh(&format!("{script} | jq -c 'del(.work, .prdStamp)'")).ok().rows()
}

/// The jobs whose agents have been launched since the upgrade, sorted.
fn new_launches(world: &World) -> String {
    let all = world.read("launches");
    let mut slugs: Vec<&str> =
        all.strip_prefix(&world.read("earlier-launches")).unwrap().lines().collect();
    slugs.sort_unstable();
    slugs.join(" ")
}

#[track_caller]
fn assert_landed(world: &World, names: &[&str]) {
    for name in names {
        assert_eq!(world.state(name), "completed landed", "{}", world.job(name));
    }
}

#[track_caller]
fn assert_on_main(world: &World, files: &[&str]) {
    let on_main = world.out("git ls-tree --name-only main");
    for file in files {
        assert!(on_main.lines().any(|line| line == *file), "{file} is not among:\n{on_main}");
    }
}

#[test]
fn every_row_and_event_reads_as_the_old_release_printed_it() {
    for world in [1, 2].map(world_of) {
        for listing in ["list", "history"] {
            let now = rows(&world, &format!("sm-queue {listing}"));
            let then = rows(&world, &format!("cat $T/printed/{listing}.jsonl"));
            assert_eq!(now.len(), then.len(), "{listing}");
            now.iter().zip(&then).for_each(|(now, then)| assert_eq!(now, then, "{listing}"));
        }
        assert_eq!(
            world.out("sm-queue list | jq -r .status | sort -u | xargs"),
            "cancelled completed failed investigating needs_review pending quarantined running skipped"
        );
        assert_eq!(rows(&world, "sm-queue events"), rows(&world, "cat $SM_HOME/events.jsonl"));
        assert_eq!(world.sh("sm-status").stderr, "");
    }
}

#[test]
fn numbers_and_keys_carry_on() {
    let world = old_world();
    let create = |flags| world.out(&format!("sm-prd-create new --gate true {flags} | jq -r .slug"));
    assert_eq!(create("--key key-archived"), "01-archived");
    assert_eq!(create("--key key-parked"), "08-parked");
    assert_eq!(create("--after dropped"), "16-new");
}

#[test]
fn the_graph_answers_and_knows_its_prompts() {
    for world in [1, 2].map(world_of) {
        world.sh("sm-kg-ingest --extractor lexical <$T/prompts.jsonl").ok();
        for part in ["nodes", "edges"] {
            let now = rows(&world, &format!("sm-kg {part} --cwd /nowhere/app"));
            assert_eq!(now, rows(&world, &format!("cat $T/printed/{part}.jsonl")));
        }
        assert!(world.out("sm-kg search slow --all-projects").contains("Why is Redis slow"));
    }
}

#[test]
fn the_pause_and_the_limit_still_hold() {
    for world in [1, 2].map(world_of) {
        world.drain();
        assert_eq!(new_launches(&world), "");
        assert_eq!(world.job("held")["hold"]["reason"], "paused");

        world.sh("sm-queue resume").ok();
        world.drain();
        let hold = &world.job("held")["hold"];
        let old = &rows(&world, "cat $T/store/machine.json")[0]["holds"][0];
        assert_eq!([&hold["reason"], &hold["until"]], [&json!("rate_limited"), &old["until"]]);
        assert!(!new_launches(&world).contains("held"));

        world.sh("sm-queue resume").ok();
        world.drain();
        assert_landed(&world, &["held"]);
        assert_on_main(&world, &["held", "held-untracked"]);
    }
}

#[test]
fn what_a_reboot_cut_short_lands_with_its_work_and_no_finished_run_is_repeated() {
    for world in [1, 2].map(world_of) {
        let session = world.job("mid-agent")["sessionId"].as_str().unwrap().to_owned();
        world.sh("rm blocked; sm-queue resume").ok();
        world.drain();

        assert_landed(&world, &["blocked", "mid-agent", "mid-gate", "waiting", "fix-investigated"]);
        assert_eq!(world.state("investigated"), "completed fixed");
        assert_eq!(
            new_launches(&world),
            "12-investigated 13-mid-agent 15-waiting 16-fix-investigated"
        );
        assert!(world.read("flags-mid-agent-2").contains(&format!("--resume\n{session}\n")));
        assert_eq!(
            world.out("git ls-tree --name-only main | xargs"),
            "README archived blocked half landed mid-agent mid-agent-committed mid-agent-untracked \
         mid-gate rest waiting"
        );
        assert_eq!(world.job("mid-gate")["costUsd"], 0.25);
    }
}

#[test]
fn each_job_that_waits_for_a_person_can_be_brought_to_land() {
    for world in [1, 2].map(world_of) {
        let script = "sm-queue cancel investigated mid-agent mid-gate waiting blocked
        sm-queue resume
        cp $T/skipped.md $(echo $SM_HOME/projects/*)/prds/07-skipped.md
        sm-queue reset --force parked failed cancelled skipped dropped
        sm-queue adopt draft
        sm-queue accept ungated";
        world.sh(script).ok();
        world.drain();

        let names = ["dropped", "failed", "cancelled", "draft", "skipped", "parked", "ungated"];
        assert_landed(&world, &names);
        assert_on_main(&world, &names);
        assert_on_main(&world, &["parked-committed", "parked-untracked"]);
        assert_eq!(world.out("git show main:README"), "hello\nparked");
        assert_eq!(
            new_launches(&world),
            "02-dropped 04-failed 05-cancelled 06-draft 07-skipped 08-parked"
        );
    }
}

#[test]
fn with_the_sandbox_on_an_old_worktree_finishes_unconfined_and_its_row_says_so() {
    let world = old_world();
    world.config("project.sandbox = true");
    let script = "sm-queue cancel investigated mid-agent mid-gate waiting blocked
        sm-queue resume; sm-queue reset --force parked; sm-queue accept ungated";
    world.sh(script).ok();
    world.drain();
    assert_landed(&world, &["parked", "ungated"]);
    assert_eq!(world.job("parked")["sandboxed"], false);
}

#[test]
fn the_old_backup_brings_the_queue_back() {
    let world = old_world();
    let lasting = "jq -c '{slug, title, key, dependsOn, base, model, costUsd, landedCommit}'";
    let live = "jq -c 'select(.archived | not)'";
    let before = rows(&world, &format!("cat $T/printed/list.jsonl | {live} | {lasting}"));
    let prd = world.out("cat $SM_HOME/projects/*/prds/08-parked.md");
    world.sh("rm -r $SM_HOME/projects; sm-queue import $SM_HOME/backups/*").ok();

    assert_eq!(rows(&world, &format!("sm-queue list | {live} | {lasting}")), before);
    assert_eq!(world.out("cat $SM_HOME/projects/*/prds/08-parked.md"), prd);
    assert_eq!(world.state("parked"), "needs_review uncommitted_changes");
    assert_eq!(world.state("mid-agent"), "quarantined imported");
}

#[test]
fn reading_changes_nothing_and_the_first_write_raises_the_format_however_often_it_is_killed() {
    let world = old_world();
    let files = "cd $SM_HOME; cat format projects/*/jobs/* projects/*/history.jsonl | cksum";
    let (before, listed) = (world.out(files), rows(&world, "sm-queue list"));
    world.sh("sm-status; sm-queue history; sm-retention").ok();
    assert_eq!(world.out(files), before);

    for at in 1..=4 {
        let crash = format!("SM_CRASH_IN=sm-queue SM_CRASH_TRACE=$T/trace-{at} SM_CRASH_AT={at}");
        world.sh(&format!("echo 1 >$SM_HOME/format; {crash} sm-queue pause"));
        assert_eq!(world.read("store/format"), if at == 1 { "1\n" } else { "3\n" });
        let less_holds =
            |rows: &[Value]| rows.iter().map(|row| row["reason"].clone()).collect::<Vec<_>>();
        assert_eq!(less_holds(&rows(&world, "sm-queue list")), less_holds(&listed));
    }
}

#[test]
fn a_run_that_an_old_supervisor_still_holds_is_left_to_it_and_what_it_writes_is_read() {
    let world = old_world();
    let running = world.sh("sm-queue list --status running,investigating").ok().rows();
    let hold = |row: &Value| {
        let path = world.write(format!("store/runs/{}/lock", row["runId"].as_str().unwrap()), "");
        let lock = fs::File::open(path).unwrap();
        lock.lock().map(|()| lock).unwrap()
    };
    let locks: Vec<_> = running.iter().map(hold).collect();
    let slugs: Vec<_> = running.iter().map(|row| row["slug"].as_str().unwrap()).collect();
    let theirs = format!("cd $SM_HOME/projects/*/jobs; cat {{{}}}.json", slugs.join(","));
    let before = world.out(&theirs);
    world.sh("sm-tick; sm-retention --apply; sm-queue resume; sm-tick").ok();
    assert_eq!((world.out(&theirs), world.read("store/format")), (before, "3\n".into()));

    // It ends its run as format 1 does, in a store that is by now of a later one.
    let gated = running.iter().find(|row| row["next"] == "land").unwrap()["slug"].as_str().unwrap();
    let file = world.out(&format!("echo $SM_HOME/projects/*/jobs/{gated}.json"));
    let end =
        r#"del(.runtime, .next, .work.launch) + {status: "needs_review", reason: "no_verdict"}"#;
    world.write(&file, world.out(&format!("jq -c '{end}' {file}")));
    drop(locks);
    world.sh(&format!("sm-queue accept --force {gated}; sm-queue wait --timeout 90s {gated}")).ok();
}
