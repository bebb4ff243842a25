//! What a partial clone lacks is fetched outside the room, whose git can't reach the remote.

use crate::landing::{ends, lands, retry_after, run_with, strict};
use crate::world::World;

/// Serves the remote, but only to a git in the person's repository, as if by a key that the sandbox hides.
const SSH: &str = r#"#!/bin/sh
[ "$PWD" = "$T/repo" ] && [ ! -e "$T/offline" ] || { echo no key >&2; exit 255; }
echo >>"$T/fetches"
for last; do :; done; exec sh -c "$last"
"#;

/// A clone with the branches `dev` and `later`, whose files were never checked out.
fn cloned(options: &str) -> World {
    let w = strict();
    w.program("ssh", SSH);
    w.sh(&format!(
        "git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true
         git switch -qc dev; save in/d 1; save in/deep/e 2; save out/f 3
         git switch -qc later; save in/g 4; git switch -q main
         mv $T/repo $T/origin; git clone -q {options} file://$T/origin $T/repo; cd $T/repo
         git branch -q dev origin/dev; git config --global ssh.variant simple
         git remote set-url origin host.invalid:$T/origin"
    ))
    .ok();
    w
}

fn fetches(w: &World) -> usize {
    w.read("fetches").lines().count()
}

#[test]
fn a_room_and_its_rebase_get_their_files_in_one_batch_each() {
    for (options, expected) in [("--filter=blob:none", 2), ("--filter=tree:0", 4), ("", 0)] {
        let w = cloned(options);
        let script = "test -f in/deep/e; save a 1; person git branch -qf dev origin/later";
        run_with(&w, script, "test -f in/g", "--base dev");
        lands(&w);
        assert_eq!(fetches(&w), expected, "{options}");
    }
}

#[test]
fn the_gate_can_be_tried_on_the_base_alone() {
    let w = cloned("--filter=blob:none");
    w.task("job", "true", "--gate 'test -f in/d' --base dev");
    assert!(w.sh("sm-status tonight --gate").stdout.contains("green on the base"));
}

#[test]
fn a_sparse_clone_fetches_only_what_it_checks_out() {
    let w = cloned("--filter=blob:none --sparse");
    w.sh("git sparse-checkout set in").ok();
    run_with(&w, "save a 1", "test -f in/deep/e -a ! -e out", "--base dev");
    lands(&w);
    let missing = w.out("git rev-list --objects --no-walk --quiet --missing=print dev");
    assert_eq!(missing, w.out("echo ?$(git rev-parse dev:out/f)"));
}

#[test]
fn a_job_waits_while_the_remote_is_out_of_reach() {
    let w = cloned("--filter=blob:none");
    w.write("offline", "");
    run_with(&w, "save a 1", "test -f in/d", "--base dev");
    ends(&w, "pending git_failed", &["this partial clone lacks", "no key"]);
    retry_after(&w, "rm $T/offline");
    lands(&w);
}
