//! What needs only one of the forges.

use super::Team;
use crate::landing::strict;
use crate::setup::has;
use crate::world::wait_until;

#[test]
fn a_drain_hands_its_work_over_and_then_ticks_ask_once_a_minute_without_waiting() {
    let Some(team) = Team::on("github") else { return };
    team.sh("rm $SM_HOME/tick.sh").ok();
    for name in ["a", "b"] {
        team.task(name, &format!("save {name} $SM_RUN_ID"), "");
        team.drain();
        assert_eq!(team.job(name)["pullRequest"]["state"], "open");
    }
    let asked = |when: &str| {
        format!(
            "cd $SM_HOME/projects/*; jq '.askedAt = (now {when} | todate)' forge.json >new; mv new forge.json"
        )
    };
    team.does(&format!("comment member 1 '/sm again'; sleep 1; {}; sm-tick --drain", asked("")));
    assert_eq!(team.launches(), 2);

    // While the forge hangs, a tick returns and a job starts.
    team.does(&format!("kill -STOP $(cat $T/forge/pid); {}; sm-tick", asked("- 60")));
    team.task("c", "save c 1", "");
    team.sh("sm-tick").ok();
    wait_until("the new job has finished", || team.state("c") == "needs_review awaiting_approval");
    team.does("kill -CONT $(cat $T/forge/pid)");
    wait_until("the comment has reached its agent", || team.launches() == 4);
}

#[test]
fn the_digest_waits_for_the_link() {
    let Some(team) = Team::on("github") else { return };
    team.sh("rm $SM_HOME/tick.sh").ok();
    team.config("notify_digest = true\nnotify = ['sh', '-c', 'cat >>$T/digests']");
    team.task("a", "save a 1", "");
    team.drain();
    wait_until("the digest has come", || team.read("digests").ends_with('\n'));
    let links = "jq -r '.jobs[0].pullRequest.url as $url | .detail | contains($url)' $T/digests";
    assert_eq!(team.out(links), "true");
}

