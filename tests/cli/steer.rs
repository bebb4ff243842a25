//! A person steers: reset, accept, take, revert, archive, and what follows from each.

mod by_hand;
mod in_place;
mod investigation;
mod real_cli;
mod remedies;
mod reversals;
mod review;
mod rewritten_base;
mod shown;

use crate::world::{World, wait_until};

/// A job that writes `NAME.txt`.
fn writer(w: &World, name: &str, flags: &str) {
    w.task(name, &format!("echo {name} >{name}.txt"), flags);
}

fn files_on_main(w: &World) -> String {
    w.out("git ls-tree -r --name-only main | xargs")
}

fn launches(w: &World) -> usize {
    w.read("launches").lines().count()
}

#[test]
fn reset_resumes_in_the_same_worktree_with_feedback_and_new_counters() {
    let w = World::new();
    w.config("limits.attempts = 1");
    w.task(
        "a",
        "echo more >>a.txt; ! grep -q 'the parser' $T/prompt-$SM_JOB || touch ok",
        "--gate 'test -f ok'",
    );
    w.drain();
    assert_eq!(
        (w.state("a"), &w.job("a")["attempts"]),
        ("needs_review gate_red".into(), &1.into())
    );

    let row = w.sh("sm-queue reset a -m 'use the parser'").ok().rows().remove(0);
    assert_eq!((&row["status"], &row["attempts"]), (&"pending".into(), &0.into()));
    w.drain();
    assert_eq!(w.state("a"), "completed landed");
    assert_eq!(w.read("repo/a.txt"), "more\nmore\nmore\n");
    assert!(w.read("prompt-01-a").contains("`test -f ok` exited with status 1"));
}

#[test]
fn reset_fresh_starts_over_and_keeps_the_old_work() {
    let w = World::new();
    w.task("a", "echo first >first; exit 1", "--gate true");
    w.drain();
    let worktree = w.job("a")["worktree"].as_str().unwrap().to_owned();
    w.write(format!("{worktree}/by-hand"), "mine\n");
    w.write("tasks/a", "echo second >second");
    w.sh("sm-queue reset a --fresh").ok();
    w.drain();
    assert_eq!(files_on_main(&w), "README second");
    assert_eq!(w.out("git show refs/sm/01-a/last:first refs/sm/01-a/last:by-hand"), "first\nmine");
}

#[test]
fn only_a_person_refreshes_the_gate() {
    let w = World::new();
    w.config("limits.attempts = 0");
    writer(&w, "a", "--gate false");
    w.drain();
    w.sh("sed -i 's/^false$/true/' $(sm-queue show a | jq -r .prd); sm-queue accept a").ok();
    w.drain();
    assert_eq!(w.state("a"), "needs_review gate_red");
    w.sh("sm-queue reset a").ok();
    w.drain();
    assert_eq!(w.state("a"), "completed landed");
}

#[test]
fn feedback_on_a_completed_job_queues_a_follow_up_and_a_rerun_needs_force() {
    let w = World::new();
    w.task("a", "echo once >>a.txt", "--gate 'test -f a.txt'");
    w.drain();
    w.sh("sm-queue reset a").fails(1, &["01-a is completed", "--force"]);

    w.write("tasks/follow-up-a", "echo b >b.txt");
    assert_eq!(w.sh("sm-queue reset a -m 'add b too'").ok().slugs(), ["02-follow-up-a"]);
    w.drain();
    assert!(w.read("prompt-02-follow-up-a").contains("add b too"));
    assert_eq!(w.job("2")["gate"][0], "test -f a.txt");
    assert_eq!([w.state("1"), w.state("2")], ["completed landed"; 2]);

    w.sh("sm-queue reset 1 --force").ok();
    w.drain();
    assert_eq!(w.read("repo/a.txt"), "once\nonce\n");
}

