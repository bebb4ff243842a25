//! The store and the repository on a small tmpfs, which fills up at a chosen moment.

use super::for_each_of;
use crate::real_claude::has_namespaces;
use crate::supervise::with_claude;
use crate::world::World;

/// Each call is a moment. At the one numbered `$AT`, the disk fills.
const MOMENT: &str = r#"#!/bin/bash
    echo "$*" >>"$T/moments"
    [ "$(wc -l <"$T/moments")" != "$AT" ] || cat /dev/zero >"$T/disk/filler" 2>/dev/null || true"#;

const GIT: &str = r#"#!/bin/bash
    [ -z "${SM_RUN_ID-}" ] || moment git "${@:11}"
    PATH=${PATH#*"$T/bin:"} exec git "$@""#;

/// It fails, as an agent would, when it can't write; so does the gate.
const TASK: &str = r#"
    moment agent; reply; echo $N >>"draft-$N"; echo "draft-$N" >>"$T/drafted"
    moment drafted; commit; moment committed; pass; moment passed"#;
const GATE: &str = "--gate 'moment gate; head -c 9000 /dev/zero >output; rm output'";

const NIGHT: &str = r#"
    mkdir "$T/disk"; mount -t tmpfs -o size=4m none "$T/disk"
    cp -a "$T/store" "$T/repo" "$T/disk"
    mount --bind "$T/disk/store" "$T/store"; mount --bind "$T/disk/repo" "$T/repo"
    cd "$T/repo"
    [ "$AT" != 0 ] || cat /dev/zero >"$T/disk/filler" 2>/dev/null || true
    sm-queue list | sm-run --wait >&2 || true
    sm-tick --drain >&2 || true
    rm -f "$T/disk/filler"
    sm-tick --drain >&2; sm-queue resume >&2; sm-tick --drain >&2
    sm-queue show a | tee /dev/stderr | jq -c '[.status, .attempts, .interruptions, .verified]'
    ls $(cat "$T/drafted") >&2
    git fsck --no-dangling >&2; git status --porcelain"#;

/// Returns the moments that came.
fn fill_at(at: usize) -> Vec<String> {
    let world = with_claude();
    world.config("limits = { attempts = 0, interruptions = 0 }");
    world.task("a", TASK, GATE);
    world.program("moment", MOMENT);
    world.program("git", GIT);
    world.write("night", NIGHT);
    let ran = world.sh(&format!("AT={at} unshare --mount bash -e -o pipefail $T/night"));
    let moments: Vec<_> = world.read("moments").lines().map(String::from).collect();
    let moment = moments.get(at.wrapping_sub(1));
    assert_eq!(
        (ran.code, &*ran.stdout),
        (0, "[\"completed\",0,null,true]\n"),
        "{moment:?}: {}",
        ran.stderr
    );
    moments
}

#[test]
fn a_disk_that_fills_at_any_moment_loses_nothing_and_spends_no_counter() {
    if has_namespaces(&World::plain()) {
        let moments = fill_at(usize::MAX);
        assert!(moments.iter().any(|moment| moment.contains("--ff-only")), "{moments:?}");
        println!("{} moments", moments.len());
        for_each_of(moments.len() + 1, |at| drop(fill_at(at - 1)));
    }
}
