//! What `init` writes, and what `doctor` says.

use super::world::{guarded, without_namespaces};
use crate::world::World;

/// The doctor's level for the sandbox.
fn level(world: &World, doctor: &str) -> String {
    let findings = world.sh(doctor).rows();
    let finding = findings.iter().find(|finding| finding["check"] == "sandbox").unwrap();
    finding["level"].as_str().unwrap().to_owned()
}

#[test]
fn init_turns_it_on_unless_the_person_has_chosen() {
    let Some(world) = guarded() else { return };
    assert_eq!(level(&world, "sm-setup doctor"), "warning");
    world.sh("sm-setup init --gate 'make check'");
    let config = world.read("store/config.toml");
    assert!(config.contains("[project]\nsandbox = true\n") && config.contains("make check"));
    assert_eq!(level(&world, "sm-setup doctor"), "ok");
    assert_eq!(level(&world, &without_namespaces("sm-setup doctor")), "error");

    world.config("project.sandbox = false");
    world.sh("sm-setup init");
    assert!(world.read("store/config.toml").contains("sandbox = false"));
}

#[test]
fn where_the_system_cannot_confine_init_writes_auto() {
    let world = World::new();
    world.config("project.land = 'review'");
    world.sh(&without_namespaces("sm-setup init"));
    let config = world.read("store/config.toml");
    assert!(config.contains("land = \"review\"\nsandbox = \"auto\"\n"), "{config}");
    assert_eq!(level(&world, &without_namespaces("sm-setup doctor")), "warning");
}
