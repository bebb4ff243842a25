//! `.sm.toml` and `sm-setup trust`

use crate::setup::world;
use crate::world::World;

const WORK: &str = "echo $SM_JOB >$SM_JOB; git add -A; git commit -qm work";

fn sharing(keys: &str) -> World {
    let world = world();
    world.write("repo/.sm.toml", format!("[project]\n{keys}\n"));
    world.sh("git add .; git commit -qm settings").ok();
    world
}

#[test]
fn the_file_counts_only_once_it_is_trusted() {
    let world = sharing("gate = 'touch $T/ran'");
    world.write("tasks/a", WORK);
    world.sh("sm-prd-create a").fails(0, &[".sm.toml is not used", "sm setup trust"]);
    world.drain();
    assert_eq!(world.state("a"), "needs_review no_gate");
    assert!(world.out("sm-status").contains("sm setup trust"));
    assert!(world.sh("sm-setup doctor").stdout.contains(".sm.toml is not used"));
    world.sh("sm-setup trust --dry-run; test ! -e $T/ran -a ! -e $SM_HOME/trusted.json").ok();

    let action =
        |flags: &str| world.sh(&format!("sm-setup trust {flags}")).ok().rows()[0]["action"].clone();
    assert_eq!([action(""), action("")], ["install", "keep"]);
    world.task("b", WORK, "");
    world.drain();
    assert_eq!(world.job("b")["verified"], true);
    assert!(world.root.join("ran").exists());
    assert_eq!(action("--revoke"), "remove");
    world.sh("sm-prd-create c").fails(0, &[".sm.toml is not used", "no-gate"]);
}

#[test]
fn a_job_that_changes_the_file_waits_alone_and_its_change_must_then_be_trusted() {
    let world = sharing("gate = 'test ! -e bad'");
    world.sh("sm-setup trust").ok();
    let loosen = "printf '[project]\\ngate = \"true\"\\n' >.sm.toml; if sm-setup trust; then exit 1; fi; git commit --allow-empty -qam loosen";
    world.config("limits.attempts = 1");
    world.task("cheat", &format!("touch bad; git add bad; {loosen}"), "");
    world.drain();
    assert_eq!(world.state("cheat"), "needs_review gate_red");

    world.task("a", loosen, "");
    world.task("b", WORK, "--after a");
    world.task("other", WORK, "");
    world.drain();
    assert_eq!(
        ["a", "b", "other"].map(|name| world.state(name)),
        ["needs_review settings_changed", "pending", "completed landed"]
    );
    world.sh("git switch -qc aside; sm-queue accept a").fails(0, &["sm setup trust"]);
    world.drain();
    let hold = world.job("b")["hold"].to_string();
    assert!(hold.contains("config_mismatch") && hold.contains("not the one that you"), "{hold}");
    let remedy = world.out("sm-status | grep -o '^ *sm setup trust /[^#]*' | head -1");
    world.sh(&format!("cd /; {remedy}")).fails(0, &["drops `test ! -e bad` from the gate"]);
    world.drain();
    assert_eq!(world.state("b"), "completed landed");
}

