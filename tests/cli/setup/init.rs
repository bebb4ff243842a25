use super::{actions, has, snapshot, world};

#[test]
fn init_sets_everything_up_once() {
    let world = world();
    world.write("repo/Cargo.toml", "");
    world.sh("echo '# mine' >>$SM_HOME/config.toml").ok();
    let before = (snapshot(&world), world.read("store/config.toml"));
    let plan = actions(&world, "sm-setup init --yes --dry-run");
    assert_eq!((snapshot(&world), world.read("store/config.toml")), before);

    assert_eq!(actions(&world, "sm-setup init --yes"), plan);
    assert_eq!(plan[..4], ["store install", "config install", "cron install", "shell install"]);
    let config = world.read("store/config.toml");
    assert!(config.contains("# mine") && config.contains("gate = [\"cargo test\"]"), "{config}");

    let once = snapshot(&world);
    assert!(actions(&world, "sm-setup init --yes").iter().all(|line| line.ends_with(" keep")));
    assert_eq!((snapshot(&world), world.read("store/config.toml")), (once, config));
}

#[test]
fn a_guessed_gate_needs_a_yes_and_never_replaces_the_persons() {
    let world = world();
    world.write("repo/Cargo.toml", "");
    assert!(world.out("sm-setup init").contains("`sm-setup init --yes` sets `cargo test`"));
    assert!(!world.read("store/config.toml").contains("gate ="));
    for default in ["gate_always", "gate_retries", "stack"] {
        assert!(!world.read("store/config.toml").contains(default), "{default}");
    }

    world.sh("sm-setup init --gate 'make a' --gate 'make b'; sm-setup init --yes").ok();
    assert!(world.read("store/config.toml").contains(r#"gate = ["make a", "make b"]"#));
}

#[test]
fn on_a_terminal_init_says_what_it_will_change_and_asks() {
    let world = world();
    if !has(&world, &["script"]) {
        return;
    }
    world.write("repo/go.mod", "");
    let before = snapshot(&world);
    let declined = world.pipe("n\n", "script -qec 'sm-setup init' /dev/null");
    for words in ["`go test ./...`", "sm-tick every minute", "Go on?", "nothing was changed"] {
        assert!(declined.stdout.contains(words), "{declined:#?}");
    }
    assert_eq!((declined.code, snapshot(&world)), (1, before));

    world.pipe("\n", "script -qec 'sm-setup init' /dev/null").ok();
    assert!(world.read("store/config.toml").contains("go test ./..."));
}

#[test]
fn init_ends_by_naming_what_still_stands_in_the_way() {
    let world = world();
    world.config("agent.command = ['absent-agent']");
    world.sh("sm-setup init").fails(1, &["`absent-agent` is not on the PATH", "hint: "]);
    assert!(world.read("home/crontab").contains("sm-tick"));
}

#[test]
fn init_keeps_to_systemd_where_that_was_chosen() {
    let world = world();
    world.sh("sm-setup systemd").ok();
    assert!(actions(&world, "sm-setup init").contains(&"systemd keep".to_owned()));
    assert_eq!(world.read("home/crontab"), "");
}

#[test]
fn without_cron_init_uses_systemd_and_without_either_it_does_the_rest() {
    let world = world();
    let refuses = "#!/bin/sh\necho 'not allowed' >&2; exit 1";
    world.program("crontab", refuses);
    assert!(actions(&world, "sm-setup init --dry-run").contains(&"systemd install".to_owned()));

    world.program("systemctl", refuses);
    let ran = world.sh("sm-setup init").ok();
    assert!(
        ran.stderr.contains("not allowed") && ran.stderr.contains("--drain --wait"),
        "{ran:#?}"
    );
    assert!(world.root.join("home/.config/nushell/scripts/sm.nu").exists());
}

#[test]
fn a_closed_pipe_does_not_leave_half_an_installation() {
    let world = world();
    world.sh("exec > >(exit); wait $!; sm-setup shell").ok();
    assert!(world.root.join("home/.config/nushell/scripts/sm.nu").exists());
}