#[test]
fn one_refusal_does_not_stop_the_other_rows() {
    let w = World::new();
    writer(&w, "a", "--draft");
    w.task("b", "exit 1", "--gate true");
    w.drain();
    let ran = w.sh("sm-queue list | sm-queue reset -").fails(1, &["sm queue adopt 01-a"]);
    assert_eq!(ran.slugs(), ["02-b"]);
}

#[test]
fn accept_force_lands_red_work_unverified_and_plain_accept_does_not() {
    let w = World::new();
    w.config("limits.attempts = 0");
    writer(&w, "a", "--gate false");
    w.drain();
    w.sh("sm-queue accept a; sm-queue wait a").fails(1, &[]);
    w.drain();
    assert_eq!(
        (w.state("a"), files_on_main(&w)),
        ("needs_review gate_red".into(), "README".into())
    );

    w.sh("sm-queue accept a --force; sm-queue wait a").ok();
    assert_eq!(
        (&w.job("a")["verified"], files_on_main(&w)),
        (&false.into(), "README a.txt".into())
    );
    assert_eq!(launches(&w), 1);
}

#[test]
fn accept_refuses_a_job_with_nothing_to_land() {
    let w = World::new();
    w.task("a", "exit 1", "--gate true");
    w.sh("sm-queue accept a").fails(1, &["no work"]);
    w.drain();
    w.sh("sm-queue accept a").fails(1, &["is failed", "no work"]);
}

#[test]
fn take_stops_the_agent_and_accept_lands_what_the_person_finished() {
    let w = World::new();
    w.task("a", "echo agent >a.txt; touch $T/working; sleep 600", "--gate 'grep -q person a.txt'");
    w.sh("sm-tick").ok();
    wait_until("the agent works", || w.root.join("working").exists());
    w.sh("sm-queue reset a").fails(1, &["is running", "sm cancel 01-a"]);

    let ran = w.sh("sm-queue take a").ok();
    let row = ran.rows().remove(0);
    let worktree = row["worktree"].as_str().unwrap();
    assert!(ran.stderr.contains(&format!("cd {worktree}")), "{ran:#?}");
    assert_eq!((w.state("a"), &row["runtime"]), ("needs_review taken".into(), &().into()));
    wait_until("no process is left", || w.processes().is_empty());

    w.sh(&format!("echo person >>{worktree}/a.txt; sm-queue accept a; sm-queue wait a")).ok();
    assert_eq!((w.read("repo/a.txt"), launches(&w)), ("agent\nperson\n".into(), 1));
}

#[test]
fn on_a_terminal_take_opens_the_session_in_the_worktree() {
    let w = World::new();
    w.config("agent = { kind = 'claude', command = ['claude'], billing = 'api' }");
    let log = crate::world::source("tests/fixtures/claude-cli/logs/verdict_fail.log");
    let script = format!(
        "#!/bin/sh\n[ $1 != -p ] || exec cat {}\necho \"$PWD $* $SM_RUN_ID\" >$T/opened",
        log.display()
    );
    w.program("claude", &script);
    w.task("a", "", "--gate true");
    w.drain();
    w.sh("script -qec 'sm-queue take a' /dev/null").ok();
    let job = w.job("a");
    let [worktree, session] = ["worktree", "sessionId"].map(|key| job[key].as_str().unwrap());
    assert_eq!(w.read("opened").trim(), format!("{worktree} --resume {session}"));
}

#[test]
fn revert_lands_the_reverse_of_every_commit_and_holds_the_dependents() {
    let w = World::new();
    w.config("project.gate = ['test -f README']");
    let two_commits = "for f in one two; do echo $f >$f; git add $f; git commit -qm $f; done";
    w.task("a", two_commits, "--gate 'test -f two'");
    writer(&w, "b", "--after a");
    w.drain();
    writer(&w, "c", "--after a");

    let ran = w.sh("sm-queue revert a").ok();
    assert_eq!(ran.slugs(), ["01-a", "04-revert-a"]);
    assert!(ran.stderr.contains("02-b depends on it, and has already landed"), "{ran:#?}");
    assert!(ran.stderr.contains("03-c depends on it, and is now held"), "{ran:#?}");
    w.drain();
    assert_eq!(files_on_main(&w), "README b.txt");
    assert_eq!([w.state("a"), w.state("c")], ["cancelled reverted", "pending"]);
    assert_eq!((&w.job("revert-a")["verified"], launches(&w)), (&true.into(), 2));
    w.sh("sm-queue revert a").fails(1, &["no landed commits"]);

    w.sh("sm-queue reset a").ok();
    w.drain();
    assert_eq!(files_on_main(&w), "README b.txt c.txt one two");
}

