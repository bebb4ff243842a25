//! What an agent can say besides PASS and FAIL, what it is told, and how the person hears of it.

use serde_json::{Value, json};

use crate::world::World;

/// Runs the job's script as Claude Code, with its output as the reply. `$N` counts its launches.
const CLAUDE: &str = r#"#!/bin/bash
echo "$SM_JOB" >>"$T/launches"
N=$(grep -cx "$SM_JOB" "$T/launches")
cat >"$T/prompt-$SM_JOB-$N"
event() { jq -cn --arg text "$2" "$1 + {session_id: \"s-$SM_JOB\"}"; }
event '{type: "system", subtype: "init"}'
work() { echo "$N" >>"$1"; git add .; git commit -qm "Change $1"; }
pass() { printf '%s\nSCHEDULER_VERDICT: PASS\n' "$1"; }
reply=$(source "$T/tasks/${SM_JOB#*-}")
event '{type: "assistant", message: {content: [{type: "text", text: $text}]}}' "$reply"
event '{type: "result", subtype: "success", num_turns: 1, total_cost_usd: 0.5, result: $text}' "$reply"
"#;

pub fn with_claude() -> World {
    let world = World::new();
    world.program("claude", CLAUDE);
    world.use_agent("claude");
    world
}

fn section(world: &World, flags: &str) -> String {
    world.out(&format!("sm-status --json {flags} | jq -r '.jobs[0].section'"))
}

#[test]
fn a_question_parks_the_work_and_the_whole_story_is_told_afterwards() {
    let world = with_claude();
    let script = "case $N in
        1) work price; echo 'SCHEDULER_VERDICT: QUESTION Cents or floats?' ;;
        2) work price; pass 'Used cents.' ;;
        3) work tested; pass 'Added the test.' ;; esac";
    world.task("a", script, "--gate 'test -e tested || { echo no test yet; false; }'");
    world.drain();
    assert_eq!(world.state("a"), "needs_review question");
    assert!(world.read("prompt-01-a-1").contains("SCHEDULER_VERDICT: QUESTION"));
    assert!(world.out("sm-status").contains("the agent asks: Cents or floats?"));

    world.sh("sm-queue reset a -m 'Cents, always'").ok();
    assert!(world.out("sm-status log a").ends_with("| Cents, always"));
    world.drain();
    assert!(world.read("prompt-01-a-2").contains("Cents, always"));
    assert_eq!(
        (world.state("a"), world.read("repo/price")),
        ("completed landed".into(), "1\n2\n".into())
    );
    let story = [
        "needs_review (question)",
        "you queued it again, and said:\n",
        "| Cents, always",
        "sent back (gate_red)",
        "| no test yet",
    ];
    let replies = [
        "QUESTION Cents",
        story[0],
        story[2],
        "Used cents.",
        story[3],
        story[4],
        "Added the test.",
    ];
    for (view, parts) in [("show", &story[..]), ("log", &replies)] {
        let text = world.out(&format!("sm-status {view} a"));
        let found = parts.iter().try_fold(&*text, |rest, part| Some(rest.split_once(part)?.1));
        assert!(found.is_some(), "{text}");
    }
}

#[test]
fn a_command_may_ask_and_leave_notes_too() {
    let world = World::new();
    world.task("a", "echo 'SCHEDULER_VERDICT: QUESTION Which one?'", "--gate true");
    world.task("b", "touch b; echo Done.; echo 'SCHEDULER_NOTE: restart it'", "--gate true");
    world.drain();
    assert_eq!(world.state("a"), "needs_review question");
    assert_eq!(
        (&world.job("b")["notes"], &world.job("b")["summary"]),
        (&json!(["restart it"]), &json!("Done."))
    );
}

#[test]
fn a_note_outlasts_a_sending_back_the_landing_and_retention_until_it_is_read() {
    let world = with_claude();
    let script = "work $N; [ $N = 2 ] || echo 'SCHEDULER_NOTE: run the migration before deploying'; pass Done.";
    world.task("a", script, "--gate 'test -e 2'");
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert_eq!(world.job("a")["notes"], json!(["run the migration before deploying"]));
    let summary = world.out("sm-status");
    assert!(summary.starts_with("1 needs you · 0 running · 0 waiting · 1 landed"), "{summary}");
    assert!(summary.contains("note: run the migration") && summary.contains("sm queue read 01-a"));
    assert!(world.out("sm-status --html").contains("note: run the migration"));

    let later = "--now $(date -ud '+30 days' +%FT%TZ)";
    world.sh(&format!("sm-retention --apply {later}")).ok();
    assert_eq!(section(&world, later), "needs_you");
    world.sh("sm-queue read a").ok();
    assert_eq!(section(&world, ""), "landed");
}

#[test]
fn a_report_completes_with_its_findings_and_hands_them_on() {
    let world = with_claude();
    world.config("project.gate = 'test -e fix'");
    world.task("audit", "seq -f 'finding %g' 200; pass", "--report");
    world.task("fix", "work fix; pass", "--after audit");
    world.task("busy", "work busy; pass 'I could not help it.'", "--report");
    world.drain();
    assert_eq!(
        [world.state("audit"), world.state("busy")],
        ["completed reported", "needs_review report_changed"]
    );
    assert!(world.read("prompt-01-audit-1").contains("Change no file"));
    assert!(world.out("sm-status show audit").contains("finding 200"));
    assert!(world.read("prompt-02-fix-1").contains("finding 200"));
    assert_eq!(world.out("git ls-files | xargs"), "README fix");
    assert_eq!(world.job("audit").get("worktree"), None);
}

