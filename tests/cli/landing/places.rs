//! Repositories and stores in unusual places, and worktrees that are no longer where they were.

use super::{JOB, ends, lands, launches, on_main, retry_after, run, run_with, strict, worktree};
use crate::world::World;

#[test]
fn a_cwd_in_a_subdirectory_is_where_the_agent_and_the_gate_run() {
    let w = strict();
    // Git has no record of an empty directory.
    w.sh("mkdir -p app/web").ok();
    run_with(&w, "echo 1 >a; echo 2 >../../b", "test -e a", "--cwd app/web");
    lands(&w);
    assert_eq!(on_main(&w), "README app/web/a b");
}

/// Lands a job whose `cwd` is `sub` in the checkout that `make` puts at `top`.
#[track_caller]
fn lands_in(make: &str, top: &str) -> World {
    let w = strict();
    w.config("project.copy = ['.env']");
    w.sh(&format!("{make}; cd {top}; save sub/x 1; echo secret >.env; echo mine >>README")).ok();
    run_with(&w, "save a 1", "test -e x -a -s ../.env", &format!("--cwd {top}/sub"));
    assert_eq!(w.out("sm-queue list | jq -r '.error // .reason'"), "landed");
    assert_eq!(w.out(&format!("cd {top}; cat sub/a; git status -s")), "1\n M README\n?? .env");
    w
}

#[test]
fn a_cwd_in_a_linked_worktree_lands_there() {
    let w = lands_in("git worktree add -q $T/side", "$T/side");
    assert_eq!(on_main(&w), "README");
}

#[test]
fn a_cwd_that_has_gone_since_queueing_is_found_in_the_worktree() {
    for (cwd, remove) in [
        ("$T/side/sub", "git worktree remove $T/side"),
        (".trees/side/sub", "git worktree remove .trees/side"),
        ("sub", "git checkout -q --detach HEAD~"),
    ] {
        let w = strict();
        w.sh("save sub/x 1; for at in $T .trees; do git worktree add -qd $at/side; done").ok();
        w.task("job", "save a 1", &format!("--gate true --base main --cwd {cwd}"));
        retry_after(&w, remove);
        assert_eq!(on_main(&w), "README sub/a sub/x", "{cwd}");
    }
}

#[test]
fn a_cwd_in_a_submodule_lands_in_the_submodule() {
    let make = "git clone -q . $T/lib; git -c protocol.file.allow=always submodule -q add $T/lib; git commit -qm lib";
    let w = lands_in(make, "lib");
    assert_eq!(w.out("git rev-list --count main; git status -s"), "2\n M lib");
}

#[test]
fn a_cwd_in_a_bare_repositorys_worktree_lands_there() {
    lands_in("git clone -q --bare . $T/b.git; git -C $T/b.git worktree add -q $T/w main", "$T/w");
}

#[test]
fn a_checkout_whose_git_directory_is_elsewhere_is_landed_in() {
    lands_in("git clone -q --separate-git-dir $T/meta . $T/w", "$T/w");
}

#[test]
fn a_repository_with_long_object_names_is_landed_in() {
    lands_in("git init -q --object-format=sha256 $T/w; cd $T/w; save README 1", "$T/w");
}

#[test]
fn spaces_quotes_and_other_scripts_in_paths_stay_text() {
    let w = strict();
    w.sh("cp -r $SM_HOME \"$T/état d'été\"").ok();
    w.set_env("SM_HOME", &format!("{}/état d'été", w.root.display()));
    w.sh("git clone -q . \"$T/мой 'проект'\"; cd $T/мой*; git checkout -qb 枝; save '資料 1/x' 1")
        .ok();
    let script =
        r#"for f in 'a b' -rf ':(top)*' $'new\nline' $'\xff' 日本語; do echo 1 >"./$f"; done"#;
    run_with(&w, script, "test -e 日本語", "--cwd $T/мой*/資料*");
    assert_eq!(w.out("sm-queue list | jq -r '.error // .reason'"), "landed");
    assert_eq!(w.out("cd $T/мой*; git ls-files | wc -l; git status -s"), "8");
}

#[test]
fn a_store_behind_a_symbolic_link_is_the_same_store_by_either_name() {
    let w = strict();
    w.sh("ln -s store $T/link").ok();
    w.set_env("SM_HOME", &format!("{}/link", w.root.display()));
    run(&w, "save a 1", "false");
    w.set_env("SM_HOME", &w.store.to_string_lossy());
    retry_after(&w, "sm-queue accept --force 01-job");
    lands(&w);
    assert_eq!(w.out("git worktree list | wc -l; find $SM_HOME/worktrees -mindepth 2"), "1");
}

/// Puts the store and the project inside another repository. Returns a script that describes it.
fn track_home(w: &World) -> &'static str {
    w.sh("cd $T; git init -q; save dotfile 1; echo 2 >dotfile").ok();
    "cd $T; git for-each-ref; git reflog; git ls-files -s; git worktree list; cat dotfile"
}

