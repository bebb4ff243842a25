//! `sm-status`, on jobs that went through the real pipeline.

mod evidence;
mod truth;

use std::collections::BTreeSet;
use std::fs::File;

use serde_json::{Value, json};

use crate::world::{World, wait_until};

/// Speaks as Claude Code does around a job's script, whose output becomes its reply. An
/// investigation, which is given only some tools, waits to be released.
const CLAUDE: &str = r#"#!/bin/bash
cat >/dev/null
event() { jq -cn --arg text "$2" "$1 + {session_id: \"s-$SM_JOB\"}"; }
runs() { event '{type: "assistant", message: {content: [{type: "tool_use", name: "Bash", input: {command: $text}}]}}' "$1"; }
event '{type: "system", subtype: "init", model: "sonnet"}'
runs 'cargo test'
if [[ $* == *--tools* ]]; then until [[ -e $T/release ]]; do sleep 0.1; done; fi
work() { seq "$2" >>"$1"; git add .; git commit -qm "Change $1"; }
pass() { printf '%s\nSCHEDULER_VERDICT: PASS\n' "$1"; }
reply=$(source "$T/tasks/${SM_JOB#*-}")
event '{type: "assistant", message: {content: [{type: "text", text: $text}]}}' "$reply"
event '{type: "result", subtype: "success", num_turns: 2, total_cost_usd: ($text | length / 50), result: $text}' "$reply"
"#;
const WAITS: &str = "until [[ -e $T/release ]]; do sleep 0.1; done";
const COMMITS: &str = "echo new >new.txt; git add .; git commit -qm new";

fn with_claude() -> World {
    let world = World::new();
    world.program("claude", CLAUDE);
    world.use_agent("claude");
    world.config("limits.attempts = 1\nproject.reviewer = 'never'");
    world
}

/// Twelve jobs, which between them have every status.
fn night() -> World {
    let world = with_claude();
    world.program(
        "check",
        "#!/bin/sh\n! test -e limiter.rs || { echo 'test burst ... FAILED'; exit 1; }\n",
    );
    let task = |title: &str, script: &str, flags: &str| {
        let job = world.sh(&format!("sm-prd-create '{title}' {flags}")).ok().slugs().remove(0);
        world.write(format!("tasks/{}", job.split_once('-').unwrap().1), script);
    };
    let gate = "--gate check";
    task(
        "Add CSV export",
        "work csv.rs 84; pass 'Added export --csv, with quoting and tests.'",
        gate,
    );
    task(
        "Document export",
        "work export.md 31; pass 'Described the new flag.'",
        "--gate none --after 1",
    );
    task(
        "Rate-limit the API",
        "work limiter.rs 120; pass 'Added a token bucket for each key.'",
        gate,
    );
    task("Show quota header", "", "--gate check --after 3");
    task("Migrate to Postgres", "echo 'SCHEDULER_VERDICT: FAIL DATABASE_URL is not set'", gate);
    task("Tidy error messages", "work errors.rs 12; pass 'Reworded nine messages.'", "");
    task("Deflake login test", "echo 'SCHEDULER_VERDICT: FAIL it never fails here'", gate);
    task("Drop legacy flags", "", gate);
    task("Rename the crate", "", gate);
    task("Dark mode", "", "--gate check --draft");
    world.sh("sm-queue cancel 8; rm \"$(sm-queue show 9 | jq -r .prd)\"").ok();
    world.drain();
    task("Speed up search", WAITS, gate);
    task("Cache thumbnails", WAITS, gate);
    world.sh("sm-queue investigate 7; sm-tick").ok();
    wait_until("both runs have spoken", || {
        world.out("sm-status").matches("Bash cargo test").count() == 2
    });
    world
}

fn overview(world: &World, flags: &str) -> Value {
    world.sh(&format!("sm-status --json {flags}")).ok().rows().remove(0)
}

/// The summary, less what differs from run to run.
fn steady(world: &World, text: &str) -> String {
    let changing =
        regex_lite::Regex::new(r"(\w{3} )?\d\d:\d\d|\b(\d+m)?\d+[sm]\b|\S+ today").unwrap();
    let text = text.replace(world.root.to_str().unwrap(), "$T");
    let text =
        regex_lite::Regex::new("--commit [0-9a-f]+").unwrap().replace_all(&text, "--commit ID");
    changing.replace_all(&text, "TIME").into_owned()
}