#[test]
fn each_of_githubs_errors_holds_the_requests_and_a_tick_sits_out_a_limit() {
    let Some(team) = Team::on("github") else { return };
    team.open();
    for (reply, reason) in [
        (r#"502 '{}' '"Bad Gateway"'"#, "transient"),
        (r#"200 '{}' '"a proxy"'"#, "transient"),
        (
            r#"200 '{}' '{"errors": [{"type": "NOT_FOUND", "path": ["repository"], "message": "No"}]}'"#,
            "config_mismatch",
        ),
        (
            r#"200 '{}' '{"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}'"#,
            "rate_limited",
        ),
        (
            r#"403 '{"retry-after": "900"}' '{"message": "You have exceeded a secondary rate limit"}'"#,
            "rate_limited",
        ),
    ] {
        team.does(&format!("reply {reply}"));
        assert_eq!(
            team.sh("sm-forge sync").fails(1, &["wait"]).rows()[0]["reason"],
            reason,
            "{reply}"
        );
    }
    team.does("reply; comment member 1 '/sm again'; rm $SM_HOME/tick.sh; sed -i 's/askedAt/was/' $SM_HOME/projects/*/forge.json");
    team.drain();
    assert_eq!((team.state("a"), team.launches()), ("needs_review awaiting_approval".into(), 1));
    assert_eq!(team.sync(), "queued");
}

#[test]
fn no_job_sees_the_token_even_unconfined_but_publish_still_runs_with_it() {
    let Some(team) = Team::on("gitea") else { return };
    team.set_env("GH_TOKEN", "of-github");
    team.program("../repo/.git/hooks/pre-commit", "#!/bin/sh\nenv >>$T/seen\n");
    team.config(
        "project = { setup = 'env >>$T/seen', gate = 'env >>$T/seen', pass_env = ['*_TOKEN'] }",
    );
    team.config("project.publish = ['sh', '-c', 'echo $GH_TOKEN >$T/published']");
    team.task("a", "env >>$T/seen; echo 1 >a", "");
    team.settle();
    let seen = team.read("seen");
    assert!(seen.matches("SM_JOB=01-a").count() >= 4 && !seen.contains("_TOKEN="), "{seen}");
    assert_eq!(team.read("published"), "of-github\n");
    team.does("! grep -r $(token owner) $SM_HOME ~ .git");
    assert_eq!(team.job("a")["pullRequest"]["number"], 1);
}

#[test]
fn the_sandbox_hides_a_token_that_is_in_the_remotes_url() {
    let Some(team) = Team::on("gitea") else { return };
    if team.sh("sm-sandbox true").code != 0 {
        return crate::world::skip("it needs user namespaces");
    }
    team.does("git remote set-url origin $(url owner owner)");
    team.config(
        "project = { sandbox = true, publish = ['git', 'push', '-q', 'origin', 'HEAD:published'] }",
    );
    let look = "{ env; git config -l; cat $SM_PROJECT/.git/config $(git rev-parse --git-dir)/*; } >$TMPDIR/seen 2>&1";
    team.program("agent", &format!("#!/bin/bash\n{look}\ngrep -q url=http $TMPDIR/seen && ! grep owner: $TMPDIR/seen && echo 1 >a\n"));
    team.task("a", "", "");
    team.settle();
    team.says("a", "waits for review");
    assert_eq!(team.does("file published a"), "1");
}

#[test]
fn work_that_we_have_rebased_takes_in_a_push_to_its_old_commits() {
    let Some(team) = Team::on("github") else { return };
    team.open();
    team.does("on main 'save other 1'; comment member 1 '/sm more'");
    team.sync();
    team.drain();
    let head = team.does("on sm-job/01-a 'save theirs 1'; tip sm-job/01-a");
    team.settle();
    let parents = team.does("git fetch -q; git log -1 --format=%P origin/sm-job/01-a");
    assert_eq!(parents, format!("{head} {}", team.does("tip main")));
    assert_eq!((team.does("file sm-job/01-a a"), team.launches()), ("line\nline".into(), 2));
}

#[test]
fn a_private_gitea_needs_only_a_token_in_the_env_file_which_goes_to_no_other_host() {
    let Some(team) = Team::on("gitea") else { return };
    team.does(
        r#"api owner PATCH $REPO '{"private": true}'; on main 'save newer 1'
        echo GITEA_TOKEN=$(token owner) >$SM_HOME/env"#,
    );
    team.task("a", "save a 1", "--gate 'test -e newer'");
    let without = "export GITEA_TOKEN= GH_TOKEN=other;";
    assert_eq!(
        team.out(&format!("{without} sm-tick --drain >&2; sm-forge sync | jq -r .action | xargs")),
        "pushed opened"
    );
    team.sh("GITEA_TOKEN=own sm-forge sync").fails(1, &["refuses the login"]);
    team.does("git remote set-url origin $(public owner | sed s/127.0.0.1/localhost/)");
    team.sh("sm-forge sync").fails(1, &["has been used for 127.0.0.1"]);
}

#[test]
fn a_merge_that_the_server_fails_on_stops_no_other_job_and_one_that_is_behind_is_rebased() {
    let Some(team) = Team::on("gitea") else { return };
    team.config("project.merge = 'approved'");
    team.open();
    team.does(r#"api owner PATCH $REPO '{"has_pull_requests": true, "allow_fast_forward_only_merge": true,
        "default_merge_style": "fast-forward-only"}'; on main 'save other 1'; review member 1 approve ''"#);
    team.task("b", "save b 1", "");
    team.drain();
    wait_until("the merge has failed", || team.sh("sm-forge sync").stderr.contains("HTTP 500"));
    team.says("a", "HTTP 500");
    assert_eq!(team.job("b")["pullRequest"]["number"], 2);

    team.does(r#"api owner POST $REPO/branch_protections '{"rule_name": "main", "block_on_outdated_branch": true}'"#);
    wait_until("it is merged", || {
        team.sh("sm-forge sync; sm-tick --drain");
        team.state("a") == "completed merged"
    });
}

#[test]
fn a_request_that_is_merged_by_hand_or_during_a_run_completes_its_job() {
    let Some(team) = Team::on("github") else { return };
    team.open();
    team.does(
        "on main 'git merge -q --squash origin/sm-job/01-a; git commit -qm squashed'; close 1",
    );
    team.settle();
    assert_eq!(team.state("a"), "completed merged");

    team.task("b", "save b 1", "");
    team.settle();
    team.write("tasks/b", ". $FORGES/common.sh; . $FORGES/github.sh; merge 2 squash");
    team.does("comment member 2 '/sm why?'");
    team.settle();
    assert_eq!(team.job("b")["landedCommit"], *team.does("tip main"));
}

#[test]
fn a_large_files_contents_are_pushed_though_no_hook_runs() {
    let Some(team) = Team::on("gitea").filter(|team| has(team, &["git-lfs"])) else { return };
    team.does("git lfs install --local; on main 'save .gitattributes \"*.bin filter=lfs -text\"'");
    team.task("a", "save a.bin large", "");
    team.settle();
    assert!(team.does("file sm-job/01-a a.bin").contains("oid sha256:"));
    assert_eq!(team.does("api owner GET $REPO/media/a.bin?ref=sm-job/01-a"), "large");
}

#[test]
fn work_with_no_gate_is_pushed_only_once_it_is_accepted() {
    let Some(team) = Team::on("github") else { return };
    team.config("project.gate = []");
    team.open();
    assert_eq!(
        (team.state("a"), team.does("tip sm-job/01-a")),
        ("needs_review no_gate".into(), "".into())
    );
    team.sh("sm-queue accept a").ok();
    team.settle();
    team.does("pull 1 .body | grep 'no gate ran'; comment member 1 '/sm more'");
    team.settle();
    assert_eq!(team.does("file sm-job/01-a a"), "line\nline");
}

#[test]
fn a_push_that_is_refused_is_reported_on_its_job_and_stops_no_other() {
    let Some(team) = Team::on("github") else { return };
    team.program(
        "../forge/owner/app.git/hooks/update",
        "#!/bin/sh\ncase $1 in *01-a) echo No names with an a; exit 1; esac\n",
    );
    team.task("a", "save a 1", "");
    team.task("b", "save b 1", "");
    team.drain();
    team.sh("sm-forge sync").fails(1, &["01-a", "No names with an a"]);
    team.says("a", "No names with an a");
    assert_eq!(team.job("b")["pullRequest"]["number"], 1);
    team.sh("rm $T/forge/owner/app.git/hooks/update").ok();
    assert_eq!(team.sync(), "pushed opened");
}

#[test]
fn the_projects_base_is_the_default_with_any_land_and_a_request_needs_a_remote_one() {
    let world = strict();
    let base = |flags: &str| world.sh(&format!("sm-prd-create a {flags} | jq -r .base"));
    world.sh("git branch next; git clone -q --bare . $T/remote").ok();
    world.config("project.base = 'next'");
    assert_eq!([base("").stdout, base("--base main").stdout], ["next\n", "main\n"]);
    world.config("project.land = 'pr'");
    base("").fails(1, &["next is on no remote"]);
    world.sh("git remote add origin $T/remote; git fetch -q origin").ok();
    assert_eq!(base("").stdout, "origin/next\n");
    world.sh("sm-forge issues --label x").fails(1, &["origin is not a repository on a forge"]);
    world
        .sh("git remote set-url origin https://example.invalid/o/r; sm-forge issues --label x")
        .fails(1, &["forge = "]);
    world.config("project.forge = 'forgejo'");
    world
        .sh("GITEA_TOKEN=t GITEA_URL=https://other.invalid sm-forge issues --label x")
        .fails(1, &["GITEA_URL names"]);
}