#[test]
fn a_git_tracked_home_around_the_store_is_never_touched() {
    for (script, gate) in
        [("save a 1", "true"), ("echo 1 >a; rm .git", "true"), ("save a 1", "rm .git")]
    {
        let w = strict();
        let home = track_home(&w);
        let before = w.out(home);
        run(&w, script, gate);
        assert_eq!(w.state(JOB) == "completed landed", !(script.to_owned() + gate).contains("rm"));
        assert_eq!(w.out(home), before, "{script}; {gate}");
    }
}

#[test]
fn a_project_that_is_no_longer_a_repository_is_not_mistaken_for_the_one_around_it() {
    let w = strict();
    let home = track_home(&w);
    let before = w.out(home);
    w.task("job", "save a 1", "--gate true");
    retry_after(&w, "rm -rf .git");
    ends(&w, "pending git_failed", &["not a git repository"]);
    assert_eq!(w.out(home), before);
}

#[test]
fn an_agent_that_breaks_its_worktree_gets_another_with_its_work_in_it() {
    for damage in [
        "rm .git",
        "echo junk >.git",
        "echo \"gitdir: $T/repo/.git\" >.git",
        "rm .git; git init -q",
        "rm -r \"$(git rev-parse --git-dir)\"",
        "echo junk >\"$(git rev-parse --git-dir)/HEAD\"",
    ] {
        let w = strict();
        run(&w, &format!("mkdir $T/once; save a 1; echo 2 >b; rm README; {damage}"), "true");
        assert_eq!(w.out("git status -s; git rev-list --count main"), "1", "{damage}");
        w.write("tasks/job", "true");
        retry_after(&w, "sm-queue reset 01-job");
        lands(&w);
        assert_eq!(on_main(&w), "README a b", "{damage}");
        assert_eq!(w.out("cat $SM_HOME/worktrees/*/01-job~damaged-*/b"), "2");
    }
}

#[test]
fn a_broken_index_or_a_head_with_no_commit_is_mended() {
    for damage in [
        "echo junk >\"$(git rev-parse --git-dir)/index\"",
        "git checkout -q --orphan nothing",
        "git update-ref -d refs/heads/sm-job/01-job",
    ] {
        let w = strict();
        run(&w, &format!("save a 1; echo 2 >b; {damage}"), "true");
        lands(&w);
        assert_eq!(w.out("git log --format=%s; ls | xargs"), "job\na 1\ninit\nREADME a b");
    }
}

#[test]
fn a_worktree_that_the_person_deleted_is_made_again_from_its_branch() {
    for delete in [
        "rm -rf WT",
        "rm -rf WT $SM_HOME/rooms",
        "rm -rf WT; git update-ref -d refs/heads/sm-job/01-job",
    ] {
        let w = strict();
        w.config("project.land = 'review'");
        run(&w, "save a 1", "test -e a");
        retry_after(&w, &(delete.replace("WT", &worktree(&w)) + "; sm-queue accept 01-job"));
        lands(&w);
        assert_eq!((on_main(&w), launches(&w)), ("README a".into(), 1));
    }
}

#[test]
fn a_job_whose_worktree_and_branch_are_both_gone_is_not_called_done() {
    let w = strict();
    run(&w, "save a 1; echo mine >$T/repo/a", "true");
    retry_after(
        &w,
        &format!("rm -rf a {} $SM_HOME/rooms; git branch -qD sm-job/01-job", worktree(&w)),
    );
    ends(&w, "failed git_failed", &["both deleted"]);
    w.write("tasks/job", "save a 2");
    retry_after(&w, "sm-queue reset 01-job");
    lands(&w);
}

#[test]
fn a_gate_that_destroys_its_worktree_is_red_and_the_job_goes_on_in_another() {
    let w = strict();
    w.config("limits.attempts = 1");
    run(&w, "if test -e a; then save b 1; else save a 1; fi", "test -e b || rm -rf \"$PWD\"");
    lands(&w);
    assert_eq!((on_main(&w), launches(&w)), ("README a b".into(), 2));
}

#[test]
fn a_project_that_is_away_for_a_while_finds_its_worktree_as_it_was() {
    let w = strict();
    run(&w, "echo 1 >a; exit 1", "true");
    w.write("tasks/job", "true");
    w.sh("sm-queue pause; sm-queue reset 01-job; cd /; mv $T/repo $T/away
          sm-queue resume; sm-tick --drain; mv $T/away $T/repo")
        .ok();
    ends(&w, "pending setup_failed", &["does not exist"]);
    retry_after(&w, "");
    assert_eq!(on_main(&w), "README a");
    assert_eq!(w.out("find $SM_HOME/worktrees -mindepth 2"), "");
}
