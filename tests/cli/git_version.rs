//! A git that is older than we need.

use crate::landing::{ends, lands, launches, retry_after, strict};
use crate::world::World;

/// It notes each call, and like the real one prints back an option that it doesn't know.
const OLD_GIT: &str = r#"#!/bin/bash
    echo "$*" >>"$T/gits"
    case $* in
        *--version) echo git version 2.30.2; exit ;;
        *--path-format=*) echo --path-format=absolute ;;
    esac
    PATH=${PATH#*"$T/bin:"} exec git "$@""#;

const BOTH: &[&str] = &["2.30.2 is too old", "2.38 or later"];

#[test]
fn a_job_waits_before_its_agent_starts() {
    for isolation in ["worktree", "none"] {
        let world = strict();
        world.config(&format!("project.isolation = '{isolation}'"));
        world.task("job", "save a 1", "--gate true");
        world.program("git", OLD_GIT);
        world.drain();
        ends(&world, "pending git_failed", BOTH);
        assert_eq!(launches(&world), 0);
        retry_after(&world, "rm $T/bin/git");
        lands(&world);
    }
}

#[test]
fn creation_and_the_doctor_name_both_versions() {
    let world = strict();
    world.program("git", OLD_GIT);
    world.sh("sm-prd-create job --gate true").fails(1, BOTH);
    let found = world.sh("sm-setup doctor | jq -r 'select(.check == \"git\").detail'").stdout;
    assert!(BOTH.iter().all(|words| found.contains(words)), "{found}");
}

#[test]
fn a_job_outside_git_runs_no_git() {
    let world = World::plain();
    world.program("git", OLD_GIT);
    world.task("job", "touch a", "--gate true");
    world.drain();
    assert_eq!(world.job("job")["status"], "completed");
    assert_eq!(world.read("gits"), "");
}
