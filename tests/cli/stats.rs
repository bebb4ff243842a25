//! `sm-stats`, on a real store and on rows.

use serde_json::json;

use crate::supervise::with_claude;
use crate::world::{World, programs, source};

const SUMS: &str = "jq -c '[.jobs, .landed, .firstTry, .reverted, .neededPerson, .costUsd]'";

#[test]
fn a_job_counts_once_through_resets_the_history_and_a_revert() {
    let world = with_claude();
    world.task("a", "commit; pass", "--gate true --tag Web");
    world.task(
        "b",
        "[ $N = 1 ] || { commit; pass; exit; }; reply; result false 'SCHEDULER_VERDICT: FAIL no'",
        "--gate true",
    );
    world.drain();
    world.sh("sm-queue archive b; sm-queue reset b").ok();
    let figures = |flags: &str| world.out(&format!("sm-stats {flags} </dev/null | {SUMS}"));
    assert_eq!(figures(""), "[2,1,1,0,1,0.5]");
    world.drain();
    world.sh("sm-queue archive b; sm-queue revert a").ok();
    world.drain();
    let all = "[2,2,1,1,1,0.75]";
    for by in ["model", "agent", "project"] {
        assert_eq!(figures(&format!("--by {by} --cwd . --since 1h")), all);
    }
    assert_eq!(
        world.out(&format!("{{ sm-queue list; sm-queue history; }} | jq -s | sm-stats | {SUMS}")),
        all
    );
    assert_eq!(
        world.out("sm-stats --by tag | jq -c '[.tag, .costUsd]' | xargs"),
        "[null,0.5] [web,0.25]"
    );
    assert_eq!(figures("--since 2100-01-01") + &figures("--cwd $HOME"), "");

    let seconds = &world.sh("sm-stats").rows()[0]["seconds"];
    assert!(
        ["agents", "gates", "person"].iter().all(|key| seconds[key].as_f64() > Some(0.0)),
        "{seconds}"
    );
    let text = world.out("sm-stats --text");
    for part in
        ["2 jobs · 1 landed and stayed · $0.75", "stand-in", "sent back: reset", "can't tell"]
    {
        assert!(text.contains(part), "{part}: {text}");
    }
    // Cron gives a command an empty pipe, and a filter may pass nothing.
    assert_eq!(world.sh(": | sm-stats").fails(0, &["stdin has no rows"]).rows().len(), 1);
    assert_eq!(world.out(": | sm-stats -"), "");
}

#[test]
fn a_bad_row_is_named_and_the_others_are_counted() {
    let world = World::plain();
    let good = r#"{"slug":"a","status":"completed","costUsd":1,"model":null,"launches":null}"#;
    let ran = world.pipe(format!("{good}\r\n{{\"slug\":\"b\",\"status\":\"done\"}}"), "sm-stats");
    assert_eq!(ran.fails(1, &["row 2 of stdin", "status"]).rows()[0]["costUsd"], 1.0);
    assert_eq!(
        world
            .pipe(format!("{good}\n{{\"slug\":"), "sm-stats")
            .fails(2, &["row 2 of stdin is not JSON"])
            .stdout,
        ""
    );
    world.sh("sm-stats --since 7").fails(2, &["such as 12h or 7d"]);
    assert!(world.out("sm-stats --text").contains("No job has run"));
}

#[test]
fn a_models_name_stays_text_on_the_page_and_the_terminal() {
    let world = World::plain();
    let name = "<script>x</script>\u{1b}[2J";
    let row =
        json!({"slug": "a", "status": "completed", "launches": [{"model": name, "costUsd": 1}]});
    let page = world.pipe(row.to_string(), "sm-stats --html").ok().stdout;
    assert!(page.contains("&lt;script&gt;") && page.contains("--share:1.0000"), "{page}");
    assert!(!page.contains("<script") && !page.contains("://"));
    assert!(
        !(page + &world.pipe(row.to_string(), "sm-stats --text").ok().stdout).contains('\u{1b}')
    );
}

#[test]
fn a_replay_through_the_queue_agrees_with_its_records() {
    let world = World::plain();
    let model = |cost: f64, solved: [bool; 3]| {
        let task = |number: usize| json!({"resolved": solved[number], "cost": cost});
        json!({"a": task(0), "b": task(1), "c": task(2)})
    };
    let records =
        json!({"mini": model(0.25, [true, false, false]), "big": model(2.0, [true, true, false])});
    world.write("records.json", records.to_string());
    let (programs, script) = (programs().display(), source("scripts/replay-ladder"));
    let flags = "$T/records.json mini big mini --only ladder-retried";
    let table =
        world.out(&format!("SM_PROGRAMS={programs} TMPDIR=$T {} {flags}", script.display()));
    assert!(table.contains("| ladder-retried | 2 | 0 | $11.25 |"), "{table}");
}
