//! The morning: reading what landed, taking it back, and `sm-review`.

pub mod pty;
mod review;

use crate::world::World;

#[test]
fn a_diff_takes_several_jobs_and_can_be_brief() {
    let world = World::new();
    world.task("a", "echo one >a.txt", "--gate true");
    world.task("b", "echo two >b.txt", "--gate true");
    world.drain();
    world.task("c", "", "--gate true");
    let both = world.sh("sm-status diff a c b").fails(1, &["03-c has no diff"]).stdout;
    assert!(
        ["# 01-a: a", "+one", "# 02-b: b", "+two"].iter().all(|it| both.contains(it)),
        "{both}"
    );
    let brief = world.out("sm-status diff --stat a b");
    assert!(
        brief.contains("a.txt | 1 +") && brief.contains("b.txt | 1 +") && !brief.contains("+one")
    );
    assert!(world.out("sm-status diff a").starts_with("a.txt"));
}

#[test]
fn a_chain_is_taken_back_from_its_top_even_from_history() {
    let world = World::new();
    world.config("project.gate = '! test -e c || test -e a'");
    world.task("a", "echo a >>README; touch a", "");
    world.task("b", "echo b >>README", "--after a");
    world.task("audit", "echo fine", "--after b --report");
    world.task("c", "echo c >>README; touch c", "--after audit");
    world.task("other", "touch other", "");
    world.drain();
    world.task("later", "touch later", "--after c");
    let ran = world.sh("sm-queue archive b >/dev/null; sm-queue revert a --with-dependents");
    let slugs = ran.fails(0, &["06-later depends on it, and is now held"]).slugs();
    assert_eq!(slugs, ["04-c", "02-b", "01-a", "07-revert-a"]);
    world.drain();
    assert_eq!(world.out("git ls-files | xargs; cat README"), "README other\nhello");
    assert_eq!([world.state("revert-a"), world.state("later")], ["completed landed", "pending"]);
}

#[test]
fn a_changed_lock_file_comes_with_its_install() {
    let world = World::new();
    world.config("project.setup = []");
    world.task(
        "a",
        "mkdir 'my web'; touch 'my web/package-lock.json' uv.lock Cargo.lock",
        "--gate true",
    );
    world.task("b", "touch b", "--gate true");
    world.drain();
    let repo = world.repo.display();
    let commands =
        [format!("cd '{repo}/my web' && npm ci"), format!("cd {repo} && uv sync --frozen")];
    for view in [
        "sm-status",
        "sm-status show a",
        "sm-status --html | sed \"s/&#39;/'/g; s/&amp;/\\&/g\"",
        "sm-review",
    ] {
        let text = world.out(view);
        assert!(
            commands.iter().all(|command| text.matches(command).count() == 1),
            "{view}: {text}"
        );
    }
    assert!(!world.out("sm-status show b").contains("npm ci"));
}

#[test]
fn a_gates_output_is_never_wrapped() {
    let world = World::new();
    world.config("limits.attempts = 0");
    let line = format!("FAILED in {}test.py, which is a long way down", "deep/".repeat(20));
    world.task("a", &format!("touch a; echo {line}"), &format!("--gate 'echo {line}; false'"));
    world.drain();
    for view in [
        "sm-status show a",
        "sm-status log a",
        "NO_COLOR=1 script -qec 'sm-status show a' /dev/null",
    ] {
        let text = world.out(&format!("export COLUMNS=40; {view}"));
        assert!(text.lines().any(|it| it.trim() == line), "{text}");
    }
    assert!(
        world
            .out("COLUMNS=40 sm-status show a")
            .lines()
            .any(|it| it.starts_with("needs_review") && it.contains("red on base too"))
    );
}

#[test]
fn a_dependent_that_is_at_work_does_not_land_on_what_was_reverted() {
    for then in ["true", "sm-queue pause; sm-queue reset a; sm-queue pause a; sm-queue resume"] {
        let world = World::new();
        world.config("project.gate = 'true'");
        world.task("a", "touch a", "");
        world.task("b", "touch b $T/begun; until [ -e $T/go ]; do sleep 0.02; done", "--after a");
        world.sh("sm-tick; until [ -e $T/begun ]; do sleep 0.02; done").ok();
        world
            .sh("sm-queue revert a --with-dependents")
            .fails(0, &["02-b depends on it, and will be held"]);
        world.sh(&format!("{then}; touch $T/go; sm-tick --drain")).ok();
        assert_eq!(
            (world.state("b"), world.out("git ls-files")),
            ("pending dependency".into(), "README".into())
        );
    }
}