#[test]
fn a_report_outside_git_completes_too() {
    let world = World::plain();
    world.write("task.md", "---\ntitle: audit\nreport: true\n---\nLook around.\n");
    world.write("tasks/audit", "echo All is well.");
    assert!(!world.sh("sm-prd-create --from $T/task.md").ok().stderr.contains("no-gate"));
    world.drain();
    assert_eq!(
        (world.state("audit"), &world.job("audit")["findings"]),
        ("completed reported".into(), &json!("All is well."))
    );
}

#[test]
fn a_task_that_was_rewritten_is_given_whole_and_one_that_was_not_is_not() {
    let world = with_claude();
    world.task(
        "a",
        "if [ $N = 3 ]; then work a; pass; else echo 'SCHEDULER_VERDICT: FAIL no'; fi",
        "--gate true --goal 'Use XML'",
    );
    world.drain();
    world.sh("sm-queue reset a; sm-tick --drain").ok();
    assert!(world.read("prompt-01-a-2").starts_with("Carry on"));
    world.sh("EDITOR='sed -i s/XML/JSON/' sm-queue edit a; sm-queue reset a; sm-tick --drain").ok();
    let prompt = world.read("prompt-01-a-3");
    assert!(
        prompt.contains("Use JSON") && prompt.contains("replaces any earlier text"),
        "{prompt}"
    );
    assert!(world.out("sm-status show a").contains("started with the rewritten task"));
}

#[test]
fn with_gate_always_a_tasks_own_gate_adds_to_the_projects() {
    let world = World::new();
    world.config(
        "project.gate = 'grep -q hello README'\nproject.gate_always = false\nlimits.attempts = 0",
    );
    world.write("tasks/a", "touch DOC.md; echo broken >README");
    world
        .sh("sm-prd-create a --gate 'test -f DOC.md'")
        .fails(0, &["gate_always = true", "[replaced-gate]"]);
    world.config("project.gate_always = true");
    assert_eq!(world.sh("sm-prd-create x --gate true --dry-run").ok().stderr, "");
    world.drain();
    assert_eq!(world.state("a"), "needs_review gate_red");
    assert_eq!(world.job("a")["gate"], json!(["test -f DOC.md", "grep -q hello README"]));
}

#[test]
fn what_one_of_two_gates_sets_does_not_reach_the_other() {
    let world = World::new();
    world.sh("mkdir web api; touch web/w api/a; git add .; git commit -qm dirs").ok();
    world.config(
        "project = { gate = ['cd api', 'test -e a'], gate_always = true }\nlimits.attempts = 0",
    );
    world.task("plain", "touch plain", "--gate 'test -e plain'");
    world.task(
        "moves",
        "touch moves",
        "--gate 'cd web' --gate 'cd .. && test -e moves' --gate 'test -e w'",
    );
    world.task("red", "touch red", "--gate 'cd web' --gate 'test -e a' --gate true");
    world.drain();
    let states = ["plain", "moves", "red"].map(|name| world.state(name));
    assert_eq!(states, ["completed landed", "completed landed", "needs_review gate_red"]);
}

#[test]
fn the_projects_command_in_another_directory_is_not_its_gate() {
    let world = World::new();
    world.sh("mkdir web; touch web/w w; git add .; git commit -qm dirs").ok();
    world.config("project = { gate = 'test -e w', gate_always = true }\nlimits.attempts = 0");
    world.task("a", "git rm -q w", "--gate 'cd web' --gate 'test -e w'");
    world.drain();
    assert_eq!(world.state("a"), "needs_review gate_red");
}

#[test]
fn a_digest_comes_once_when_the_queue_drains() {
    let world = World::new();
    world.config(
        "notify = ['sh', '-c', 'cat >>$T/heard']\nnotify_digest = true\nproject.gate = 'true'",
    );
    for (name, script, flags) in [
        ("a", "touch a", ""),
        ("b", "touch b", "--after a"),
        ("c", "exit 1", ""),
        ("d", "", "--after c"),
    ] {
        world.task(name, script, flags);
    }
    let heard = || -> Vec<Value> {
        world.drain();
        world.sh("cat $T/heard").rows()
    };
    let first = heard();
    assert_eq!((first.len(), &first[0]["event"]), (1, &json!("digest")));
    assert_eq!(first[0]["title"], "1 needs you · 2 landed · 1 waiting");
    assert!(first[0]["detail"].as_str().unwrap().starts_with("03-c: the agent failed"));
    assert_eq!(first[0]["jobs"].as_array().unwrap().len(), 4);
    assert_eq!(heard().len(), 1);

    world.task("e", "touch e", "");
    assert_eq!(heard()[1]["title"], "1 needs you · 1 landed · 1 waiting");
}

#[test]
fn a_rewritten_report_loses_its_old_findings() {
    let world = with_claude();
    world.task(
        "a",
        "[ $N = 1 ] && printf 'Old\\nSCHEDULER_VERDICT: FAIL no\\n' || pass New",
        "--report",
    );
    world
        .sh("sm-tick --drain; sm-queue edit a --set title=other; sm-queue reset a; sm-tick --drain")
        .ok();
    assert_eq!(world.job("a")["findings"], "New");
}
