//! Finding a persona, and running one that has few tools.

use serde_json::json;

use crate::real_claude::Real;
use crate::supervise::{GREEN, with_claude};

#[test]
fn a_persona_is_found_by_its_name_its_path_or_its_file_in_any_folder() {
    let world = with_claude();
    for (path, name) in [
        ("db/architect", "db-architect"),
        ("web/architect", "web-architect"),
        ("web/critic", "x"),
        ("plain", "renamed"),
        ("old/other", "plain"),
    ] {
        world.write(
            format!("repo/.claude/agents/{path}.md"),
            format!("---\nname: {name}\n---\nI am {path}."),
        );
    }
    let cases = [
        ("db-architect", "db/architect"),
        ("web/architect", "web/architect"),
        ("critic", "web/critic"),
        ("renamed", "plain"),
        ("plain", "old/other"),
    ];
    for (number, (name, _)) in cases.iter().enumerate() {
        world.task(&format!("j{number}"), "commit; pass", &format!("{GREEN} --agent-type {name}"));
    }
    world.drain();
    for (number, (_, path)) in cases.iter().enumerate() {
        let system = format!("cat $(grep -x '.*[.]system' $T/flags-j{number}-1)");
        assert_eq!(world.out(&system), format!("I am {path}."));
    }
    let ambiguous = world.sh("sm-prd-create a --agent-type architect");
    ambiguous.fails(1, &["db/architect.md and ", "web/architect.md", "such as `db/architect`"]);
    world.sh("sm-prd-create a --agent-type ../plain").fails(1, &["cannot name a persona"]);
}

#[test]
fn what_a_persona_with_no_shell_edits_is_committed_for_it() {
    let world = with_claude();
    world.config("agents.codex = {}");
    world.write("home/.claude/agents/p.md", "---\ntools: Read, Edit\n---\nEdit.");
    world.task("a", "echo x >edited; pass", "--gate 'test -f edited' --agent-type p");
    world.drain();
    assert_eq!(
        (world.state("a"), &world.job("a")["attempts"]),
        ("completed landed".into(), &json!(0))
    );
    assert!(!world.read("prompt-a-1").contains("Commit your work"));
    world
        .sh("sm-prd-create b --agent-type p --agent codex")
        .fails(1, &["cannot be held to the tools"]);
}

#[test]
fn the_real_cli_keeps_a_personas_scope_though_its_settings_allow_every_command() {
    let Some(real) = Real::new() else { return };
    real.write(
        "home/.claude/agents/p.md",
        "---\ntools: Read, Write(docs/**), Bash(git:*)\n---\nEdit.",
    );
    real.write("home/.claude/settings.json", r#"{"permissions": {"allow": ["Bash"]}}"#);
    let write = |path| json!({"tool": "Write", "input": {"file_path": path, "content": "x"}});
    let turns = json!([
        {"bash": "git status && touch by-shell"},
        {"bash": "git commit -q --allow-empty -m by-git"},
        write("docs/inside"),
        write("outside"),
        {"text": "SCHEDULER_VERDICT: PASS"},
    ]);
    real.scenario("default", turns);
    let script = "sm-prd-create a --agent-type p --gate 'git log | grep by-git' >&2; sm-tick --drain >&2; git ls-files";
    assert_eq!(real.sh("oauth", script).ok().stdout, "README\ndocs/inside\n");
}
