//! `sm-status tonight`

use serde_json::{Value, json};

use crate::setup;
use crate::world::World;

/// Cron is installed, and `schedule.hours` is closed.
fn evening() -> World {
    let world = setup::world();
    world.sh("sm-setup cron").ok();
    world.close_hours();
    world
}

fn tonight(world: &World, flags: &str) -> (i32, Value) {
    let ran = world.sh(&format!("sm-status tonight --json {flags}"));
    (ran.code, ran.rows().remove(0))
}

/// Each obstacle as `slug reason`, or as `reason` where it is no one job's.
fn obstacles(tonight: &Value) -> Vec<String> {
    let reasons = |of: &Value| -> Vec<String> {
        let all = of["obstacles"].as_array().unwrap().iter();
        all.map(|it| it["reason"].as_str().unwrap().to_owned()).collect()
    };
    let own = tonight["jobs"].as_array().unwrap().iter().flat_map(|job| {
        reasons(job).into_iter().map(|reason| format!("{} {reason}", job["slug"].as_str().unwrap()))
    });
    let mut all: Vec<_> = reasons(tonight).into_iter().chain(own).collect();
    all.sort();
    all
}

#[test]
fn the_order_is_the_one_that_the_night_then_takes() {
    let world = evening();
    // As in a real night, a gate takes longer than the tick that fills its job's slot.
    let gate = "until grep -q 05-e $T/launches; do sleep 0.05; done";
    world.program("slow", &format!("#!/bin/sh\n{gate}"));
    world.config("project.gate = 'slow'\nschedule.slots = 1");
    for (name, flags) in
        [("a", ""), ("b", "--after a"), ("c", ""), ("d", "--after c"), ("e", "--parallel-group 0")]
    {
        // An agent takes longer than the landing before it.
        let alone = "until [ $(sm-queue list --status running | wc -l) = 1 ]; do sleep 0.05; done";
        world.task(name, &format!("{alone}; touch {name}"), flags);
    }
    assert_eq!(world.sh("sm-queue first d").ok().slugs(), ["03-c", "04-d"]);
    let (code, plan) = tonight(&world, "");
    let order = Vec::from_iter(
        plan["jobs"].as_array().unwrap().iter().map(|job| job["slug"].as_str().unwrap()),
    );
    assert_eq!((code, &order[..]), (0, &["03-c", "05-e", "04-d", "01-a", "02-b"][..]), "{plan:#}");
    assert_eq!(plan["jobs"][0]["startsAt"], plan["jobs"][0]["hold"]["until"]);
    assert_eq!((&plan["jobs"][1]["startsAt"], &plan["endsAt"]), (&json!(null), &json!(null)));
    let text = world.out("sm-status tonight");
    for words in [
        "5 jobs waiting",
        "no past jobs",
        "gate: slow",
        "waits for 03-c",
        "schedule.hours is",
        "Nothing in sight",
    ] {
        assert!(text.contains(words), "no {words} in {text}");
    }

    world.config("schedule.hours = '00:00-24:00'");
    world.drain();
    assert_eq!(world.read("launches").lines().collect::<Vec<_>>(), order);
    assert_eq!(world.out("sm-status tonight"), "No job is waiting.");
}