#[test]
fn a_revert_that_is_red_or_conflicts_does_not_land() {
    let w = World::new();
    writer(&w, "a", "--gate 'test -f a.txt'");
    writer(&w, "b", "--gate true");
    w.drain();
    w.sh("echo changed >b.txt; git commit -qam change; sm-queue revert a b").ok();
    w.drain();
    assert_eq!(w.state("revert-a"), "needs_review gate_red");
    assert_eq!(w.state("revert-b"), "needs_review merge_conflict");
    assert_eq!((files_on_main(&w), launches(&w)), ("README a.txt b.txt".into(), 2));
}

#[test]
fn archive_cancels_what_is_unfinished_and_only_done_releases_dependents() {
    let w = World::new();
    for (name, flags) in [("a", ""), ("b", ""), ("c", "--after a"), ("d", "--after b")] {
        writer(&w, name, &format!("--gate true {flags}"));
    }
    w.sh("sm-queue archive a; sm-queue archive b --done").ok();
    w.drain();
    assert_eq!(w.read("launches"), "04-d\n");
    assert_eq!([w.state("a"), w.state("b")], ["cancelled cancelled", "completed marked_done"]);
    assert_eq!(w.out("ls $SM_HOME/projects/*/prds-archived | xargs"), "01-a.md 02-b.md");

    w.sh("sm-queue reset a").ok();
    w.drain();
    assert_eq!(files_on_main(&w), "README a.txt c.txt d.txt");
    assert_eq!(w.out("ls $SM_HOME/projects/*/prds-archived"), "02-b.md");
}

#[test]
fn an_agent_cannot_steer_the_queue() {
    let w = World::new();
    writer(&w, "a", "--gate true");
    w.sh("SM_RUN_ID=x sm-queue archive a --done").fails(1, &["inside a job"]);
    assert_eq!(w.state("a"), "pending");
}

#[test]
fn sm_gate_runs_on_the_tip_of_the_base_and_leaves_the_checkout_alone() {
    let w = World::new();
    writer(&w, "a", "--gate 'touch litter; cat a.txt'");
    writer(&w, "b", "--gate none");
    w.drain();
    let check = "sm-queue list | sm-gate";
    let green = w.sh(&format!("rm a.txt; {check}")).ok().rows();
    assert_eq!((green.len(), &green[0]["passed"]), (1, &true.into()));
    assert_eq!(w.out("git status --short; git worktree list | wc -l"), "D a.txt\n1");

    let red =
        w.sh(&format!("git commit -qam gone; {check}")).fails(1, &["02-b has no gate"]).rows();
    assert_eq!(
        (&red[0]["passed"], &red[0]["commit"]),
        (&false.into(), &w.out("git rev-parse main").into())
    );
    assert!(red[0]["output"].as_str().unwrap().contains("No such file"));
}

#[test]
fn when_a_project_drains_a_job_that_a_later_one_broke_is_notified_once() {
    let w = World::new();
    w.config(r#"notify = ["sh", "-c", "cat >>$T/notified"]"#);
    writer(&w, "a", "--gate 'test -f a.txt'");
    w.task("b", "rm a.txt", "--gate true --after a");
    w.drain();
    writer(&w, "c", "--gate true");
    w.drain();
    let checked =
        w.out(r#"jq -r 'select(.event == "checked") | "\(.slug) \(.reason)"' $T/notified"#);
    assert_eq!(checked, "01-a gate_red");
}
