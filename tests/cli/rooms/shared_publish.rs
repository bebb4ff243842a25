//! A `publish` that comes from `.sm.toml` publishes the job's branch, and runs none of its code.

use crate::landing::{JOB, ends, retry_after, run, strict};
use crate::world::World;

/// A world with a remote at a relative path, whose team has work reviewed and published.
fn sharing(publish: &str) -> World {
    let w = strict();
    w.write("repo/.sm.toml", format!("[project]\nland = 'review'\npublish = {publish}\n"));
    w.sh("git add .; git commit -qm settings; sm-setup trust
          git clone -q --bare . ../origin; git remote add origin ../origin")
        .ok();
    w
}

fn published(w: &World, file: &str) -> String {
    w.out(&format!("git -C ../origin show sm-job/{JOB}:{file}"))
}

#[test]
fn the_teams_command_runs_the_bases_scripts_and_the_persons_own_runs_the_jobs() {
    for (own_config, ran) in [("", "base base"), ("project.publish = ['sh', 'pub.sh']", "job job")]
    {
        let w = sharing("['sh', 'pub.sh']");
        w.config(own_config);
        let script = "git reset -q --hard; git checkout -q .; sh log.sh; ls >$T/files; git push -q origin HEAD";
        w.write("repo/pub.sh", script);
        w.program("../repo/.git/hooks/pre-push", "#!/bin/sh\nsh log.sh\n");
        w.sh("git add .; git commit -qm script; save log.sh 'echo base >>$T/ran'").ok();
        run(&w, "save log.sh 'echo job >>$T/ran'; save new 1", "true");
        ends(&w, "needs_review awaiting_approval", &[]);
        assert_eq!((w.out("xargs <$T/ran"), published(&w, "new")), (ran.into(), "1".into()));
        assert_eq!(w.read("files").contains("new"), !own_config.is_empty());
        let left = "find .git $SM_HOME/runs -name 'sm-publish*' -o -name publish; git status -s";
        assert_eq!(w.out(left), "");
    }
}

#[test]
fn the_command_sees_the_gated_commit_on_a_clean_branch_and_nothing_of_the_room() {
    let w = sharing("['sh', '-c', 'look']");
    let look = "#!/bin/sh\n{ git branch --show-current; git rev-parse HEAD; git status -suno; echo $VIRTUAL_ENV; } >$T/seen\n";
    w.program("look", look);
    w.sh("save gone 1; mkdir .venv").ok();
    w.set_env("VIRTUAL_ENV", w.repo.join(".venv").to_str().unwrap());
    let gate = "git rev-parse HEAD >$T/gated; test $VIRTUAL_ENV = $PWD/.venv";
    run(&w, "git rm -q gone; git commit -qm gone; save README 2; save a 1", gate);
    ends(&w, "needs_review awaiting_approval", &[]);
    let expected = format!("sm-job/{JOB}\n{}{}/.venv\n", w.read("gated"), w.repo.display());
    assert_eq!(w.read("seen"), expected);
}

#[test]
fn work_that_is_sent_back_and_rebased_is_published_again_under_its_lease() {
    let w =
        sharing("['git', 'push', '--force-with-lease', '--force-if-includes', 'origin', 'HEAD']");
    run(&w, "save a $(wc -l <$T/launches)", "true");
    assert_eq!(published(&w, "a"), "1");
    retry_after(&w, "save theirs 1; sm-queue reset job -m again");
    ends(&w, "needs_review awaiting_approval", &[]);
    assert_eq!([published(&w, "a"), published(&w, "theirs")], ["2", "1"]);
}

#[test]
fn a_branch_that_the_person_holds_elsewhere_is_not_published() {
    let w = sharing("['git', 'push', '-q', 'origin', 'HEAD']");
    run(&w, &format!("save a 1; person git switch -q sm-job/{JOB}"), "true");
    ends(&w, "pending git_failed", &["not at the commit that passed the gate"]);
    retry_after(&w, "git switch -q main");
    assert_eq!(published(&w, "a"), "1");
}

#[test]
fn a_large_files_contents_are_pushed_with_the_branch() {
    let w = sharing("['git', 'push', '-q', 'origin', 'HEAD']");
    if super::repositories::has(&w, "git-lfs") {
        w.sh("git remote set-url origin file://$T/origin; git lfs install --local
              git lfs track '*.bin'; git add .; save old.bin old; git commit -qm lfs")
            .ok();
        run(&w, "save new.bin new", "true");
        ends(&w, "needs_review awaiting_approval", &[]);
        assert_eq!(w.out("cat $(find ../origin/lfs/objects -type f) | sort | xargs"), "new old");
    }
}
