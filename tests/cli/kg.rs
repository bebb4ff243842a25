//! `sm-kg-ingest` and `sm-kg`.

mod context;
mod exactly_once;
mod hook;
mod logs;
mod model;
mod quality;
mod questions;
mod real;
mod views;

use serde_json::{Value, json};

use crate::world::{self, Ran, World};

const LEXICAL: &str = "sm-kg-ingest --extractor lexical";

/// Stands in for Claude Code. It finds the names `WidgetN`, and relates the first to the others.
/// While the file `$T/play-N` exists, call N prints that recorded log instead.
const CLAUDE: &str = r#"#!/bin/bash
data=$(sed -n 2p)
echo "$data" >>"$T/calls"
recorded=$T/play-$(wc -l <"$T/calls")
if [ -e "$recorded" ]; then cat "$recorded"; ! grep -q '"is_error":true' "$recorded"; exit; fi
jq -c '[.prompts[].prompt | scan("Widget[0-9]+")] | unique | {
    entities: map({name: ., type: "feature", description: "A widget"}),
    relations: [{src: .[0], dst: .[1:][], relation: "uses"}]
} | {type: "result", subtype: "success", is_error: false, num_turns: 1,
     result: "You asked for it on 2026-01-01 [2].", structured_output: .}' <<<"$data"
"#;

fn with_model() -> World {
    let world = World::plain();
    world.program("claude", CLAUDE);
    world
}

/// Makes the stand-in's call number `call` go as a recorded log went.
fn play(world: &World, call: usize, log: &str) {
    // Most were recorded with an API key.
    world.config("agent.billing = 'api'");
    let path = world::source(&format!("tests/fixtures/claude-cli/logs/{log}.log"));
    world.write(format!("play-{call}"), std::fs::read(path).unwrap());
}

/// The data that the stand-in was sent, a value a call.
fn calls(world: &World) -> Vec<Value> {
    world.read("calls").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A line of history, `minute` minutes into 2026.
fn line(project: &str, minute: usize, text: &str) -> String {
    let timestamp = 1_767_225_600_000 + 60_000 * minute as u64;
    format!("{}\n", json!({"display": text, "timestamp": timestamp, "project": project}))
}

/// Prompts that take turns among `projects`, each followed by noise.
fn widgets(projects: &[&str], numbers: std::ops::Range<usize>) -> String {
    let pair = |n: usize| {
        let project = projects[n % projects.len()];
        let text = format!("fix Widget{} and Widget{} in the zone{} panel", n % 7, n % 11, n % 13);
        line(project, n, &text) + &line(project, n, "/clear")
    };
    numbers.map(pair).collect()
}

/// Asserts those keys of the summary that `wanted` has.
#[track_caller]
fn assert_summary(ran: &Ran, wanted: Value) {
    let summary = ran.rows().pop().unwrap_or_else(|| panic!("{ran:#?}"));
    for (key, value) in wanted.as_object().unwrap() {
        assert_eq!(summary.get(key), Some(value), "{key} in {summary}\n{}", ran.stderr);
    }
}

/// Runs an ingest that must succeed, and asserts its summary.
#[track_caller]
fn ingest(world: &World, script: &str, wanted: Value) -> Ran {
    let ran = world.sh(script).ok();
    assert_summary(&ran, wanted);
    ran
}
