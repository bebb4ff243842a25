//! Reviews, comments and checks.

use super::Team;

on_each_forge!(
    only_what_a_member_asks_for_reaches_the_agent_and_is_answered,
    red_ci_goes_to_the_agent_once_for_each_commit_and_within_its_attempts,
    a_check_that_is_red_on_the_base_too_costs_no_agent,
    a_closed_request_cancels_its_job_until_it_is_reopened_or_reset,
);

fn only_what_a_member_asks_for_reaches_the_agent_and_is_answered(team: Team) {
    team.open();
    team.does("comment member 1 'LGTM, thanks!'; comment stranger 1 '/sm leak'; review stranger 1 reject leak a 1 leak");
    team.settle();
    assert_eq!(team.launches(), 1);

    team.does(r#"review member 1 reject 'Too short' a 1 'Rename $(this)'; comment member 1 '/sm and test it'
        api member PATCH $REPO/pulls/1 "$(pull 1 '{body: ("Theirs\n" + .body)}')""#);
    team.write("tasks/a", "save a longer; echo SCHEDULER_NOTE: the note; echo Renamed it.");
    assert_eq!(team.sync(), "queued");
    team.settle();
    let prompt = team.read("prompt-01-a");
    let asked =
        ["member requests changes:\nToo short", "member on a:1:\nRename $(this)", "and test it"];
    assert!(asked.iter().all(|it| prompt.contains(it)), "{prompt}");
    assert!(!prompt.contains("leak") && !prompt.contains("LGTM"), "{prompt}");
    assert_eq!((team.launches(), team.does("file sm-job/01-a a")), (2, "longer".into()));
    assert_eq!(team.does("ours 1 | jq -c 'map(test(\"Renamed it\"))'"), "[true]");
    let body = team.does("pull 1 .body");
    assert!(
        body.starts_with("Theirs") && body.contains("Added a line.") && body.contains("the note"),
        "{body}"
    );

    team.config("project.merge = 'approved'");
    team.does("review member 1 approve ''; comment member 1 '/sm one more thing'");
    team.write("tasks/a", "save a unseen");
    team.settle();
    team.says("a", "waits for review");
}

fn red_ci_goes_to_the_agent_once_for_each_commit_and_within_its_attempts(team: Team) {
    team.write("workflow", "name: CI\non: pull_request\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: x\n");
    team.does("on main 'save .gitea/workflows/ci.yml \"$(cat $T/workflow)\"'");
    team.open();
    team.does(r#"fail_job sm-job/01-a $'the start\n'"$(seq 200)"$'\n\e[31mexpected 2\e[0m'"#);
    team.write("tasks/a", "echo It is a flake.");
    team.settle_until("test $(wc -l <$T/launches) = 2");
    let prompt = team.read("prompt-01-a");
    assert!(
        prompt.contains("CI / test")
            && prompt.contains("200\nexpected 2\n")
            && !prompt.contains("the start"),
        "{prompt}"
    );
    team.says("a", "its agent has seen that");

    team.write("tasks/a", "save a $SM_RUN_ID");
    team.does("comment member 1 '/sm it is no flake'");
    for launches in [3, 4, 5, 5] {
        team.settle();
        assert_eq!(team.launches(), launches);
        team.does("status sm-job/01-a lint failure 'Line 3 is too long'");
    }
    assert!(team.read("prompt-01-a").contains("== lint\nLine 3 is too long"));
    team.says("a", "lint; limits.attempts (2) is spent");
}

fn a_check_that_is_red_on_the_base_too_costs_no_agent(team: Team) {
    team.open();
    team.does("status main ci pending; status sm-job/01-a ci failure");
    team.settle();
    team.says("a", "has yet to end");
    team.does("status main ci failure");
    team.settle();
    team.says("a", "red on the base too");
    team.does("on main 'save repair 1'; status main ci success");
    team.settle();
    assert_eq!((team.does("file sm-job/01-a repair"), team.launches()), ("1".into(), 1));
}

fn a_closed_request_cancels_its_job_until_it_is_reopened_or_reset(team: Team) {
    team.open();
    team.does("close 1");
    assert_eq!(team.sync(), "closed");
    assert_eq!(team.state("a"), "cancelled closed");
    assert_eq!(team.job("a")["pullRequest"]["state"], "closed");
    assert_eq!(team.out("sm-retention --apply >/dev/null; git show sm-job/01-a:a"), "line");

    team.does(r#"api member PATCH $REPO/pulls/1 '{"state": "open"}'"#);
    team.settle();
    assert_eq!((team.state("a"), team.launches()), ("needs_review awaiting_approval".into(), 1));

    team.write("tasks/a", "true");
    team.does("close 1; sleep 2; sm-queue reset a");
    team.settle();
    assert_eq!(team.job("a")["pullRequest"]["number"], 2);
    team.does("merge 2 squash");
    team.settle();
    team.sh("sm-queue revert a").ok();
    team.settle();
    team.does("pull 3 .body | grep 'This reverts #2'; close 3");
    team.settle();
    assert_eq!(team.state("a"), "completed merged");
}
