//! A fast-forward that stops halfway.

use super::fast_forward::{hook, just_before};
use crate::landing::{JOB, belongings, ends, lands, launches, on_main, retry_after, run, strict};
use crate::world::{World, wait_until};

const BIG_JOB: &str = "mkdir -p new; echo job | tee a b m new/y z; rm gone";
const KILL_GIT: &str = "until grep -qa ff-only /proc/${p:=$PPID}/cmdline; do p=$(cut -d' ' -f4 /proc/$p/stat); done; kill -9 $p";

/// A world where the person has uncommitted work, and checking out `m` for a landing runs `action`.
fn cut_short_by(action: &str) -> World {
    let w = strict();
    w.program(
        "smudge",
        &format!("#!/bin/bash\nif test -n \"$SM_LANDING\"; then {action}; fi; cat\n"),
    );
    w.sh("echo 'm filter=x' >.git/info/attributes
          git config filter.x.smudge smudge; git config filter.x.clean cat; git config filter.x.required true
          save .gitignore .env; for f in b gone m staged z; do save $f old; done
          echo mine | tee README staged untracked .env; git add staged")
        .ok();
    w
}

fn once(action: &str) -> String {
    format!("if mkdir $T/once 2>/dev/null; then {action}; fi")
}

#[track_caller]
fn lands_whole(w: &World, before: String) {
    lands(w);
    assert_eq!(w.out("cat a b m new/y z | uniq; test ! -e gone; find .git -name '*.lock'"), "job");
    assert_eq!((belongings(w), launches(w)), (before, 1));
    assert_eq!(w.job(JOB)["verified"], true);
}

/// The first command that a view of `sm-status` gives, as a person would copy it.
fn printed_repair(w: &World, view: &str) -> String {
    let screen = w.sh(&format!("COLUMNS=60 sm-status {view}")).stdout;
    assert_eq!(screen.matches("read-tree").count(), 1, "{screen}");
    screen.lines().find(|line| line.trim().starts_with("cd /")).unwrap().to_owned()
}

#[test]
fn a_git_that_is_killed_among_the_files_or_before_the_ref_needs_no_person() {
    let at_main = "test $1 = prepared -a -n \"$SM_LANDING\" && grep -q heads/main || exit 0";
    for is_among_files in [true, false] {
        let w = cut_short_by(&if is_among_files { once(KILL_GIT) } else { "true".into() });
        hook(&w, "reference-transaction", &format!("{at_main}; {}", once(KILL_GIT)));
        let before = belongings(&w);
        run(&w, BIG_JOB, "true");
        lands_whole(&w, before);
    }
}

#[test]
fn a_landing_that_can_never_finish_leaves_the_checkout_as_it_was_and_blocks_no_other_job() {
    for action in [KILL_GIT, "exit 1"] {
        let w = cut_short_by(action);
        let before = belongings(&w);
        run(&w, BIG_JOB, "true");
        ends(&w, "pending landing_blocked", &["would not move main"]);
        assert_eq!((belongings(&w), w.repo.join("new").exists()), (before.clone(), false));

        w.task("other", "save other 1", "--gate true");
        w.drain();
        assert_eq!(w.state("other"), "completed landed");
        retry_after(&w, "git config filter.x.smudge cat");
        lands(&w);
        assert_eq!(belongings(&w), before);
    }
}

#[test]
fn half_a_file_is_not_taken_for_the_persons_work() {
    // With the signal ignored the write fails, as on a full disk; else it kills git.
    for signal in ["trap '' XFSZ", "true"] {
        let w = strict();
        w.sh("save big old").ok();
        let limit = format!("[[ \" $* \" != *' merge '* ]] || {{ {signal}; ulimit -f 100; }}");
        w.program("git", &format!("#!/bin/bash\n{limit}\nPATH=${{PATH#*:}} exec git \"$@\"\n"));
        run(&w, "seq 99999 | tee big >new", "true");
        ends(&w, "pending landing_blocked", &["would not move main"]);
        assert_eq!(w.out("git status --porcelain; cat big"), "old");
        retry_after(&w, "rm $T/bin/git");
        lands(&w);
        assert_eq!(w.out("git status --porcelain; tail -qn1 big new"), "99999\n99999");
    }
}

#[test]
fn after_a_reboot_whichever_job_lands_first_repairs_the_checkout() {
    let w = cut_short_by(&once("touch $T/writing; sleep 600"));
    let before = belongings(&w);
    w.task("job", BIG_JOB, "--gate true");
    w.sh("sm-tick").ok();
    wait_until("git is among the files", || w.root.join("writing").exists());
    w.kill_all();
    w.task("other", "save other 1", "--gate true");
    w.sh("sm-queue show other | sm-run --wait").ok();
    assert_eq!(w.state("other"), "completed landed");
    w.drain();
    lands(&w);
    assert_eq!((belongings(&w), w.out("cat a z")), (before, "job\njob".into()));
}

#[test]
fn a_lock_or_an_edit_that_may_be_the_persons_waits_for_a_command_that_can_be_pasted() {
    let new_lock = "sleep 0.1; rm .git/index.lock; touch .git/index.lock";
    for (since, words, view) in
        [(new_lock, "index.lock", ""), ("echo mine >z", "changes to z,", "show job")]
    {
        let w = cut_short_by(&once(&format!("{since}; {KILL_GIT}")));
        let before = belongings(&w);
        run(&w, BIG_JOB, "true");
        retry_after(&w, "");
        ends(&w, "pending landing_interrupted", &[words]);
        assert_eq!(w.out("cat a z"), if view.is_empty() { "job\nold" } else { "job\nmine" });
        assert_eq!(w.repo.join(".git/index.lock").exists(), view.is_empty());

        retry_after(&w, &printed_repair(&w, view));
        lands_whole(&w, before);
    }
}

#[test]
fn a_repair_does_nothing_on_another_branch() {
    let w = cut_short_by("echo mine >z; exit 1");
    run(&w, BIG_JOB, "true");
    let repair = printed_repair(&w, "");
    w.sh("git checkout -qb other").ok();
    w.sh(&repair).fails(1, &[]);
    assert_eq!(w.read("repo/z"), "mine\n");
}

#[test]
fn what_the_person_does_at_the_last_moment_is_not_taken_for_half_a_landing() {
    for (act, path) in [
        ("echo mine >README", "README"),
        (": >README", "README"),
        ("touch .git/index.lock", ".git/index.lock"),
    ] {
        let w = strict();
        just_before(&w, "merge --quiet", &format!("{act}; cp {path} $T/left"));
        run(&w, "save README job", "true");
        ends(&w, "pending landing_blocked", &[path]);
        w.sh(&format!("cmp {path} $T/left")).ok();
        assert_eq!(on_main(&w), "README");
    }
}

#[test]
fn what_the_person_deletes_or_shortens_long_after_a_kill_stays_so() {
    for (act, look, seen) in [
        ("printf jo >z; touch -d '1 hour' z", "cat z", "jo"),
        ("rm z; touch -d '1 hour' .", "test -e z || echo gone", "gone"),
    ] {
        let w = cut_short_by(&once("touch $T/writing; sleep 600"));
        w.task("job", BIG_JOB, "--gate true");
        w.sh("sm-tick").ok();
        wait_until("git is among the files", || w.root.join("writing").exists());
        w.kill_all();
        w.sh(act).ok();
        w.drain();
        ends(&w, "pending landing_interrupted", &["changes to", "z,"]);
        assert_eq!(w.out(look), seen);
    }
}

#[test]
fn a_landing_whose_git_never_started_has_written_nothing_to_undo() {
    let w = strict();
    w.sh("save long one; save other old").ok();
    just_before(&w, "merge --quiet", "touch $T/merging; sleep 600");
    w.task("job", "echo two | tee -a long other", "--gate true");
    w.sh("sm-tick").ok();
    wait_until("git is about to start", || w.root.join("merging").exists());
    w.kill_all();
    w.sh(": >long; rm other").ok();
    w.drain();
    ends(&w, "pending landing_blocked", &["long, other"]);
    assert_eq!(w.out("git status --porcelain | xargs"), "M long D other");
}
