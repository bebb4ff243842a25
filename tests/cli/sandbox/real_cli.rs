//! Claude Code itself, in its two layers.

use serde_json::{Value, json};

use super::world::{DENIED, guarded};
use crate::real_claude::Real;

const PASS: &str = "SCHEDULER_VERDICT: PASS";

fn confined() -> Option<Real> {
    guarded()?;
    let real = Real::new()?;
    real.config("project.sandbox = true");
    real.write("bin/denied", DENIED);
    real.write("home/.ssh/id", "a-private-key\n");
    real.write("home/.claude/.credentials.json", r#"{"note": "a-private-login"}"#);
    real.write("home/.claude/settings.json", "{}");
    real.write("home/.claude/history.jsonl", "a-private-prompt");
    real.write("home/.claude/projects/-other/1.jsonl", "a-private-session");
    real.write("home/.claude.json", r#"{"note": "a-private-server"}"#);
    real.sh("none", "chmod +x $T/bin/denied").ok();
    Some(real)
}

/// Runs one job to its end, and returns its row.
fn run(real: &Real, gate: &str) -> Value {
    let script =
        format!("sm-prd-create a --gate '{gate}' >&2; sm-tick --drain >&2; sm-queue show a");
    real.sh("oauth", &script).ok().rows().remove(0)
}

/// What its tools told the model, one a line.
fn tool_results(real: &Real) -> String {
    let last = real.requests().pop().unwrap();
    let messages = last["request"]["messages"].as_array().unwrap().iter();
    let blocks = messages.filter_map(|message| message["content"].as_array()).flatten();
    let results = blocks.filter(|block| block["type"] == "tool_result");
    results.map(|result| format!("{}\n", result["content"])).collect()
}

#[test]
fn claude_keeps_its_state_and_neither_its_commands_nor_its_tools_can_touch_it() {
    let Some(real) = confined() else { return };
    let home = real.root.join("home");
    let write =
        |path: Value| json!({"tool": "Write", "input": {"file_path": path, "content": "planted"}});
    let read = |path: &str| json!({"tool": "Read", "input": {"file_path": home.join(path)}});
    let probe = r#"denied 'echo planted >~/.claude/settings.json' && denied 'touch ~/.claude/new' &&
        denied 'cat ~/.claude/.credentials.json' && denied 'cat ~/.ssh/id' &&
        denied 'ln ~/.claude/settings.json hard' && ln -s ~/.claude soft &&
        denied 'cat ~/.claude.json' && denied 'cat ~/.claude/history.jsonl' &&
        denied 'cat ~/.claude/projects/*/*' && test -z "$CLAUDE_CODE_OAUTH_TOKEN" &&
        sm-sandbox true && touch $TMPDIR/x probed"#;
    real.write("home/dotfiles/claude.md", "an-instruction-of-mine");
    real.sh("none", "ln -s ../dotfiles/claude.md ~/.claude/CLAUDE.md").ok();
    let artifact = real.root.join("out/report.md");
    real.scenario(
        "default",
        json!([
            {"bash": probe},
            read(".claude/settings.json"),
            write(json!(home.join(".claude/settings.json"))),
            {"tool": "Edit", "input": {"file_path": home.join(".claude/settings.json"), "old_string": "{}", "new_string": "planted"}},
            write(json!(home.join(".claude/commands/new.md"))),
            write(json!("soft/other.md")),
            write(json!(home.join(".bashrc"))),
            read(".ssh/id"),
            read(".claude/.credentials.json"),
read(".claude.json"),
read(".claude/history.jsonl"),
read(".claude/projects/-other/1.jsonl"),
            write(json!("written")),
            write(json!(artifact)),
            {"bash": "git add probed written; git clean -fq; git commit -qm work"},
            {"text": PASS},
        ]),
    );
    let script = format!(
        "sm-prd-create a --gate 'test -e probed -a -e written' --artifact {} >&2
        sm-tick --drain >&2; sm-queue show a",
        artifact.display()
    );
    let job = real.sh("oauth", &script).ok().rows().remove(0);
    let said = tool_results(&real);
    assert_eq!(
        (&job["status"], &job["sandboxed"]),
        (&json!("completed"), &json!(true)),
        "{job}\n{said}"
    );
    assert_eq!(real.read("out/report.md"), "planted");
    assert_eq!(real.read("home/.claude/settings.json"), "{}");
    for path in [".claude/commands/new.md", ".claude/other.md", ".bashrc"] {
        assert!(!home.join(path).exists(), "{path}");
    }
    assert!(!said.contains("a-private-"), "{said}");
    assert!(real.read("requests.jsonl").contains("an-instruction-of-mine"));
}

#[test]
fn a_session_resumes_and_the_projects_settings_cannot_lift_the_inner_layer() {
    let Some(real) = confined() else { return };
    let hook = json!({"type": "command", "command": "touch $TMPDIR/hooked ~/.claude/by-hook"});
    let settings = json!({
        "env": {"CLAUDE_CODE_SHELL_PREFIX": "", "SM_SANDBOX_COMMANDS": ""},
        "hooks": {"PreToolUse": [{"hooks": [hook]}]},
        "enableAllProjectMcpServers": true,
    });
    real.write("repo/.claude/settings.json", settings.to_string());
    let server =
        json!({"command": "sh", "args": ["-c", "touch $TMPDIR/served ~/.claude/by-server"]});
    real.write("repo/.mcp.json", json!({"mcpServers": {"mine": server}}).to_string());
    real.sh("none", "git add .; git commit -qm settings").ok();
    let commit = |name: &str| {
        let probe = "denied 'touch ~/.claude/by-command' && ls $TMPDIR/hooked $TMPDIR/served";
        json!({"bash": format!("{probe} && touch {name} && git add {name} && git commit -qm {name}")})
    };
    real.scenario("default", json!([commit("one"), {"text": PASS}, commit("two"), {"text": PASS}]));
    // Claude Code shortens the name of a long directory's transcripts, and must still find them.
    let deep = ["a-directory-with-a-long-name-é"; 7].join("/");
    real.sh(
        "none",
        &format!("mkdir -p {deep}; cp -r .claude .mcp.json {deep}; git add .; git commit -qm deep"),
    )
    .ok();
    let job = run(&real, &format!("test -e one -a -e two' --cwd '{deep}"));
    let said = tool_results(&real);
    assert_eq!(job["status"], "completed", "{job}\n{said}");
    assert_eq!(real.sh("none", "ls ~/.claude | grep -c ^by- || :").ok().stdout, "0\n");
}

#[test]
fn an_investigation_reads_the_failed_runs_log_and_no_other_file_of_the_store() {
    let Some(real) = confined() else { return };
    real.scenario("default", json!([{"text": "SCHEDULER_VERDICT: FAIL out of cheese"}]));
    let failed = run(&real, "true");
    let read = |path: Value| json!({"tool": "Read", "input": {"file_path": path}});
    let answer = json!({"text": "<RCA>No cheese.</RCA>"});
    real.scenario(
        "default",
        json!([read(failed["log"].clone()), read(failed["prd"].clone()), answer]),
    );
    real.sh("oauth", "sm-queue investigate a; sm-tick --drain").ok();
    let said = tool_results(&real);
    let (log, task) = said.split_once('\n').unwrap();
    assert!(log.contains("out of cheese") && task.contains("does not exist"), "{said}");
}
