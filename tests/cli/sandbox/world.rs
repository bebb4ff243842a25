//! A world with things to protect.

use crate::world::{World, skip};

/// Runs its arguments under a seccomp filter that fails Landlock's first call.
const NO_LANDLOCK: &str = r#"
import ctypes, os, struct, sys
LOAD, JUMP_IF, RETURN, CREATE_RULESET, ENOSYS, ALLOW = 0x20, 0x15, 0x06, 444, 0x50026, 0x7FFF0000
steps = [(LOAD, 0, 0, 0), (JUMP_IF, 0, 1, CREATE_RULESET), (RETURN, 0, 0, ENOSYS), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
prctl = ctypes.CDLL(None).prctl
NO_NEW_PRIVS, SECCOMP, FILTER = 38, 22, 2
assert prctl(NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
assert prctl(SECCOMP, ctypes.c_ulong(FILTER), program) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"#;

/// Succeeds if its arguments fail for want of permission.
pub const DENIED: &str = r#"#!/bin/bash
said=$(bash -c "$1" 2>&1) && { echo "allowed: $1" >&2; exit 1; }
[[ $said =~ Permission\ denied|not\ permitted|cross-device ]] || { echo "$1: $said" >&2; exit 1; }
"#;

/// `None`, after saying that the test is skipped, where the kernel can't confine.
#[track_caller]
pub fn guarded() -> Option<World> {
    let world = World::new();
    if world.sh("sm-sandbox true").stderr.contains("cannot confine") {
        skip("it needs Landlock");
        return None;
    }
    for file in [".ssh/id", ".config/gh/hosts.yml", ".netrc", ".bashrc", ".cargo/bin/x", "notes"] {
        world.write(format!("home/{file}"), "mine\n");
    }
    world.program("denied", DENIED);
    Some(world)
}

/// A command line that runs `command` as on a kernel with no Landlock.
pub fn without_landlock(command: &str) -> String {
    format!("python3 -c '{NO_LANDLOCK}' {command}")
}
