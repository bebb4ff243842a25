//! A world with things to protect.

use crate::world::{World, skip};

/// Runs its arguments in a user namespace in which no further one can be made.
const NO_NAMESPACES: &str = "unshare --map-root-user sh -c \
    'echo 0 >/proc/sys/user/max_user_namespaces && exec \"$@\"' sh";

/// Succeeds if its arguments fail because a file is read-only, hidden or out of reach.
pub const DENIED: &str = r#"#!/bin/bash
said=$(bash -c "$1" 2>&1) && { echo "allowed: $1" >&2; exit 1; }
[[ $said =~ Read-only|No\ such\ file|nonexistent|Permission\ denied|not\ permitted|cross-device|busy ]] ||
    { echo "$1: $said" >&2; exit 1; }
"#;

/// A world with the default settings for the sandbox, whose agent runs the scripts of
/// [`World::task`]. `None`, after saying that the test is skipped, where the kernel can't confine.
#[track_caller]
pub fn guarded() -> Option<World> {
    let world = World::new();
    if world.sh("sm-sandbox true").stderr.contains("cannot confine") {
        skip("it needs user namespaces");
        return None;
    }
    let mut config: toml::Table = world.read("store/config.toml").parse().unwrap();
    config.remove("project");
    world.write("store/config.toml", config.to_string());
    world.config("limits = { attempts = 0, backoff = '1h' }");
    // What is beside a program on PATH stays readable, if it is in `share`.
    world.sh("mkdir -p $T/share/tasks; ln -s share/tasks $T/tasks").ok();
    world.program("agent", "#!/bin/bash\nexec bash -e \"$T/share/tasks/${SM_JOB#*-}\"\n");
    // Whatever a test lets through the fence then ends at a closed port, and not on the internet.
    world.set_env("ALL_PROXY", "http://127.0.0.1:1");
    for file in [".ssh/id", ".config/gh/hosts.yml", ".netrc", ".bashrc", ".cargo/bin/x", "notes"] {
        world.write(format!("home/{file}"), "mine\n");
    }
    world.program("denied", DENIED);
    Some(world)
}

/// A command line that runs `command` as on a system that allows no user namespaces.
pub fn without_namespaces(command: &str) -> String {
    format!("{NO_NAMESPACES} {command}")
}
