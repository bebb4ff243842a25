//! Moving the base, in the person's checkout or out of it.

use crate::landing::{
    belongings, crash_at, ends, lands, on_main, retry_after, run, run_with, strict,
};
use crate::world::World;

/// Writes a hook, and lets landings run it.
pub fn hook(w: &World, name: &str, script: &str) {
    w.config("project.landing_hooks = true");
    w.program(&format!("../repo/.git/hooks/{name}"), &format!("#!/bin/bash\n{script}\n"));
}

#[test]
fn ignored_files_are_not_overwritten_by_a_file_or_a_directory() {
    for (mine, jobs) in [("x", "x"), ("x/inside", "x"), ("x", "x/inside")] {
        let w = strict();
        w.sh("save .gitignore x").ok();
        w.write(format!("repo/{mine}"), "mine");
        run(&w, &format!("save {jobs} job"), "true");
        ends(&w, "pending landing_blocked", &["x"]);
        assert_eq!(w.read(format!("repo/{mine}")), "mine");
        retry_after(&w, "rm -r x");
        lands(&w);
    }
}

#[test]
fn a_change_that_the_person_hid_from_git_is_neither_overwritten_nor_stashed() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let w = strict();
        w.sh(&format!(
            "git config merge.autoStash true; git update-index {flag} README; echo mine >README"
        ))
        .ok();
        run(&w, "save README job", "true");
        ends(&w, "pending landing_blocked", &["README"]);
        assert_eq!(w.out("cat README; git stash list"), "mine");
    }
}

#[test]
fn no_merge_setting_changes_what_a_landing_is() {
    for setting in [
        "merge.autoStash true",
        "branch.main.mergeOptions --squash",
        "branch.main.mergeOptions '--no-ff --autostash -s ours'",
        "merge.ff false",
        "pull.twohead ours",
    ] {
        let w = strict();
        w.sh(&format!("git config {setting}; echo mine >README; git add README")).ok();
        let before = belongings(&w);
        run(&w, "save a 1; person save theirs 1", "git rev-parse HEAD >$T/gated");
        lands(&w);
        assert_eq!(w.out("git rev-parse main"), w.read("gated").trim(), "{setting}");
        assert_eq!((belongings(&w), on_main(&w)), (before, "README a theirs".into()), "{setting}");
    }
}

#[test]
fn only_the_ref_proves_a_landing() {
    let w = strict();
    w.program(
        "git",
        "#!/bin/bash\n[[ \" $* \" == *' merge '* ]] || PATH=${PATH#*:} exec git \"$@\"\n",
    );
    run(&w, "save a 1", "true");
    ends(&w, "pending landing_blocked", &["would not move main"]);

    hook(&w, "post-merge", "exit 1");
    retry_after(&w, "rm $T/bin/git");
    lands(&w);
}

#[test]
fn a_branch_that_the_person_switches_to_during_the_gate_is_not_advanced() {
    for switch in ["-b other", "--detach"] {
        let w = strict();
        run(&w, "save a 1", &format!("person git checkout -q {switch}"));
        lands(&w);
        assert_eq!(
            (on_main(&w), w.out("git log --format=%s; ls")),
            ("README a".into(), "init\nREADME".into())
        );
    }
}

/// Has the person run `script` just before our first git whose arguments hold `words`.
pub fn just_before(w: &World, words: &str, script: &str) {
    let git = format!(
        "#!/bin/bash\nif [[ \" $* \" == *' {words}'* ]] && mkdir $T/once 2>/dev/null; then person sh -c '{script}'; fi\n\
         PATH=${{PATH#*:}} exec git \"$@\"\n"
    );
    w.program("git", &git);
}

/// Has the person commit `tree` once our merge has written its files, and before it moves the ref.
fn overtake(w: &World, tree: &str) {
    w.sh("save gone 1; save kept 1; echo mine >kept; echo mine >staged; git add staged").ok();
    let script = format!(
        "[ \"$SM_LANDING$1\" = 11 ] && mkdir $T/once 2>/dev/null || exit 0\n\
         git update-ref refs/heads/main $(git commit-tree -p HEAD -m theirs {tree})\n"
    );
    hook(w, "post-index-change", &script);
}

const EACH_KIND_OF_CHANGE: &str = "git rm -q gone; save README 2; save a 1";

