//! What `init` asks, and what `doctor` says.

use super::world::{guarded, without_namespaces};
use crate::world::World;

/// The doctor's finding about the sandbox.
fn finding(world: &World, doctor: &str) -> serde_json::Value {
    world.sh(doctor).rows().into_iter().find(|finding| finding["check"] == "sandbox").unwrap()
}

#[test]
fn the_sandbox_needs_no_key_and_init_keeps_the_persons_choice() {
    let Some(world) = guarded() else { return };
    world.sh("sm-setup init --gate 'make check'");
    let config = world.read("store/config.toml");
    assert!(!config.contains("sandbox") && config.contains("make check"), "{config}");
    assert_eq!(finding(&world, "sm-setup doctor")["level"], "ok");

    world.config("project.sandbox = false");
    world.sh("sm-setup init");
    assert_eq!(finding(&world, "sm-setup doctor")["level"], "warning");
}

#[test]
fn where_the_system_cannot_confine_only_an_answer_goes_without() {
    let Some(world) = guarded() else { return };
    world.sh(&without_namespaces("sm-setup init --yes"));
    let doctor = without_namespaces("sm-setup doctor");
    let found = finding(&world, &doctor);
    let fix = found["fix"].as_str().unwrap();
    let cures = ["--print-apparmor | sudo", "`sandbox = false`"];
    assert!(found["level"] == "error" && cures.iter().all(|it| fix.contains(it)), "{found}");

    world.program("init", &format!("#!/bin/sh\n{}\n", without_namespaces("sm-setup init")));
    for (answers, is_off) in [("\\ny\\n", false), ("y\\ny\\n", true)] {
        let screen = world.sh(&format!("printf '{answers}' | script -qec init /dev/null")).stdout;
        assert!(screen.contains("run jobs with no sandbox"), "{screen}");
        assert_eq!(world.read("store/config.toml").contains("sandbox = \"auto\""), is_off);
    }
    assert_eq!(finding(&world, &doctor)["level"], "warning");
}

#[test]
fn the_apparmor_profile_names_the_tool_alone() {
    let profile = World::plain().out("sm-sandbox --print-apparmor");
    let tool = crate::world::programs().join("sm-sandbox");
    let rule = format!("profile sm-sandbox {tool:?} flags=(unconfined) {{\n  userns,\n}}");
    assert!(profile.ends_with(&rule), "{profile}");
}
