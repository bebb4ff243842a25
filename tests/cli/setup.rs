//! `sm-setup`, and the real programs that its files are for.

mod cron;
mod doctor;
mod hooks;
mod init;
mod launchd;
mod launchers;
mod nushell;
mod recipes;
mod schemas;
mod shells;
mod skill;
mod systemd;
mod trust;
mod uninstall;

use std::fs;

use crate::real_claude::cache;
use crate::world::{self, World};

/// A name that a crontab, a unit file or a shell would each misread.
const AWKWARD: &str = r#"it's 100% "$odd" \%\\ #é"#;

/// A shell function that waits until a command succeeds, with a deadline that only a hang reaches.
const EVENTUALLY: &str = r#"eventually() {
    for _ in $(seq 1200); do if eval "$1"; then return; fi; sleep 0.1; done
    echo "gave up waiting until: $1" >&2; return 1
}
"#;

/// A world whose `crontab` keeps its table in `home/crontab`, and whose `systemctl` logs.
pub fn world() -> World {
    let world = World::new();
    for name in ["crontab", "systemctl"] {
        let script = fs::read_to_string(world::source("tests/cli/setup").join(name)).unwrap();
        world.program(name, &script);
    }
    world
}

/// Whether the machine has these programs, which are put on PATH. If not, the test is skipped.
#[track_caller]
pub fn has(world: &World, programs: &[&str]) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let more = [cache().join("nushell/bin"), "/usr/sbin".into()];
    let directories: Vec<_> = more.into_iter().chain(std::env::split_paths(&path)).collect();
    for name in programs {
        let Some(found) = directories.iter().map(|dir| dir.join(name)).find(|p| p.exists()) else {
            world::skip(&format!("it needs {name}"));
            return false;
        };
        let _ = std::os::unix::fs::symlink(found, world.root.join("bin").join(name));
    }
    true
}

/// Moves the store, and its config, to a path with an [`AWKWARD`] name.
fn move_store(world: &World) -> String {
    let store = world.root.join(AWKWARD);
    fs::rename(&world.store, &store).unwrap();
    let store = store.to_str().unwrap().to_owned();
    world.set_env("SM_HOME", &store);
    store
}

/// Every file's path, mode, link target and contents, outside the store.
fn snapshot(world: &World) -> String {
    world.out(
        r#"cd "$T"; find home repo/.git/hooks ! -type d ! -name systemctl.log -printf '%p %m %l\n' \
            -type f -exec cksum {} \; | sort"#,
    )
}

/// `part action` for each line that a command prints.
#[track_caller]
fn actions(world: &World, script: &str) -> Vec<String> {
    let rows = world.sh(script).ok().rows();
    let words =
        |row: &serde_json::Value| ["part", "action"].map(|k| row[k].as_str().unwrap().to_owned());
    rows.iter().map(|row| words(row).join(" ")).collect()
}
