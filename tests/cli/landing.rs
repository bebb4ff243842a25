//! From a fresh worktree to the base branch. A script that works in `$T/repo` plays the person.

mod gate;
mod places;
mod set_up;

use crate::world::World;

/// The job of a test that has only one.
pub const JOB: &str = "01-job";

/// A world that parks a job where it would have sent it back.
pub fn strict() -> World {
    let world = World::new();
    world.config("limits.attempts = 0");
    // `save FILE TEXT` commits a file; `person COMMAND...` runs in the person's checkout.
    world.program(
        "save",
        "#!/bin/sh -e\nmkdir -p \"$(dirname \"$1\")\"\necho \"$2\" >\"$1\"\ngit add -f -- \"$1\"\ngit commit -qm \"$1 $2\" -- \"$1\"\n",
    );
    world.program("person", "#!/bin/sh\ncd \"$T/repo\" && exec \"$@\"\n");
    world
}

/// Has a supervisor die at the first crash point that holds `words`. The points go to `trace`.
pub fn crash_at(world: &World, words: &str) {
    world.set_env("SM_CRASH_IN", "sm-supervisor");
    world.set_env("SM_CRASH_TRACE", world.root.join("trace").to_str().unwrap());
    world.set_env("SM_CRASH_AT", words);
}

/// Queues [`JOB`] and runs the queue.
#[track_caller]
pub fn run(world: &World, script: &str, gate: &str) {
    run_with(world, script, gate, "");
}

#[track_caller]
pub fn run_with(world: &World, script: &str, gate: &str, flags: &str) {
    world.task("job", script, &format!("--gate '{}' {flags}", gate.replace('\'', r"'\''")));
    world.drain();
}

/// Asserts [`JOB`]'s status and reason, and that its error holds each of `words`.
#[track_caller]
pub fn ends(world: &World, state: &str, words: &[&str]) {
    let job = world.job(JOB);
    let error = job["error"].as_str().unwrap_or_default();
    assert!(world.state(JOB) == state && words.iter().all(|word| error.contains(word)), "{job:#}");
}

#[track_caller]
pub fn lands(world: &World) {
    ends(world, "completed landed", &[]);
}

/// Runs a script, lifts the back-offs and runs the queue.
#[track_caller]
pub fn retry_after(world: &World, script: &str) {
    world.sh(&format!("{script}\nsm-queue resume")).ok();
    world.drain();
}

/// The files on `main`, on one line.
#[track_caller]
pub fn on_main(world: &World) -> String {
    world.out("git ls-tree -rz --name-only main | xargs -0")
}

pub fn launches(world: &World) -> usize {
    world.read("launches").lines().count()
}

pub fn worktree(world: &World) -> String {
    world.job(JOB)["worktree"].as_str().unwrap().to_owned()
}

/// All that the person has and has not committed, and their other branches.
#[track_caller]
pub fn belongings(world: &World) -> String {
    world.out(
        "git status --porcelain -uall --ignored; git diff; git diff --cached
         git ls-files -z --others | xargs -0r tail -v; git stash list; git symbolic-ref HEAD
         git for-each-ref refs/heads refs/tags | sed '/heads.main$/d; /sm-job/d'",
    )
}

