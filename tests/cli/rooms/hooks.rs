//! The person's hooks run as ever, and our git runs nothing that an agent wrote.

use serde_json::json;

use crate::landing::{JOB, ends, lands, run, strict};
use crate::world::World;

/// Writes a hook that logs `$2` to `$T/ran`.
const WRITE_HOOK: &str = "#!/bin/sh -e\nmkdir -p $(dirname $1)\nprintf '#!/bin/sh\\necho %s >>$T/ran\\n' $2 >$1\nchmod +x $1\n";

fn with_hooks() -> World {
    let w = strict();
    w.program("hook", WRITE_HOOK);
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
        assert_eq!(
            (w.out("xargs <$T/ran"), &w.job(JOB)["skippedHooks"]),
            (ran.into(), &json!([path]))
        );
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
