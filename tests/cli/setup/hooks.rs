use serde_json::{Value, json};

use super::{actions, move_store, snapshot, world};
use crate::real_claude::Real;

/// As an editor would commit: with none of our programs on PATH, and no SM_HOME.
const COMMIT: &str = "env -u SM_HOME PATH=/usr/local/bin:/usr/bin:/bin git commit -q --allow-empty -m Plan -m 'SM-Task: Add it'";
const SETTINGS: &str = "home/.claude/settings.json";

#[test]
fn any_existing_git_hook_runs_as_before_and_comes_back_as_it_was() {
    let write = |shebang: &str, body: &str| format!("printf '%s\\n' '{shebang}' '{body}' >$H");
    let shell = write("#!/bin/sh", "basename $0 >$T/ran; exit 0");
    let cases = [
        ("true".to_owned(), ""),
        (format!("{shell}; chmod 750 $H"), "post-commit\n"),
        (format!("{shell}; chmod 644 $H"), ""),
        (
            write("#!/usr/bin/awk -f", r#"BEGIN { print "awk" >ENVIRON["T"] "/ran" }"#)
                + "; chmod +x $H",
            "awk\n",
        ),
        (
            format!("{shell}; chmod +x $H; mv $H ~/shared; ln -s ../../../home/shared $H"),
            "post-commit.before-sm\n",
        ),
        ("ln -s nowhere $H".to_owned(), ""),
    ];
    for (arrange, ran) in cases {
        let world = world();
        move_store(&world);
        world.sh(&format!("H=.git/hooks/post-commit; {arrange}")).ok();
        let before = snapshot(&world);
        assert_eq!(actions(&world, "sm-setup git-hook"), ["git-hook install"]);
        assert_eq!(actions(&world, "sm-setup git-hook"), ["git-hook keep"]);
        assert!(!world.read("home/shared").contains("sm-tools"));

        world.sh(COMMIT).ok();
        assert_eq!(world.sh("sm-queue list").ok().slugs(), ["01-add-it"], "{arrange}");
        assert_eq!(world.read("ran"), ran, "{arrange}");
        world.sh("cd /; sm-setup uninstall").ok();
        assert_eq!(snapshot(&world), before, "{arrange}");
    }
}

#[test]
fn what_the_person_adds_to_the_git_hook_later_stays() {
    let world = world();
    world
        .sh("sm-setup git-hook; echo 'touch $T/mine' >>.git/hooks/post-commit; sm-setup uninstall")
        .ok();
    world.sh(COMMIT).ok();
    assert!(world.root.join("mine").exists());
    assert_eq!(world.out("sm-queue list"), "");
}

#[test]
fn the_git_hook_goes_where_git_looks() {
    let world = world();
    world.sh("git worktree add -q ../linked; cd ../linked; sm-setup git-hook").ok();
    assert!(world.repo.join(".git/hooks/sm-post-commit").exists());

    let ran =
        world.sh("git config core.hooksPath .githooks; mkdir sub; cd sub; sm-setup git-hook").ok();
    assert!(ran.stderr.contains("core.hooksPath is .githooks"), "{ran:#?}");
    assert!(world.repo.join(".githooks/sm-post-commit").exists());
    world.sh("cd ~; sm-setup git-hook").fails(1, &["not in a git repository"]);
}

#[test]
fn claude_codes_settings_keep_their_values_link_and_mode_and_come_back_byte_for_byte() {
    let theirs = "{\"z\": 1,\r\n\t\"hooks\": {\"UserPromptSubmit\": [{\"hooks\": [{\"command\": \"mine\"}]}]}, \"a\": 2.50}";
    for original in [None, Some(""), Some("\u{feff}{\"hooks\": {}}"), Some(theirs)] {
        let world = world();
        if let Some(text) = original {
            world.write("home/dotfiles/settings", text);
            let link = "mkdir ~/.claude; chmod 640 ~/dotfiles/*; ln -s ../dotfiles/settings ~/.claude/settings.json";
            world.sh(link).ok();
        }
        let before = snapshot(&world);
        assert_eq!(actions(&world, "sm-setup claude-hook"), ["claude-hook install"]);
        assert_eq!(actions(&world, "sm-setup claude-hook"), ["claude-hook keep"]);
        if original == Some(theirs) {
            let query =
                "jq -c '[keys_unsorted, (.hooks.UserPromptSubmit | length)]' ~/dotfiles/settings";
            assert_eq!(world.out(query), r#"[["z","hooks","a"],2]"#);
        }
        world.sh("sm-setup uninstall").ok();
        assert_eq!(snapshot(&world), before, "{original:?}");
    }
}

#[test]
fn settings_changed_since_lose_only_our_hook() {
    let world = world();
    let change =
        "jq '.model = \"opus\"' ~/.claude/settings.json >new; mv new ~/.claude/settings.json";
    world.sh(&format!("sm-setup claude-hook; {change}; sm-setup uninstall")).ok();
    assert_eq!(world.read(SETTINGS).parse::<Value>().unwrap(), json!({"model": "opus"}));
}

#[test]
fn settings_that_we_cannot_understand_or_need_not_change_are_left_alone() {
    let world = world();
    for text in ["{\"a\": ", "[]", r#"{"hooks": {"UserPromptSubmit": "x"}}"#] {
        world.write(SETTINGS, text);
        world.sh("sm-setup claude-hook").fails(1, &["settings.json", "left as it is"]);
        assert_eq!(world.read(SETTINGS), text);
    }
    let own = r#"{"hooks": {"UserPromptSubmit": [{"hooks": [{"command": "sm-kg record"}]}]}}"#;
    world.write(SETTINGS, own);
    world.sh("sm-setup claude-hook; sm-setup uninstall").ok();
    assert_eq!(world.read(SETTINGS), own);
}

#[test]
fn the_real_cli_runs_the_hook_that_we_add() {
    let Some(real) = Real::new() else { return };
    // The real recorder would skip a headless run, so a stand-in says how it was called.
    real.write("bin/sm-kg", "#!/bin/sh\n{ echo \"$SM_HOME $*\"; jq -r .prompt; } >$T/recorded\n");
    real.sh("oauth", "sm-setup claude-hook; env -u SM_HOME claude -p hello").ok();
    assert_eq!(real.read("recorded"), format!("{}/store record\nhello\n", real.root.display()));
}