#[test]
fn a_night_with_every_status_reads_well_at_any_width() {
    let world = night();
    let overview = overview(&world, "");
    let jobs = overview["jobs"].as_array().unwrap();
    assert_eq!(jobs.iter().map(|job| job["status"].to_string()).collect::<BTreeSet<_>>().len(), 9);
    assert!(jobs.iter().all(|job| job["commands"][0]["command"].is_string()), "{overview:#}");

    let scheduled =
        world.sh("sm-queue list | sm-pick --explain | sm-memgate --explain").ok().rows();
    assert_eq!(scheduled.len(), 2);
    for row in scheduled {
        assert_eq!(
            jobs.iter().find(|job| job["slug"] == row["slug"]).unwrap()["hold"],
            row["hold"]
        );
    }

    insta::assert_snapshot!(steady(&world, &world.out("sm-status")));
    for columns in [50, 80, 140] {
        let summary = world.out(&format!("COLUMNS={columns} sm-status"));
        let is_command = |line: &str| line.trim_start().starts_with(['s', '$']);
        let overlong = |line: &&str| line.chars().count() > columns && !is_command(line);
        assert_eq!(summary.lines().find(overlong), None);
        assert_eq!(summary.contains("Add CSV export"), columns == 140);
    }

    let page = world.out("sm-status --html");
    assert_eq!(page.matches("<article").count(), 12);
    assert_eq!(page.matches("marker-end").count(), 2);
    // The job that is sent back runs twice if it has to wait for a slot.
    let runs = world.out(r#"sm-queue events | jq -s 'map(select(.to == "running" or .to == "investigating")) | length'"#);
    assert_eq!(page.matches(r#"class="span run" style"#).count().to_string(), runs);
    for activity in ["agent", "gate", "waiting"] {
        assert!(page.contains(&format!(r#"class="span {activity}" style"#)), "{activity}");
    }
    assert!(!page.contains("<script") && !page.contains("src=") && !page.contains("://"));
}

#[test]
fn a_parked_job_has_a_report_on_disk_and_on_screen() {
    let world = with_claude();
    world.task("red", "work a 1; pass 'Wrote a.'", "--gate 'echo 1 test failed; false'");
    world.drain();
    let stored =
        world.read(format!("store/runs/{}/report.md", world.job("red")["runId"].as_str().unwrap()));
    for report in [stored, world.out("sm-status show red")] {
        for part in
            ["gate-red", "Wrote a.", "\n1 test failed", "sm-job/01-red", "$0.", "sm retry 01-red"]
        {
            assert!(report.replace("\n  ", "\n").contains(part), "no {part} in {report}");
        }
    }
}

#[test]
fn a_plain_log_is_quoted_and_not_classified() {
    let world = World::new();
    world.task("plain", "echo 'usage limit reached'; exit 1", "--gate true");
    world.drain();
    assert_eq!(world.out("sm-status log plain"), "usage limit reached");
    let report = world.out("sm-status show plain");
    assert!(report.contains("last lines\n  usage limit reached") && report.contains("agent-fail"));
}

#[test]
fn escapes_and_markup_stay_text_everywhere() {
    let world = with_claude();
    let nasty = "\u{1b}]0;x\u{7}\u{1b}[2J<img src=x onerror=y>\"'";
    world.write("nasty", nasty);
    world.write("tasks/a", "cp $T/nasty file; work b 1; pass \"$(cat file)\"");
    world.sh("sm-prd-create a --gate 'cat file; false'; sm-prd-create b --after a").ok();
    world.drain();
    // A title like this can't be created, but it can be imported or typed into the file.
    let retitle = "f=$(echo $SM_HOME/projects/*/jobs/01-a.json); \
                   jq --rawfile t $T/nasty '.title = $t | .error = $t' $f >$T/row; mv $T/row $f";
    world.sh(retitle).ok();
    for view in ["", "show a", "diff a", "log a"] {
        let text = world.out(&format!("sm-status {view}"));
        // A transcript has its codes stripped, and the other views show them.
        let is_shown = text.contains(r"\u{1b}[2J") != (view == "log a");
        assert!(is_shown && !text.contains(['\u{1b}', '\u{7}']), "{text}");
    }
    let page = world.out("sm-status --html");
    assert!(page.contains("&lt;img") && !page.contains("<img") && !page.contains('\u{1b}'));
}

#[test]
fn the_diff_of_landed_work_is_its_own_commits() {
    let world = World::new();
    world.task("a", &format!("{COMMITS}; echo more >>README; git commit -qam more"), "--gate true");
    world.drain();
    world.sh("echo later >later.txt; git add .; git commit -qm later; sm-queue archive a").ok();
    let diff = world.out("sm-status diff a");
    assert!(diff.contains("+new") && diff.contains("+more") && !diff.contains("later"), "{diff}");
}

#[test]
fn the_diff_of_unlanded_work_has_untracked_files_and_disturbs_nothing() {
    let world = World::new();
    world.config("project.copy = ['.env']");
    world.sh("echo secret >.env").ok();
    world.task("a", &format!("echo more >>README; git commit -qam more; echo edit >>README; echo new >'a b'; touch $T/ready; {WAITS}"), "");
    world.sh("sm-tick").ok();
    wait_until("the agent has worked", || world.root.join("ready").exists());
    world.sh("echo later >later.txt; git add later.txt; git commit -qm later").ok();
    let status = format!("git -C {} status --porcelain", world.job("a")["worktree"]);
    let (before, diff) = (world.out(&status), world.out("sm-status diff a"));
    assert!(["+more", "+edit", "+new"].iter().all(|line| diff.contains(line)), "{diff}");
    assert!(!diff.contains("later") && !diff.contains("secret"), "{diff}");
    assert_eq!(world.out(&status), before);
}

#[test]
fn a_job_that_never_ran_has_no_diff_and_no_log() {
    let world = World::new();
    world.task("a", "", "");
    world.sh("sm-status diff a").fails(1, &["01-a has no diff", "sm show 01-a"]);
    world.sh("sm-status log a").fails(1, &["01-a has no log", "sm show 01-a"]);
    world.sh("sm-status show b").fails(1, &["there is no job b"]);
}

#[test]
fn a_followed_log_runs_from_before_the_start_through_a_send_back_to_the_end() {
    let world = World::new();
    let script = format!(
        "if [ -e new.txt ]; then echo second; touch ok; else echo first; {WAITS}; {COMMITS}; fi"
    );
    world.task("a", &script, "--gate 'test -e ok'");
    let output = File::create(world.root.join("followed")).unwrap();
    let mut follower = world.command("sm-status log a -f 2>&1").stdout(output).spawn().unwrap();
    wait_until("it waits", || world.read("followed").contains("waiting for 01-a"));
    world.sh("sm-tick").ok();
    wait_until("the first line is shown", || world.read("followed").contains("first"));
    world.write("release", "");
    world.drain();
    assert!(follower.wait().unwrap().success());
    let followed = world.read("followed");
    assert!(followed.ends_with("again ---\nsecond\nsm-status: 01-a is completed\n"), "{followed}");
}

#[test]
fn a_recorded_log_reads_as_a_conversation() {
    let world = World::new();
    world.task(
        "a",
        &format!(
            "cat {:?}",
            crate::world::source("tests/fixtures/claude-cli/logs/subagent_tool_error.log")
        ),
        "",
    );
    world.drain();
    insta::assert_snapshot!(world.out("sm-status log a"));
}

#[test]
fn finished_jobs_age_out_and_parked_ones_do_not() {
    let world = World::new();
    world.task("good", COMMITS, "--gate true");
    world.task("bad", "exit 1", "--gate true");
    world.drain();
    let later = "--now $(date -ud '+3 days' +%FT%TZ)";
    let shown = |flags: &str| {
        world.out(&format!("sm-status --json {later} {flags} | jq -r '[.jobs[].slug] | @tsv'"))
    };
    assert_eq!(shown(""), "02-bad");
    assert_eq!(shown("--since 4d"), "02-bad\t01-good");
    world.sh("sm-queue archive good").ok();
    assert_eq!(shown("--since 30d"), "02-bad\t01-good");
    assert!(world.out(&format!("sm-status {later}")).contains("No tick has run for"));
    assert!(!world.out("sm-status").contains("No tick"));
}

#[test]
fn a_pause_is_listed_once_and_a_watcher_sees_it() {
    let world = World::new();
    world.sh("for n in $(seq 30); do sm-prd-create \"task $n\"; done").ok();
    let output = File::create(world.root.join("watched")).unwrap();
    let mut watcher = world.command("exec sm-status --watch").stdout(output).spawn().unwrap();
    wait_until("it has drawn", || world.read("watched").starts_with("Nothing needs you"));
    world.sh("sm-queue pause").ok();
    wait_until("it has redrawn", || world.read("watched").contains("1 needs you"));
    watcher.kill().unwrap();
    watcher.wait().unwrap();
    let summary = world.out("sm-status");
    assert!(
        summary.contains("The queue is paused") && summary.contains("and 25 more"),
        "{summary}"
    );
}

#[test]
fn a_name_in_two_projects_gets_a_command_that_works_from_anywhere() {
    let world = World::new();
    world.sh("git clone -q . '../other one'; sm-prd-create a --draft; sm-prd-create a --draft --cwd '../other one'").ok();
    world.sh("cd /; sm-queue pause; sm-status --json | jq -r '.jobs[].commands[0].command' | bash -e").ok();
    assert_eq!(world.sh("sm-queue list --status pending").rows().len(), 2);
}

#[test]
fn damaged_files_need_a_person_and_hide_nothing_else() {
    let world = World::new();
    world.sh("sm-prd-create a; sm-prd-create b; for f in $SM_HOME/projects/*/jobs/01-a.json $SM_HOME/machine.json; do echo '{' >$f; done").ok();
    let overview = overview(&world, "");
    assert_eq!(overview["problems"].as_array().unwrap().len(), 2);
    assert!(overview["problems"][0]["detail"].as_str().unwrap().contains("01-a.json"));
    assert_eq!(overview["jobs"][0]["slug"], "02-b");
}

#[test]
fn a_landed_job_that_a_later_one_broke_needs_a_person() {
    let world = World::new();
    world.task("first", "touch a", "--gate 'test ! -e b'");
    world.task("second", "touch b", "--gate true --after first");
    world.drain();
    wait_until("the tip is checked", || overview(&world, "")["problems"] != json!([]));
    let command = overview(&world, "")["problems"][0]["commands"][0]["command"].clone();
    assert_eq!(world.sh(command.as_str().unwrap()).rows()[0]["passed"], false);
    world
        .sh("git rm -q b; GIT_COMMITTER_DATE=$(date -ud '+1 minute' +%FT%TZ) git commit -qm repair")
        .ok();
    assert_eq!(overview(&world, "")["problems"], json!([]));
}

#[test]
fn colour_is_for_a_terminal_that_wants_it_and_looking_makes_no_store() {
    let world = World::plain();
    let has_colour =
        |script: &str| world.out(&format!("export SM_HOME=$T/none; {script}")).contains('\u{1b}');
    assert!(!has_colour("sm-status"));
    assert!(has_colour("script -qec sm-status /dev/null"));
    assert!(!has_colour("NO_COLOR=1 script -qec sm-status /dev/null"));
    assert!(!world.root.join("none").exists());
}

/// The commands that `sm-status` offers for a job.
fn offered(world: &World, slug: &str) -> Vec<String> {
    let filter = format!(".jobs[] | select(.slug == \"{slug}\") | .commands[].command");
    world.out(&format!("sm-status --json | jq -r '{filter}'")).lines().map(String::from).collect()
}

#[test]
fn the_first_command_moves_a_parked_job_on_whatever_its_reason() {
    let world = World::new();
    world.task("a", COMMITS, "");
    world.drain();
    world.sh("sm-queue pause").ok();
    let (file, parked) = (world.out("echo $SM_HOME/projects/*/jobs/01-a.json"), world.job("a"));
    let reasons = "gate_red merge_conflict uncommitted_changes no_verdict max_turns \
        shared_path_committed artifact_missing agent_fail agent_error job_time job_usd interrupted \
        idle silent_no_op no_gate awaiting_approval publish_failed submodule_changed \
        blocked_by_foreign_wip taken imported of_another_scheduler base_moved";
    for reason in reasons.split(' ') {
        for status in ["needs_review", "failed"] {
            let mut row = parked.clone();
            (row["status"], row["reason"]) = (json!(status), json!(reason));
            world.write(&file, row.to_string());
            let command = offered(&world, "01-a").remove(0);
            let moved = world.sh(&command).ok().rows().remove(0);
            assert!(moved["status"] == "pending" || moved["status"] == "completed", "{command}");
        }
    }
}

#[test]
fn the_offered_command_lifts_every_hold() {
    let world = World::new();
    world.task("a", "", "");
    // A command that starts a tick must start no job here.
    world.write("store/tick.sh", "exit 0");
    world.program("editor", "#!/bin/sh\n{ echo limits.overage = true; cat $T/config; } >$1\n");
    world.set_env("EDITOR", "editor");
    world.write("config", world.read("store/config.toml"));
    let (file, pending) = (world.out("echo $SM_HOME/projects/*/jobs/01-a.json"), world.job("a"));
    let is_lifted = |reason: &str, machine: Value, row: &Value, config: &str| {
        world.write("store/machine.json", machine.to_string());
        world.write(&file, row.to_string());
        world.write("store/config.toml", world.read("config"));
        world.config(config);
        let before = overview(&world, "")["jobs"][0].clone();
        assert_eq!(before["hold"]["reason"], reason, "{before}");
        // Logging in and freeing space are the person's part, and can't be staged.
        let commands = offered(&world, "01-a");
        let ours = ["sm resume", "sm queue", "${EDITOR"];
        world.sh(commands.iter().find(|c| ours.iter().any(|s| c.starts_with(s))).unwrap()).ok();
        assert_eq!(overview(&world, "")["jobs"][0].get("hold"), None, "{reason}");
    };
    let until = "2999-01-01T00:00:00Z";
    for reason in ["rate_limited", "transient", "auth", "billing", "launch_failed", "setup_failed"]
    {
        let holds = json!([{"reason": reason, "detail": "x", "until": until}]);
        is_lifted(reason, json!({"holds": holds}), &pending, "");
    }
    let back_offs = "git_failed disk_full base_missing base_busy landing_blocked \
        landing_interrupted blocked_by_foreign_wip interrupted";
    for reason in back_offs.split(' ') {
        let mut row = pending.clone();
        (row["reason"], row["notBefore"]) = (json!(reason), json!(until));
        is_lifted(reason, json!({}), &row, "");
    }
    let hours = world.out("echo $(date -d '+2 hours' +%H:00)-$(date -d '+3 hours' +%H:00)");
    let full = json!({"utilization": 1, "resetsAt": until});
    for (reason, machine, config) in [
        ("paused", json!({"paused": {"at": until, "now": false}}), ""),
        ("usage_share", json!({"usage": {"fiveHour": full}}), ""),
        ("overage", json!({"usage": {"isUsingOverage": true, "resetsAt": until}}), ""),
        ("daily_usd", json!({"spend": {world.out("date +%F"): 9}}), "limits.daily_usd = 1"),
        ("hours", json!({}), &format!("schedule.hours = '{hours}'")),
        ("slots", json!({}), "schedule.slots = 0"),
        ("memory", json!({}), "machine.job_mb = 100_000_000"),
        ("disk", json!({}), "machine.min_disk_mb = 1_000_000_000_000"),
    ] {
        is_lifted(reason, machine, &pending, config);
    }
}

#[test]
fn a_job_that_waits_for_a_dropped_one_needs_a_person_even_once_that_is_archived() {
    let world = World::new();
    world.write("store/tick.sh", "exit 0");
    world.sh("sm-prd-create a; sm-prd-create b --after a; sm-queue cancel a").ok();
    let urgent =
        || world.out("sm-status --json | jq -r '.jobs[] | select(.section == \"needs_you\").slug'");
    assert_eq!(urgent(), "01-a");
    world.sh("sm-queue archive a").ok();
    assert_eq!(urgent(), "02-b");
    world.sh(&offered(&world, "02-b")[0]).ok();
    assert_eq!((urgent(), world.state("a")), (String::new(), "pending".into()));
}

#[test]
fn work_for_a_remote_base_is_offered_for_pushing_since_it_cannot_be_accepted() {
    let world = World::new();
    world.sh("git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q").ok();
    world.task("a", COMMITS, "--gate true --base origin/main");
    world.drain();
    world.sh(&offered(&world, "01-a")[0]).ok();
    world.sh("git -C ../remote branch -f main sm-job/01-a").ok();
    world.drain();
    assert_eq!(world.state("a"), "completed merged");
}