#[test]
fn time_and_cost_come_from_the_projects_own_past() {
    let world = evening();
    world.sh("git clone -q . ../other").ok();
    for (name, cwd, seconds, usd) in
        [("x", ".", 600, 1), ("y", ".", 1800, 2), ("z", "../other", 9000, 90)]
    {
        world.sh(&format!("sm-prd-create {name} --cwd {cwd}; sm-queue archive {name} --done
            sed -i '$s/^{{/{{\"agentSeconds\":{seconds},\"costUsd\":{usd},/' $(grep -l -- -{name}.md $SM_HOME/projects/*/history.jsonl)
            rm -f $SM_HOME/projects/*/history.index")).ok();
    }
    world.sh("for t in a b c; do sm-prd-create $t --gate true; done").ok();
    let (_, plan) = tonight(&world, "");
    assert_eq!(
        (&plan["jobs"][0]["estimateSeconds"], &plan["estimateUsd"]),
        (&json!(1200), &json!(4.5))
    );
    let text = world.out("COLUMNS=200 sm-status tonight");
    assert!(text.contains("about 40m, until") && text.contains("about $4.50"), "{text}");
}

#[test]
fn hours_hide_nothing_that_will_stop_a_job() {
    let world = evening();
    world
        .sh("git branch soon
        sm-prd-create dropped --gate true; sm-prd-create next --gate true --after dropped
        sm-prd-create last --gate true --after next; sm-queue cancel dropped
        sm-prd-create baseless --gate true --base soon; git branch -qD soon
        sm-prd-create dirty --gate true --file README; echo mine >>README
        sm-prd-create untracked --gate true --file src/; mkdir src; touch src/new.rs
        sm-prd-create gateless; sm-prd-create audit --report
        sm-prd-create fine --gate true --file other.txt --tag good
        sm-prd-create paused --gate true; sm-queue pause paused")
        .ok();
    let (code, plan) = tonight(&world, "");
    let expected = [
        "02-next dependency",
        "03-last dependency",
        "04-baseless base_missing",
        "05-dirty landing_blocked",
        "06-untracked landing_blocked",
        "07-gateless no_gate",
        "10-paused paused",
    ];
    assert_eq!((code, obstacles(&plan)), (1, expected.map(String::from).into()));
    let text = world.sh("COLUMNS=200 sm-status tonight").fails(1, &[]).stdout;
    for words in [
        "02-next, 03-last\n    it waits for 01-dropped, which is cancelled",
        "src/new.rs",
        "sm resume 10-paused",
    ] {
        assert!(text.contains(words), "no {words} in {text}");
    }
    assert_eq!(tonight(&world, "--tag good").0, 0);
}

#[test]
fn a_logged_out_agent_a_pause_and_no_scheduler_stop_every_job() {
    let world = setup::world();
    world.config(
        "agent = { kind = 'claude', command = ['claude'], permission_mode = 'acceptEdits' }",
    );
    world.program("claude", "#!/bin/sh\n[ \"$1\" != auth ]\n");
    world.sh("sm-prd-create a --gate true; sm-queue pause").ok();
    let (code, plan) = tonight(&world, "");
    let found = obstacles(&plan);
    assert!(
        code == 1
            && ["login", "paused", "scheduler"].iter().all(|it| found.contains(&it.to_string())),
        "{plan:#}"
    );
    assert_eq!(plan["jobs"][0]["willStart"], true);
}

#[test]
fn a_chain_in_review_stops_at_its_first_job() {
    let world = evening();
    world.config("project = { gate = 'true', land = 'review', stack = false }");
    world.sh("sm-prd-create a; sm-prd-create b --after a").ok();
    assert_eq!(obstacles(&tonight(&world, "").1), ["02-b awaiting_approval"]);
    world.config("project.stack = true");
    assert_eq!(tonight(&world, "").0, 0);
}

/// The jobs that will start.
fn starting(tonight: &Value) -> Vec<&str> {
    let jobs = tonight["jobs"].as_array().unwrap().iter().filter(|job| job["willStart"] == true);
    jobs.map(|job| job["slug"].as_str().unwrap()).collect()
}

#[test]
fn a_job_that_cannot_be_stacked_will_not_start_and_nor_will_the_next() {
    let world = evening();
    world.config("project = { gate = 'true', land = 'review', stack = true }");
    world
        .sh("sm-prd-create a; sm-prd-create audit --after a --report; sm-prd-create c --after audit
        sm-prd-create survey --report; sm-prd-create second --after survey --report
        git branch side; sm-prd-create aside --base side --after a")
        .ok();
    let (code, plan) = tonight(&world, "");
    assert_eq!((code, starting(&plan)), (1, vec!["01-a", "04-survey", "05-second"]));
    assert_eq!(
        obstacles(&plan),
        ["02-audit awaiting_approval", "03-c dependency", "06-aside awaiting_approval"]
    );
}

#[test]
fn a_paused_project_starts_nothing_and_no_filter_hides_what_stops_a_dependency() {
    let world = evening();
    world.config("project.gate = 'true'");
    world
        .sh("git clone -q . ../lib; sm-prd-create api --cwd ../lib; sm-queue pause --cwd ../lib
        sm-prd-create use --after ../lib/api")
        .ok();
    for flags in ["", "--cwd ."] {
        let (code, plan) = tonight(&world, flags);
        assert_eq!((code, starting(&plan)), (1, vec![]));
        assert_eq!(obstacles(&plan), ["01-use dependency", "paused"]);
    }

    world
        .sh("git branch soon; sm-prd-create x --base soon; git branch -qD soon
        sm-prd-create y --after x; sm-prd-create z --after y --tag t")
        .ok();
    let (code, plan) = tonight(&world, "--tag t");
    assert_eq!((code, obstacles(&plan)), (1, vec!["02-x base_missing".to_owned()]));
}

#[test]
fn on_the_base_only_the_projects_gate_must_be_green() {
    let world = evening();
    world.config("project = { gate = 'echo >>$T/runs; test -e README', gate_always = false }");
    world.sh("sm-prd-create a; sm-prd-create b; sm-prd-create doc --gate 'test -f DOC.md'").ok();
    let (code, plan) = tonight(&world, "--gate");
    assert_eq!(
        (code, &plan["jobs"][1]["onBase"], &plan["jobs"][2]["onBase"]),
        (0, &json!("green"), &json!("red"))
    );
    assert_eq!(world.read("runs"), "\n");

    world
        .sh("git rm -q README; git commit -qm break; sm-prd-create typo --gate no-such-program")
        .ok();
    assert_eq!(tonight(&world, "").0, 0);
    assert_eq!(
        obstacles(&tonight(&world, "--gate").1),
        ["01-a gate_red", "02-b gate_red", "04-typo gate_broken"]
    );
}

#[test]
fn a_named_agent_that_cannot_start_is_an_obstacle_once_a_job_asks_for_it() {
    let world = evening();
    world.config(
        "project.gate = 'true'\nagents.gone = { kind = 'command', command = ['no-such-program'] }",
    );
    world.task("a", "true", "");
    assert_eq!(tonight(&world, "").0, 0);
    world.task("b", "true", "--agent gone");
    let (code, plan) = tonight(&world, "");
    assert_eq!((code, obstacles(&plan)), (1, vec!["agent".into()]));
}

#[test]
fn a_task_that_was_edited_since_the_last_tick_is_read_as_it_is() {
    let world = evening();
    world.task("a", "true", "--gate true");
    world.sh("sed -i '1a dependsOn: nothing' $(sm-queue show a | jq -r .prd)").ok();
    assert_eq!(obstacles(&tonight(&world, "").1), ["01-a unresolved_dependency"]);
}

#[test]
fn a_base_that_was_found_red_is_named_until_it_moves() {
    let world = setup::world();
    world.config("project.gate = 'test ! -e bad'\nlimits.backoff = '1ms'");
    world.task("a", "touch a", "");
    world.sh("sm-setup cron; sm-tick --drain; touch bad; git add .; git commit -qm mine").ok();
    world.close_hours();
    world.task("b", "touch b", "");
    assert_eq!(tonight(&world, "--gate").0, 1);
    assert_eq!(obstacles(&tonight(&world, "").1), ["02-b base_red"]);
    assert!(world.out("sm-status").starts_with("1 need"), "{}", world.out("sm-status"));
    world.sh("git rm -q bad; git commit -qm fix").ok();
    assert_eq!(tonight(&world, "").0, 0);
}

#[test]
fn cwd_hides_the_holds_and_the_faults_of_another_project() {
    let world = setup::world();
    world
        .config("project = { gate = 'true', setup = ['test ! -e broken'] }\nlimits.backoff = '1h'");
    let other = "git clone -q . $T/lib; cd $T/lib; touch broken; git add .; git commit -qm broken";
    world.sh(&format!("sm-setup cron; {other}")).ok();
    world.task("there", "touch a", "--cwd $T/lib");
    world.drain();
    world.task("here", "touch a", "");
    let (code, here) = tonight(&world, "--cwd .");
    assert_eq!((code, obstacles(&here)), (0, vec![]));
    assert!(!here["warnings"].to_string().contains("setup_failed"), "{here:#}");
    world.sh("printf '[project]\\n' >../lib/.sm.toml").ok();
    let warns = |flags| tonight(&world, flags).1["warnings"].to_string().contains(".sm.toml");
    assert_eq!(["", "--cwd ../lib", "--cwd ."].map(warns), [true, true, false]);
    assert!(obstacles(&tonight(&world, "--cwd ../lib").1).contains(&"setup_failed".into()));
}

/// The details of the warnings that have this reason.
fn warnings(world: &World, reason: &str) -> String {
    let (code, plan) = tonight(world, "");
    assert_eq!(code, 0, "{plan:#}");
    let own = plan["warnings"].as_array().unwrap().iter().filter(|it| it["reason"] == reason);
    own.map(|it| it["detail"].as_str().unwrap()).collect()
}

#[test]
fn a_dirty_file_that_no_task_names_is_a_warning() {
    let world = evening();
    world.task("a", "echo theirs >>README", "--gate true");
    world.sh("touch untracked").ok();
    assert!(world.out("sm-status tonight").contains("Nothing in sight"));

    world.sh("echo mine >>README; touch staged; git add staged").ok();
    assert!(warnings(&world, "landing_at_risk").ends_with(": README, staged"));
    let text = world.out("sm-status tonight");
    assert!(text.contains("may not land") && !text.contains("Nothing in sight"), "{text}");

    // Only the checkout that has the base is moved.
    world.sh("git switch -qc other").ok();
    assert_eq!(warnings(&world, "landing_at_risk"), "");
    world.sh("git worktree add -q ../second main; rm ../second/README").ok();
    assert!(warnings(&world, "landing_at_risk").ends_with("second: README"));

    world.config("schedule.hours = '00:00-24:00'");
    world.drain();
    assert!(world.job("a").to_string().contains("landing_blocked"), "{:#}", world.job("a"));
}

#[test]
fn a_branch_that_cannot_be_pushed_is_a_warning() {
    let world = evening();
    world.task("a", "true", "--gate true");
    assert_eq!(warnings(&world, "unpushable"), "");
    world
        .sh("git clone -q --bare . ../remote; git remote add origin ../remote
        git push -qu origin main; git commit -q --allow-empty -m ahead
        printf '#!/bin/sh\\ntouch $T/hooked\\n' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push")
        .ok();
    let tips = || world.out("git -C ../remote for-each-ref; git for-each-ref");
    let before = tips();
    assert_eq!((warnings(&world, "unpushable"), tips()), (String::new(), before));
    assert!(!world.root.join("hooked").exists());

    world.sh("git clone -q ../remote ../mate; cd ../mate; git commit -q --allow-empty -m theirs; git push -q").ok();
    for fetch in ["true", "git fetch -q"] {
        world.sh(fetch).ok();
        assert!(warnings(&world, "unpushable").contains("origin/main has commits that main lacks"));
    }
    world.sh("git merge -q --no-edit origin/main; rm -rf ../remote").ok();
    assert!(warnings(&world, "unpushable").contains("origin refuses a push"));
    world.config("project.land = 'review'");
    assert_eq!(warnings(&world, "unpushable"), "");
}
