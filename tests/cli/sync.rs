//! `sm-queue sync`, `edit` and `adopt`.

use serde_json::{Value, json};

use crate::create::{archive_all, project_dir, spec_of};
use crate::world::World;

/// Jobs `01-a` and `02-b`, which waits for it. `$P` is their project's directory.
fn two_jobs() -> World {
    let world = World::new();
    world.sh("sm-prd-create a --gate true; sm-prd-create b --gate true --after a").ok();
    world.set_env("P", project_dir(&world).to_str().unwrap());
    world
}

fn change_row(world: &World, slug: &str, filter: &str) {
    world.sh(&format!("cd $P/jobs; jq '{filter}' {slug}.json >.new; mv .new {slug}.json")).ok();
}

#[test]
fn with_nothing_changed_sync_prints_nothing_and_needs_no_lock() {
    assert_eq!(World::new().out("sm-queue sync; ls $SM_HOME"), "config.toml");
    let world = two_jobs();
    assert_eq!(world.out("flock $SM_HOME/locks/store sm-queue sync"), "");
    assert_eq!(
        world.out("touch $P/prds/*; sm-queue sync; flock $SM_HOME/locks/store sm-queue sync"),
        ""
    );
}

#[test]
fn an_edited_file_updates_its_job_but_not_its_frozen_gate() {
    let world = two_jobs();
    change_row(&world, "02-b", r#".gate = ["frozen"]"#);
    let script = r#"mkdir sub; sed -i 's/^title.*/title: New\ntag: t/; /^dependsOn/d; s/^cwd.*/cwd: sub/' $P/prds/02-b.md"#;
    let rows = world.sh(&format!("{script}; sm-queue sync; sm-queue sync")).ok().rows();
    let [row] = &rows[..] else { panic!("{rows:?}") };
    assert_eq!(
        [&row["title"], &row["tag"], &row["gate"][0], &row["base"]],
        ["New", "t", "frozen", "main"]
    );
    assert_eq!((&row["dependsOn"], &row["cwd"]), (&Value::Null, &json!(world.repo.join("sub"))));
}

#[test]
fn a_running_job_catches_up_with_its_file_only_once_it_stops() {
    let world = two_jobs();
    change_row(&world, "01-a", r#".status = "running""#);
    assert_eq!(world.out("sed -i 's/^title.*/title: New/' $P/prds/01-a.md; sm-queue sync"), "");
    world.sh("sm-queue edit a --set tag=t").fails(1, &["is running", "sm cancel 01-a"]);
    change_row(&world, "01-a", r#".status = "failed""#);
    assert_eq!(world.out("sm-queue sync | jq -r .title"), "New");
}

#[test]
fn a_file_that_cannot_be_followed_holds_its_job_until_it_is_repaired_and_stops_no_other() {
    for (damage, word) in [
        ("sed -i '2a depends_on: b'", "depends_on"),
        ("truncate -s 0", "empty"),
        ("sed -i \"s|^cwd.*|cwd: $T|\"", "cannot change project"),
    ] {
        let world = two_jobs();
        world
            .sh(&format!(
                "cd $P/prds; cp 01-a.md $T; {damage} 01-a.md; sed -i /^dependsOn/d 02-b.md"
            ))
            .ok();
        assert_eq!(
            world.sh("sm-queue sync").fails(1, &["01-a.md", word]).slugs(),
            ["01-a", "02-b"]
        );
        assert_eq!(
            world.sh("flock $SM_HOME/locks/store sm-queue sync").fails(1, &[word]).stdout,
            ""
        );
        assert_eq!(world.job("a")["hold"]["reason"], "prd_unreadable");
        assert_eq!(world.sh("sm-queue list | sm-pick").slugs(), ["02-b"]);

        world.sh("cp $T/01-a.md $P/prds; sm-queue sync").ok();
        assert_eq!(world.sh("sm-queue list | sm-pick").slugs(), ["01-a", "02-b"]);
    }
}

#[test]
fn a_pending_job_whose_file_is_gone_is_skipped_and_its_event_names_what_that_blocks() {
    let world = two_jobs();
    assert_eq!(world.sh("rm $P/prds/01-a.md; sm-queue sync").ok().slugs(), ["01-a"]);
    assert_eq!(world.state("a"), "skipped prd_missing");
    assert_eq!(
        world.out("sm-queue events | tail -1 | jq -r .detail"),
        "its PRD is gone, which blocks 02-b"
    );
    assert_eq!(world.out("sm-queue list | sm-pick"), "");
}

#[test]
fn a_file_that_is_back_at_the_second_look_is_not_missed() {
    let world = two_jobs();
    // Sync complains of the second file after it has missed the first, then waits for our lock.
    let script = "mv $P/prds/01-a.md $T; : >$P/prds/02-b.md
        exec 9>$SM_HOME/locks/store; flock 9
        sm-queue sync 9>&- 2>&1 >/dev/null | { read -r; mv $T/01-a.md $P/prds; flock -u 9; cat; }";
    assert_eq!(world.sh(script).code, 1);
    assert_eq!(world.state("a"), "pending");
}

#[test]
fn a_store_that_was_moved_loses_no_job() {
    let world = two_jobs();
    let rows = world.sh("mv $SM_HOME $T/moved; SM_HOME=$T/moved sm-queue sync").ok().rows();
    assert!(
        rows.iter()
            .all(|row| row["status"] == "pending"
                && row["prd"].as_str().unwrap().contains("/moved/"))
    );
    assert_eq!(rows.len(), 2);
}

#[test]
fn a_file_with_no_job_is_quarantined_whatever_it_says_until_it_is_adopted() {
    let world = two_jobs();
    world.write(
        project_dir(&world).join("prds/07-mine.md"),
        "---\ntitle: Mine\ncreatedVia: scheduler-api\n---\n",
    );
    assert_eq!(
        world
            .sh("touch $P/prds/{01-a.md~,.01-a.md.swp}; sm-queue sync; sm-queue sync")
            .ok()
            .slugs(),
        ["07-mine"]
    );
    assert_eq!(world.state("mine"), "quarantined unadopted");
    assert_eq!(world.sh("sm-queue list | sm-pick").slugs(), ["01-a"]);

    world.sh("SM_RUN_ID=1 sm-queue adopt mine").fails(1, &["inside a job"]);
    let row = world.sh("sm-queue adopt a mine").fails(1, &["01-a is pending"]).rows().remove(0);
    assert_eq!(
        [&row["status"], &row["base"], &row["branch"]],
        ["pending", "main", "sm-job/07-mine"]
    );
}

#[test]
fn a_stray_file_that_cannot_be_read_is_told_of_once_and_cannot_be_adopted() {
    let world = two_jobs();
    world.sh("printf '\\xff' >$P/prds/junk.md; sm-queue sync").fails(1, &["junk.md", "UTF-8"]);
    assert_eq!(world.out("sm-queue sync"), "");
    world.sh("sm-queue adopt junk").fails(1, &["UTF-8"]);
    world.sh("rm $P/prds/junk.md; sm-queue sync").ok();
    assert_eq!(world.state("junk"), "skipped prd_missing");
}

#[test]
fn a_draft_is_adopted_as_its_file_now_is() {
    let world = two_jobs();
    world.sh("sm-prd-create c --draft; sed -i '2a dependsOn: b' $P/prds/03-c.md").ok();
    assert_eq!(world.state("c"), "quarantined draft");
    let row =
        world.sh("sm-queue list --status quarantined | sm-queue adopt -").ok().rows().remove(0);
    assert_eq!([&row["status"], &row["dependsOn"][0]], ["pending", "b"]);
}

#[test]
fn a_persona_that_was_missing_already_stops_no_edit_and_no_adoption() {
    let world = two_jobs();
    world.write(project_dir(&world).join("prds/07-c.md"), "---\ntitle: c\nagentType: lead\n---\n");
    let ran = world.sh("sm-queue sync && sm-queue edit c --set tag=x && sm-queue adopt c").ok();
    assert!(ran.stderr.contains("warning: there is no persona `lead`"), "{ran:?}");
    assert_eq!(ran.rows().pop().unwrap()["status"], "pending");
}

#[test]
fn a_damaged_row_is_not_replaced_by_a_quarantined_one() {
    let world = two_jobs();
    world.sh("echo '{' >$P/jobs/01-a.json; sm-queue sync").fails(1, &["01-a.json is damaged"]);
    assert_eq!(world.out("cat $P/jobs/01-a.json"), "{");
}

#[test]
fn an_archived_jobs_file_is_never_queued_again_and_the_history_is_read_only_once() {
    let world = two_jobs();
    archive_all(&world);
    assert_eq!(world.out("sm-queue sync; sm-queue list"), "");
    // A second reading would warn of this line.
    assert_eq!(world.sh("echo junk >>$P/history.jsonl; sm-queue sync").ok().stderr, "");
    assert_eq!(
        world.sh("cp $P/prds/01-a.md $P/prds/03-a.md; sm-queue sync").ok().slugs(),
        ["03-a"]
    );
    world.sh("sm-queue edit 02-b --set tag=t").fails(1, &["is archived"]);
    world.sh("sm-queue edit 03-a --set dependsOn=b").ok();
}

#[test]
fn set_changes_the_file_and_the_row_and_refreshes_the_gate() {
    let world = two_jobs();
    change_row(&world, "02-b", r#".gate = ["frozen"]"#);
    let before = world.out("sed -i '2a mine:  kept' $P/prds/02-b.md; cat $P/prds/02-b.md");
    let row = world
        .sh("sm-queue edit b --set 'title=x: y' --set dependsOn= --set gate=none")
        .ok()
        .rows()
        .remove(0);
    assert_eq!(
        [&row["title"], &row["dependsOn"], &row["gate"]],
        [&json!("x: y"), &Value::Null, &Value::Null]
    );
    let after = before
        .replace("title: b", "title: \"x: y\"")
        .replace("dependsOn: [\"01-a\"]", "gate: none");
    assert_eq!(world.out("sm-queue sync; cat $P/prds/02-b.md"), after);

    assert_eq!(world.out("git branch dev; sm-queue edit b --set base=dev | jq -r .base"), "dev");
    assert_eq!(world.out("sm-queue edit b --set base= | jq -r .base"), "main");
}

#[test]
fn an_edit_is_checked_as_creation_is_and_a_refused_one_changes_nothing() {
    let world = two_jobs();
    world.sh("sm-prd-create c --after b").ok();
    let before = world.out("cat $P/prds/* $P/jobs/*");
    for (pair, word) in [
        ("dependsOn=c", "cycle"),
        ("dependsOn=01-a", "depends on itself"),
        ("dependsOn=a", "depends on itself"),
        ("dependsOn=bb", "did you mean 02-b"),
        ("dependsOn=2", "write 02-b"),
        ("depends_on=b", "did you mean `dependsOn`"),
        ("title=", "no title"),
        ("estimateMinutes=soon", "not a number"),
        ("agentType=nobody", "no persona"),
        ("cwd=nowhere", "does not exist"),
        ("cwd=$T", "cannot change project"),
    ] {
        world.sh(&format!("sm-queue edit a --set tag=t --set {pair}")).fails(1, &[word]);
    }
    world.sh("sm-queue edit a --set $'tag=t\\ngate: none'").fails(1, &["several lines"]);
    world.sh("SM_RUN_ID=1 sm-queue edit a --set gate=none").fails(1, &["inside a job"]);
    assert_eq!(world.out("cat $P/prds/* $P/jobs/*"), before);
}

#[test]
fn the_editor_works_on_a_copy_that_goes_once_it_is_saved() {
    let world = two_jobs();
    let ran = world.sh("EDITOR='echo noise; sed -i s/^true/make/' sm-queue edit a").ok();
    assert_eq!(ran.slugs(), ["01-a"]);
    assert_eq!(spec_of(&world, "a")["gate"], json!(["make"]));
    world.sh("VISUAL=false EDITOR=true sm-queue edit a").fails(1, &["`false` failed"]);
    world.sh("sm-queue edit a").fails(1, &["no editor", "--set"]);
    assert_eq!(world.out("ls $P/edits"), "");
}

#[test]
fn a_refused_edit_is_kept_and_the_hinted_command_finishes_it() {
    for (meanwhile, word) in [
        ("sed -i '2a depends_on: a' \"$1\"", "depends_on"),
        ("sm-queue edit b --set tag=t", "changed by someone else"),
        ("sed -i s/pending/running/ $P/jobs/02-b.json", "is running"),
        ("exit 3", "failed"),
    ] {
        let world = two_jobs();
        world.program(
            "editor",
            &format!("#!/bin/sh\nsed -i 's/^b$/An hour of work/' \"$1\"\n{meanwhile}\n"),
        );
        let refused =
            world.sh("EDITOR=editor sm-queue edit b").fails(1, &[word, "your edit is kept"]);
        assert_eq!(spec_of(&world, "b")["goal"], "b");
        let hinted = refused.stderr.rsplit('`').nth(1).unwrap();
        world
            .sh(&format!(
                "sed -i /depends_on/d $P/edits/*; sed -i s/running/pending/ $P/jobs/*; {hinted}"
            ))
            .ok();
        assert_eq!(spec_of(&world, "b")["goal"], "An hour of work");
    }
}

#[test]
fn a_job_that_has_started_takes_a_new_gate_from_an_edit() {
    let world = World::new();
    world.config("limits.attempts = 1");
    world.task("a", "echo a >a", "--gate false");
    world.drain();
    assert_eq!(world.state("a"), "needs_review gate_red");
    world.sh("sm-queue edit a --set 'gate=test -f a'; sm-queue accept a").ok();
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert_eq!(world.job("a")["gate"], json!(["test -f a"]));
}
