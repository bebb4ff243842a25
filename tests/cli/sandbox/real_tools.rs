//! Small real projects, each with a dependency that is on the disk and goes through the tool's cache.

use std::path::Path;

use super::world::guarded;
use crate::world::{World, skip};

/// Commits what `make` makes, and has a confined job run `gate` and land.
#[track_caller]
fn lands(world: &World, needs: &str, make: &str, gate: &str) -> bool {
    if world.sh(needs).code != 0 {
        skip(&format!("`{needs}` fails"));
        return false;
    }
    world.config("project.sandbox = true\nlimits = { attempts = 0, backoff = '1h' }");
    world.program("agent", &format!("#!/bin/sh -e\n{gate}\necho more >>README\n"));
    world.sh(&format!("{make}\ngit add -A; git commit -qm project")).ok();
    world.task("a", "", &format!("--gate '{gate}'"));
    world.drain();
    let job = world.job("a");
    let logs = world.out("tail $SM_HOME/runs/*/*.log");
    assert!(job["reason"] == "landed" && job["sandboxed"] == true, "{job:#}\n{logs}");
    true
}

#[test]
fn cargo_fetches_builds_and_tests() {
    let Some(world) = guarded() else { return };
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    world.set_env("PATH", &format!("{}:{toolchain}", world.out("echo $PATH")));
    let make = r#"
        (cargo new -q --lib $T/dep; cd $T/dep; git add -A; git commit -qm dep)
        cargo init -q --lib --name app; echo /target >.gitignore
        echo "dep = { git = 'file://$T/dep' }" >>Cargo.toml
        echo '#[test] fn adds() { assert_eq!(dep::add(1, 2), 3); }' >src/lib.rs
        cargo generate-lockfile -q; rm -r ~/.cargo"#;
    if lands(&world, "cargo -V", make, "cargo test --locked") {
        world.sh("ls ~/.cargo/git/db/dep-*").ok();
    }
}

#[test]
fn npm_installs_and_tests() {
    let Some(world) = guarded() else { return };
    world.write("home/.npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n");
    let make = r#"
        mkdir $T/dep; echo '{"name": "dep", "version": "1.0.0"}' >$T/dep/package.json
        echo 'exports.three = 3' >$T/dep/index.js; npm pack $T/dep
        echo '{"scripts": {"test": "node test.js"}}' >package.json; echo node_modules >.gitignore
        echo 'require("assert").equal(require("dep").three, 3)' >test.js
        npm install ./dep-1.0.0.tgz; rm -r node_modules ~/.npm"#;
    if lands(&world, "npm -v", make, "npm test") {
        world.sh("ls ~/.npm/_cacache").ok();
    }
}

#[test]
fn python_makes_an_environment_installs_and_uses_processes_and_terminals() {
    let Some(world) = guarded() else { return };
    world.config(
        "project.setup = ['python3 -m venv .venv', '.venv/bin/pip install --no-index *.whl']",
    );
    let test = "import dep, multiprocessing, os, tempfile
if __name__ == '__main__':
    assert multiprocessing.Pool(1).map(abs, [-dep.three]) == [3]
    assert multiprocessing.Manager().list([1])[0] == 1
    os.openpty(), tempfile.TemporaryFile()
";
    world.write("repo/test.py", test);
    let make = r#"
        printf '.venv\n__pycache__\n' >.gitignore
        (mkdir -p $T/dep/dep-1.dist-info; cd $T/dep; echo 'three = 3' >dep.py
        printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' >dep-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >dep-1.dist-info/WHEEL
        touch dep-1.dist-info/RECORD; python3 -m zipfile -c $T/repo/dep-1-py3-none-any.whl *)"#;
    lands(&world, "python3 -m ensurepip --version", make, ".venv/bin/python test.py");
}
