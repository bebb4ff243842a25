//! A job that depends on one in another project.

use serde_json::json;

use crate::world::World;

const WORK: &str = "echo $SM_JOB | tee -a $T/order >$SM_JOB; git add -A; git commit -qm work";

/// With a second repository, `lib`, that has the job `01-api`.
fn world(flags: &str) -> World {
    let world = World::new();
    world.sh("git clone -q . $T/lib").ok();
    world.task("api", WORK, &format!("--cwd $T/lib --gate true {flags}"));
    world
}

#[test]
fn it_waits_for_that_job_and_starts_once_it_has_landed_even_if_archived() {
    let world = world("--draft");
    world.task("client", WORK, "--gate true --after ../lib/1");
    world.drain();
    let api = format!("{}/lib/01-api", world.root.display());
    let held = world.out("sm-queue list | sm-pick --explain | jq -r '.hold.detail // empty'");
    assert_eq!(held, format!("it waits for {api}, which is quarantined"));
    assert!(world.out("COLUMNS=1000 sm-status --cwd .").contains("which is quarantined"));

    world.sh("sm-queue adopt api").ok();
    world.drain();
    world.sh("sm-queue archive api").ok();
    world.task("more", WORK, "--gate true --after api");
    world.drain();
    assert!(world.read("prompt-02-more").contains(&format!("- {api}: commits")));
    assert_eq!(world.job("more")["dependsOn"], json!([api]));
    assert_eq!(world.read("order"), "01-api\n01-client\n02-more\n");
}

#[test]
fn a_name_is_never_guessed_and_a_cycle_is_refused() {
    let world = world("");
    world.sh("sm-prd-create a --after 1").fails(1, &["matches no job"]);
    world.sh("sm-prd-create a --after ../lib/nope").fails(1, &["`nope` matches no job"]);
    world.sh("sm-prd-create a --after ../nowhere/api").fails(1, &["../nowhere"]);
    world.sh("git clone -q . $T/third; sm-prd-create api --cwd $T/third").ok();
    world.sh("sm-prd-create a --after api").fails(1, &["2 other projects", "/third/01-api"]);

    world.sh("sm-prd-create a --after ../lib/api").ok();
    let edit =
        |name: &str| world.sh(&format!("sm-queue edit api --cwd $T/lib --set dependsOn={name}"));
    edit("$T/repo/01-a").fails(1, &["cycle"]);
    edit("../third/1").fails(1, &["names no job", "/third/01-api"]);
    edit("$T/third/01-api").ok();
}

#[test]
fn a_chain_may_cross_projects() {
    let world = world("");
    let plan = json!([{"title": "one", "cwd": "../lib"}, {"title": "two"}]);
    let rows = world.pipe(plan.to_string(), "sm-prd-create --chain").ok().rows();
    assert_eq!(rows[1]["dependsOn"], json!([world.root.join("lib/02-one")]));
}

#[test]
fn an_offered_command_names_the_project_of_the_job_that_it_is_for() {
    let world = world("--draft");
    world.task("api", WORK, "--gate true");
    world.task("client", WORK, "--gate true --after ../lib/api");
    world.drain();
    let adopt = format!("sm queue adopt 01-api --cwd {}/lib", world.root.display());
    assert!(world.out("sm-status show client").contains(&adopt));

    // Pasted in the other project, a bare name would mean the job there.
    world.sh("sm-queue archive api --cwd .").ok();
    assert!(world.out("sm-status show client").contains(&adopt));
    assert!(world.out("sm-status --cwd ../lib").contains(&adopt));
}

#[test]
fn a_job_behind_another_projects_quiet_job_needs_nobody() {
    let world = world("--quiet-machine");
    world.task("client", WORK, "--gate true");
    let shown =
        r#"sm-status --json | jq -r '.jobs[] | select(.hold) | "\(.hold.reason) \(.section)"'"#;
    assert_eq!(world.out(shown), "quiet_machine waiting");
}
