//! What others do to a job's branch and to its base, and whose repository the branch is in.

use super::Team;
use crate::world::wait_until;

on_each_forge!(
    what_others_push_is_gated_and_stays_whatever_the_agent_or_the_base_does,
    a_push_during_a_rework_costs_no_conflict_and_what_it_removes_stays_removed,
    a_base_that_conflicts_costs_an_agent_only_if_the_rebase_fails,
    a_fork_is_pushed_to_and_a_namesake_elsewhere_is_not_ours,
    a_teammates_branch_of_the_same_name_is_left_alone,
);

fn what_others_push_is_gated_and_stays_whatever_the_agent_or_the_base_does(team: Team) {
    team.config("project.gate = 'git rev-parse HEAD >$T/gated'");
    team.open();
    let push = |script: &str| team.does(&format!("on sm-job/01-a '{script}'; tip sm-job/01-a"));
    let has = |commit: &str| {
        assert_eq!(team.does("tip sm-job/01-a"), team.read("gated").trim());
        team.does(&format!(
            "git fetch -q; git merge-base --is-ancestor {commit} origin/sm-job/01-a"
        ));
    };
    team.does("on main 'save other 1'");
    let first = push("save theirs 1; git merge -q --no-edit origin/main");
    team.settle_until(&format!("grep -q {first} $T/gated"));
    assert_eq!((team.does("tip sm-job/01-a"), team.launches()), (first.clone(), 1));

    // They push again while the agent amends their commit away.
    team.write("tasks/a", "test -e theirs; echo 2 >b; git add b; git commit -q --amend -m amended");
    team.does("comment member 1 '/sm go on'");
    assert!(team.sync().ends_with("queued"));
    let second = push("save theirs 2");
    team.settle_until("test $(file sm-job/01-a b) = 2");
    has(&second);
    assert_eq!((team.does("file sm-job/01-a theirs"), team.launches()), ("2".into(), 2));

    team.write("tasks/a", "eval \"$(grep '^git merge' $T/prompt-$SM_JOB)\" || :; echo both >a; git commit -qam merged");
    team.does("on main 'save a main'");
    team.settle();
    has(&second);
    assert_eq!((team.does("file sm-job/01-a a"), team.launches()), ("both".into(), 3));
    team.does("merge 1 squash");
    team.settle();
    assert_eq!(
        (team.state("a"), team.job("a")["notes"].is_null()),
        ("completed merged".into(), true)
    );
}

fn a_push_during_a_rework_costs_no_conflict_and_what_it_removes_stays_removed(team: Team) {
    team.open();
    let files = || team.does("git fetch -q; git ls-tree --name-only origin/sm-job/01-a | xargs");
    // The job is reworked and gated, but has yet to be pushed when they push.
    let rework_and = |theirs: &str| {
        team.does("comment member 1 '/sm more'");
        team.settle();
        team.does("comment member 1 '/sm and more'");
        assert!(team.sync().ends_with("queued"));
        team.drain();
        let head = team.does(&format!(
            "on main 'save other $RANDOM'; on sm-job/01-a '{theirs}'; tip sm-job/01-a"
        ));
        team.settle();
        team.does(&format!("git fetch -q; git merge-base --is-ancestor {head} origin/sm-job/01-a"));
    };
    let first = team.does("tip sm-job/01-a");
    rework_and("save theirs 1; save oops 1");
    team.does(&format!("git merge-base --is-ancestor {first} origin/sm-job/01-a"));
    assert_eq!((files(), team.launches()), ("README a oops theirs".into(), 3));
    rework_and("git rm -q oops; git commit -q --amend --no-edit");
    assert_eq!(
        (files(), team.does("file sm-job/01-a a | wc -l")),
        ("README a theirs".into(), "5".into())
    );

    // They push, and take that back once it has been gated here.
    team.does("on sm-job/01-a 'save wrong 1'");
    wait_until("the push is noticed", || team.sync().ends_with("queued"));
    team.drain();
    let head = team.does("on sm-job/01-a 'git reset -q --hard HEAD~'; tip sm-job/01-a");
    team.settle();
    assert_eq!((team.does("tip sm-job/01-a"), team.launches()), (head, 5));

    team.sh("sm-queue reset a --fresh").fails(1, &["others' commits"]);
    team.write("tasks/a", "save fresh 1");
    team.does("close 1; sm-forge sync; sm-queue reset a --fresh");
    team.settle();
    assert_eq!(
        team.does("git fetch -q; git ls-tree --name-only origin/$(pull 2 .head.ref) | xargs"),
        "README fresh other"
    );
    assert_eq!(files(), "README a theirs");
}

