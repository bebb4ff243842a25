//! `sm-kg record`, and the log that it keeps.

use serde_json::{Value, json};

use super::{LEXICAL, ingest, widgets};
use crate::world::World;

fn payload(prompt: &str) -> String {
    json!({"session_id": "s", "cwd": "/a", "hook_event_name": "UserPromptSubmit", "prompt": prompt})
        .to_string()
}

#[test]
fn a_prompt_is_logged_silently_and_masked_and_that_log_becomes_the_default() {
    let world = World::plain();
    let ran = world.pipe(payload("deploy\nwith token=abc"), "sm-kg record").ok();
    assert_eq!(ran.stdout + &ran.stderr, "");
    let entry: Value = serde_json::from_str(&world.read("store/prompts.jsonl")).unwrap();
    let prompt = "deploy\nwith token=[masked]";
    assert_eq!(entry, json!({"ts": entry["ts"], "cwd": "/a", "prompt": prompt, "session_id": "s"}));
    assert_eq!(world.out("stat -c %a $SM_HOME/prompts.jsonl"), "600");

    world.write("home/.claude/history.jsonl", widgets(&["/a"], 0..5));
    assert_eq!(ingest(&world, LEXICAL, json!({"added": 1})).stderr, "");
    let later = world.sh(&format!("touch -d '8 days ago' $SM_HOME/prompts.jsonl; {LEXICAL}")).ok();
    assert!(later.stderr.contains("recorded nothing for over a week"), "{later:?}");
}

#[test]
fn headless_runs_are_not_recorded() {
    let world = World::plain();
    for variable in [
        "SM_KG_INTERNAL=1",
        "SM_RUN_ID=r",
        "CLAUDE_CODE_ENTRYPOINT=sdk-cli",
        "CLAUDE_CODE_SESSION_ATTENDED=0",
    ] {
        world.pipe(payload("hi"), &format!("{variable} sm-kg record")).ok();
        assert_eq!(world.read("store/prompts.jsonl"), "", "{variable}");
    }
}

#[test]
fn the_hook_never_fails_a_prompt() {
    let world = World::plain();
    world.write("newer/format", "99");
    for (input, setting) in [
        ("not json".into(), ""),
        ("{}".into(), ""),
        (payload("hi"), "SM_HOME=/dev/null/store"),
        (payload("hi"), "SM_HOME=$T/newer"),
    ] {
        let ran = world.pipe(input, &format!("{setting} sm-kg record")).fails(0, &["not recorded"]);
        assert_eq!(ran.stdout, "");
    }
    world.write("store/config.toml", "not toml");
    world.pipe(payload(&"big ".repeat(1 << 19)), "sm-kg record").ok();
    world.write("store/config.toml", "");
    ingest(&world, LEXICAL, json!({"added": 1, "malformed": 0}));
}
