//! Which log is read, how much of it, and what happens to lines that are no prompts.

use serde_json::json;

use super::{LEXICAL, assert_summary, ingest, line, widgets};
use crate::world::World;

const HISTORY: &str = "home/.claude/history.jsonl";

#[test]
fn the_first_run_reads_the_history_and_the_next_only_what_is_new() {
    let world = World::plain();
    let ran = ingest(&world, LEXICAL, json!({"added": 0}));
    assert!(ran.stderr.contains("no prompt log"));

    world.write(HISTORY, widgets(&["/a", "/b"], 0..4));
    assert_eq!(
        world.out(LEXICAL),
        r#"{"cwd":"/a","added":2,"quarantined":0}
{"cwd":"/b","added":2,"quarantined":0}
{"added":4,"noise":4,"malformed":0,"quarantined":0,"calls":0,"projects":2,"stopped":null,"moreRemaining":false}"#
    );
    world.write(HISTORY, widgets(&["/a", "/b"], 0..5));
    ingest(&world, LEXICAL, json!({"added": 1, "noise": 1, "projects": 1}));

    world.write("elsewhere/history.jsonl", widgets(&["/c"], 0..3));
    ingest(&world, &format!("CLAUDE_CONFIG_DIR=$T/elsewhere {LEXICAL}"), json!({"added": 3}));
    world.sh("sm-kg-ingest --log missing").fails(1, &["cannot read missing", "hint"]);
}

#[test]
fn piped_prompts_are_the_log_and_count_once() {
    let world = World::plain();
    world.write(HISTORY, widgets(&["/a"], 0..6));
    let piped = widgets(&["/a"], 0..3) + line("/a", 99, "no newline ends this").trim_end();
    assert_summary(&world.pipe(&piped, LEXICAL).ok(), json!({"added": 4}));
    assert_summary(&world.pipe(&piped, LEXICAL).ok(), json!({"added": 0}));
    ingest(&world, LEXICAL, json!({"added": 3}));
    ingest(
        &world,
        &format!("{LEXICAL} --log <(cat $T/{HISTORY})"),
        json!({"added": 0, "noise": 6}),
    );
    assert_eq!(world.out("sm-kg list | jq .promptCount"), "7");
}

#[test]
fn a_partial_last_line_waits() {
    let (world, log) = (World::plain(), line("/a", 0, "one") + &line("/a", 1, "two"));
    world.write(HISTORY, &log[..log.len() - 9]);
    ingest(&world, LEXICAL, json!({"added": 1, "malformed": 0, "moreRemaining": false}));
    world.write(HISTORY, &log);
    ingest(&world, LEXICAL, json!({"added": 1, "malformed": 0}));
}

#[test]
fn a_20_mb_line_and_invalid_utf8_stop_nothing() {
    let world = World::plain();
    let first = format!("\u{feff}{}\r\n\n", line("/a", 0, "first").trim_end());
    let (huge, last) = (line("/a", 1, &"x".repeat(20 << 20)), line("/a", 2, "last"));
    let invalid = b"{\"display\":\"\xff\xfe\",\"timestamp\":1,\"project\":\"/a\"}\nnot json\n";
    world.write(HISTORY, [first.as_bytes(), huge.as_bytes(), invalid, last.as_bytes()].concat());
    let ran = ingest(&world, LEXICAL, json!({"added": 2, "malformed": 3, "moreRemaining": false}));
    assert!(ran.stderr.contains(&format!("at byte {}", first.len())), "{ran:?}");
    ingest(&world, LEXICAL, json!({"added": 0, "malformed": 0}));
}

#[test]
fn a_backlog_is_read_8_mib_a_run_unless_it_is_piped_or_all_is_given() {
    let world = World::plain();
    // Lines of exactly half a MiB.
    let padded = |n| {
        format!(
            "{}{}\n",
            line("/a", n, "hi").trim_end(),
            " ".repeat((1 << 19) - line("/a", n, "hi").len())
        )
    };
    world.write(HISTORY, (0..40).map(padded).collect::<String>());
    ingest(&world, LEXICAL, json!({"added": 16, "moreRemaining": true}));
    ingest(&world, &format!("{LEXICAL} --all"), json!({"added": 24, "moreRemaining": false}));
    world.sh("sm-kg clear --all-projects").ok();
    ingest(&world, &format!("cat $T/{HISTORY} | {LEXICAL}"), json!({"added": 40}));
}