fn a_base_that_conflicts_costs_an_agent_only_if_the_rebase_fails(team: Team) {
    team.does("on main 'save CHANGELOG.md -\\ old'");
    team.task("a", "echo '- ours' >>CHANGELOG.md; git add .; git commit -qm log; save a 1", "");
    team.settle();
    team.does("on main 'save other 1'");
    assert_eq!(team.sync(), "");
    team.does("on main 'echo - theirs >>CHANGELOG.md; git commit -qam log'");
    team.settle();
    assert_eq!(
        (team.does("file sm-job/01-a CHANGELOG.md"), team.launches()),
        ("- old\n- theirs\n- ours".into(), 1)
    );

    team.write("tasks/a", "eval \"$(grep '^git rebase' $T/prompt-$SM_JOB)\" || :; echo both >a; git add a; GIT_EDITOR=true git rebase --continue");
    team.does("on main 'save a 2'");
    team.settle();
    assert_eq!((team.does("file sm-job/01-a a"), team.launches()), ("both".into(), 2));
    assert_eq!(
        team.does("git fetch -q; git rev-parse origin/sm-job/01-a~2"),
        team.does("tip main")
    );
}

fn a_fork_is_pushed_to_and_a_namesake_elsewhere_is_not_ours(team: Team) {
    team.does(r#"fork stranger; fork member
        git switch -qc theirs; save b 1; git push -q $(url member member) HEAD:refs/heads/sm-job/01-a; git switch -q main
        eventually api member POST $REPO/pulls '{"head": "member:sm-job/01-a", "base": "main", "title": "Theirs"}'
        git remote rename origin upstream; git remote add origin $(public stranger)"#);
    team.log_in("stranger");
    team.config("project.base = 'upstream/main'");
    team.task("a", "save a 1", "");
    team.task("b", "save b 2", "--after a");
    team.drain();
    // After this kill, the request is looked for by its branch's name.
    team.sh("SM_CRASH_IN=sm-forge SM_CRASH_TRACE=$T/trace SM_CRASH_AT='call POST repos' sm-forge sync || test $? = 137").ok();
    team.settle();
    assert_eq!(team.out("sm-queue list | jq .pullRequest.number | xargs"), "2 3");
    let places = "for n in 2 3; do pull $n '.head.repo.full_name, .base.ref'; done | xargs";
    assert_eq!(team.does(places), "stranger/app main stranger/app main");
    assert_eq!(team.does("tip sm-job/01-a"), "");
    assert!(team.does("pull 3 .body").contains("This builds on #2"));
    team.does("comment stranger 3 '/sm it is my queue'");
    team.write("tasks/b", "save b 3");
    team.settle();
    team.does("merge 3 squash");
    team.settle();
    assert_eq!(
        [team.state("a"), team.state("b"), team.does("file main b")],
        ["completed merged", "completed merged", "3"]
    );
}

fn a_teammates_branch_of_the_same_name_is_left_alone(team: Team) {
    team.does(r#"on main 'git switch -qc sm-job/01-a; save b 1'
        eventually api member POST $REPO/pulls '{"head": "sm-job/01-a", "base": "main", "title": "Theirs"}'"#);
    let theirs = team.does("tip sm-job/01-a");
    team.open();
    assert_eq!(
        (team.does("tip sm-job/01-a"), team.does("pull 2 .head.ref")),
        (theirs, "sm-job/01-a-2".into())
    );
    assert_eq!(team.job("a")["pullRequest"]["number"], 2);
}
