//! `sm-tick`: the script, collapsing ticks, and `--drain`.

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::json;

use crate::queue::{add, change};
use crate::world::{World, programs, source, wait_until};

const UNTIL_GO: &str = "until [ -e $T/go ]; do sleep 0.02; done";

#[test]
fn the_built_in_script_is_the_one_in_scripts_and_a_users_replaces_it() {
    let world = World::plain();
    let ours = fs::read_to_string(source("scripts/tick.sh")).unwrap();
    world.sh("sm-tick --print >$SM_HOME/tick.sh").ok();
    assert_eq!(world.read("store/tick.sh"), ours);
    world.write("store/tick.sh", "echo mine");
    assert_eq!(world.out("sm-tick; sm-tick --print"), "mine\necho mine");
    assert!(world.store.join("last-tick").exists());
    world.write("store/tick.sh", "false | true");
    world.sh("sm-tick").fails(1, &["tick.sh ended with exit status: 1"]);
}

#[test]
fn each_line_of_the_script_runs_even_if_an_earlier_one_fails() {
    let world = World::new();
    world.config("schedule = { slots = 3, project_slots = 3 }");
    world.write("store/tick.sh", "true");
    for (name, flags) in
        [("lost", ""), ("gone", ""), ("a", ""), ("after", "--after a"), ("b", ""), ("c", "")]
    {
        world.task(name, UNTIL_GO, &format!("--gate true {flags}"));
    }
    world.sh("sm-queue show lost | sm-run; rm \"$(sm-queue show gone | jq -r .prd)\"").ok();
    crate::supervise::kill_supervisor(&world, "lost");
    world.sh("echo { >$(echo $SM_HOME/projects/*/jobs)/09-damaged.json; rm $SM_HOME/tick.sh").ok();
    let ran = world.sh("sm-tick").fails(1, &["09-damaged.json"]);
    assert_eq!(ran.slugs(), ["02-gone", "03-a", "05-b", "01-lost"]);
}

#[test]
fn a_tick_runs_the_tools_themselves_and_no_start_up_file_of_bashs() {
    let world = World::plain();
    world.write("start-up", "echo start-up");
    assert_eq!(world.out("BASH_ENV=$T/start-up sm-tick"), "");
    world.sh("mkdir $T/some; cp $(command -v sm-tick) $T/some").ok();
    world.program("sm-memgate", "#!/bin/sh\necho mine >&2\n");
    assert_eq!(world.sh("$T/some/sm-tick").ok().stderr, "mine\n");
}

#[test]
fn a_slow_remote_delays_no_start_and_a_merge_there_is_still_found() {
    let world = World::new();
    world.sh("git clone -q --bare . $T/remote; git remote add origin $T/remote; git fetch -q").ok();
    world.task("parked", "echo >a", "--gate true --base origin/main");
    world.drain();
    assert!(world.state("parked").starts_with("needs_review"));
    let hanging = format!("touch $T/fetching; {UNTIL_GO}; git-upload-pack");
    world.sh(&format!("git push -q $T/remote sm-job/01-parked:main; git config remote.origin.uploadpack '{hanging}'")).ok();

    // The remote answers only once both jobs have landed: one from the tick that fetches, one from a later tick.
    world.task("first", "echo >first", "--gate true");
    let mut tick = world.command("sm-tick >/dev/null").spawn().unwrap();
    wait_until("the fetch hangs", || world.root.join("fetching").exists());
    world.task("second", "echo >second", "--gate true");
    world.sh("sm-tick").ok();
    wait_until("both land", || {
        ["first", "second"].iter().all(|it| world.state(it) == "completed landed")
    });
    world.write("go", "");
    assert!(tick.wait().unwrap().success());
    wait_until("the merge is found", || world.state("parked") == "completed merged");
}

#[test]
fn the_script_finds_our_tools_and_nothing_of_a_job_a_hook_or_the_lock() {
    let world = World::plain();
    let report = "echo $PATH $SM_HOME ${SM_RUN_ID-}${SM_JOB-}${GIT_DIR-}$(ls -l /proc/$$/fd | grep -c locks)";
    world.write("store/tick.sh", report);
    let own = programs().display();
    let tick = format!(
        "cd $T; SM_HOME=store SM_RUN_ID=r SM_JOB=j GIT_DIR=g PATH=/bin:/usr/bin:{own} sm-tick"
    );
    assert_eq!(world.out(&tick), format!("{own}:/bin:/usr/bin {} 0", world.store.display()));
}

