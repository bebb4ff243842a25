use super::{actions, snapshot, world};
use crate::world::wait_until;

#[test]
fn uninstall_puts_everything_back_and_can_be_repeated() {
    for crontab in [None, Some("MAILTO=me\n@daily backup\n")] {
        let world = world();
        crontab.map(|table| world.write("home/crontab", table));
        world.write("home/.local/share/man/man1/other.1", "theirs");
        let before = snapshot(&world);
        world.sh("for part in init systemd git-hook claude-hook; do sm-setup $part; done").ok();
        let installed = snapshot(&world);
        let plan = actions(&world, "sm-setup uninstall --dry-run");
        assert_eq!(snapshot(&world), installed);

        assert_eq!(actions(&world, "sm-setup uninstall"), plan);
        assert_eq!(snapshot(&world), before);
        assert_eq!(actions(&world, "sm-setup uninstall"), ["store keep", "config keep"]);
    }
}

#[test]
fn purge_leaves_only_the_config_and_the_persons_own_files() {
    let world = world();
    world.task("one", "touch one", "--gate true");
    world.drain();
    world.write("store/projects/mine/notes", "mine");
    world.write("store/warm/repo/1/target/built", "");
    world.write("store/last-digest.json", "{}");
    let use_it = r#"sm-setup init; sm-setup git-hook; echo hello | sm-setup log; sm-retention --apply
        echo '{"cwd": "/", "prompt": "Add ParseTree to src/tree.rs"}' | sm-kg record
        sm-kg-ingest --extractor lexical"#;
    world.sh(use_it).ok();
    wait_until("the closing tick has ended", || world.processes().is_empty());
    world.sh("sm-setup uninstall --purge").ok();
    let left = world.out("cd $SM_HOME; find . -mindepth 1 | sort | xargs");
    assert_eq!(left, "./config.toml ./projects ./projects/mine ./projects/mine/notes");
}

#[test]
fn unmerged_work_is_listed_first_and_outlives_a_purge() {
    let world = world();
    world.task("waits", "echo precious >file", "");
    world.task("dirty", "exit 1", "");
    world.task("empty", "exit 1", "");
    world.drain();
    wait_until("the closing tick has ended", || world.processes().is_empty());
    let worktree = |job| std::path::PathBuf::from(world.job(job)["worktree"].as_str().unwrap());
    let (draft, empty) = (world.write(worktree("dirty").join("draft"), "draft"), worktree("empty"));

    let rows = world.sh("sm-setup cron >&2; sm-setup uninstall --purge").ok().rows();
    assert_eq!(rows[0]["detail"], "sm-job/01-waits has 1 unmerged commit");
    assert_eq!(world.out("git show sm-job/01-waits:file"), "precious");
    assert_eq!(world.read(draft), "draft");
    assert!(!empty.exists() && !world.out("git worktree list").contains("03-empty"));
    assert_eq!(world.out("sm-queue list"), "");
}

#[test]
fn work_that_was_rebased_and_landed_is_not_called_unmerged() {
    let world = world();
    world.task(
        "one",
        "touch one; git -C $T/repo commit -q --allow-empty -m meanwhile",
        "--gate true",
    );
    world.drain();
    assert_eq!(world.state("one"), "completed landed");
    assert_eq!(actions(&world, "sm-setup uninstall"), ["store keep", "config keep"]);
}

#[test]
fn purge_is_refused_while_a_job_runs_and_where_the_store_is_a_home() {
    let world = world();
    world.task("slow", "touch $T/began; sleep 600", "");
    world.sh("sm-setup cron; sm-tick").ok();
    wait_until("the agent runs", || world.root.join("began").exists());
    world.sh("sm-setup uninstall --purge").fails(1, &["still running", "sm pause --now"]);
    world.sh("SM_HOME=~ sm-setup uninstall --purge").fails(1, &["also a home"]);
    assert!(world.read("home/crontab").contains("sm-tick"));
}

#[test]
fn one_part_that_cannot_be_removed_does_not_keep_the_others() {
    let world = world();
    world.sh("sm-setup cron; sm-setup claude-hook; sm-setup git-hook; echo , >>~/.claude/settings.json").ok();
    world.sh("sm-setup uninstall --purge").fails(1, &["settings.json", "was not purged"]);
    assert_eq!(world.out("ls .git/hooks") + &world.read("home/crontab"), "");
    assert!(world.store.join("format").exists());
}
