//! How lines are grouped, and which commands set state. `tests/cli/gate_lines.rs` runs them.

use proptest::prelude::*;

use super::commands::commands;
use super::scripts::sets_state;
use super::*;

fn texts(lines: &str) -> Vec<String> {
    commands(&Vec::from_iter(lines.lines())).into_iter().map(|command| command.text).collect()
}

#[test]
fn a_command_goes_on_for_as_long_as_bash_would_read_it() {
    for whole in [
        "for x in a b\ndo check $x\ndone",
        "if a; then\n  b\nelse\n  c\nfi >log",
        "while read -r x; do\n  echo done\ndone<list",
        "case $x in\n  a | for) b ;;\n  (c) d ;;\nesac",
        "a &&\n  b || # why\n  c |\n  d",
        "python3 - <<'END'\nif x:\n\n    # it's\n    y()\nEND",
        "cat <<-A <<B | wc\n\ta\n\tA\nb\nB",
        "echo 'a\n\n# b' \"c\n$(d \")\")\"",
        "x=$(\n  a\n)",
        "x=(a\n  b)",
        "(\n  cd a\n  b\n)",
        "f()\n{\n  a\n}",
        "function f {\n  a\n}",
        "echo if for { \\( \\\\ # it's &&",
        "echo $((1 << 2)) ${#x} ${x#'}'} a#b $'\\'' <<<x",
        "((x << 2))",
        "for ((i = 0; i < 2; i++)); do a; done",
        "diff <(a) <(b) 2>&1 >|c &>d",
        "[[ a =~ ^(b|c)$ ]]",
        "x=$(case a in a) b;; esac)",
        "a &",
    ] {
        assert_eq!(texts(&format!("{whole}\nnext &&\nlast")), [whole, "next &&\nlast"]);
    }
}

#[test]
fn prompts_comments_indents_and_odd_spaces_are_not_part_of_a_command() {
    for (lines, command) in [
        ("$ npm test", "npm test"),
        ("\n# why\n  %\u{a0}npm\u{a0}test\u{202f}\n", "npm test"),
        ("grep 'a\u{a0}b' c", "grep 'a\u{a0}b' c"),
        ("a \\ \n  # b\n  --c", "a --c"),
        ("$ a &&\n> b", "a &&\nb"),
        ("  cat <<E\n    a\n  E", "cat <<E\n  a\nE"),
        ("a &&  \nb  ", "a &&\nb"),
        ("$X a", "$X a"),
    ] {
        assert_eq!(texts(lines), [command]);
    }
}

#[test]
fn what_never_ends_swallows_no_other_line() {
    assert_eq!(texts("a\necho 'b\nc\nd &&"), ["a", "echo 'b", "c", "d &&"]);
    assert_eq!(texts("echo it's\nmake\necho it's"), ["echo it's", "make", "echo it's"]);
}

#[test]
fn state_holds_only_where_nothing_on_its_line_uses_it() {
    let holds = |line: &str| sets_state(&commands(&[line])[0].tokens);
    for line in [
        "cd 'a && b' # first",
        "export A=1 B=$(x; y) && cd a; . ./env",
        "A=1",
        "A+=(b c)",
        "set -a; source .env; set +a",
        "cd a 2>/dev/null || { echo no >&2; exit 1; }",
        "[ -f .env ] && . ./.env",
        "if [ -d a ]; then\n cd a\nelse\n exit 1\nfi",
        "mkdir -p build && cd build",
        "eval \"$(pyenv init -)\"",
        "nvm use 22",
        "check() { cd a; make; }",
    ] {
        assert!(holds(line), "{line}");
    }
    for line in [
        "cd a && x",
        "cd a; test -f b",
        "cd a && echo b",
        "cd a || exit; echo b",
        "cd a && x && cd ..",
        "A=1 make",
        "A=$(b) make",
        "cdk synth",
        "echo cd",
        "conda run x",
        "check() { make; }; check",
    ] {
        assert!(!holds(line), "{line}");
    }
}

#[test]
fn what_bash_would_take_but_nobody_means_is_a_slip() {
    for (line, words) in [
        ("- npm test", "list's item"),
        ("1. npm test", "list's item"),
        ("run: npm test", "label"),
        ("> make", "empty a file"),
        ("> ./check", "empty a file"),
        ("$make", "remove the `$`"),
        ("$./check", "remove the `$`"),
        ("`npm test`", "backticks"),
        ("pytest -k “a b”", "U+201C"),
        ("cargo test —all", "U+2014"),
        ("make\u{200b}", "U+200B"),
        ("# later", "no command"),
        ("none", "gate: none"),
        (&"x".repeat(100_001), "100 KB"),
        (&"x\n".repeat(1001), "1000 commands"),
    ] {
        assert!(slip(&[line.into()]).is_some_and(|slip| slip.contains(words)), "{words}");
    }
    assert_eq!(slip(&["echo it’s — '“a”'".into(), ": >log".into(), "`which a` `b`".into()]), None);
}

#[test]
fn what_only_looks_like_a_slip_is_none() {
    for line in ["echo “all good”", "> out.log make", "$MAKE test", "run=make\n$run test"] {
        assert_eq!(slip(&[line.into()]), None, "{line}");
    }
}

#[test]
fn a_script_may_look_at_a_status_itself() {
    let passes = |entry: &str| {
        let script = scripts(&[entry], "/f").remove(0);
        let mut bash = std::process::Command::new("bash");
        bash.env_clear().args(["-c", &script.text]).output().unwrap().status.success()
    };
    assert!(passes("false\ntest $? -eq 1"));
    assert!(passes("for x in a b; do\n  false\n  [ $? = 1 ] || exit 1\ndone"));
    assert!(!passes("false\nrc=$?\ntrue\nexit $rc"));
    assert!(!passes("false\necho $?"));
    assert!(!passes("false\ntrue\ntest $? = 0"));
}

#[test]
fn a_gate_that_sets_no_state_is_run_as_it_was_written() {
    let gate = ["cd a && x", "timeout 5 make; y"];
    assert_eq!(Vec::from_iter(scripts(&gate, "/f").into_iter().map(|script| script.text)), gate);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_lines_give_scripts(
        lines in prop::collection::vec(r#"(cd |if |fi|case |esac|f\(\)|<<|é|\n|[ a$#=;&|(){}'"`<>\\]){0,12}"#, 0..4)
    ) {
        prop_assert!(scripts(&lines, "/f").iter().all(|script| !script.shown.is_empty()));
    }
}
