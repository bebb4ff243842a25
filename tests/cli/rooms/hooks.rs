//! The person's hooks run in a room as ever, and at landing only if they ask. Our git runs nothing that an agent wrote.

use serde_json::json;

use crate::landing::{JOB, ends, lands, on_main, run, run_with, strict};
use crate::world::{World, wait_until};

/// Writes a hook that logs `$2` to `$T/ran`.
const WRITE_HOOK: &str = "#!/bin/sh -e\nmkdir -p $(dirname $1)\nprintf '#!/bin/sh\\necho %s >>$T/ran\\n' $2 >$1\nchmod +x $1\n";

/// A world whose landings run hooks.
fn with_hooks() -> World {
    let w = strict();
    w.program("hook", WRITE_HOOK);
    w.config("project.landing_hooks = true");
    w
}

#[test]
fn the_persons_hooks_run_for_the_agents_git_and_for_ours() {
    for before in ["H=.git/hooks", "H=.husky; git config core.hooksPath $H"] {
        let w = with_hooks();
        w.sh(&format!("{before}; for name in post-checkout pre-commit post-merge; do hook $H/$name $name; done
            git add -A; git commit -qm hooks --allow-empty --no-verify"))
            .ok();
        run(&w, "save a 1; echo 2 >b", "true");
        lands(&w);
        assert_eq!(
            w.out("xargs <$T/ran"),
            "post-checkout pre-commit pre-commit post-merge",
            "{before}"
        );
        assert_eq!(w.job(JOB)["skippedHooks"], json!(null));
    }
}

#[test]
fn our_git_runs_nothing_that_the_agent_or_the_gate_put_in_the_rooms_repository() {
    let plant = "G=$(git rev-parse --git-dir); hook $G/x agent
        for name in pre-commit post-commit post-checkout post-rewrite pre-rebase pre-push post-index-change reference-transaction; do
            hook $G/hooks/$name agent; hook $G/mine/$name agent; done
        echo \"* filter=x merge=x diff=x\" >$G/attributes
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.external gpg.program; do git config $key $G/x; done
        git config core.attributesFile $G/attributes; git config commit.gpgsign true";
    for more in ["", "git config core.hooksPath $G/mine"] {
        let w = with_hooks();
        w.config("project = { land = 'review', publish = ['sh', '-c', 'git push -q $SM_PROJECT HEAD:refs/heads/published'] }");
        w.program("plant", &format!("#!/bin/sh -e\n{plant}\n{more}"));
        run(&w, "echo 1 >a; person save theirs 1; plant", "plant");
        ends(&w, "needs_review awaiting_approval", &[]);
        w.sh(&format!(
            "(cd {}; echo 2 >b; plant); sm-status diff job; sm-queue accept job; sm-queue wait job",
            crate::landing::worktree(&w)
        ))
        .ok();
        assert_eq!(w.read("ran"), "", "{more}");
    }
}

#[test]
fn a_hook_that_the_job_changed_is_skipped_and_reported_and_the_others_run() {
    let tracked = "git config core.hooksPath .husky; hook .husky/pre-commit theirs-commit; hook .husky/post-merge theirs-merge";
    let husky = r#"hook .husky/post-merge theirs-merge; mkdir .husky/_; echo '*' >.husky/_/.gitignore; git config core.hooksPath .husky/_
        printf '#!/bin/sh\nsh $(dirname $0)/../post-merge' >.husky/_/post-merge; chmod +x .husky/_/post-merge"#;
    let linked =
        "hook scripts/merged theirs-merge; ln -s ../../scripts/merged .git/hooks/post-merge";
    let calls = r#"hook scripts/merged theirs-merge; hook .git/hooks/post-merge theirs-merge
        echo '"$(dirname $0)/../../scripts/merged"' >>.git/hooks/post-merge"#;
    let runner = "hook lefthook.yml theirs; hook .git/hooks/post-merge lefthook";
    for (before, path, ran) in [
        (calls, "scripts/merged", ""),
        (runner, "lefthook.yml", ""),
        (tracked, ".husky/pre-commit", "theirs-commit theirs-merge"),
        (tracked, ".husky/post-merge", "theirs-commit"),
        (tracked, ".husky/reference-transaction", "theirs-commit theirs-merge"),
        (tracked, ".husky/common.sh", "theirs-commit"),
        (husky, ".husky/post-merge", ""),
        (linked, "scripts/merged", ""),
    ] {
        let w = with_hooks();
        w.sh(&format!("{before}; git add -A; git commit -qm hooks --no-verify; : >$T/ran")).ok();
        run(&w, &format!("hook {path} agent"), "true");
        lands(&w);
        let skipped =
            if ran.contains("merge") { json!([path]) } else { json!(["post-merge", path]) };
        assert_eq!((w.out("xargs <$T/ran"), &w.job(JOB)["skippedHooks"]), (ran.into(), &skipped));
        assert!(
            w.out("COLUMNS=200 sm-status").contains(&format!("not run when it landed: {path}"))
        );
    }
}

#[test]
fn a_hook_that_only_watches_a_changed_file_runs() {
    let w = with_hooks();
    w.sh("hook .git/hooks/post-merge package.json").ok();
    run(&w, "save package.json 1; save lefthook.yml 1", "true");
    lands(&w);
    assert_eq!(w.read("ran"), "package.json\n");
}

#[test]
fn a_failing_post_checkout_hook_is_named() {
    let w = strict();
    w.program("../repo/.git/hooks/post-checkout", "#!/bin/sh\necho no network >&2; exit 1");
    run(&w, "save a 1", "true");
    ends(&w, "pending git_failed", &[".git/hooks/post-checkout failed: no network"]);
}

const AT_LANDING: [&str; 3] = ["post-merge", "post-index-change", "reference-transaction"];

#[test]
fn no_hook_runs_the_jobs_code_in_the_persons_checkout_unless_they_ask() {
    for is_asked in [false, true] {
        let w = strict();
        w.config(&format!("project.landing_hooks = {is_asked}"));
        w.sh("save deps.txt true").ok();
        for name in AT_LANDING {
            let hook = format!("#!/bin/sh\n[ $PWD != $T/repo ] || sh deps.txt {name}\n");
            w.program(&format!("../repo/.git/hooks/{name}"), &hook);
        }
        w.task("job", "save deps.txt 'echo $1 >>$T/ran'", "--gate true");
        w.task("next", "save b 1", "--gate true --after job");
        let tonight = w.out("COLUMNS=400 sm-status tonight || true");
        assert_eq!(tonight.matches("`landing_hooks = true`").count(), usize::from(!is_asked));
        w.drain();
        assert_eq!(on_main(&w), "README b deps.txt");
        let summary = w.out("COLUMNS=200 sm-status");
        let told = summary.matches(&format!("at landing: {}", AT_LANDING.join(", "))).count();
        if is_asked {
            assert_eq!(w.out("sort -u $T/ran | wc -l"), "3");
            assert_eq!((told, &w.job(JOB)["skippedHooks"]), (0, &json!(null)));
            continue;
        }
        assert_eq!((told, &w.job(JOB)["skippedHooks"]), (1, &json!(AT_LANDING)), "{summary}");
        w.config("retention.runs_max_age = '0s'");
        w.sh("sm-queue revert next; sm-tick --drain; sm-retention --apply").ok();
        assert_eq!((on_main(&w), w.read("ran")), ("README deps.txt".into(), String::new()));
    }
}

#[test]
fn a_base_that_is_not_checked_out_has_only_its_ref_hook_to_skip_or_run() {
    for (is_asked, ran, skipped) in
        [(false, "", json!(["reference-transaction"])), (true, "prepared committed", json!(null))]
    {
        let w = with_hooks();
        w.config(&format!("project.landing_hooks = {is_asked}"));
        w.sh("git branch dev; hook .git/hooks/post-merge merged; : >$T/ran").ok();
        let hook = "#!/bin/sh\n! grep -q heads/dev || echo $1 >>$T/ran\n";
        w.program("../repo/.git/hooks/reference-transaction", hook);
        run_with(&w, "save a 1", "true", "--base dev");
        lands(&w);
        assert_eq!((w.out("xargs <$T/ran"), &w.job(JOB)["skippedHooks"]), (ran.into(), &skipped));
    }
}

#[test]
fn a_hook_that_hangs_is_ended_and_the_job_lands_whole() {
    for name in AT_LANDING {
        let w = with_hooks();
        // The time limit passes as soon as the hook has started.
        w.program("sleep", "#!/bin/sh\nuntil [ -e $T/hangs ]; do /bin/sleep 0.02; done\n");
        let hook = "#!/bin/sh\n[ $SM_LANDING ] || exit 0\ntrap '' TERM; /bin/sleep 600 & touch $T/hangs; wait\n";
        w.program(&format!("../repo/.git/hooks/{name}"), hook);
        run(&w, "save a 1", "true");
        lands(&w);
        assert_eq!(w.out("cat a; git status --porcelain; find .git -name '*.lock'"), "1", "{name}");
        assert_eq!(w.job(JOB)["skippedHooks"], json!([name]));
        wait_until("the hook is gone", || w.processes().is_empty());
    }
}

#[test]
fn a_ref_hook_that_may_run_can_refuse_the_landing() {
    let w = with_hooks();
    let hook = "#!/bin/sh\n! grep -q heads/main || { echo not today >&2; exit 1; }\n";
    w.program("../repo/.git/hooks/reference-transaction", hook);
    run(&w, "save a 1", "true");
    ends(&w, "pending landing_blocked", &["not today"]);
    assert_eq!(w.out("ls; git status --porcelain"), "README");
}

#[test]
fn a_hook_that_would_do_nothing_is_not_reported_as_skipped() {
    let husky =
        "git config core.hooksPath .husky/_; hook .husky/_/h h; hook .husky/_/post-merge stub";
    let lfs = r#"hook .git/hooks/post-merge x; printf '#!/bin/sh\ngit lfs post-merge "$@"\n' >.git/hooks/post-merge"#;
    for (idle, busy) in [
        ("hook .git/hooks/post-merge x; chmod -x .git/hooks/*", "chmod +x .git/hooks/*"),
        (husky, "echo make >.husky/post-merge"),
        (lfs, "echo make >>.git/hooks/post-merge"),
        (lfs, "save .gitattributes '*.psd lockable'"),
    ] {
        let w = with_hooks();
        w.config("project.landing_hooks = false");
        w.sh(idle).ok();
        run(&w, "save a 1", "true");
        w.sh(busy).ok();
        w.task("next", "save b 1", "--gate true");
        w.drain();
        let skipped = [JOB, "next"].map(|job| w.job(job)["skippedHooks"].clone());
        assert_eq!(skipped, [json!(null), json!(["post-merge"])], "{busy}");
    }
}
