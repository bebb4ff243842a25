//! The schemas agree with the tools, by the word of a validator that is not ours.

use std::fs;

use serde_json::{Value, json};

use crate::docs::fences;
use crate::world::{World, skip, source};

/// Prints a line for each JSON line on stdin: `ok`, or its fault.
const VALIDATE: &str = r#"#!/usr/bin/python3
import json, sys
from jsonschema import Draft202012Validator as Validator
schema = json.load(open(sys.argv[1]))
Validator.check_schema(schema)
for line in sys.stdin:
    print(next((e.message for e in Validator(schema).iter_errors(json.loads(line))), "ok"))
"#;

fn world() -> Option<World> {
    let world = World::new();
    if world.sh("/usr/bin/python3 -c 'import jsonschema'").code != 0 {
        skip("it needs python3-jsonschema");
        return None;
    }
    world.program("validate", VALIDATE);
    Some(world)
}

fn verdicts(world: &World, schema: &str, values: &[Value]) -> Vec<String> {
    let lines: String = values.iter().map(|value| format!("{value}\n")).collect();
    let ran = world.pipe(lines, &format!("validate <(sm-setup schema {schema})")).ok();
    assert_eq!(ran.stdout.lines().count(), values.len());
    ran.stdout.lines().map(String::from).collect()
}

#[test]
fn a_spec_is_valid_exactly_if_sm_prd_create_takes_its_shape() {
    let Some(world) = world() else { return };
    let import = format!("sm-prd-import '{}'", source("tests/fixtures/plans/ralphex.md").display());
    let mut specs = world.sh(&import).ok().rows()[..1].to_vec();
    specs.extend([
        json!({"title": "a", "files": "x", "gate": "none", "implementationNotes": ["b"], "draft": true}),
        json!({"title": "a", "dependsOn": null, "quietMachine": null, "estimateMinutes": 1.5}),
        json!({"title": "a", "depends_on": []}),
        json!({"title": "a", "goal": ["b"]}),
        json!({"title": "a", "gate": 1}),
        json!({"goal": "a"}),
    ]);
    for (spec, verdict) in specs.iter().zip(verdicts(&world, "spec", &specs)) {
        let is_taken = world.pipe(spec.to_string(), "sm-prd-create --dry-run").code == 0;
        assert_eq!(verdict == "ok", is_taken, "{spec}: {verdict}");
    }
}

#[test]
fn the_rows_of_a_night_are_valid() {
    let Some(world) = world() else { return };
    let work = "sm-queue show $SM_JOB >>$T/rows; echo a >$SM_JOB; git add -A; git commit -qm work";
    world.config("limits.attempts = 1");
    world.task("lands", work, "--gate true >>$T/rows");
    world.task("red", work, "--gate 'test ! -e 02-red'");
    world.task("waits", work, "--after red");
    world.task("draft", work, "--draft");
    world.drain();
    let rows = world.sh("sm-queue archive lands; cat $T/rows; sm-queue list | sm-pick --explain; sm-queue history").ok().rows();
    assert!(
        ["runtime", "hold", "evidence", "story"]
            .iter()
            .all(|key| rows.iter().any(|row| row.get(key).is_some()))
    );
    assert_eq!(verdicts(&world, "row", &rows), vec!["ok"; rows.len()]);
    let wrong = [json!({"slug": "a"}), json!({"slug": "a", "status": "done"})];
    assert!(verdicts(&world, "row", &wrong).iter().all(|verdict| verdict != "ok"));
}

#[test]
fn a_config_is_valid_exactly_if_the_tools_take_its_shape() {
    let Some(world) = world() else { return };
    let pages = fs::read_dir(source("docs"))
        .unwrap()
        .map(|page| fs::read_to_string(page.unwrap().path()).unwrap());
    let mut configs: Vec<String> = pages.flat_map(|page| fences(&page, "toml")).collect();
    configs.extend(
        [
            "project = { gate = 'make', sandbox = 'auto', copy = ['.env'] }\nlimits.idle = '1h30m'",
            "agents.other = { kind = 'codex', env = { A = 1 } }",
            "project.publish = 'script'",
            "project.sandbox = 'yes'",
            "projects.'/a'.gates = []",
            "agents.other.kind = 'vim'",
            "limits.idle = 20",
            "limits.idle = 'soon'",
            "schedule.hours = 'night'",
            "schedule.slots = -1",
        ]
        .map(String::from),
    );
    let values: Vec<Value> = configs.iter().map(|config| toml::from_str(config).unwrap()).collect();
    for (config, verdict) in configs.iter().zip(verdicts(&world, "config", &values)) {
        world.write("store/config.toml", config);
        assert_eq!(verdict == "ok", world.sh("sm-queue list").code == 0, "{config}: {verdict}");
    }
}
