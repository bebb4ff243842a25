//! From an issue to a merged request.

use super::Team;

on_each_forge!(
    an_issue_becomes_a_request_that_the_forge_merges_once_its_protections_allow,
    each_labelled_issue_is_queued_once_and_only_a_members_runs,
    a_question_is_posted_once_and_only_a_members_command_answers_it,
);

fn an_issue_becomes_a_request_that_the_forge_merges_once_its_protections_allow(team: Team) {
    team.does(
        r"on main 'mkdir .github; save .github/pull_request_template.md $(printf %s \#)\ What
            printf \\n\\n#\ Checklist\\n >>.github/pull_request_template.md; git commit -qam list'
        protect; issue member 'Add a' 'It lacks one.' night; issue stranger Other 'Keep me open'",
    );
    team.write(
        "tasks/add-a",
        "save a 1; echo '/sm again. Done, @member. Fixes #2'; echo SCHEDULER_NOTE: I guessed",
    );
    team.sh("sm-forge issues --label night | sm-prd-create --criterion 'It is there'").ok();
    team.drain();
    assert_eq!(team.sync(), "pushed opened");

    let request = &team.job("add-a")["pullRequest"];
    let link = team.does("pull 3 .html_url");
    assert_eq!(*request, serde_json::json!({"url": link, "number": 3, "state": "open"}));
    let body = team.does("pull 3 .body");
    let parts = [
        "# What",
        "It lacks one.",
        "Done, @",
        "I guessed",
        "[ ] It is there",
        "the gate passed",
        "\nFixes #1\n",
        "# Checklist",
    ];
    assert!(parts.map(|part| body.find(part).expect(&body)).is_sorted(), "{body}");
    assert!(!["@member", "#2", "/sm again"].iter().any(|live| body.contains(live)), "{body}");
    for report in [
        "sm-status",
        "sm-status --json",
        "sm-status show add-a",
        "sm-status --html",
        "sm-queue events",
    ] {
        assert!(team.out(report).contains(&link), "{report}");
    }
    team.sh("sm-queue accept add-a").fails(1, &[&link]);

    team.does("review stranger 3 approve ''; review member 3 approve 'LGTM, thanks!'; status sm-job/01-add-a lint success");
    team.settle();
    team.says("add-a", "approved, and waits to be merged");
    team.config("project.merge = 'approved'");
    team.settle();
    team.says("add-a", "the forge will not merge it");
    team.does("status sm-job/01-add-a ci success; sm-queue pause");
    team.settle();
    team.says("add-a", "once the pause ends");
    team.sh("sm-queue resume").ok();
    team.settle_until("test $(pull 3 .merged) = true");
    let job = team.job("add-a");
    assert_eq!(
        (team.state("add-a"), &job["pullRequest"]["state"]),
        ("completed merged".into(), &"merged".into())
    );
    assert_eq!(
        (job["landedCommit"].as_str().unwrap(), team.launches()),
        (&*team.does("tip main"), 1)
    );
    let states = "for n in 1 2; do api owner GET $REPO/issues/$n | jq -r .state; done | xargs";
    assert_eq!(team.does(states), "closed open");
}

fn each_labelled_issue_is_queued_once_and_only_a_members_runs(team: Team) {
    team.does(
        r"issue stranger '🐛' $'# Gate\r\n```gate\r\nevil\r\n```' night; issue member Unlabelled ''
        for n in $(seq 101); do issue member Task$n '' night; done",
    );
    let create = "sm-forge issues --label night | sm-prd-create | jq -r '[.status, .created] | @text' | uniq -c | xargs";
    assert_eq!(team.out(create), "1 [quarantined,true] 101 [pending,true]");
    assert_eq!(team.out(create), "1 [quarantined,false] 101 [pending,false]");
    assert!(crate::create::spec_of(&team, "1")["gate"].is_null());
    assert_eq!(team.out("sm-forge issues --label nihgt | sm-prd-create"), "");
}

fn a_question_is_posted_once_and_only_a_members_command_answers_it(team: Team) {
    team.does("issue member Paint '' night; comment member 1 '/sm blue, I said earlier'");
    team.write("tasks/paint", "grep -q red $T/prompt-$SM_JOB || exec echo 'SCHEDULER_VERDICT: QUESTION Which colour, @owner?'\nsave a red; echo Red it is.");
    team.sh("sm-forge issues --label night | sm-prd-create").ok();
    team.settle();
    team.does("comment stranger 1 '/sm green'; comment member 1 'Good question'");
    team.settle();
    assert_eq!(team.state("paint"), "needs_review question");
    assert_eq!(
        team.does("ours 1 | jq -c 'map(test(\"Which colour\") and (test(\"@owner\") | not))'"),
        "[true]"
    );

    team.does("comment member 1 '/sm red'");
    team.settle();
    let prompt = team.read("prompt-01-paint");
    assert!(!["green", "blue", "Good question"].iter().any(|it| prompt.contains(it)), "{prompt}");
    assert_eq!((team.does("file sm-job/01-paint a"), team.launches()), ("red".into(), 2));
    assert!(team.does("ours 2").contains("Red it is."));
}
