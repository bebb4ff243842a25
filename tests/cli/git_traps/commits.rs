//! Which commits are the job's, and replaying those alone.

use crate::landing::{
    JOB, crash_at, ends, lands, launches, on_main, retry_after, run, run_with, strict,
};

/// A room has the person's branches as they were when its agent started.
const FETCH: &str = "git fetch -q $SM_PROJECT main:main";

#[test]
fn a_commit_that_the_person_removed_from_the_base_does_not_come_back() {
    let remove = "person git reset -q --hard HEAD~";
    for (script, gate) in [
        (format!("save a 1; {remove}"), "true".to_owned()),
        (format!("save a 1; {remove}; person git commit -q --amend -m rewritten"), "true".into()),
        ("save a 1".into(), format!("test ! -e secret || {remove}")),
    ] {
        let w = strict();
        w.sh("save secret 1").ok();
        run(&w, &script, &gate);
        lands(&w);
        assert_eq!(
            w.out("git rev-list --count main; ls | xargs"),
            "2\nREADME a",
            "{script}; {gate}"
        );
    }
}

#[test]
fn base_commits_that_the_agent_took_in_are_not_the_jobs() {
    for take_in in ["git rebase -q main", "git merge -q --no-edit main"] {
        let w = strict();
        let script = format!("save a 1; person save theirs 1; {FETCH}; {take_in}");
        run(&w, &script, "test ! -e theirs || person git reset -q --hard HEAD~");
        lands(&w);
        assert_eq!(on_main(&w), "README a", "{take_in}");
    }
}

#[test]
fn a_change_inside_a_merge_commit_lands_and_the_tip_from_before_is_kept() {
    let w = strict();
    let script = &format!(
        "save a 1; person save theirs 1; {FETCH}; git merge -q --no-commit main; echo 1 >inside
                  git add .; git commit -qm merge; git rev-parse HEAD >$T/tip; person save later 1"
    );
    run(&w, script, "true");
    lands(&w);
    assert_eq!(on_main(&w), "README a inside later theirs");
    assert_eq!(w.out("git log --format=%s"), "job\nlater 1\ntheirs 1\ninit");
    assert!(w.out("git for-each-ref refs/sm/01-job").contains(w.read("tip").trim()));
}

#[test]
fn no_rebase_setting_moves_another_branch_or_rewrites_the_jobs_commits() {
    let w = strict();
    w.sh(
        "for key in updateRefs autoSquash autoStash forkPoint; do git config rebase.$key true; done
          git config rebase.backend apply",
    )
    .ok();
    let script =
        "save a 1; git push -q $SM_PROJECT HEAD:refs/heads/mine; git rev-parse HEAD >$T/mine
                  echo 2 >a; git commit -qa --fixup HEAD; person save theirs 1";
    run(&w, script, "true");
    assert_eq!(w.out("git log --format=%s"), "fixup! a 1\na 1\ntheirs 1\ninit");
    assert_eq!(w.out("git rev-parse mine"), w.read("mine").trim());
}

#[test]
fn work_that_is_empty_after_the_rebase_is_already_satisfied_if_green() {
    for (gate, state) in
        [("true", "completed already_satisfied"), ("false", "needs_review gate_red")]
    {
        let w = strict();
        run(&w, "save a 1; cd $T/repo; echo 1 >a; git add a; git commit -qm same", gate);
        ends(&w, state, &[]);
        assert_eq!(w.out("git log --format=%s"), "same\ninit");
    }
}

#[test]
fn work_is_not_already_satisfied_by_a_commit_that_is_removed_during_the_gate() {
    let w = strict();
    let script = "save a 1; cd $T/repo; echo 1 >a; git add a; git commit -qm same";
    run(&w, script, "test -e $T/once || { touch $T/once; person git reset -q --hard HEAD~; }");
    lands(&w);
    assert_eq!(w.out("git log --format=%s"), "a 1\ninit");
}

#[test]
fn commits_on_a_detached_head_or_another_branch_land() {
    for stray in ["git checkout -q --detach", "git checkout -qb side", "git branch -m renamed"] {
        let w = strict();
        run(&w, &format!("save a 1; {stray}; save b 1; echo 1 >c"), "true");
        lands(&w);
        assert_eq!(on_main(&w), "README a b c", "{stray}");
    }
}

#[test]
fn what_a_branch_held_before_the_agent_switched_to_it_does_not_land() {
    for work in ["save a 1", "echo 1 >a"] {
        let w = strict();
        w.sh("git checkout -qb draft; save unfinished 1; git checkout -q main").ok();
        run(&w, &format!("git checkout -q draft; {work}"), "true");
        lands(&w);
        assert_eq!(on_main(&w), "README a", "{work}");
    }
}

