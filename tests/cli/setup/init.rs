use super::{actions, has, snapshot, world};
use crate::morning::pty::Terminal;
use crate::world::World;

/// A project whose CI runs `flake8` and `pytest`, which are these scripts, and then publishes.
fn with_ci(world: &World, flake8: &str, pytest: &str) {
    let steps =
        "[{run: flake8}, {run: pytest -q}, {run: twine upload dist}, {run: mypy, if: false}]";
    world.write(
        "repo/.github/workflows/ci.yml",
        format!("on: push\njobs: {{all: {{steps: {steps}}}}}"),
    );
    world.program("flake8", &format!("#!/bin/sh\n{flake8}"));
    world.program("pytest", &format!("#!/bin/sh\n{pytest}"));
    world.sh("git add .; git commit -qm ci").ok();
}

/// Every file of the repository, git's own included.
fn repository(world: &World) -> String {
    world.out("find . -type f -exec cksum {} + | sort")
}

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
    assert!(world.out("sm-setup init").contains("`sm init --yes` sets `cargo test`"));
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
    let declined = world.pipe("n\nn\n", "script -qec 'sm-setup init' /dev/null");
    for words in ["`go test ./...`", "sm-tick every minute", "Go on?", "nothing was changed"] {
        assert!(declined.stdout.contains(words), "{declined:#?}");
    }
    assert_eq!((declined.code, snapshot(&world)), (1, before));

    world.pipe("n\n\n", "script -qec 'sm-setup init' /dev/null").ok();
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

#[test]
fn the_gate_that_ci_runs_keeps_bad_work_from_landing() {
    let world = world();
    with_ci(&world, "! grep -rn undefined --include '*.py' .", "true");
    let ran = world.sh("sm-setup init --yes").ok();
    assert_eq!(ran.rows()[1]["part"], "config");
    for words in ["from .github/workflows/ci.yml, job all", "mypy", "its `if`", "sm add"] {
        assert!(ran.stderr.contains(words), "{ran:#?}");
    }
    assert!(world.read("store/config.toml").contains(r#"gate = ["flake8", "pytest -q"]"#));
    world.config("limits.attempts = 1");
    world.task("bad", "echo undefined >a.py", "");
    world.drain();
    assert!(world.state("bad").contains("gate_red"), "{}", world.state("bad"));
    assert!(!world.repo.join("a.py").exists());
}

#[test]
fn a_person_tries_the_gate_and_leaves_out_what_is_red() {
    let world = world();
    with_ci(&world, "echo 'a.py:1: too long'; exit 1", "touch litter; test ! -e uncommitted");
    world.write("repo/uncommitted", "");
    let before = repository(&world);
    let mut terminal = Terminal::run(&world, "sm-setup init");
    terminal.shows(&["The proposed gate", "flake8", "pytest -q", "Try the gate"]).types("\n");
    terminal
        .shows(&["red    flake8", "too long", "green  pytest -q", "Leave it out?"])
        .types("y\n");
    terminal.shows(&["to install cron", "Go on?"]).types("y\n").shows(&["sm tonight"]).ends();
    assert!(world.read("store/config.toml").contains(r#"gate = ["pytest -q"]"#));
    assert_eq!(repository(&world), before);
}

#[test]
fn a_trial_names_the_variable_that_only_the_shell_has() {
    let world = world();
    with_ci(&world, "true", ": ${ORDERS_DB:?is not set}");
    let init = "ORDERS_DB=x sm-setup init --yes --try";
    world.sh(init).fails(1, &["green  flake8", "red    pytest -q", "add `ORDERS_DB=...` to"]);
    assert!(world.read("store/config.toml").contains("pytest -q"));
    world.sh("echo ORDERS_DB=x >$SM_HOME/env; chmod 600 $SM_HOME/env").ok();
    assert!(world.sh(init).ok().stderr.contains("green  pytest -q"));
    world.sh("sm-setup init --try --dry-run").fails(2, &["can't be a dry run"]);
}

#[test]
fn a_trial_names_the_path_that_the_sandbox_denies() {
    let Some(world) = crate::sandbox::guarded() else { return };
    let ran = world
        .sh("mkdir ~/data; touch ~/data/a; sm-setup init --try --gate 'cat ~/data/a' --gate true");
    ran.fails(1, &["the sandbox denied", "sandbox_read = [", "green  true"]);
}

#[test]
fn no_subcommand_prints_json_on_a_terminal() {
    let world = world();
    if !has(&world, &["script"]) {
        return;
    }
    for (command, words) in [
        ("init --dry-run", "to install cron"),
        ("init --yes", "installed  cron"),
        ("cron", "kept       cron"),
        ("skill", "installed  skill"),
        ("hosts", "next job"),
        ("uninstall", "removed    cron"),
    ] {
        let screen = world.out(&format!("NO_COLOR=1 script -qec 'sm-setup {command}' /dev/null"));
        assert!(screen.contains(words) && !screen.contains("{\""), "{screen}");
    }
}