#[test]
fn a_truncated_or_rotated_log_is_noticed() {
    let world = World::plain();
    world.write(HISTORY, widgets(&["/a"], 0..10));
    ingest(&world, LEXICAL, json!({"added": 10}));
    // Shorter, with two old prompts kept; then replaced by a longer one.
    for (numbers, added) in [(8..13, 3), (20..40, 20)] {
        world.write(HISTORY, widgets(&["/a"], numbers));
        let ran = ingest(&world, LEXICAL, json!({"added": added, "malformed": 0}));
        assert!(ran.stderr.contains("truncated or rotated"));
    }
}

#[test]
fn a_repository_is_one_project_and_similar_paths_are_two() {
    let world = World::new();
    world.sh("mkdir sub; git worktree add -q ../linked").ok();
    let inside =
        ["repo", "repo/sub", "linked"].map(|dir| format!("{}/{dir}", world.root.display()));
    let projects = [&inside[0], &inside[1], &inside[2], "/a/b", "/a-b", "/a/b/"];
    world.write(HISTORY, widgets(&projects, 0..6));
    ingest(&world, LEXICAL, json!({"projects": 3}));
    let count = |dir| world.out(&format!("sm-kg show --cwd {dir} | jq .promptCount"));
    assert_eq!(["sub", "/a/b", "/a-b"].map(count), ["3", "2", "1"]);
}

#[test]
fn a_damaged_file_is_named_and_kept_and_stops_no_other_project() {
    let world = World::plain();
    world.write(HISTORY, widgets(&["/a", "/b"], 0..2));
    ingest(&world, LEXICAL, json!({"added": 2}));
    let counts = || world.out("sm-kg list | jq .promptCount | xargs");

    world.sh("cd $SM_HOME/graphs; echo '{}' >a-*.json").ok();
    world.write(HISTORY, widgets(&["/a", "/b"], 0..4));
    assert_summary(
        &world.sh(LEXICAL).fails(1, &[".json is damaged", "remove it"]),
        json!({"added": 2}),
    );
    assert_eq!(world.sh("sm-kg list").fails(1, &["is damaged"]).rows().len(), 1);
    assert_eq!(world.out("cd $SM_HOME/graphs; cat a-*.json; rm a-*.json"), "{}");
    assert_eq!(counts(), "2 2");

    world.sh("cd $SM_HOME/graphs; echo oops >>a-*.jsonl").ok();
    world.write(HISTORY, widgets(&["/a", "/b"], 0..6));
    let ran = world.sh(LEXICAL).fails(1, &[".jsonl is damaged at byte"]);
    assert_summary(&ran, json!({"added": 1, "moreRemaining": true}));
    world.sh("sed -i /^oops/d $SM_HOME/graphs/a-*.jsonl").ok();
    ingest(&world, LEXICAL, json!({"added": 1, "moreRemaining": false}));
    assert_eq!(counts(), "3 3");
}

#[test]
fn a_cleared_graph_stays_cleared_until_its_log_is_read_afresh() {
    let world = World::plain();
    world.write(HISTORY, widgets(&["/a", "/b"], 0..4));
    ingest(&world, LEXICAL, json!({"added": 4}));
    assert_eq!(world.out("sm-kg clear --cwd /a"), r#"{"cwd":"/a","cleared":true}"#);
    ingest(&world, LEXICAL, json!({"added": 0}));
    world.sh("sm-kg show --cwd /a").fails(1, &["no graph for /a", "sm-kg list"]);
    ingest(&world, &format!("cat $T/{HISTORY} | {LEXICAL}"), json!({"added": 2}));
    assert_eq!(world.out("sm-kg clear --all-projects | wc -l; ls -A $SM_HOME/graphs"), "2");
    ingest(&world, LEXICAL, json!({"added": 4}));
}

#[test]
fn a_link_to_a_directory_whose_name_is_not_utf8_stands_for_itself() {
    let world = World::plain();
    world.sh(r"mkdir $'caf\xe9'; ln -s caf* link").ok();
    world.write(HISTORY, line(&format!("{}/link", world.repo.display()), 0, "use Redis"));
    ingest(&world, LEXICAL, json!({"added": 1}));
    assert_eq!(world.out("sm-kg nodes --cwd link | jq -r .name"), "Redis");
}