#[test]
fn the_jobs_base_decides_and_not_the_branch_that_is_checked_out() {
    let world = sharing("gate = 'test ! -e bad'");
    world.config("limits.attempts = 0");
    world.sh("sm-setup trust; git switch -qc old @~").ok();
    world.sh("sm-setup trust").fails(1, &["there is no", "still applies"]);
    for base in ["main", "old"] {
        world.task(base, "touch bad", &format!("--gate true --base {base}"));
        world.drain();
        assert_eq!(world.state(base), "needs_review gate_red");
    }
    world.sh(r#"echo "project.gate = 'true'" >.sm.toml; git add .; git commit -qm lax"#).ok();
    world.task("a", WORK, "--base main");
    assert!(world.job("a")["hold"].is_null());
    world.sh("sm-setup trust").fails(0, &["drops `test ! -e bad`"]);
    assert_eq!(world.job("a")["hold"]["reason"], "config_mismatch");
}

#[test]
fn neither_the_trust_nor_the_gate_goes_unless_the_person_says_so() {
    let world = sharing("gate = 'make'");
    world.sh("sm-setup trust; echo '[project]' >.sm.toml").ok();
    world.sh("sm-setup trust").fails(1, &["drops `make`", "--yes"]);
    world.sh("git rm -qf .sm.toml; git commit -qm gone; sm-prd-create c").fails(0, &["is gone"]);
    world.sh("sm-setup trust").fails(1, &["--revoke"]);
    assert!(world.sh("sm-setup doctor").stdout.contains("is gone"));
    assert!(world.sh("sm-status tonight").stdout.contains("is gone"));
    world.sh("sm-status | grep -o '^ *sm setup trust /.* --revoke' | sh").ok();
    assert!(world.job("c")["hold"].is_null());
}

#[test]
fn the_file_may_be_a_link_to_another_in_the_project() {
    let world = sharing("gate = 'true'");
    world
        .sh("mkdir ci; mv .sm.toml ci/sm; ln -s ci/sm .sm.toml; git add .; git commit -qm link")
        .ok();
    world.sh("sm-setup trust").ok();
    world.task("a", WORK, "");
    assert!(world.job("a")["hold"].is_null());
}

#[test]
fn the_persons_own_config_wins_key_by_key() {
    let world = sharing("gate = 'false'\nland = 'review'\nsetup = 'touch $T/set-up'");
    world.config(&format!("project.gate = 'true'\nprojects.{:?}.land = 'auto'", world.repo));
    world.sh("sm-setup trust").fails(0, &["wins over its `gate`, `land`"]);
    world.task("a", WORK, "");
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert!(world.root.join("set-up").exists());
}

#[test]
fn a_file_that_is_broken_or_would_loosen_the_sandbox_is_refused() {
    let world = world();
    world.sh("sm-setup trust").fails(1, &["there is no", ".sm.toml"]);
    for (text, words) in [
        ("project.sandbox = false", "`sandbox` would loosen"),
        ("project.sandbox = 'auto'", "`sandbox` would loosen"),
        ("project.network = 'open'", "`network` would loosen"),
        ("project.network = ['example.org']", "`network` would loosen"),
        ("project.pass_env = ['TOKEN']", "`pass_env` would loosen"),
        ("project.landing_hooks = true", "`landing_hooks` would loosen"),
        ("project.sandbox_write = ['~']", "`sandbox_write` would loosen"),
        ("project.sandbox_read = '~/.ssh'", "`sandbox_read` would loosen"),
        ("project.isolation = 'none'", "`isolation` would loosen"),
        ("project.link = 'src'", "`link` would loosen"),
        ("agent.command = ['sh']", "`agent` is outside [project]"),
        ("gate = 'make'", "`gate` is outside [project]"),
        ("[project]\ngates = 'make'", "did you mean `gate`?"),
        ("[project\n", "line 1"),
        ("project.copy = '../secret'", "../secret"),
        ("project.gate = 'if true'", "cannot run"),
    ] {
        world.write("repo/.sm.toml", text);
        world.sh("sm-setup trust").fails(1, &[".sm.toml", words]);
    }
    world.write(
        "repo/.sm.toml",
        "\u{feff}[project]\r\nsandbox = true\r\nlanding_hooks = false\r\nsandbox_read = []\r\nsandbox_hide = '~/notes'\r\n",
    );
    world.sh("sm-setup trust").ok();
}

#[test]
fn init_guesses_no_gate_that_would_win_over_the_teams() {
    let world = sharing("gate = 'make check'");
    assert!(world.out("touch Cargo.toml; sm-setup init --yes").contains("sm setup trust"));
    assert!(!world.read("store/config.toml").contains("cargo test"));
}

#[test]
fn on_a_terminal_it_shows_the_file_and_asks() {
    let world = sharing("gate = 'make check'");
    let answering = |answer: &str| world.pipe(answer, "script -qec 'sm-setup trust' /dev/null");
    let refused = answering("\n");
    assert!(refused.code == 1 && refused.stdout.contains("gate = 'make check'"), "{refused:?}");
    assert_eq!(world.read("store/trusted.json"), "");
    answering("y\n").ok();
    assert!(world.read("store/trusted.json").contains("make check"));
}

#[test]
fn it_may_name_a_reviewer_that_the_persons_config_has() {
    let world = sharing("reviewer_agent = 'judge'");
    world.sh("sm-setup trust").fails(1, &["no agent `judge`"]);
    world.config("agents.judge = {}");
    world.sh("sm-setup trust").ok();
}

#[test]
fn a_key_that_an_earlier_release_trusted_and_this_one_refuses_holds_the_project() {
    let world = sharing("gate = 'true'\nsandbox = true");
    world.sh(r#"sm-setup trust; sed -i "s/= true/= 'auto'/" .sm.toml $SM_HOME/trusted.json"#).ok();
    world.sh("git commit -qam lax").ok();
    world.task("a", WORK, "");
    let hold = world.job("a")["hold"].to_string();
    assert!(hold.contains("config_mismatch") && hold.contains("`sandbox` would loosen"), "{hold}");
    world.sh("sed -i /auto/d .sm.toml; git commit -qam strict; sm-setup trust").ok();
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
}

#[test]
fn a_trusted_file_that_is_not_on_the_base_is_to_be_committed_there() {
    let world = sharing("gate = 'true'");
    world.config("limits.attempts = 0");
    world.write("repo/.sm.toml", "project.gate = 'test ! -e bad'\n");
    world.sh("sm-setup trust").ok();
    world.task("a", "touch bad", "");
    let offer = "sm-status --json | jq -r '.jobs[0].commands[0].command' | sh";
    assert!(world.out(&format!("git switch -qc aside; {offer}")).contains("+project.gate"));
    assert!(world.out("git switch -q main; sm-status").contains("must be committed to main"));
    world.sh(&format!("{offer}; sm-tick --drain")).ok();
    assert_eq!(world.state("a"), "needs_review gate_red");
}
