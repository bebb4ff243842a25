//! Pauses, names and filters, and what the commands say to a person.

use crate::world::{World, wait_until};

/// A second project, `other`, with no jobs yet.
fn with_other() -> World {
    let world = World::new();
    world.sh("git clone -q . ../other").ok();
    world
}

fn offered(world: &World, path: &str) -> String {
    world.out(&format!("sm-status --json | jq -r '{path}.commands[0].command'"))
}

#[test]
fn a_job_and_a_project_pause_alone_and_each_needs_its_own_resume() {
    let world = with_other();
    world.config("project.gate = 'true'");
    for (name, flags) in [("a", ""), ("b", ""), ("c", "--cwd ../other")] {
        world.task(name, &format!("touch {name}"), flags);
    }
    world.sh("sm-queue pause a; sm-queue pause --cwd ../other").ok();
    world.sh("sm-queue pause nothing").fails(1, &["there is no job nothing"]);
    world.sh("sm-queue resume").fails(0, &["01-a is still paused", "other is still paused"]);
    world.drain();
    assert_eq!(world.read("launches"), "02-b\n");
    assert_eq!(world.job("a")["hold"]["reason"], "paused");
    world.sh("sm-queue pause b").fails(1, &["02-b is completed: there is nothing to pause"]);
    assert!(!world.out("sm-status --cwd .").contains("other"));

    world.sh(&offered(&world, ".problems[0]")).ok();
    world.drain();
    assert_eq!(world.read("launches"), "02-b\n01-c\n");
    world.sh(&offered(&world, ".jobs[0]")).ok();
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
}

#[test]
fn pausing_one_job_now_stops_it_alone_and_spends_nothing() {
    let world = World::new();
    for name in ["a", "b"] {
        let script =
            format!("touch $T/at-{name}; until [ -e $T/go ]; do sleep 0.05; done; touch {name}");
        world.task(name, &script, "--gate true");
    }
    world.sh("sm-tick").ok();
    wait_until("both are at work", || {
        ["at-a", "at-b"].iter().all(|it| world.root.join(it).exists())
    });
    world.sh("sm-queue pause a --now").ok();
    assert_eq!([world.state("a"), world.state("b")], ["pending paused", "running"]);
    world.sh("touch $T/go; sm-queue resume a").ok();
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert_eq!(world.job("a").get("interruptions"), None);
}

#[test]
fn the_job_last_put_first_goes_before_every_project() {
    let world = with_other();
    world.sh("sm-prd-create a; sm-prd-create b; sm-prd-create c --cwd ../other; sm-prd-create d --cwd ../other").ok();
    let next = || world.sh("sm-queue list | sm-pick").ok().slugs().remove(0);
    assert_eq!(next(), "01-a");
    world.sh("sm-queue first d").ok();
    assert_eq!(next(), "02-d");
    world.sh("sm-queue first b").ok();
    assert_eq!(next(), "02-b");
    world.sh("sm-queue cancel a; sm-queue first a").fails(1, &["01-a is cancelled, not pending"]);
}

#[test]
fn inside_a_repository_a_number_never_means_another_projects_job() {
    let world = with_other();
    world.sh("sm-prd-create a --cwd ../other").ok();
    world.sh("sm-queue cancel 1").fails(1, &["there is no job 1 in", "01-a --cwd", "/other"]);
    world.sh("mkdir sub; cd sub; sm-status show 01").fails(1, &["01-a --cwd"]);
    assert_eq!(world.state("a"), "pending");
    world.sh("sm-queue show 1 --cwd ../other; cd $T; sm-queue cancel 1").ok();
    assert_eq!(world.state("01-a"), "cancelled cancelled");
}

#[test]
fn outside_hours_cancel_and_reset_say_what_follows() {
    let world = World::new();
    world.close_hours();
    world.sh("sm-prd-create a; sm-prd-create b --after a; sm-prd-create c --after b; sm-prd-create d").ok();
    world.sh("sm-queue cancel a").fails(0, &["01-a holds up 02-b, 03-c\n"]);
    let summary = world.out("sm-status");
    assert!(
        summary.starts_with("1 needs you") && summary.contains("holds up 2 jobs: 02-b, 03-c"),
        "{summary}"
    );
    assert!(world.out("sm-status show c").contains("01-a, which is cancelled"));
    assert_eq!(world.sh("sm-queue cancel d").ok().stderr, "");

    world
        .sh("sm-queue reset a")
        .fails(0, &["schedule.hours", "it can start at ", "sm queue start 01-a"]);
    let said = world.sh("sm-queue retry a").fails(2, &["'reset'"]).stderr;
    assert!(!said.contains("revert"), "{said}");
}

#[test]
fn the_summary_and_the_list_filter_by_project_and_tag() {
    let world = with_other();
    world.sh("sm-prd-create a --tag docs; sm-prd-create b --tag api; sm-prd-create c --tag docs --cwd ../other").ok();
    for (flags, slugs) in [
        ("--tag Docs", "01-a 01-c"),
        ("--cwd .", "01-a 02-b"),
        ("--tag docs --tag api --cwd ../other", "01-c"),
        ("--tag none", ""),
    ] {
        for rows in
            [format!("sm-queue list {flags}"), format!("sm-status --json {flags} | jq '.jobs[]'")]
        {
            assert_eq!(world.out(&format!("{rows} | jq -r .slug | sort | xargs")), slugs, "{rows}");
        }
    }
}

#[test]
fn a_terminal_gets_tables_unless_it_asks_for_json() {
    let world = crate::setup::world();
    world.sh("sm-prd-create a --tag docs; sm-prd-create b --after a").ok();
    let screen = |command: &str| {
        world.sh(&format!("NO_COLOR=1 script -qec '{command}' /dev/null")).ok().stdout
    };
    let table = screen("sm-queue list");
    assert!(
        table.contains("01-a  pending  [docs] it starts") && table.contains("it waits for 01-a"),
        "{table}"
    );
    let table = screen("sm-setup doctor");
    assert!(
        table.contains("warning  scheduler") && table.contains("fix: run `sm setup cron`"),
        "{table}"
    );
    for command in ["sm-queue list", "sm-setup doctor"] {
        assert!(screen(&format!("{command} --json")).lines().all(|line| line.starts_with("{\"")));
        assert!(world.sh(command).rows().len() >= 2);
    }
    assert_eq!(screen("sm-queue list --json").replace('\r', ""), world.sh("sm-queue list").stdout);
}
