//! The scripts of `scripts/recipes`.

use serde_json::{Value, json};

use crate::create::{slugs, spec_of};
use crate::world::{World, source};

const WORK: &str = "echo $SM_RUN_ID >>$SM_JOB; git add -A; git commit -qm work";

fn world() -> World {
    let world = World::new();
    world.sh(&format!("cp '{}'/* $T/bin", source("scripts/recipes").display())).ok();
    world
}

#[test]
fn a_nightly_task_comes_once_a_day_and_not_while_the_last_is_unfinished() {
    let world = world();
    world.program("date", "#!/bin/sh\necho $DAY\n");
    let on = |day: u32, gate: &str| {
        world.sh(&format!("DAY={day} nightly Tidy --gate {gate}")).ok();
        world.out("sm-queue list | jq -r .slug | xargs")
    };
    world.write("tasks/tidy", WORK);
    world.config("limits.attempts = 1");
    assert_eq!([on(1, "true"), on(2, "true")], ["01-tidy", "01-tidy"]);
    world.drain();
    assert_eq!([on(1, "true"), on(3, "false")], ["01-tidy", "01-tidy 02-tidy"]);
    world.drain();
    assert_eq!(on(4, "true"), "01-tidy 02-tidy");
}

#[test]
fn a_red_base_gets_one_repair_job_and_the_held_work_then_lands() {
    let world = world();
    world.config("project.gate = 'test ! -e broken'");
    world.task("a", WORK, "");
    world.drain();
    assert_eq!(world.out("repair-base"), "");
    world.sh("touch broken; git add broken; git commit -qm break").ok();
    world.task("b", WORK, "");
    world.drain();
    assert_eq!(world.job("b")["hold"]["reason"], "base_red");

    world.write("tasks/repair-the-base", "git rm -q broken; git commit -qm repair");
    world.sh("repair-base; repair-base").ok();
    world.drain();
    assert_eq!(world.read("launches"), "01-a\n02-b\n03-repair-the-base\n");
    assert_eq!(world.state("b"), "completed landed");
    assert_eq!(world.out("repair-base"), "");
}

#[test]
fn todo_comments_become_jobs_once_even_when_their_lines_move() {
    let world = world();
    assert_eq!(world.out("todo-jobs"), "");
    world.write(
        "repo/a: b.c",
        "int a; /* TODO(sam): Check \"a\" */\r\nputs(\"TODO: no\");\n// TODO:\n",
    );
    world.write("repo/c.py", "# TODO: Cache it");
    world.sh("git add .; todo-jobs --gate make; sed -i '1i pass' c.py; todo-jobs").ok();
    assert_eq!(slugs(&world), ["01-check-a", "02-cache-it"]);
    let spec = spec_of(&world, "1");
    assert_eq!(
        [&spec["title"], &spec["files"][0], &spec["gate"][0]],
        ["Check \"a\"", "a: b.c", "make"]
    );
}

#[test]
fn an_event_becomes_a_notification_in_which_text_stays_text() {
    let world = world();
    world.program("notify-send", "#!/bin/sh\nprintf '%s|' \"$@\"\n");
    let shown = |event: Value| world.pipe(event.to_string(), "notify-desktop").ok().stdout;
    assert_eq!(
        shown(
            json!({"event": "status", "slug": "01-a", "to": "needs_review", "title": "<b>\\074", "reason": "gate_red"})
        ),
        "--app-name=sm|--urgency=normal|--|01-a: needs review|&lt;b&gt;&#92;074\ngate_red|"
    );
    assert!(
        shown(json!({"event": "held", "detail": "a limit", "until": "T"}))
            .ends_with("|queue: held|a limit\nuntil T|")
    );
}
