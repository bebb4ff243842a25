//! A chain of jobs as a chain of requests.

use super::Team;

on_each_forge!(
    a_chain_is_open_at_once_and_follows_each_kind_of_merge,
    an_approved_chain_merges_itself_from_the_bottom,
    work_that_is_merged_into_the_request_below_completes_only_once_it_is_on_the_base,
);

/// Opens a request for each of `length` jobs, which all change the same line twice.
fn chain(team: &Team, length: u32) {
    for n in 1..=length {
        let after = if n == 1 { String::new() } else { format!("--after j{}", n - 1) };
        team.task(&format!("j{n}"), &format!("save a draft; save a {n}; save f{n} 1"), &after);
    }
    team.drain();
    assert_eq!(team.sync(), vec!["pushed opened"; length as usize].join(" "));
}

fn a_chain_is_open_at_once_and_follows_each_kind_of_merge(team: Team) {
    chain(&team, 4);
    assert_eq!(
        team.does("for n in 1 2 3 4; do pull $n .base.ref; done | xargs"),
        "main sm-job/01-j1 sm-job/02-j2 sm-job/03-j3"
    );
    team.write("tasks/j1", "save reworked 1");
    team.does("comment member 1 '/sm rework it'");
    team.settle();
    assert_eq!(team.does("file sm-job/04-j4 reworked"), "1");
    for (n, method) in [(1, "squash"), (2, "rebase"), (3, "merge")] {
        team.does(&format!("merge {n} {method}"));
        team.settle();
        let (next, branch) = (n + 1, format!("sm-job/0{0}-j{0}", n + 1));
        assert_eq!(
            (team.state(&format!("j{n}")), team.does(&format!("pull {next} .base.ref"))),
            ("completed merged".into(), "main".into())
        );
        assert_eq!(
            team.does(&format!("git fetch -q; git rev-parse origin/{branch}~3")),
            team.does("tip main")
        );
    }
    assert_eq!(team.launches(), 5);
}

fn an_approved_chain_merges_itself_from_the_bottom(team: Team) {
    team.config("project.merge = 'approved'");
    team.does("[ -e $T/forge/socket ] || api owner PATCH $REPO '{\"has_pull_requests\": true, \"default_merge_style\": \"squash\"}'");
    chain(&team, 2);
    team.does("review member 2 approve ''; status sm-job/02-j2 ci success");
    team.settle();
    team.says("j2", "waits for the one below it");
    team.does("review member 1 approve ''");
    team.settle_until("test $(pull 2 .base.ref) = main");
    team.settle_until("sm-queue show j2 | grep -q 'approved, and waits for its checks'");
    team.does("status sm-job/02-j2 ci success");
    team.settle_until("test $(pull 2 .merged) = true");
    assert_eq!(
        (team.state("j2"), team.does("git fetch -q; git rev-list --count origin/main")),
        ("completed merged".into(), "3".into())
    );
}

fn work_that_is_merged_into_the_request_below_completes_only_once_it_is_on_the_base(team: Team) {
    chain(&team, 4);
    team.does("merge 2 squash");
    team.settle();
    team.says("j2", "it was merged into sm-job/01-j1");
    team.does("merge 1 squash");
    // The branch that this goes to has already been merged.
    team.does("merge 3 merge");
    team.settle();
    assert_eq!([team.state("j1"), team.state("j2")], ["completed merged"; 2]);
    assert_eq!(team.does("pull 5 '.head.ref, .base.ref' | xargs"), "sm-job/03-j3 main");

    // Deleting a branch makes the forge close the request that goes to it.
    team.does("merge 5 squash; git push -q $(url member owner) :sm-job/03-j3");
    team.settle_until(
        "test $(pull $(sm-queue show j4 | jq .pullRequest.number) '.state + .base.ref') = openmain",
    );
    assert_eq!((team.state("j4"), team.launches()), ("needs_review awaiting_approval".into(), 4));
}
