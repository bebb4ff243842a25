//! A secret that we caught is on no ref for `git push --mirror` to publish, and no work is lost.

use super::LEAK;
use crate::landing::{JOB, ends, lands, on_main, retry_after, run, strict, worktree};
use crate::world::{World, wait_until};

const SECRET: &str = "ghp_Zq81mVx0";
/// Removes whatever no ref of the person's repository leads to.
const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

fn is_mirrored(w: &World) -> bool {
    let mirror = "rm -rf $T/mirror; git init -q --bare $T/mirror; git push -q --mirror $T/mirror
        git -C $T/mirror log -p -m --all";
    w.out(mirror).contains(SECRET)
}

/// Whether a fresh copy of the person's repository gets the secret from the job's bundles.
fn is_bundled(w: &World) -> bool {
    let fetch = "rm -rf $T/copy; git clone -q --mirror --no-local . $T/copy; cd $T/copy
        for bundle in $(find $SM_HOME -name '*.bundle'); do git fetch -q $bundle '+refs/*:refs/*'; done
        git log -p -m --all";
    w.out(fetch).contains(SECRET)
}

#[track_caller]
fn assert_withheld(w: &World, case: &str) {
    assert_eq!((is_mirrored(w), is_bundled(w)), (false, true), "{case}");
}

#[test]
fn a_secret_that_the_agent_took_out_again_is_withheld_unless_the_rule_is_off() {
    for has_rule in [true, false] {
        let w = strict();
        w.config("limits.attempts = 1");
        if !has_rule {
            w.config("project.skip_rules = ['secret_committed']");
        }
        run(&w, &format!("if [ -e app.cfg ]; then save app.cfg clean; else {LEAK}; fi"), "true");
        lands(&w);
        assert_eq!(is_mirrored(&w), !has_rule);
        assert_eq!(w.store.join("withheld").exists(), has_rule);
        if has_rule {
            assert_eq!(w.out("cat app.cfg"), "clean");
            assert_withheld(&w, "squashed");
        }
    }
}

#[test]
fn a_parked_secret_stays_withheld_and_lands_when_it_is_accepted() {
    for harm in ["", "rm -rf $SM_HOME/worktrees/*/* $SM_HOME/rooms/*/*"] {
        let w = strict();
        run(&w, &format!("save a 1; {LEAK}; person save theirs 1"), "true");
        ends(&w, "needs_review secret_committed", &[]);
        w.sh(&format!("{PRUNE}; save more 1; sm-tick; {PRUNE}")).ok();
        assert_withheld(&w, "parked");
        assert!(w.out("sm-status diff job").contains("app.cfg"));
        assert!(w.out("sm-status show job").contains("/withheld/"));
        retry_after(&w, &format!("{harm}\nsm-queue accept job"));
        lands(&w);
        assert_eq!(on_main(&w), "README a app.cfg more theirs");
    }
}

#[test]
fn an_accepted_secret_stays_on_a_branch_that_waits_to_be_merged() {
    let w = strict();
    w.sh("git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q origin")
        .ok();
    w.task("job", LEAK, "--gate true --base origin/main");
    w.drain();
    assert_withheld(&w, "shown");
    retry_after(&w, "sm-queue accept job");
    ends(&w, "needs_review awaiting_approval", &[]);
    assert!(w.out(&format!("sm-tick; git show sm-job/{JOB}:app.cfg")).contains(SECRET));
}

#[test]
fn every_kind_of_save_is_withheld_if_it_holds_a_secret_and_only_then() {
    let uncommitted = format!("{LEAK}; git reset -q HEAD~");
    for script in [
        LEAK.to_owned(),
        format!("{LEAK}; save app.cfg clean"),
        format!(
            "{LEAK}; said=$(cat app.cfg); git reset -q --hard HEAD~; git commit -q --allow-empty -m \"$said\""
        ),
        format!("git switch -qc aside; {LEAK}; git switch -q -"),
        format!("{uncommitted}; git stash -qu"),
        uncommitted,
    ] {
        for end in ["cancel job; sm-retention --apply", "reset --fresh job; sm-tick --drain"] {
            for is_secret in [true, false] {
                let w = strict();
                let script = if is_secret { script.clone() } else { script.replace("ghp_", "no_") };
                run(&w, "exit 1", "true");
                w.sh(&format!("(cd {}; {script}); sm-tick; sm-queue {end}; {PRUNE}", worktree(&w)))
                    .ok();
                if is_secret {
                    assert_withheld(&w, &format!("{script}, then {end}"));
                } else {
                    assert!(w.out("git log -p -m --all").contains("no_Zq81"), "{script}");
                    assert!(!w.store.join("withheld").exists());
                }
            }
        }
    }
}

#[test]
fn a_job_that_is_cancelled_as_it_runs_is_withheld_and_resumes_with_all_its_work() {
    let w = strict();
    w.task("job", &format!("{LEAK}; echo mine >loose; touch $T/ready; sleep 600"), "--gate true");
    w.sh("sm-tick").ok();
    wait_until("the agent has committed", || w.root.join("ready").exists());
    w.sh("sm-queue cancel job; sm-tick --drain").ok();
    assert_withheld(&w, "cancelled");
    w.sh(&format!("sm-retention --apply; test ! -e $SM_HOME/worktrees/*/{JOB}; {PRUNE}")).ok();
    assert_withheld(&w, "retired");

    w.write("tasks/job", "grep -q ghp_ app.cfg; grep -qx mine loose; save app.cfg clean");
    retry_after(&w, "sm-queue reset job");
    lands(&w);
    assert_eq!(on_main(&w), "README app.cfg loose");
    assert_withheld(&w, "landed");
}

#[test]
fn bundles_outlive_their_base_and_a_purge_and_go_with_the_other_saves() {
    for is_purged in [true, false] {
        let w = strict();
        w.sh("save dropped 1").ok();
        run(&w, LEAK, "true");
        w.config("retention.runs_max_age = '0s'");
        w.sh("sm-queue cancel job; sm-retention --apply; git reset -q --hard HEAD~").ok();
        w.sh(PRUNE).ok();
        assert_withheld(&w, "the base was rewritten");
        if is_purged {
            w.program("crontab", "#!/bin/sh\n");
            assert!(w.out("sm-setup uninstall --purge").contains("commits that hold a secret"));
            assert_withheld(&w, "purged");
        } else {
            w.sh("sm-retention --apply --unlanded").ok();
            assert_eq!(w.out("find $SM_HOME/withheld -type f; git for-each-ref refs/sm"), "");
        }
    }
}