#[test]
fn any_number_of_ticks_during_one_collapse_into_one_more() {
    let world = World::plain();
    world.write("store/tick.sh", format!("echo in >>$T/log; {UNTIL_GO}; echo out >>$T/log"));
    let mut first = world.command("sm-tick").spawn().unwrap();
    wait_until("the first tick runs", || world.read("log") == "in\n");
    world.sh("for _ in 1 2 3 4 5; do sm-tick; done; touch $T/go").ok();
    assert!(first.wait().unwrap().success());
    assert_eq!(world.read("log"), "in\nout\nin\nout\n");
}

#[test]
fn racing_ticks_never_overlap_and_the_last_request_is_answered() {
    let world = World::plain();
    let script =
        "mkdir $T/inside || touch $T/overlap; wc -l <$T/asked >$T/answered; rmdir $T/inside";
    world.write("store/tick.sh", script);
    for round in 1..=10 {
        world.sh("for _ in 1 2 3 4 5 6; do (echo >>$T/asked; sm-tick) & done; wait").ok();
        assert_eq!(world.read("answered").trim(), (6 * round).to_string());
    }
    assert!(!world.root.join("overlap").exists());
}

#[test]
fn a_drain_runs_a_chain_to_its_end_and_a_failed_job_is_no_failure_of_its_own() {
    let world = World::new();
    world.task("j0", "echo >j0", "--gate true");
    for n in 1..5 {
        world.task(
            &format!("j{n}"),
            &format!("cp j{} j{n}", n - 1),
            &format!("--gate true --after j{}", n - 1),
        );
    }
    world.task("bad", "exit 1", "--gate true");
    world.task("blocked", "echo >x", "--gate true --after bad");
    let ran = world.sh("sm-tick --drain --wait").ok();
    assert_eq!(ran.stderr, "");
    assert_eq!([world.state("j4"), world.state("blocked")], ["completed landed", "pending"]);
    assert!(world.state("bad").starts_with("failed"));
}

#[test]
fn a_jobs_end_starts_the_next_with_no_drain_and_no_cron() {
    let world = World::new();
    world.task("a", "echo >a", "--gate true");
    world.task("b", "cp a b", "--gate true --after a");
    world.sh("SM_HOME=../store sm-tick; sm-queue wait b").ok();
}

#[test]
fn a_drain_stays_while_a_supervisor_tidies_up() {
    let world = World::plain();
    world.write("store/tick.sh", "echo >>$T/ticks");
    add(&world, "a", json!({"status": "completed", "runId": "r1"}));
    let lock = File::open(world.write("store/runs/r1/lock", "")).unwrap();
    lock.lock().unwrap();
    let mut drain = world.command("sm-tick --drain; test -e $T/tidied").spawn().unwrap();
    wait_until("the drain blocks on the lock", || {
        let inode = std::os::unix::fs::MetadataExt::ino(&lock.metadata().unwrap());
        let is_waiter = |line: &str| line.contains("->") && line.contains(&format!(":{inode} "));
        !world.read("ticks").is_empty() && world.read("/proc/locks").lines().any(is_waiter)
    });
    world.write("tidied", "");
    lock.unlock().unwrap();
    assert!(drain.wait().unwrap().success());
}

#[test]
fn a_drain_picks_up_a_job_whose_supervisor_dies() {
    let world = World::new();
    world.task("a", &format!("touch $T/began; {UNTIL_GO}; echo >a"), "--gate true");
    let mut drain = world.command("sm-tick --drain").stdout(Stdio::null()).spawn().unwrap();
    wait_until("the agent runs", || world.root.join("began").exists());
    world.sh(&format!("kill -9 {}; touch $T/go", world.job("a")["runtime"]["supervisorPid"])).ok();
    assert!(drain.wait().unwrap().success());
    assert_eq!(
        (world.state("a"), world.read("launches")),
        ("completed landed".into(), "01-a\n".into())
    );
}

/// Two running jobs, and a script that ends the second between a reader's listing and its probe of
/// that job's lock. The locks are FIFOs, so each probe waits for the script.
fn with_a_run_that_ends_unseen() -> World {
    let world = World::plain();
    add(&world, "a", json!({"status": "running", "runId": "r1"}));
    let row = add(&world, "b", json!({"status": "running", "runId": "r2"}));
    let script = format!(
        r#"#!/bin/sh
        cd $SM_HOME; mkdir -p runs/r1 runs/r2; mkfifo runs/r1/lock runs/r2/lock
        (exec 3>runs/r1/lock; rm runs/r1/lock
        sed -i s/running/pending/ {}
        exec 3>runs/r2/lock; rm runs/r2/lock; exec sleep 60) >/dev/null 2>&1 &"#,
        row.display()
    );
    world.program("end-unseen", &script);
    world
}

