//! Reports name what really happened, and give only advice that helps.

use crate::night::with_claude;
use crate::world::{World, wait_until};

const BLOCKS: &str = "touch $T/$SM_JOB.began; until [ -e $T/go ]; do sleep 0.02; done";

fn first_command(world: &World, job: &str) -> String {
    let filter =
        format!(r#".jobs[] | select(.slug == "{job}") | .hold.reason + ": " + .commands[0].does"#);
    world.out(&format!("sm --json | jq -r '{filter}'"))
}

#[test]
fn a_summary_says_what_the_job_did_and_then_what_was_mended() {
    let world = with_claude();
    let script = "case $N in
        1) echo mine >README; git commit -qam Mine; pass $'Added the export.\\nThen, I tested it.'
           (cd $T/repo; echo yours >README; git commit -qam Yours) ;;
        2) git rebase -q -X theirs main >&2; pass 'Resolved the conflict.' ;; esac";
    world.task("a", script, "--gate true");
    world.drain();
    let parts =
        ["Added the export. Then, I tested it.", "Then, after a conflict: Resolved the conflict."];
    assert_eq!(world.job("a")["summary"], parts.join("\n"));
    for view in ["sm", "sm show a", "sm review", "sm --html"] {
        let text = world.out(view);
        assert!(parts.iter().all(|part| text.contains(part)), "{view}: {text}");
    }
}

#[test]
fn agents_gates_and_the_line_are_counted_apart_each_with_its_own_time() {
    let world = World::new();
    world.config(&format!("project = {{ gate = '{BLOCKS}', gate_slots = 1 }}"));
    world.config("schedule = { slots = 3, project_slots = 3 }");
    world.task("gated", "touch gated", "");
    world.task("in-line", "until [ -e $T/01-gated.began ]; do sleep 0.02; done; touch b", "");
    world.task("at-work", BLOCKS, "");
    world.task("after", "touch c", "--after at-work");
    world.sh("sm tick").ok();
    let headline = "Nothing needs you · 1 agent · 1 gate · 1 in line · 1 waiting";
    wait_until("each has its place", || world.out("COLUMNS=200 sm").starts_with(headline));

    let job = world.job("in-line");
    let joined = job["timeline"].as_array().unwrap().last().unwrap()["at"].as_str().unwrap();
    let joined: jiff::Timestamp = joined.parse().unwrap();
    let later = joined.checked_add(std::time::Duration::from_millis(7999)).unwrap();
    for view in ["sm", "sm --html"] {
        let text = world.out(&format!("{view} --now {later}"));
        assert!(!text.contains("rebase") && text.contains("1 in line"), "{text}");
    }
    assert!(world.out(&format!("sm --now {later}")).contains("in line · 7s"));
    let activities = "sm --json | jq -r '.jobs[].activity // empty' | sort | xargs";
    assert_eq!(world.out(activities), "agent gate line");
    let advice = first_command(&world, "04-after");
    assert_eq!(advice, "dependency: follow that job; this one starts after it");
}

#[test]
fn more_slots_are_suggested_only_where_they_would_start_the_job() {
    let world = World::new();
    world.config("schedule = { slots = 9, project_slots = 1 }");
    world.task("a", "touch a", "");
    world.task("b", "touch b", "");
    assert_eq!(first_command(&world, "02-b"), "project_slots: raise schedule.project_slots");
    world.config("machine.min_disk_mb = 1000000000000");
    assert_eq!(first_command(&world, "02-b"), "disk: free old runs and worktrees");
}

#[test]
fn one_projects_status_has_no_warning_of_another() {
    let world = World::new();
    world.task("a", "touch a", "--gate true");
    let other = "git init -q $T/other; cd $T/other; echo 'project.gate = \"true\"' >.sm.toml
        git add .; git commit -qm Settings; sm add b; sm pause --cwd .";
    world.sh(other).ok();
    world.config("[projects.'/no/such/place']\ngate = 'true'");
    let subjects = ["own settings are not used", "applies to nothing", "are paused"];
    let shown = |view: &str| subjects.map(|subject| world.out(view).contains(subject));
    assert_eq!(shown("sm"), [true; 3]);
    assert_eq!(shown("sm --cwd $T/other"), [true, false, true]);
    assert_eq!(shown("sm --cwd ."), [false; 3]);
    assert_eq!(shown("sm --cwd . --html"), [false; 3]);

    let page = world.out("sm --html");
    let places =
        ["<h2>Needs you", "<h2>Waiting", "applies to nothing"].map(|it| page.find(it).unwrap());
    assert!(places.is_sorted(), "{page}");
}

#[test]
fn a_doubt_is_settled_once_the_reviewer_has_approved() {
    let world = with_claude();
    let script = "[ $SM_PURPOSE = work ] || { echo 'SCHEDULER_REVIEW: APPROVE'; exit; }
        echo 'import os  # noqa' >a.py; touch a.py.orig; work a; pass";
    world.task("a", script, "--gate true");
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    for view in ["sm", "sm show a", "sm review", "sm --html"] {
        let text = world.out(view);
        assert!(text.contains("settled: the reviewer looked at this, and approved"), "{text}");
        assert!(
            !["flagged", "may not keep", "check red"].iter().any(|it| text.contains(it)),
            "{text}"
        );
    }
    assert!(world.out("sm").starts_with("Nothing needs you"));
    assert!(world.out("sm --html").contains(r#"<ins>+<span class="keyword">import</span> os"#));
}

#[test]
fn a_runners_colour_and_cursor_codes_are_shown_nowhere() {
    let world = World::new();
    world.config("limits.attempts = 1");
    world.program(
        "runner",
        "#!/bin/sh\nprintf '1%%\\r\\033[999D\\033[K\\033[31m2 failed\\033[0m\\n'; exit 1",
    );
    world.task(
        "a",
        "touch a; runner || true; printf 'SCHEDULER_NOTE: \\033[31mred\\n'",
        "--gate 'test ! -e a || runner'",
    );
    world.drain();
    for view in ["sm", "sm show a", "sm log a", "sm review", "sm --html", "cat $T/prompt-01-a"] {
        let text = world.out(view);
        assert!(!text.contains("999D") && !text.contains("[31m"), "{view}: {text}");
    }
    assert!(world.out("sm show a").lines().any(|line| line.trim() == "2 failed"));
}
