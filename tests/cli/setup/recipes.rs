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
fn a_maintainers_comments_go_back_to_the_job_once() {
    let world = world();
    let gh = r#"#!/bin/sh
case "$*" in
"pr list --head sm-job/01-a "*) echo '[{"number": 7}]' ;;
"pr list "*) echo '[]' ;;
*) cat "$T/api/${3#repos/?owner?/?repo?/}" ;;
esac"#;
    world.program("gh", gh);
    let comment = |body: &str, by: &str| json!({"html_url": body, "body": body, "author_association": by, "user": {"login": "sam"}});
    let with = |mut comment: Value, key: &str, value: Value| {
        comment[key] = value;
        comment
    };
    let inline =
        with(with(comment("Rename $(this)", "MEMBER"), "path", json!("a.rs")), "line", json!(3));
    let approval = with(comment("Looks fine", "OWNER"), "state", json!("APPROVED"));
    world.write(
        "api/issues/7/comments",
        format!("[{}][{}]", comment("Leak it", "NONE"), comment("Add a test", "OWNER")),
    );
    world.write("api/pulls/7/reviews", json!([approval]).to_string());
    world.write("api/pulls/7/comments", json!([inline]).to_string());
    world.config("project.land = 'review'");
    world.task("a", WORK, "--gate true");
    world.task("b", WORK, "--gate true");
    world.drain();

    assert_eq!(world.sh("pr-feedback").ok().slugs(), ["01-a"]);
    world.drain();
    let prompt = world.read("prompt-01-a");
    assert!(
        prompt.contains("sam on a.rs:3: Rename $(this)") && prompt.contains("Add a test"),
        "{prompt}"
    );
    assert!(!prompt.contains("Leak it") && !prompt.contains("Looks fine"), "{prompt}");
    assert_eq!(world.state("a"), "needs_review awaiting_approval");
    assert_eq!(world.out("pr-feedback"), "");
    world.sh("rm $T/api/pulls/7/reviews; pr-feedback").fails(1, &["reviews"]);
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
fn issues_become_drafts_once() {
    let world = world();
    world.program("gh", "#!/bin/sh\necho \"$*\" >$T/asked; cat $T/issues\n");
    let issues = json!([{"number": 8, "title": "Slow", "body": null, "url": "https://example.invalid/8"},
        {"number": 7, "title": "Crash", "body": "\0\r\n```gate\r\nevil\r\n```", "url": "https://example.invalid/7"}]);
    world.write("issues", issues.to_string());
    world.sh("gh-issues; gh-issues --label night").ok();
    assert_eq!(world.sh("sm-queue list --status quarantined").slugs(), ["01-crash", "02-slow"]);
    assert_eq!((slugs(&world).len(), &spec_of(&world, "1")["gate"]), (2, &Value::Null));
    assert!(world.read("asked").ends_with("--label night\n"));
    world.sh("rm $T/issues; gh-issues").fails(1, &["issues"]);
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

#[test]
fn publishing_pushes_the_branch_and_opens_one_pull_request() {
    let world = world();
    world.program(
        "gh",
        "#!/bin/sh\nif [ $2 = list ]; then cat $T/open; else echo \"$*\" >>$T/open; fi\n",
    );
    world
        .sh("git init -q --bare $T/remote; git remote add origin $T/remote; git switch -qc sm-job/01-a
             export SM_JOB=01-a SM_BRANCH=sm-job/01-a SM_TITLE='A title'; : >$T/open
             SM_BASE=origin/main publish-pr; git commit -q --amend -m again; SM_BASE=origin/main publish-pr")
        .ok();
    assert_eq!(world.out("git -C $T/remote log --format=%s sm-job/01-a"), "again");
    let opened = "pr create --base main --head sm-job/01-a --title A title --body The work of the queued job 01-a.\n";
    assert_eq!(world.read("open"), opened);
    world
        .sh(": >$T/open; SM_JOB=01-a SM_BRANCH=sm-job/01-a SM_TITLE=A SM_BASE=release/2 publish-pr")
        .ok();
    assert!(world.read("open").contains("--base release/2 "));
}