#[test]
fn a_drain_ticks_again_for_a_job_that_was_requeued_while_it_read_the_queue() {
    let world = with_a_run_that_ends_unseen();
    world.write("store/tick.sh", "[ -e $T/ticks ] || end-unseen; echo >>$T/ticks");
    let ran = world.sh("sm-tick --drain").ok();
    assert!(!ran.stderr.contains("02-b"), "{ran:?}");
    assert_eq!(world.read("ticks"), "\n\n");
}

#[test]
fn the_status_takes_no_run_that_has_just_ended_for_a_lost_one() {
    let world = with_a_run_that_ends_unseen();
    let status = world.out("end-unseen; sm-status");
    assert_eq!(status.matches("its supervisor is gone").count(), 1, "{status}");
}

#[test]
fn a_drain_neither_spins_nor_hangs_on_a_job_that_the_script_leaves_alone() {
    let world = World::plain();
    add(&world, "vetoed", json!({}));
    add(&world, "orphan", json!({"status": "running", "runId": "r1"}));
    world.write("store/tick.sh", "echo >>$T/ticks");
    let ran = world.sh("sm-tick --drain --wait").ok();
    assert!(ran.stderr.contains("02-orphan has lost its supervisor"), "{ran:?}");
    assert_eq!(world.read("ticks"), "\n");
}

#[test]
fn a_drain_gives_up_on_supervisors_that_keep_dying_at_once() {
    let world = World::plain();
    add(&world, "a", json!({"status": "running", "runId": "r1"}));
    world.write("store/runs/r1/lock", "");
    world.write(
        "store/tick.sh",
        "exec 9<$SM_HOME/runs/r1/lock; flock 9; sleep 0.2 >/dev/null 2>&1 &",
    );
    let ran = world.sh("sm-tick --drain");
    assert!(ran.stderr.contains("01-a"), "{ran:?}");
}

#[test]
fn a_damaged_job_file_fails_the_drain_and_stops_no_other_job() {
    let world = World::new();
    fs::write(add(&world, "torn", json!({})), "{").unwrap();
    world.task("a", "echo >a", "--gate true");
    world.sh("sm-tick --drain").fails(1, &["01-torn.json is damaged"]);
    assert_eq!(world.state("a"), "completed landed");
}

#[test]
fn only_wait_sits_out_a_back_off_and_only_one_that_is_worth_it() {
    let world = World::new();
    world.write("tasks/soon", "echo >a");
    world.config("project.gate = ['true']");
    let soon = add(&world, "soon", json!({"notBefore": "2999-01-01T00:00:00Z"}));
    add(&world, "hopeless", json!({"notBefore": "2999-01-01T00:00:00Z", "dependsOn": ["typo"]}));
    add(&world, "unreadable", json!({}));
    world
        .sh("printf '\\377' >>$(sm-queue show unreadable | jq -r .prd); sm-tick --drain")
        .fails(1, &[]);
    assert_eq!(world.state("soon"), "pending");
    change(&soon, json!({"notBefore": world.out("date -u -d '1 second' +%FT%T.%3NZ")}));
    world.sh("sm-tick --drain --wait").fails(1, &["03-unreadable.md"]);
    assert_eq!(world.state("soon"), "completed landed");
}

#[test]
fn on_a_terminal_a_drain_says_what_happens_instead_of_printing_rows() {
    let world = World::new();
    world.task("a", "echo >a", "--gate true");
    let screen = world.out("TERM=xterm script -qec 'sm-tick --drain' /dev/null");
    assert!(screen.contains("01-a completed (landed)") && !screen.contains("\"slug\""), "{screen}");
}

#[test]
fn an_idle_tick_reads_next_to_nothing_of_a_long_history() {
    let world = World::plain();
    let job = add(&world, "waits", json!({}));
    let row = |n: u32| {
        let row = json!({"slug": format!("{}-old{n}", n + 100), "status": "failed",
            "project": world.repo, "summary": "x".repeat(1000)});
        format!("{row}\n")
    };
    let project = job.ancestors().nth(2).unwrap();
    world.write(project.join("history.jsonl"), (0..5000).map(row).collect::<String>());
    world.write(project.join("prds/107-old7.md"), "---\ntitle: failed, so its file stays\n---\n");
    change(&job, json!({"dependsOn": ["old7", "4100-old4000"]}));
    world.sh("sm-tick").ok();
    // A process is charged with what the children that it has waited for have read.
    let read: u64 = world.out("sm-tick; awk '/^rchar/ {print $2}' /proc/$$/io; :").parse().unwrap();
    assert!(read < 1_000_000, "{read} bytes");
    assert_eq!(world.out("sm-queue list | sm-pick --explain | jq -r .hold.rootSlug"), "107-old7");
}
