//! Outages, bad logins and kills, and how often the forge is asked.

use super::Team;
use crate::world::wait_until;

on_each_forge!(
    an_outage_or_a_bad_token_holds_the_requests_and_fails_no_job,
    a_kill_at_any_step_opens_and_posts_nothing_twice,
    an_idle_sync_makes_a_handful_of_calls,
    init_offers_pull_requests_and_doctor_checks_the_right_to_push,
);

fn an_outage_or_a_bad_token_holds_the_requests_and_fails_no_job(team: Team) {
    team.open();
    team.does("pid=$(cat $T/forge/pid); kill -9 $pid; eventually eval '! api owner GET user'");
    team.task("b", "save b 1", "");
    team.drain();
    let held = team.sh("sm-forge sync").fails(1, &["does not answer"]).rows();
    assert_eq!((&held[0]["action"], &held[0]["reason"]), (&"held".into(), &"transient".into()));
    assert_eq!(team.out("sm-status --json | jq -r '.warnings[0].reason'"), "transient");

    team.does("serve");
    for token in ["expired", ""] {
        team.set_env(team.token_variable(), token);
        assert_eq!(team.sh("sm-forge sync").fails(1, &[]).rows()[0]["reason"], "auth");
    }
    assert_eq!(team.out("sm-status --json | jq -r '.problems[0].reason'"), "auth");
    team.log_in("owner");
    assert_eq!(team.sync(), "pushed opened");
    assert_eq!(
        team.out("sm-status --json | jq -c '[.problems, .jobs[].reason]'"),
        r#"[[],"awaiting_approval","awaiting_approval"]"#
    );
}

/// Kills a sync before and after each step that changes the forge, and returns how often it died.
fn sync_under_kills(team: &Team) -> usize {
    let points =
        ["git push", "started git push", "call POST repos", "called POST repos", "jobs/01-a.json"];
    let dies_at = |point: &&str| {
        let script = format!(
            "rm -f $T/trace; SM_CRASH_IN=sm-forge SM_CRASH_TRACE=$T/trace SM_CRASH_AT='{point}' sm-forge sync"
        );
        let has_died = team.sh(&format!("{script} || exit")).code == 137;
        let is_pushing = || team.sh("pgrep -f \"git -C $T/repo .*[p]ush\"").code == 0;
        wait_until("the killed sync's git has ended", || !is_pushing());
        has_died
    };
    let deaths = points.into_iter().filter(dies_at).count();
    team.settle();
    deaths
}

fn a_kill_at_any_step_opens_and_posts_nothing_twice(team: Team) {
    team.task("a", "save a $SM_RUN_ID; echo Done.", "");
    team.drain();
    assert_eq!(sync_under_kills(&team), 5);
    team.does("comment member 1 '/sm again'");
    team.sync();
    team.drain();
    assert_eq!(sync_under_kills(&team), 5);
    assert_eq!(
        team.does("api owner GET $REPO/pulls?state=all | jq length; ours 1 | jq length"),
        "1\n1"
    );
    assert_eq!(
        (team.launches(), team.does("tip sm-job/01-a")),
        (2, team.out("git rev-parse sm-job/01-a"))
    );
}

fn an_idle_sync_makes_a_handful_of_calls(team: Team) {
    team.config("schedule = { slots = 4, project_slots = 4 }");
    for n in 1..=12 {
        team.task(&format!("j{n}"), &format!("save f{n} 1"), "");
    }
    team.settle();
    team.sh("SM_CRASH_IN=sm-forge SM_CRASH_TRACE=$T/trace sm-forge sync").ok();
    let calls = team.out("grep -cE '^(call |git (fetch|ls-remote|push))' $T/trace");
    assert_eq!(calls, if team.forge == "gitea" { "6" } else { "2" }, "{}", team.read("trace"));

    // Each request still has its turn.
    team.does("for n in 01-j1 07-j7 12-j12; do status sm-job/$n ci failure; done");
    assert_eq!([team.sync(), team.sync(), team.sync()].concat().matches("queued").count(), 3);
}

fn init_offers_pull_requests_and_doctor_checks_the_right_to_push(team: Team) {
    team.program(
        "crontab",
        &std::fs::read_to_string(crate::world::source("tests/cli/setup/crontab")).unwrap(),
    );
    let log_in =
        |user| team.does(&format!("echo {}=$(token {user}) >$SM_HOME/env", team.token_variable()));
    team.sh("sed -i '/^land\\|^base\\|^forge/d' $SM_HOME/config.toml").ok();
    let offer = format!("`sm init --forge {}` opens them", team.forge);
    assert!(team.out("sm-setup init --yes").contains(&offer));
    log_in("owner");
    team.sh(&format!("sm-setup init --forge {}", team.forge))
        .fails(1, &["tick.sh never runs sm-forge"]);
    team.task("a", "save a 1", "");
    assert_eq!(team.job("a")["base"], "origin/main");

    let finding = || {
        team.out(
            "{ sm-setup doctor || :; } | jq -r 'select(.check == \"forge\") | .level + .detail'",
        )
    };
    team.sh("rm $SM_HOME/tick.sh").ok();
    assert!(finding().starts_with("okowner pushes to owner/app"), "{}", finding());
    log_in("stranger");
    assert!(team.sh("sm-status tonight").fails(1, &[]).stdout.contains("stranger may not push"));
    team.write("store/env", "");
    assert!(
        finding().starts_with("error")
            && finding().contains("there is no token") != finding().contains("gh auth login")
    );
}