/// Gives the person one of everything.
fn clutter(world: &World) {
    world
        .sh("save .gitignore .env; for f in edited staged both deleted removed; do save $f old; done
             git branch other; git tag v1; echo stashed >edited; git stash -q
             echo new >edited; echo new >staged; echo 1 >both; echo new >added
             git add staged both added; echo 2 >both; rm deleted; git rm -q removed
             echo mine >untracked; echo secret >.env")
        .ok();
}

#[test]
fn a_green_job_lands_exactly_what_was_gated_and_leaves_nothing_behind() {
    let w = strict();
    let before = w.out("git rev-parse main");
    run(&w, "save a 1; save b 2", "git rev-parse HEAD >>$T/gated");
    lands(&w);
    let (job, tip) = (w.job(JOB), w.out("git rev-parse main"));
    assert_eq!(w.read("gated").trim(), tip);
    assert_eq!([&job["landedFrom"], &job["landedCommit"]], [&before, &tip]);
    assert_eq!(job["verified"], true);
    assert_eq!(w.out("git log --format=%s; cat a b; git status -s"), "b 2\na 1\ninit\n1\n2");
    assert_eq!(w.out("git for-each-ref --format='%(refname)'"), "refs/heads/main");
    assert_eq!(w.out("git worktree list | wc -l; find $SM_HOME/worktrees -mindepth 2"), "1");
}

#[test]
fn of_two_jobs_that_pass_alone_but_break_each_other_only_one_lands() {
    let w = strict();
    // Each passes its gate in its own worktree before either may finish.
    let gate = "! test -e a -a -e b";
    for (name, other) in [("a", "b"), ("b", "a")] {
        let script = format!(
            "save {name} 1; {gate}; touch $T/{name}; until test -e $T/{other}; do sleep 0.02; done"
        );
        w.task(name, &script, &format!("--gate '{gate}'"));
    }
    w.drain();
    let mut states = [w.state("01-a"), w.state("02-b")];
    states.sort();
    assert_eq!(states, ["completed landed", "needs_review gate_red"]);
    assert!(["README a", "README b"].contains(&&*on_main(&w)));
}

#[test]
fn everything_that_the_person_has_not_committed_is_the_same_after_a_landing() {
    let w = strict();
    clutter(&w);
    let before = belongings(&w);
    run(&w, "save new 1; save README changed", "test ! -e untracked && grep -q old edited");
    lands(&w);
    assert_eq!(belongings(&w), before);
    assert_eq!(w.out("cat new README"), "1\nchanged");
}

#[test]
fn any_uncommitted_file_in_the_way_blocks_a_landing_untouched_until_it_is_gone() {
    let cases = [
        ("edited", "git checkout -q HEAD edited"),
        ("staged", "git checkout -q HEAD staged"),
        ("deleted", "git checkout -q HEAD deleted"),
        ("removed", "git checkout -q HEAD removed"),
        ("added", "git rm -qf added"),
        ("untracked", "rm untracked"),
        (".env", "rm .env"),
    ];
    for (file, clear) in cases {
        let w = strict();
        clutter(&w);
        let before = (belongings(&w), w.out("git rev-parse main"));
        run(&w, &format!("save new 1; save {file} job"), "echo >>$T/gates");
        ends(&w, "pending landing_blocked", &[&format!("in the way: {file}")]);
        assert_eq!((belongings(&w), w.out("git rev-parse main")), before, "{file}");

        retry_after(&w, clear);
        lands(&w);
        assert_eq!(w.read(format!("repo/{file}")), "job\n");
        assert_eq!((launches(&w), &*w.read("gates")), (1, "\n"), "neither is run again");
    }
}

#[test]
fn a_base_that_moves_during_the_gate_is_gated_again() {
    let w = strict();
    run(&w, "save a 1", "ls | xargs >>$T/gated; test -e theirs || person save theirs 1");
    lands(&w);
    assert_eq!(w.read("gated"), "README a\nREADME a theirs\n");
    assert_eq!(w.out("git log --format=%s"), "a 1\ntheirs 1\ninit");
}

#[test]
fn a_base_that_moves_during_the_gate_can_turn_it_red() {
    let w = strict();
    run(&w, "save a 1", "test ! -e theirs && person save theirs 1");
    ends(&w, "needs_review gate_red", &[]);
    assert_eq!(on_main(&w), "README theirs");
}

#[test]
fn a_base_that_never_stops_moving_is_tried_three_times_and_again_later() {
    let w = strict();
    run(&w, "save a 1", "test -e $T/calm || { echo >>$T/gates; person save theirs $$; }");
    ends(&w, "pending base_busy", &["3 times"]);
    assert_eq!((&*w.read("gates"), &*on_main(&w)), ("\n\n\n", "README theirs"));
    assert_eq!(w.job(JOB)["next"], "land");

    retry_after(&w, "touch $T/calm");
    lands(&w);
    assert_eq!((launches(&w), &w.job(JOB)["attempts"]), (1, &0.into()));
}

#[test]
fn a_conflict_goes_back_to_the_agent_with_a_command_that_works() {
    let w = strict();
    w.config("limits.attempts = 1");
    let script = r#"
        if test ! -e $T/once; then touch $T/once; save README job; person save README person; exit; fi
        test "$(cat README)" = job
        $(grep '^git rebase' $T/prompt-$SM_JOB) && exit 1
        echo both >README; git add README; GIT_EDITOR=true git rebase --continue"#;
    run(&w, script, "true");
    lands(&w);
    assert_eq!(w.out("cat README; git log --format=%s"), "both\nREADME job\nREADME person\ninit");
}

#[test]
fn exit_zero_over_failing_tests_and_a_failed_runs_commits_reach_nothing() {
    for (script, gate, state) in [
        ("save a 1", "false", "needs_review gate_red"),
        ("save a 1; exit 1", "true", "needs_review agent_fail"),
    ] {
        let w = strict();
        run(&w, script, gate);
        ends(&w, state, &[]);
        assert_eq!(on_main(&w), "README");
        assert_eq!(w.out("git show sm-job/01-job:a"), "1");
    }
}

#[test]
fn work_lands_on_the_recorded_base_whatever_its_name_and_whatever_is_checked_out() {
    let w = strict();
    w.sh("git checkout -qb release/1; git tag release/1; save r 1").ok();
    w.task("job", "save a 1", "--gate 'test -e r'");
    w.sh("git checkout -q main").ok();
    w.drain();
    lands(&w);
    assert_eq!(w.out("git ls-tree --name-only heads/release/1 | xargs; ls"), "README a r\nREADME");
    assert_eq!(on_main(&w), "README");
}

#[test]
fn a_rerun_builds_on_the_last_runs_work_and_a_fresh_one_saves_it() {
    let w = strict();
    run(&w, "save a 1; echo 2 >b; exit 1", "true");
    w.write("tasks/job", "cat a b >$T/seen; exit 1");
    retry_after(&w, "sm-queue reset 01-job");
    assert_eq!(w.read("seen"), "1\n2\n");

    w.write("tasks/job", "save c 3");
    retry_after(&w, "sm-queue reset --fresh 01-job");
    lands(&w);
    assert_eq!(on_main(&w), "README c");
    assert_eq!(w.out("git show refs/sm/01-job/last:a refs/sm/01-job/last:b"), "1\n2");
}

#[test]
fn a_branch_of_the_jobs_name_that_was_there_before_is_saved_and_does_not_land() {
    let w = strict();
    w.sh("git checkout -qb sm-job/01-job; save old 1; git checkout -q main").ok();
    run(&w, "save a 1", "true");
    assert_eq!(on_main(&w), "README a");
    assert_eq!(w.out("git for-each-ref --format='%(subject)' refs/sm"), "old 1");
}

#[test]
fn jobs_that_start_together_each_get_a_worktree_and_land_once() {
    let w = strict();
    w.config("schedule = { slots = 6, project_slots = 6 }");
    w.sh("git config branch.autoSetupMerge always").ok();
    let config = w.read("repo/.git/config");
    for name in ["a", "b", "c", "d", "e", "f"] {
        w.task(name, &format!("echo 1 >{name}"), "--gate true");
    }
    w.drain();
    assert_eq!(w.out("git rev-list --count main; ls | xargs"), "7\nREADME a b c d e f");
    assert_eq!(w.read("repo/.git/config"), config);
}

#[test]
fn a_hooks_git_variables_reach_neither_git_nor_the_agent_nor_the_gate() {
    let w = strict();
    w.sh("git init -q $T/other; cd $T/other; save theirs 1").ok();
    let other = "cd $T/other; find . -type f | sort | xargs cksum";
    let before = w.out(other);
    w.write("tasks/job", "save a 1");
    w.sh("export GIT_DIR=$T/other/.git GIT_WORK_TREE=$T/other GIT_INDEX_FILE=$T/other/.git/index
          sm-prd-create job --gate 'git ls-files --error-unmatch a'; sm-tick --drain")
        .ok();
    lands(&w);
    assert_eq!((on_main(&w), w.out(other)), ("README a".into(), before));
}

#[test]
fn a_pass_that_changed_nothing_is_no_success() {
    for script in
        ["true", "git commit -q --allow-empty -m x", "save a 1; git revert --no-edit HEAD"]
    {
        let w = strict();
        run(&w, script, "true");
        ends(&w, "needs_review silent_no_op", &[]);
        assert_eq!(w.out("git rev-list --count main"), "1");
    }
}

#[test]
fn nothing_to_do_is_already_satisfied_only_if_green_and_every_file_changed_since_queueing() {
    let cases = [
        ("--file a --file dir/b", "true", "completed already_satisfied"),
        ("--file a", "false", "needs_review silent_no_op"),
        ("--file a", "none", "needs_review silent_no_op"),
        ("--file a --file README", "true", "needs_review silent_no_op"),
        ("", "true", "needs_review silent_no_op"),
    ];
    for (files, gate, state) in cases {
        let w = strict();
        let script = "export GIT_COMMITTER_DATE=\"$(($(date +%s) + 5)) +0000\"; person save a 1; person save dir/b 1";
        run_with(&w, script, gate, files);
        ends(&w, state, &[]);
        assert!(w.job(JOB)["landedCommit"].is_null());
    }
}

#[test]
fn an_artifact_is_delivered_without_a_commit_and_kept_in_the_runs_directory() {
    let w = strict();
    w.sh("save .gitignore out/").ok();
    let script =
        "mkdir out; echo 1 >out/a.md; echo x >out/junk; echo 2 >b.md; echo 3 >$T/repo/c.md";
    let gate = "test -s out/a.md -a -s b.md -a ! -e out/junk";
    run_with(&w, script, gate, "--artifact out/a.md --artifact b.md --artifact c.md");
    ends(&w, "completed delivered", &[]);
    assert_eq!(w.out("cat $SM_HOME/runs/*/artifacts/{out/a.md,b.md} c.md"), "1\n2\n3");
    assert_eq!(on_main(&w), ".gitignore README");
}

#[test]
fn an_artifact_that_is_missing_empty_or_older_than_the_job_is_not_delivered() {
    for (before, script) in [
        ("true", "save other 1"),
        ("true", "touch a.md"),
        ("true", "mkdir a.md; touch a.md/x"),
        ("save a.md old", "true"),
        ("echo old >a.md", "true"),
    ] {
        let w = strict();
        w.sh(before).ok();
        run_with(&w, script, "true", "--artifact a.md");
        assert_eq!(w.job(JOB)["reason"], "artifact_missing", "{before}; {script}");
    }
}

#[test]
fn an_artifact_of_a_job_that_starts_over_is_saved() {
    let w = strict();
    run_with(&w, "echo first >a.md", "false", "--artifact a.md");
    w.write("tasks/job", "exit 1");
    retry_after(&w, "sm-queue reset --fresh 01-job");
    assert_eq!(w.out("git show refs/sm/01-job/last:a.md"), "first");
}