#[test]
fn a_merge_that_the_persons_commit_overtakes_leaves_nothing_staged_and_is_made_again() {
    for crashes in [false, true] {
        let w = strict();
        overtake(&w, "HEAD^{tree}");
        if crashes {
            crash_at(&w, "started git -c branch.main.mergeOptions");
        }
        run(&w, EACH_KIND_OF_CHANGE, "true");
        lands(&w);
        assert_eq!(w.out("git log --format=%s -4"), "job\na 1\nREADME 2\ntheirs");
        assert_eq!(w.out("git status --porcelain | xargs; cat kept"), "M kept A staged\nmine");
    }
}

#[test]
fn files_that_the_overtaking_commit_took_with_it_stay() {
    let w = strict();
    overtake(&w, "$(git write-tree)");
    run(&w, EACH_KIND_OF_CHANGE, "true");
    ends(&w, "completed already_satisfied", &[]);
    assert_eq!(w.out("git status --porcelain | xargs; cat a"), "M kept\n1");
}

#[test]
fn a_switch_at_the_last_moment_is_seen() {
    let w = strict();
    just_before(&w, "--no-renames -uno", "git checkout -qb other");
    run(&w, "save a 1", "true");
    lands(&w);
    assert_eq!(w.out("git log --format=%s other"), "init");
}

#[test]
fn a_base_that_is_not_checked_out_is_moved_only_from_the_tip_that_was_gated() {
    let w = strict();
    w.sh("git checkout -qb other; save theirs 1").ok();
    just_before(&w, "update-ref -m", "git branch -f main other");
    run_with(&w, "save a 1", "true", "--base main");
    lands(&w);
    assert_eq!(w.out("git log --format=%s main"), "a 1\ntheirs 1\ninit");
}

#[test]
fn a_base_that_is_checked_out_in_another_worktree_or_by_another_name_is_merged_there() {
    for (before, base, top) in [
        ("git checkout -q --detach; git worktree add -q $T/side main", "main", "$T/side"),
        ("git symbolic-ref refs/heads/master refs/heads/main", "master", "."),
    ] {
        let w = strict();
        w.sh(before).ok();
        run_with(&w, "save a 1", "true", &format!("--base {base}"));
        lands(&w);
        assert_eq!(w.out(&format!("cd {top}; cat a; git status -s")), "1");
    }
}

#[test]
fn an_operation_or_a_lock_of_the_persons_blocks_a_landing_until_it_ends() {
    let cases = [
        ("! git rebase other", "`git rebase`", "git rebase --abort"),
        ("! git rebase --apply other", "`git rebase`", "git rebase --abort"),
        (
            "git checkout -qb top; save t 1; ! git rebase --update-refs other",
            "`git rebase`",
            "git rebase --abort",
        ),
        ("git bisect start HEAD HEAD~2", "`git bisect`", "git bisect reset"),
        ("! git merge other", "`git merge`", "git merge --abort"),
        ("! git cherry-pick other", "`git cherry-pick`", "git cherry-pick --abort"),
        ("touch .git/index.lock", "index.lock", "rm .git/index.lock"),
        ("touch .git/refs/heads/main.lock", "main.lock", "rm .git/refs/heads/main.lock"),
        ("git worktree add -qf $T/twin main", "more than once", "git worktree remove $T/twin"),
    ];
    for (begin, cause, end) in cases {
        let w = strict();
        w.sh("git checkout -qb other; save f other; git checkout -q main; save f 1; save f 2").ok();
        w.sh(begin).ok();
        run_with(&w, "save a 1", "true", "--base main");
        ends(&w, "pending landing_blocked", &[cause]);
        assert_eq!(on_main(&w), "README f");
        retry_after(&w, end);
        assert_eq!(on_main(&w), "README a f", "{begin}");
    }
}

#[test]
fn what_git_writes_for_us_is_synced_and_it_has_no_terminal() {
    let w = strict();
    let look = "echo $(git config core.fsync) $GIT_TERMINAL_PROMPT $(cut -d' ' -f7 /proc/$$/stat) >>$T/seen";
    hook(&w, "post-commit", look);
    hook(&w, "post-merge", look);
    run(&w, "echo 1 >a", "true");
    assert_eq!(w.read("seen"), "committed,reference 0 0\n".repeat(2));
}
