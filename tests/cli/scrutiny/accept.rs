//! `accept` waives only the secrets and conflict markers that the person has been shown.

use super::{LEAK, evidence};
use crate::landing::{ends, lands, launches, on_main, retry_after, run, strict, worktree};

const MARKERS: &str = r"save a $'<<<<<<< HEAD\n1\n=======\n2\n>>>>>>> other'";

#[test]
fn leaks_in_failed_work_are_shown_by_the_first_accept_and_landed_by_the_second() {
    for accept in ["sm-queue accept job", "sm-queue accept --force job"] {
        let w = strict();
        run(&w, &format!("{LEAK}; {MARKERS}; exit 1"), "true");
        ends(&w, "needs_review agent_fail", &[]);
        retry_after(&w, accept);
        ends(&w, "needs_review secret_committed", &["app.cfg:1", "a:1"]);
        assert_eq!((on_main(&w), launches(&w)), ("README".into(), 1));
        retry_after(&w, accept);
        lands(&w);
        assert!(evidence(&w).starts_with("diff:failed"));
    }

    let control = strict();
    run(&control, "save app.cfg clean; exit 1", "true");
    retry_after(&control, "sm-queue accept job");
    lands(&control);
}

#[test]
fn a_rebase_that_moves_a_leak_does_not_make_it_new() {
    let w = strict();
    w.sh(r#"save app.cfg "$(seq 9)""#).ok();
    run(&w, &LEAK.replace("token =", "$(seq 9)\ntoken ="), "true");
    ends(&w, "needs_review secret_committed", &["app.cfg:10"]);
    retry_after(&w, r#"save app.cfg "$(seq 0 9)"; sm-queue accept job"#);
    lands(&w);
    assert_eq!(w.out("grep -n token app.cfg | cut -d: -f1"), "11");
}

#[test]
fn another_leak_in_the_same_place_is_new() {
    for (first, second, reason) in [
        (LEAK, LEAK.replace("Zq81", "Yr92"), "secret_committed"),
        (MARKERS, MARKERS.replace("n2", "n3"), "conflict_markers"),
    ] {
        let w = strict();
        run(&w, first, "true");
        let room = worktree(&w);
        retry_after(&w, &format!("sm-queue take job; (cd {room}; {second}); sm-queue accept job"));
        ends(&w, &format!("needs_review {reason}"), &[":1"]);
        assert_eq!(on_main(&w), "README");
        retry_after(&w, "sm-queue accept job");
        lands(&w);
    }
}

#[test]
fn a_revert_that_brings_a_secret_back_is_shown_first() {
    let w = strict();
    w.sh(LEAK).ok();
    run(&w, "save app.cfg clean", "true");
    retry_after(&w, "sm-queue revert job");
    assert_eq!(w.state("revert-job"), "needs_review secret_committed");
    assert_eq!(w.out("cat app.cfg"), "clean");
    retry_after(&w, "sm-queue accept revert-job");
    assert_eq!(w.state("revert-job"), "completed landed");
}
