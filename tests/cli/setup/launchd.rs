use super::{actions, has, world};
use crate::world::World;

const AGENTS: &str = "home/Library/LaunchAgents";

/// A world whose `launchctl` keeps a file in `~/loaded` for each agent, and refuses as the real one does.
fn with_launchctl() -> World {
    let world = world();
    let launchctl = r#"#!/bin/sh
        mkdir -p ~/loaded
        case $1 in
        print) case $2 in gui/*/*) test -e ~/loaded/"${2##*/}" ;; esac ;;
        bootstrap) test -f "$3" && mkdir ~/loaded/"$(basename "$3" .plist)" ;;
        bootout) rmdir ~/loaded/"${2##*/}" ;;
        esac"#;
    world.program("launchctl", launchctl);
    world
}

#[test]
fn agents_are_loaded_once_reloaded_on_a_change_and_removed() {
    let world = with_launchctl();
    assert_eq!(world.out("sm-setup launchd --print --kg | grep -c '^<plist'"), "3");
    assert!(!world.root.join("home/Library").exists() && !world.root.join("home/loaded").exists());

    assert_eq!(actions(&world, "sm-setup launchd --kg"), ["launchd install"]);
    assert_eq!(actions(&world, "sm-setup launchd --kg"), ["launchd keep"]);
    assert!(actions(&world, "sm-setup init").contains(&"launchd keep".to_owned()));
    assert_eq!(actions(&world, "TZ=CET sm-setup launchd"), ["launchd install"]);
    assert_eq!(world.out("ls ~/loaded | xargs"), "sm-tools.sm-retention sm-tools.sm-tick");
    assert!(world.sh("sm-setup doctor").stdout.contains("launchd runs"));

    world.sh("sm-setup uninstall").ok();
    assert_eq!(world.out(&format!("find ~/loaded $T/{AGENTS} -mindepth 1")), "");
}

#[test]
fn a_plist_reader_gets_a_command_that_ticks_in_an_awkward_store() {
    let world = with_launchctl();
    if !has(&world, &["python3"]) {
        return;
    }
    let store = world.root.join("R&D <it's> &amp; more");
    std::fs::rename(&world.store, &store).unwrap();
    world.set_env("SM_HOME", store.to_str().unwrap());
    let run = "import plistlib, subprocess, sys
agent = plistlib.load(sys.stdin.buffer)
assert agent['AbandonProcessGroup'] and agent['StartInterval'] == 60
subprocess.run(agent['ProgramArguments'], env={}, check=True)";
    world.write("run.py", run);
    world
        .sh(&format!("sm-setup launchd; python3 $T/run.py <$T/{AGENTS}/sm-tools.sm-tick.plist"))
        .ok();
    assert!(store.join("last-tick").exists());
    assert_eq!(world.out(r#"sm-setup doctor | jq -r 'select(.level != "ok").check'"#), "sandbox");
}

#[test]
fn nothing_is_written_without_a_session_or_over_the_persons_own() {
    let world = world();
    world.sh("sm-setup launchd").fails(1, &["launchctl", "sm-setup cron"]);
    assert!(!world.root.join(AGENTS).exists());

    let world = with_launchctl();
    let theirs = world.write(format!("{AGENTS}/sm-tools.sm-tick.plist"), "<plist/>");
    world.sh("sm-setup launchd").fails(1, &["is not an agent that we wrote"]);
    world.sh("sm-setup uninstall").ok();
    assert_eq!(world.read(theirs), "<plist/>");
}
