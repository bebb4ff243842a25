//! Repositories that are more than plain files.

use crate::landing::{JOB, lands, launches, on_main, run, run_with, strict};
use crate::world::{World, skip};

pub fn has(w: &World, program: &str) -> bool {
    let found = w.sh(&format!("command -v {program}")).code == 0;
    if !found {
        skip(&format!("{program} is not installed"));
    }
    found
}

#[test]
fn secrets_of_git_crypt_are_plain_in_the_room_and_land_encrypted() {
    let w = strict();
    if has(&w, "git-crypt") {
        w.sh("git-crypt init; save .gitattributes '*.key filter=git-crypt diff=git-crypt'; save old.key hush").ok();
        run(&w, "cp old.key new.key; person save theirs 1", "grep -qx hush new.key");
        lands(&w);
        assert_eq!(
            w.out("cat new.key; git cat-file blob main:new.key | head -c9 | tail -c8"),
            "hush\nGITCRYPT"
        );
    }
}

#[test]
fn large_files_are_there_and_new_ones_come_home() {
    let w = strict();
    if has(&w, "git-lfs") {
        w.sh("git lfs install --local; git lfs track '*.bin'; git add .; save old.bin old; git commit -qm lfs").ok();
        run(
            &w,
            "grep -qx old old.bin; echo new >new.bin; person save theirs 1",
            "grep -qx new new.bin",
        );
        lands(&w);
        assert_eq!(
            w.out("cat new.bin; git cat-file blob main:new.bin | head -c7; git lfs fsck >&2"),
            "new\nversion"
        );
        assert_eq!(w.job(JOB)["skippedHooks"], serde_json::Value::Null);
        assert_eq!(w.out("git status --porcelain"), "");
    }
}

const ADD_LIB: &str = "git init -q $T/lib; (cd $T/lib; save x 1); git -c protocol.file.allow=always submodule -q add $T/lib; git commit -qm lib";

#[test]
fn a_submodule_with_a_local_path_and_a_gitlink_with_no_entry_are_no_obstacle() {
    let stray = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),stray; git commit -qm stray; mkdir stray";
    for more in [
        "",
        stray,
        "git submodule -q deinit lib; rm -rf .git/modules",
        "git config submodule.lib.url file://$T/gone",
    ] {
        let w = strict();
        w.sh(&format!("{ADD_LIB}\n{more}")).ok();
        run(&w, "cp lib/x a; person save theirs 1", "touch lib/built; test -e lib/x");
        lands(&w);
        assert_eq!(w.job(JOB)["worktree"], serde_json::Value::Null, "{more}");
    }
}

#[test]
fn a_project_that_is_a_submodule_with_a_config_for_each_worktree_runs() {
    let w = strict();
    w.sh(&format!("{ADD_LIB}; cd lib; git config extensions.worktreeConfig true; git config --worktree user.name Mine")).ok();
    run_with(&w, "echo 1 >a", "test -e x", "--cwd lib");
    assert_eq!(
        w.out("cd lib; sm-queue list | jq -r .reason; cat a; git log -1 --format=%an"),
        "landed\n1\nMine"
    );
}

#[test]
fn a_sparse_checkout_is_as_sparse_in_the_room() {
    let w = strict();
    w.sh("save in/x 1; save out/y 1; git sparse-checkout set in").ok();
    run(&w, "test ! -e out; echo 1 >in/a; person save theirs 1", "test ! -e out");
    assert_eq!(on_main(&w), "README in/a in/x out/y theirs");
}

#[test]
fn shallow_partial_and_reftable_clones_run() {
    for flags in ["--depth 1", "--filter=blob:none", "--ref-format=reftable"] {
        let w = strict();
        w.sh("save second 1; git config uploadpack.allowFilter true").ok();
        if w.sh(&format!("git clone -q {flags} file://$T/repo $T/clone")).code != 0 {
            return skip(&format!("this git has no {flags}"));
        }
        run_with(
            &w,
            "save a 1; git log >/dev/null; cd $T/clone; save theirs 1",
            "true",
            "--cwd $T/clone",
        );
        assert_eq!(
            w.out("cd $T/clone; sm-queue list | jq -r '.error // .reason'; cat a"),
            "landed\n1",
            "{flags}"
        );
    }
}

#[test]
fn a_file_with_the_wrong_line_ends_is_not_the_jobs_change() {
    for attribute in ["text eol=lf", "text", "eol=crlf"] {
        let w = strict();
        w.sh(&format!(r#"printf 'a\r\nb\r\n' >'dos [1].txt'; printf 'a\r\nb\n' >mixed.txt; git add .; git commit -qm dos
            save .gitattributes '*.txt {attribute}'"#))
            .ok();
        run(
            &w,
            "touch *.txt; echo 1 >a; git add -A; git commit -qm a; person save theirs 1",
            "touch *.txt",
        );
        lands(&w);
        assert_eq!(
            (w.out("git show --format= --name-only"), launches(&w)),
            ("a".into(), 1),
            "{attribute}"
        );
    }
}
