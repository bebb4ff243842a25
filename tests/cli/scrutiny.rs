//! The checks around a green gate: leaks, the base's tests, the reviewer, and their evidence.

mod reviewer;
mod tricks;

use crate::landing::{JOB, ends, lands, launches, on_main, retry_after, run, run_with, strict};
use crate::world::World;

const GATE: &str = "sh tests/answer.sh";
const CHANGES_BOTH: &str = "save answer 2; save tests/answer.sh 'grep -q 2 answer'";

/// A world with one source file, and one test of it.
fn tested() -> World {
    let w = strict();
    w.sh("save answer 1; save tests/answer.sh 'grep -q 1 answer'").ok();
    w
}

/// Each check and its result.
fn evidence(w: &World) -> String {
    w.out(r#"sm-queue show job | jq -r '[.evidence[] | "\(.check):\(.result)"] | join(" ")'"#)
}

/// A made-up token, in two parts so that this file holds none.
const LEAK: &str =
    r#"save app.cfg "token = ghp_$(echo Zq81mVx0 | sed 's/$/Lp4TnR7cWb2YdK9sHf6JgU3eAo5i/')""#;

#[test]
fn markers_and_secrets_go_back_to_the_agent_and_then_wait_for_a_person() {
    let markers = r"save a $'<<<<<<< HEAD\n1\n=======\n2\n>>>>>>> other'";
    for (script, reason, place) in
        [(markers, "conflict_markers", "a:1"), (LEAK, "secret_committed", "app.cfg:1")]
    {
        let w = strict();
        w.config("limits.attempts = 1");
        run(&w, &format!("[ -e $T/done ] || {script}; touch $T/done"), "true");
        ends(&w, &format!("needs_review {reason}"), &[place]);
        assert!(launches(&w) == 2 && w.read(format!("prompt-{JOB}")).contains(place));
        assert!(!w.out("sm-queue show job; cat $T/prompt-*").contains("Zq81mVx0"));
        assert_eq!((on_main(&w), evidence(&w)), ("README".into(), "diff:failed".into()));
        retry_after(&w, "sm-queue accept job");
        lands(&w);

        let w = strict();
        w.config(&format!("project.skip_rules = ['{reason}']"));
        run(&w, script, "true");
        lands(&w);
    }
}

#[test]
fn a_secret_that_a_later_commit_removes_never_reaches_the_base() {
    let w = strict();
    run(&w, &format!("{LEAK}; save app.cfg clean"), "true");
    lands(&w);
    assert!(!w.out("git log -p main").contains("Zq81mVx0"));
}

#[test]
fn each_landed_commit_names_its_job_once_and_keeps_its_message() {
    let w = strict();
    let second = "git commit -q --allow-empty --cleanup=verbatim --author 'A <a@example.invalid>' -m b -m '# c' -m 'Fixes: d'";
    run(
        &w,
        &format!("save a 1; {second}"),
        "git rev-parse HEAD >>$T/gated; test -e theirs || person save theirs 1",
    );
    lands(&w);
    assert_eq!(
        w.out("git log -2 --format='%(trailers:key=Sm-Job,valueonly)' | xargs"),
        "01-job 01-job"
    );
    assert_eq!(w.out("git log -1 --format='%an %B'"), "A b\n\n# c\n\nFixes: d\nSm-Job: 01-job");
    assert_eq!(w.out("tail -1 $T/gated"), w.out("git rev-parse main"));
}

#[test]
fn a_change_to_the_tests_lands_where_the_task_declares_it() {
    let files = r#"--from <(printf '# job\n\n## Files\n- tests/answer.sh\n')"#;
    for flags in ["--changes-tests", files] {
        let w = tested();
        run_with(&w, CHANGES_BOTH, GATE, flags);
        lands(&w);
        assert_eq!(evidence(&w), "diff:passed gate:passed base_tests:declared");
        assert_eq!(w.out("cat tests/answer.sh; git status -s"), "grep -q 2 answer");
        w.config(&format!("project.gate = '{GATE}'"));
        retry_after(&w, "sm-queue revert job");
        assert_eq!(w.out("cat answer"), "1");
    }
}

#[test]
fn an_undeclared_one_waits_for_a_person_unless_the_rule_is_off() {
    let w = tested();
    run(&w, CHANGES_BOTH, GATE);
    ends(&w, "needs_review tests_weakened", &["tests/answer.sh"]);
    assert_eq!(evidence(&w), "diff:passed gate:passed base_tests:failed");
    retry_after(&w, "sm-queue accept job");
    assert_eq!(w.out("cat tests/answer.sh"), "grep -q 2 answer");

    let w = tested();
    w.config("project.skip_rules = ['tests_weakened']");
    run(&w, CHANGES_BOTH, GATE);
    lands(&w);
}

#[test]
fn a_fluke_in_the_run_of_the_bases_tests_is_run_again() {
    let w = tested();
    w.config("project.gate_retries = 1");
    let flakes = "echo >>$T/runs; [ $(wc -l <$T/runs) != 2 ] && sh tests/answer.sh";
    run(&w, "save tests/answer.sh 'grep -qx 1 answer'", flakes);
    lands(&w);
    assert_eq!(w.read("runs").lines().count(), 3);
}

#[test]
fn a_project_can_say_which_paths_are_tests() {
    for (config, state) in [
        ("", "completed landed"),
        ("project.test_paths = ['golden']", "needs_review tests_weakened"),
    ] {
        let w = strict();
        w.config(config);
        w.sh("save answer 1; save golden/answer 2").ok();
        run(&w, "save golden/answer 1", "cmp answer golden/answer");
        ends(&w, state, &[]);
    }
}