#[test]
fn nor_does_it_land_if_the_supervisor_dies_with_head_just_put_back() {
    let w = strict();
    w.sh("git checkout -qb draft; save unfinished 1; git checkout -q main").ok();
    crash_at(&w, "started git symbolic-ref HEAD");
    run(&w, "git checkout -q draft; save a 1", "true");
    lands(&w);
    assert!(w.read("trace").contains("started git symbolic-ref HEAD"));
    assert_eq!(on_main(&w), "README a");
}

#[test]
fn what_an_agent_leaves_with_the_base_checked_out_is_not_committed_to_it() {
    let w = strict();
    w.sh("git checkout -q --detach").ok();
    run_with(&w, "git checkout -q main; echo 1 >a", "false", "--base main");
    ends(&w, "needs_review gate_red", &[]);
    assert_eq!(on_main(&w), "README");
}

#[test]
fn commits_that_the_agent_walked_away_from_are_kept() {
    let w = strict();
    run(&w, "save first 1; git checkout -q --detach HEAD~; save a 1", "true");
    assert_eq!(on_main(&w), "README a");
    assert_eq!(w.out("git for-each-ref --format='%(subject)' refs/sm"), "first 1");
}

#[test]
fn a_history_with_a_root_of_its_own_never_replaces_the_bases() {
    for script in [
        "git checkout -q --orphan new; git add .; git commit -qm root",
        "git commit -q --amend -m root",
    ] {
        let w = strict();
        w.sh("git checkout -q --detach").ok();
        run_with(&w, &format!("{script}; save a 1"), "true", "--base main");
        lands(&w);
        assert_eq!(
            (w.out("git log --format=%s main"), on_main(&w)),
            ("job\ninit".into(), "README a".into())
        );
    }
}

#[test]
fn an_agent_that_moves_the_base_itself_is_parked() {
    for script in [
        "save a 1; git push -q $SM_PROJECT HEAD:main",
        "git checkout -q main; save a 1; git push -q $SM_PROJECT main",
        "save a 1; git push -q $SM_PROJECT HEAD:main; git reset -q --hard HEAD~",
    ] {
        let w = strict();
        w.sh("git config core.logAllRefUpdates false; git checkout -q --detach").ok();
        run_with(&w, script, "true", "--base main");
        w.drain();
        ends(&w, "needs_review base_moved", &[]);
    }
}

#[test]
fn a_missing_identity_or_key_or_base_holds_a_job_before_its_agent_starts() {
    let cases = [
        (
            "git config user.useConfigOnly true; git config --global --unset user.email",
            ("pending git_failed", "email"),
            "git config user.email a@example.invalid",
        ),
        (
            "git config commit.gpgsign true; git config gpg.program false",
            ("pending git_failed", "sign"),
            "git config commit.gpgsign false",
        ),
        (
            "git update-ref -d refs/heads/main",
            ("pending base_missing", "main"),
            "git commit -qm init",
        ),
        ("git branch -m trunk", ("pending base_missing", "main"), "git branch -m main"),
    ];
    for (fault, (state, word), mend) in cases {
        let w = strict();
        w.task("job", "save a 1", "--gate true");
        retry_after(&w, fault);
        ends(&w, state, &[word]);
        assert_eq!(launches(&w), 0);
        retry_after(&w, mend);
        lands(&w);
    }
}

#[test]
fn a_rebase_that_fails_without_a_conflict_holds_with_gits_words_and_spends_nothing() {
    for (fault, state, word, mend) in [
        (
            "git config commit.gpgsign true; git config gpg.program false",
            "pending git_failed",
            "sign",
            "git config commit.gpgsign false",
        ),
        ("git branch -m main trunk", "pending base_missing", "main", "git branch -m main"),
    ] {
        let w = strict();
        run(&w, &format!("save a 1; save b 1; person save theirs 1; cd $T/repo; {fault}"), "true");
        ends(&w, state, &[word]);
        assert_eq!(w.out("git log --format=%s sm-job/01-job"), "b 1\na 1\ninit");
        retry_after(&w, mend);
        assert_eq!((on_main(&w), launches(&w)), ("README a b theirs".into(), 1));
        assert_eq!(w.job(JOB)["attempts"], 0);
    }
}

#[test]
fn a_conflict_names_its_paths_and_leaves_the_worktree_as_the_agent_did() {
    let w = strict();
    w.sh("git config rerere.enabled true; git config rerere.autoUpdate true").ok();
    run(&w, "save a 1; save README job; person save README person", "true");
    ends(&w, "needs_review merge_conflict", &["main in README"]);
    let look = format!("cd {}; git status -sb; cat README", crate::landing::worktree(&w));
    assert_eq!(w.out(&look), "## sm-job/01-job\njob");
}

#[test]
fn a_rebase_that_the_agent_left_unfinished_does_not_land() {
    let w = strict();
    run(&w, "save a 1; save b 1; git rebase -q --exec false HEAD~2 || true", "true");
    ends(&w, "needs_review uncommitted_changes", &["unfinished `git rebase`"]);
}
