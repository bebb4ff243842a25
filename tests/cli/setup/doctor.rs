use serde_json::Value;

use super::{move_store, snapshot, world};
use crate::real_claude::{Real, has_namespaces};
use crate::world::{Ran, World};

/// A world where cron is installed and has ticked.
fn healthy() -> World {
    let world = world();
    world.sh("sm-setup cron; sm-tick").ok();
    world
}

/// Asserts that a check found an error, and that its detail and its fix hold these words.
#[track_caller]
fn finds(ran: &Ran, check: &str, detail: &str, fix: &str) {
    let says = |row: &Value, key, words| row[key].as_str().is_some_and(|text| text.contains(words));
    let fits = |row: &Value| {
        row["check"] == check
            && row["level"] == "error"
            && says(row, "detail", detail)
            && says(row, "fix", fix)
    };
    assert!(ran.code == 1 && ran.rows().iter().any(fits), "{ran:#?}");
}

#[test]
fn a_healthy_machine_passes_every_check_and_is_left_as_it_was() {
    let world = world();
    move_store(&world);
    world.sh("sm-setup cron; sm-tick").ok();
    let before = snapshot(&world);
    let checks = world.out("sm-setup doctor | jq -r 'select(.level == \"ok\").check' | xargs");
    assert_eq!(checks, "config agent memory disk store git identity scheduler tick");
    assert_eq!(snapshot(&world), before);
}

#[test]
fn an_agent_that_only_the_shell_can_find() {
    let world = healthy();
    world.sh("mkdir ~/later; mv $T/bin/agent ~/later").ok();
    let ran = world.sh("PATH=~/later:$PATH sm-setup doctor");
    finds(&ran, "agent", "`agent` is not on the PATH that ticks have", "sm setup cron");
    world.sh("PATH=~/later:$PATH; sm-setup cron; sm-setup doctor").ok();
}

#[test]
fn a_missing_launcher() {
    let world = healthy();
    world.config("agent.launcher = ['absent-launcher']");
    finds(&world.sh("sm-setup doctor"), "launcher", "absent-launcher", "agent.launcher");
}

#[test]
fn a_login_that_only_the_shell_has_with_the_real_cli() {
    let Some(real) = Real::new() else { return };
    real.write("bin/crontab", include_str!("crontab"));
    let ran =
        real.sh("oauth", "claude auth status >&2; sm-setup cron >&2; sm-tick; sm-setup doctor");
    finds(&ran, "login", "not logged in", "claude auth login");

    real.write("store/env", "ANTHROPIC_API_KEY=dummy-key\n");
    finds(&real.sh("none", "sm-setup doctor"), "login", "not logged in", "billing = \"api\"");

    real.write("store/env", "CLAUDE_CODE_OAUTH_TOKEN=dummy-token\n");
    real.config("project.sandbox = true");
    let ran = real.sh("none", "sm-tick; sm-setup doctor").ok();
    assert!(
        ran.rows().iter().all(|row| row["level"] == "ok") && !ran.stdout.contains("dummy"),
        "{ran:#?}"
    );

    real.config("agent.permission_mode = 'bypass'");
    finds(
        &real.sh("none", "sm-setup doctor"),
        "flags",
        "'bypass' is invalid",
        "agent.permission_mode",
    );
    assert_eq!(real.requests(), [] as [Value; 0]);
}

#[test]
fn settings_that_bill_a_key_or_forbid_our_mode_with_the_real_cli() {
    let Some(real) = Real::new() else { return };
    real.write("bin/crontab", include_str!("crontab"));
    real.write(
        "home/.claude/settings.json",
        r#"{"apiKeyHelper": "echo dummy", "permissions": {"disableBypassPermissionsMode": "disable"}}"#,
    );
    let ran = real.sh("none", "sm-setup cron >&2; sm-tick; sm-setup doctor");
    finds(&ran, "billing", "apiKeyHelper", "billing = \"api\"");
    finds(&ran, "permissions", "bypassPermissions", "disableBypassPermissionsMode");

    real.config("agent = { billing = 'api', permission_mode = 'manual' }");
    real.sh("none", "sm-tick; sm-setup doctor").ok();
    assert_eq!(real.requests(), [] as [Value; 0]);
}

#[test]
fn root_and_a_cli_too_old_for_our_flags_with_the_real_cli() {
    let world = healthy();
    if !has_namespaces(&world) {
        return;
    }
    world.config("agent.kind = 'claude'");
    world.program("agent", "#!/bin/sh\necho --model --verbose");
    let ran = world.sh("sm-setup doctor");
    finds(&ran, "root", "refuses bypassPermissions to root", "ordinary user");
    finds(&ran, "flags", "--session-id", "claude update");
}

#[test]
fn a_git_identity_that_only_the_shell_has() {
    let world = healthy();
    world.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    let ran =
        world.sh("GIT_COMMITTER_NAME=A GIT_COMMITTER_EMAIL=a@example.invalid sm-setup doctor");
    finds(&ran, "identity", "/repo", "git config --global user.email");
}

#[test]
fn a_bad_config_and_a_damaged_job_file_at_once() {
    let world = healthy();
    world
        .sh("sm-prd-create one; for job in $SM_HOME/projects/*/jobs/*; do echo { >$job; done")
        .ok();
    world.config("schedule.slot = 1");
    let ran = world.sh("sm-setup doctor");
    finds(&ran, "config", "unknown field `slot`", "did you mean `slots`?");
    finds(&ran, "store", "01-one.json is damaged", "repair it");
}

#[test]
fn no_recent_tick() {
    let world = healthy();
    let ran = world.sh(
        "touch -d 2026-01-01T00:00Z $SM_HOME/last-tick; sm-setup doctor --now 2026-01-01T03:00:00Z",
    );
    finds(&ran, "tick", "the last tick was 3h ago", "cron.log");
}

#[test]
fn no_scheduler_is_a_warning_since_draining_by_hand_works() {
    let world = world();
    let fix = world.out("sm-setup doctor | jq -r 'select(.check == \"scheduler\") | .level, .fix'");
    assert_eq!(fix, "warning\nrun `sm setup cron` or `sm setup systemd`");
}

#[test]
fn too_little_disk_or_memory() {
    let world = healthy();
    world.config("machine = { min_disk_mb = 1_000_000_000_000, job_mb = 1_000_000_000 }");
    let ran = world.sh("sm-setup doctor");
    finds(&ran, "disk", "MB of disk is free", "machine.min_disk_mb");
    assert!(ran.stdout.contains(r#""check":"memory","level":"warning""#), "{ran:#?}");
}

#[test]
fn an_entry_for_another_store_or_for_programs_that_have_moved() {
    let world = healthy();
    finds(&world.sh("SM_HOME=$T/other sm-setup doctor"), "environment", "/other", "SM_HOME");
    let ran = world.sh("sed -i 's|exec /|exec /old/|' ~/crontab; sm-setup doctor");
    finds(&ran, "scheduler", "another sm-tick", "sm setup cron");
}

#[test]
fn an_env_file_that_the_shell_cannot_read() {
    let world = healthy();
    world.write("store/env", "TOKEN='unclosed\n");
    finds(&world.sh("sm-setup doctor"), "environment", "cannot be set up", "store/env");
}
