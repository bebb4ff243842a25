//! A queue that can't move says so, in `sm-status` and in `sm-setup doctor`.

use crate::landing::{run, strict};
use crate::real_claude::has_namespaces;

#[test]
fn each_read_only_folder_of_the_store_is_named() {
    let world = strict();
    if !has_namespaces(&world) {
        return;
    }
    run(&world, "save a 1", "true");
    world.task("next", "", "--gate true");
    world.write(
        "script",
        r#"mount --bind -o ro "$1" "$1"
           sm-status --json | jq -r '.problems[] | "\(.reason) \(.detail)"'
           COLUMNS=500 sm-status | grep -cF "cannot write to $1: "
           sm-status --html | grep -cF "cannot write to $1: "
           { sm-setup doctor || true; } | jq -r 'select(.check == "store") | "\(.level) \(.detail)"'"#,
    );
    let state = "find $SM_HOME -printf '%p %T@ %s\\n' | sort";
    let before = world.out(state);
    let folders = world.out("find $SM_HOME -type d -not -path '*/runs/*'");
    for name in ["/jobs", "/prds", "/runs", "/locks", "/worktrees", "/projects"] {
        assert!(folders.lines().any(|folder| folder.ends_with(name)), "{name}");
    }
    for folder in folders.lines() {
        let said = world.out(&format!("unshare --mount bash -e -o pipefail $T/script {folder}"));
        let why = format!("cannot write to {folder}: Read-only file system (os error 30)");
        assert_eq!(said, format!("unwritable {why}\n1\n1\nerror {why}"));
    }
    assert_eq!(world.out(state), before);
}

#[test]
fn ticks_that_keep_failing_are_shown_until_one_succeeds() {
    let world = strict();
    let problems = || world.out("sm-status --json | jq -r '.problems[].reason'");
    world.write("store/tick.sh", "exit 3");
    world.sh("sm-tick || sm-tick").fails(1, &[]);
    assert_eq!(problems(), "");
    world.sh("sm-tick").fails(1, &[]);
    assert_eq!(problems(), "tick_failing");
    assert!(world.out("sm-status").contains("3 in a row have failed"));
    assert!(world.sh("sm-setup doctor").stdout.contains("the last 3 ticks have failed"));
    world.sh("rm $SM_HOME/tick.sh; sm-tick").ok();
    assert_eq!(problems(), "");
}
