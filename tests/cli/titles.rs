//! Terminal escapes in a title reach nothing that git or a `publish` command shows.

use crate::landing::{ends, strict};
use crate::world::World;

const SPELT_OUT: &str = r"job \u{1b}[2J\u{7}\u{9b}";

fn queue(world: &World, agent: &str) {
    world.write("tasks/job", agent);
    let spec = r#"{"title": "job \u001b[2J\u0007\u009b", "slug": "job", "gate": ["true"]}"#;
    world.pipe(spec, "sm-prd-create").ok();
    world.drain();
}

/// The messages on `main`, which like its reflog must be plain text.
#[track_caller]
fn messages(world: &World) -> String {
    let all = world.out("git log --format=%B main; git log -g --format=%gs main HEAD");
    assert!(!all.contains(|c: char| c.is_control() && c != '\n'), "{all:?}");
    all
}

#[test]
fn our_commit_its_follow_up_and_its_revert() {
    let world = strict();
    queue(&world, "echo 1 >a");
    assert!(world.read("prompt-01-job").starts_with(&format!("# Task: {SPELT_OUT}\n")));
    world.program("agent", "#!/bin/sh\necho 2 >b\n");
    world.sh("sm-queue reset 01-job -m more; sm-tick --drain").ok();
    world.sh("sm-queue revert 01-job; sm-tick --drain").ok();
    let messages = messages(&world);
    for before in ["\n", "Follow up: ", "Revert \""] {
        assert!(messages.contains(&format!("{before}{SPELT_OUT}")), "{messages}");
    }
}

#[test]
fn a_squash_of_commits_that_the_agent_named_after_the_title() {
    let world = strict();
    let agent = r#"git checkout -q --detach; save a "$(printf '\033[2J')"; side=$(git rev-parse HEAD)
        git checkout -q -; save b 1; git merge -q --no-edit $side"#;
    queue(&world, agent);
    let messages = messages(&world);
    assert!(messages.starts_with(SPELT_OUT) && messages.contains(r"* a \u{1b}[2J"), "{messages}");
}

#[test]
fn the_title_that_publish_is_given() {
    let world = strict();
    world.config(r#"project = { land = 'review', publish = ['sh', '-c', 'printf %s "$SM_TITLE" >$T/title'] }"#);
    queue(&world, "save a 1");
    ends(&world, "needs_review awaiting_approval", &[]);
    assert_eq!(world.read("title"), SPELT_OUT);
}
