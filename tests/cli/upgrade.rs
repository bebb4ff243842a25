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
    // The stand-in agent keeps its records where the sandbox, now the default, would not let it.
    world.config("project = { sandbox = false, reviewer = 'doubtful' }");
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
    for world in [1, 2, 3, 4].map(world_of) {
        for listing in ["list", "history"] {
            let now = rows(&world, &format!("sm-queue {listing}"));
            let then = rows(&world, &format!("cat $T/printed/{listing}.jsonl"));
            assert_eq!(now.len(), then.len(), "{listing}");
            for (mut now, then) in now.into_iter().zip(then) {
                // The migration adds these to a row from before they were stored.
                let added = ["hasOwnGate", "story", "launches", "timeline", "timeSpent"];
                for key in added.into_iter().filter(|key| then.get(key).is_none()) {
                    now.as_object_mut().unwrap().shift_remove(key);
                }
                assert_eq!(now, then, "{listing}");
            }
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
    for world in [1, 2, 3, 4].map(world_of) {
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
    for world in [1, 2, 3, 4].map(world_of) {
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
    for world in [1, 2, 3, 4].map(world_of) {
        let session = world.job("mid-agent")["sessionId"].as_str().unwrap().to_owned();
        world.sh("rm blocked; sm-queue resume").ok();
        world.drain();
        // Git can fail once while another job's linked worktree is being turned into a room.
        if world.out("sm-queue list --status pending | jq -r .reason").contains("git_failed") {
            world.sh("sm-queue resume").ok();
            world.drain();
        }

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
    for world in [1, 2, 3, 4].map(world_of) {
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
fn with_the_sandbox_on_an_old_worktree_becomes_a_room_and_is_confined() {
    let world = old_world();
    world.config("project.sandbox = true");
    let script = "sm-queue cancel investigated mid-agent mid-gate waiting blocked
        sm-queue resume; sm-queue accept ungated";
    world.sh(script).ok();
    world.drain();
    assert_landed(&world, &["ungated"]);
    assert_eq!(world.job("ungated")["sandboxed"], true);
    world.sh("grep -q /rooms/ $(sm-queue show parked | jq -r .worktree)/.git").ok();
}

#[test]
fn the_old_backup_brings_the_queue_back() {
    for world in [1, 2, 3, 4].map(world_of) {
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
}

/// Every file that a migration may rewrite.
const FILES: &str =
    "cd $SM_HOME; cat format projects/*/jobs/* projects/*/history.jsonl backups/* | cksum";

#[test]
fn the_store_is_migrated_once_however_often_that_is_killed() {
    let world = old_world();
    let old_keys = r#"cat $SM_HOME/{projects/*/jobs,backups}/* | sed -n '/"tree":/p' | wc -l"#;
    assert_ne!(world.out(old_keys), "0");
    world.sh("cp -a $SM_HOME $T/old; sm-queue list").ok();
    assert_eq!((world.out(old_keys), world.read("store/format")), ("0".into(), "5\n".into()));
    let migrated = world.out(FILES);
    world.sh("sm-status; sm-queue history; sm-retention").ok();
    assert_eq!(world.out(FILES), migrated);

    for at in 1.. {
        let crash = format!("SM_CRASH_IN=sm-queue SM_CRASH_TRACE=$T/trace-{at} SM_CRASH_AT={at}");
        world.sh("rm -r $SM_HOME; cp -a $T/old $SM_HOME").ok();
        let was_killed = world.sh(&format!("{crash} sm-queue list")).code != 0;
        world.sh("sm-queue list").ok();
        assert_eq!(world.out(FILES), migrated, "killed at {at}");
        if !was_killed {
            assert!(at > 4);
            break;
        }
    }
}

#[test]
fn a_migration_leaves_damaged_rows_as_they_are() {
    let world = old_world();
    let damage =
        r#"cd $SM_HOME/projects/*; echo '{"slug' | tee jobs/08-parked.json >>history.jsonl"#;
    world.sh(damage).ok();
    world.sh("sm-queue list").fails(1, &["08-parked.json is damaged"]);
    let left = world.out("cd $SM_HOME/projects/*; tail -qn1 jobs/08-parked.json history.jsonl");
    assert_eq!((&*left, &*world.read("store/format")), ("{\"slug\n{\"slug", "5\n"));
}

#[test]
fn a_row_that_is_repaired_after_the_migration_is_converted_then() {
    let world = old_world();
    let file = "$SM_HOME/projects/*/jobs/08-parked.json";
    world
        .sh(&format!("cp {file} $T/whole; echo , >>{file}; ! sm-queue list; cp $T/whole {file}"))
        .ok();
    assert!(world.job("parked")["work"]["site"]["apart"]["fork"].is_string());
    assert!(!world.store.join("unmigrated.json").exists());
}

#[test]
fn an_old_row_gains_its_launches_and_says_whether_its_gate_is_its_own() {
    let job = old_world().job("parked");
    assert_eq!(job["story"].as_array().unwrap().last().unwrap()["log"], job["log"]);
    assert_eq!(job["hasOwnGate"], true);
}

#[test]
fn an_old_row_lists_each_launch_once_and_no_dollar_is_lost() {
    for world in [1, 2, 3, 4].map(world_of) {
        let launches = |name| {
            let keys = "[.purpose, .agent, .model, .outcome, .costUsd]";
            world.out(&format!("sm-queue show {name} | jq -c '[.launches[]? | {keys}]'"))
        };
        let passed = r#"["work","default","stand-in","pass",0.25]"#;
        assert_eq!(
            [launches("landed"), launches("archived")],
            [format!("[{passed}]"), format!("[{passed}]")]
        );
        assert_eq!(launches("mid-agent"), "[]");
        let sum = "jq -s 'map(.costUsd) | add'";
        let rows = "cat $SM_HOME/projects/*/{jobs/*,history.jsonl}";
        assert_eq!(world.out(&format!("sm-stats | {sum}")), world.out(&format!("{rows} | {sum}")));

        world.sh("rm blocked; sm-queue resume").ok();
        world.drain();
        let outcomes = world.out("sm-queue show mid-agent | jq -r '.launches[].outcome' | xargs");
        assert_eq!(outcomes, "no_result pass");
    }
}

#[test]
fn an_old_row_whose_logs_are_gone_keeps_its_cost_and_names_no_model() {
    let world = world_of(4);
    world.sh("rm -r $SM_HOME/runs").ok();
    let launch = &world.job("landed")["launches"][0];
    assert_eq!(
        json!([launch["costUsd"], launch["model"], launch["agent"]]),
        json!([0.25, null, "default"])
    );
}

#[test]
fn a_row_from_an_old_backup_that_was_kept_elsewhere_gains_the_same() {
    let world = old_world();
    world
        .sh("mv $SM_HOME/backups $T/kept; rm -r $SM_HOME/projects; sm-queue import $T/kept/*")
        .ok();
    let job = world.job("parked");
    assert_eq!(job["story"][0]["event"], "launched");
    assert_eq!(job["hasOwnGate"], true);
}

#[test]
fn an_old_row_takes_the_agent_that_its_task_names() {
    let world = world_of(2);
    world.config("agents.other = { kind = 'command', command = ['true'] }");
    let script = "cd $SM_HOME/projects/*; sed -i '1a agent: other' prds/15-waiting.md
        sm-queue list >/dev/null; jq -r .prdStamp jobs/15-waiting.json";
    assert_eq!(world.out(script), "null");
    world.sh("sm-queue sync").ok();
    assert_eq!(world.job("waiting")["askedAgent"], "other");
}

#[test]
fn a_migration_waits_until_no_supervisor_of_the_old_release_is_alive() {
    let world = old_world();
    let run = world.out("jq -r .runId $SM_HOME/projects/*/jobs/14-mid-gate.json");
    let lock = fs::File::open(world.write(format!("store/runs/{run}/lock"), "")).unwrap();
    lock.lock().unwrap();
    let before = world.out(FILES);
    assert_eq!(world.state("mid-gate"), "running");
    for command in ["sm-tick", "sm-queue resume", "sm-prd-create new"] {
        world.sh(command).fails(1, &["an earlier release is still running 14-mid-gate", "Wait"]);
    }
    assert_eq!(world.out(FILES), before);

    // The supervisor ends its run as format 1 does.
    let file = world.out("echo $SM_HOME/projects/*/jobs/14-mid-gate.json");
    let end =
        r#"del(.runtime, .next, .work.launch) + {status: "needs_review", reason: "no_verdict"}"#;
    world.write(&file, world.out(&format!("jq -c '{end}' {file}")));
    drop(lock);
    world.sh("sm-queue resume; sm-queue accept --force mid-gate").ok();
    world.sh("sm-queue wait --timeout 90s mid-gate").ok();
    assert_eq!(world.read("store/format"), "5\n");
}
