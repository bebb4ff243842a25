use super::{actions, has, move_store, world};

const UNITS: &str = "home/.config/systemd/user";

#[test]
fn timers_are_enabled_once_and_leave_jobs_running() {
    let world = world();
    assert_eq!(actions(&world, "sm-setup systemd --kg"), ["systemd install"]);
    let log = world.read("home/systemctl.log");
    assert!(log.contains("daemon-reload\nenable --now sm-tick.timer\n"), "{log}");
    assert!(world.read(format!("{UNITS}/sm-tick.service")).contains("\nKillMode=process\n"));

    assert_eq!(actions(&world, "sm-setup systemd --kg"), ["systemd keep"]);
    assert_eq!(world.read("home/systemctl.log"), log);
    world.sh("sm-setup systemd").ok();
    assert_eq!(world.out(&format!("find $T/{UNITS} -name 'sm-kg*'")), "");
}

#[test]
fn a_unit_of_the_persons_own_is_neither_replaced_nor_removed() {
    let world = world();
    let theirs = world.write(format!("{UNITS}/sm-tick.service"), "[Service]\n");
    world.sh("sm-setup systemd").fails(1, &["sm-tick.service is not a unit that we wrote"]);
    world.sh("sm-setup uninstall").ok();
    assert_eq!(world.read(theirs), "[Service]\n");
}

#[test]
fn with_no_user_manager_nothing_is_written() {
    let world = world();
    world.program("systemctl", "#!/bin/sh\necho 'Failed to connect to bus' >&2; exit 1");
    world.sh("sm-setup systemd").fails(1, &["Failed to connect to bus", "sm-setup cron"]);
    assert!(!world.root.join(UNITS).exists());
}

#[test]
fn systemd_itself_accepts_the_units_and_reads_an_awkward_path_rightly() {
    let world = world();
    if !has(&world, &["systemd-analyze"]) {
        return;
    }
    let store = move_store(&world);
    world.sh("sm-setup systemd --kg; mkdir $T/run").ok();
    let verify =
        format!("XDG_RUNTIME_DIR=$T/run systemd-analyze --user --man=no verify $T/{UNITS}/sm-*");
    assert_eq!(world.sh(&verify).ok().stderr, "");

    // The dump quotes each argument for a shell. `$$` becomes `$` only when the command is run.
    let dump = world.out(&format!("SYSTEMD_LOG_LEVEL=debug {verify} 2>/dev/null"));
    let line = dump.lines().find(|line| line.contains("Command Line:") && line.contains("sm-tick"));
    let arguments = line.unwrap().split_once("/bin/sh -c ").unwrap().1;
    let command = world.out(&format!("printf %s {arguments}")).replace("$$", "$");
    let preamble = command.rsplit_once("; exec ").unwrap().0;
    let seen = world.pipe(format!("{preamble}; printenv SM_HOME"), "env -i /bin/sh").ok();
    assert_eq!(seen.stdout.trim_end(), store);
    let doubts = r#"sm-tick; sm-setup doctor | jq -r 'select(.level != "ok").check'"#;
    assert_eq!(world.out(doubts), "sandbox");
}
