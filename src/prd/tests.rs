//! Reading and writing whole files.

use proptest::collection::vec;
use proptest::option::of as maybe;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{read, *};
use crate::job::Gate;
use crate::util::error::hint_of;
use crate::util::text;

const SAMPLE: &str = "---
title: Export: add CSV #2
cwd: ~/my code/app
estimateMinutes: 15
dependsOn: [export-model, 07-view]
owner: sam
---
# Goal

Export it.

## Why

```python
# Files
```

# Acceptance criteria

- [ ] It has a header,
  always
- [x] It quotes

# Files

- src/a b.rs
- `src/c.rs` (new)

# Implementation notes

Use the writer.

# Out of scope

- Excel

# Gate

```gate
# The quick one first.
cargo check

cargo test \\
  --all
```
";

fn spec(text: impl AsRef<[u8]>) -> Value {
    serde_json::to_value(parse(text.as_ref()).unwrap().spec).unwrap()
}

fn front(lines: &str) -> Value {
    spec(format!("---\n{lines}\n---\n"))
}

#[test]
fn every_key_and_section_is_read() {
    let expected = json!({
        "title": "Export: add CSV #2", "cwd": "~/my code/app", "estimateMinutes": 15,
        "dependsOn": ["export-model", "07-view"], "gate": ["cargo check", "cargo test --all"],
        "goal": "Export it.\n\n## Why\n\n```python\n# Files\n```",
        "acceptanceCriteria": ["It has a header, always", "It quotes"],
        "files": ["src/a b.rs", "src/c.rs"], "implementationNotes": "Use the writer.",
        "outOfScope": ["Excel"],
    });
    assert_eq!(spec(SAMPLE), expected);
}

#[test]
fn however_a_file_is_saved_it_reads_the_same() {
    let crlf = SAMPLE.replace('\n', "\r\n");
    let wide = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{crlf}"),
        SAMPLE.replace('\n', "\r"),
        SAMPLE.trim_end().into(),
        format!("\n\n{SAMPLE}"),
        SAMPLE.replace("---\n", "--- \n").replace("```gate", "``` Gate "),
        SAMPLE.replace("# Gate", "## GATE:").replace("# Acceptance c", "# Acceptance C"),
        SAMPLE.replace("\ndependsOn:", "\n  dependsOn :").replace("- src", "* src"),
    ];
    for bytes in texts.into_iter().map(String::into_bytes).chain([wide]) {
        assert_eq!(spec(&bytes), spec(SAMPLE), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_value_is_the_rest_of_its_line_less_one_pair_of_quotes() {
    for (written, title) in [
        ("a: b # c", "a: b # c"),
        ("\"a: b\"", "a: b"),
        ("'\"a\"'", "\"a\""),
        ("\"Save\" is broken", "\"Save\" is broken"),
        ("\"Save\" and \"Load\"", "\"Save\" and \"Load\""),
        ("\"Press \"Save\" now\"", "Press \"Save\" now"),
        ("'It's done'", "It's done"),
        ("[WIP] a, b", "[WIP] a, b"),
        (">-\n  long\n  title", "long title"),
        ("long\n  title", "long title"),
    ] {
        assert_eq!(front(&format!("title: {written}"))["title"], title);
    }
}

#[test]
fn a_list_has_many_forms() {
    for list in [
        " [a, b]",
        "[a,b,]",
        " a, b",
        " \"a\", 'b' # both",
        " [\"a\",\"b\"] # both",
        "\n  - a # first\n\n  # - c\n  - \"b\"",
        " # both\n- a\n- b",
        " [\n  a,\n  b\n]",
        " [a,\n  b]",
        " \"[a, b]\"",
        " \"a, b\"",
        "\n  a\n  b",
        " a, b # see #2",
    ] {
        assert_eq!(front(&format!("dependsOn:{list}"))["dependsOn"], json!(["a", "b"]), "{list}");
    }
    for nothing in ["", " []", " null", " ~"] {
        assert_eq!(front(&format!("dependsOn:{nothing}")), json!({}));
    }
}

#[test]
fn a_gate_in_the_front_matter_beats_the_fence_and_keeps_its_commands_whole() {
    for (written, gate) in [
        ("none", json!("none")),
        ("[None] # docs only", json!("none")),
        ("[]", json!(["fenced"])),
        ("make, make test", json!(["make", "make test"])),
        ("cargo test --features a,b", json!(["cargo test --features a,b"])),
        ("[python -c \"print(1, 2)\", x]", json!(["python -c \"print(1, 2)\"", "x"])),
        (r#"["grep \"a, b\" f", 'echo ''c''']"#, json!(["grep \"a, b\" f", "echo 'c'"])),
        (
            "\n  - [ -f a ]\n  - \"$A\" \"$B\"\n  - a, b",
            json!(["[ -f a ]", "\"$A\" \"$B\"", "a, b"]),
        ),
        ("|\n  make\n  make test", json!(["make", "make test"])),
        ("\n  make\n  # then\n  make test", json!(["make", "make test"])),
        ("\n  make,\n  make test", json!(["make", "make test"])),
        ("\n  for x in a; do\n    b\n  done", json!(["for x in a; do\n  b\ndone"])),
        ("|\n  cat <<E\n   # a\n\n  E", json!(["cat <<E\n # a\n\nE"])),
        ("cargo test\n  --all &&\n  make", json!(["cargo test --all && make"])),
        (">\n  pytest\n  tests", json!(["pytest tests"])),
        ("$ npm\u{a0}test", json!(["npm test"])),
    ] {
        let file = format!("---\ngate: {written}\n---\n```gate\nfenced\n```");
        assert_eq!(spec(file)["gate"], gate, "{written}");
    }
}

#[test]
fn what_is_no_command_of_the_gate_is_passed_over_with_a_warning() {
    let fence = |tag: &str, command: &str| format!("```{tag}\n{command}\n```\n");
    let a = fence("gate", "a");
    let b = fence("gate", "b");
    for (file, gate, warned) in [
        ("# Gate\nNothing to run:  it is\nonly docs.".into(), json!(null), vec![2]),
        ("# Gate\n<!-- later -->".into(), json!(null), vec![2]),
        (format!("# Goal\n{a}# Gate\n{b}"), json!(["b"]), vec![2]),
        (format!("# Gate\n{a}{}", fence("sh", "b")), json!(["a"]), vec![5]),
        (format!("# Goal\n{a}"), json!(["a"]), vec![]),
        (format!("# Gate\nRun these last.\n{a}Then:\n{b}"), json!(["a", "b"]), vec![]),
    ] {
        assert_eq!(spec(&file)["gate"], gate, "{file}");
        assert_eq!(Vec::from_iter(read(&file).1.iter().map(|found| found.line)), warned, "{file}");
    }
}

#[test]
fn any_heading_for_the_gate_is_as_good_as_the_plain_one() {
    for heading in [
        "## Gate (must pass)",
        "## Gates",
        "**Gate**",
        "## 5. Gate",
        "**Gate:**",
        "__Gates__ (all)",
        "5. **Gate**",
        "## Step 5: Gate",
        "## IV. Gate",
        "### ✅ Quality gate",
        "## Gate commands",
        "## Gate: all must pass",
        "## Gate — must pass",
        "## `gate` ##",
        "Gate:",
        "**Gate**\n**Run this last**",
        "## Gates that must pass",
        "Gate\n----",
    ] {
        let file =
            |tag| format!("# A\n# Goal\n```gate\nexample\n```\n{heading}\n\n```{tag}\nmake\n```");
        assert_eq!(spec(file("gate"))["gate"], json!(["make"]), "{heading}");
        let untagged = file("bash").replace("```gate", "```text");
        let error = parse(untagged.as_bytes()).expect_err(heading).to_string();
        assert!(error.contains("nothing under Gate would run"), "{heading}: {error}");
    }
}

#[test]
fn other_talk_of_gates_is_left_alone() {
    for title in [
        "Gate the export behind a flag",
        "Logic gates",
        "Gateway",
        "The gate must reject a guest",
        "Gate: add a timeout",
    ] {
        let file = format!("# {title}\nSee the\ngate\n```sh\nmake\n```");
        assert_eq!(spec(&file), json!({"title": title}));
        assert_eq!(read(&file).1, []);
    }
}

#[test]
fn a_key_that_may_be_meant_for_us_gets_a_warning() {
    let (_, findings) = read("---\ntest: make\nsetup: make\ndraft: false\nowner: a\n---");
    let found = findings.iter().map(|finding| (finding.line, finding.severity));
    assert_eq!(Vec::from_iter(found), [(2, Severity::Warning), (3, Severity::Warning)]);
}

#[test]
fn only_true_turns_a_flag_on() {
    assert_eq!(front("quietMachine: true # slow")["quietMachine"], true);
    assert_eq!(front("quietMachine: yes"), json!({}));
}

#[test]
fn keys_that_are_not_ours_are_left_alone() {
    let others = "date: today\ncase: 1\nstatus: draft\ncreatedAt: 1\nmeta:\n  title: b\n  gate: c";
    assert_eq!(front(&format!("title: a\n{others}")), json!({"title": "a"}));
}

#[test]
fn what_could_be_misread_is_refused_with_its_line() {
    for (file, message) in [
        ("---\ndepends_on: a\n---", "line 2: `depends_on` is not a key; did you mean `dependsOn`?"),
        ("---\nDependsOn: a\n---", "did you mean `dependsOn`?"),
        ("---\ntitle: a\n  dependOn: a\n---", "line 3: `dependOn` is not a key"),
        ("---\ndependencies: a\n---", "did you mean `dependsOn`?"),
        ("---\ngates: a\n---", "did you mean `gate`?"),
        ("---\ndependsOn: a\ndependsOn: b\n---", "line 3: `dependsOn` is given twice"),
        ("---\ndependsOn = a\n---", "line 2: `dependsOn = a` is not `key: value`"),
        ("---\ndependsOn: [a\n---", "doesn't end with `]`"),
        ("---\ndependsOn: a\n- b\n---", "line 2: dependsOn: write it"),
        ("---\ndependsOn: a\n# Goal", "never closed"),
        ("# Title\n---\ndependsOn: a\n---", "line 3: `dependsOn` is outside the front matter"),
        ("+++\ngate = \"a\"\n+++", "line 2: `gate` is outside the front matter"),
        (
            "---\ntitle: a\n---\ndependsOn: b\n---",
            "line 4: `dependsOn` is outside the front matter",
        ),
        ("---\nestimateMinutes: soon\n---", "`soon` is not a number of minutes"),
        ("---\nparallelGroup: 1.5\n---", "`1.5` is not a whole number"),
        ("---\ndeliverable: artefact\n---", "did you mean `artifact`"),
        ("---\ngate: [none, make]\n---", "both `none` and commands"),
        ("---\ngate: [ -f a ]\n---", "starts with `[`"),
        ("```gate\n# later\n```", "line 1: the gate fence has no command"),
        ("```gate\n\x1b[8mmake\n```", "holds a control character"),
        ("```gate\nmake", "line 1: the gate fence is never closed"),
        ("```sh\nls\n# Gate\n```gate\nmake\n```", "line 4: this gate is inside a code block"),
        ("# Gate\n```bash\nmake\n```", "line 2: nothing under Gate would run"),
        ("# Gate\n- make", "line 2: nothing under Gate would run"),
        ("# Gate\nRun:\nmake", "line 2: nothing under Gate would run"),
        ("# Gate\nRun `make`.", "line 2: nothing under Gate would run"),
        ("# Gate\nCI=1 make", "line 2: nothing under Gate would run"),
        ("Gate\n====\n```bash\nmake\n```", "line 3: nothing under Gate would run"),
        ("---\ndependsOn: #1\n---", "line 2: dependsOn: `#1` reads as a comment"),
        ("---\ndependsOn: a #2\n---", "dependsOn: `#2` reads as a comment"),
        ("---\ndependsOn: a, #b\n---", "dependsOn: `#b` reads as a comment"),
        ("---\ndependsOn:\n  - #1\n---", "dependsOn: `#1` reads as a comment"),
        ("---\nbase: #12\n---", "base: `#12` reads as a comment"),
        ("---\nBranch: dev\n---", "`Branch` is not a key; did you mean `base`?"),
        ("---\ndraft: true\n---", "`draft` is not a key; to keep the job from running"),
        ("---\nDraft: Yes # later\n---", "--draft"),
        ("---\nland: review\n---", "`land` is not a key"),
        ("---\ngate: make\n  make test\n---", "gate: `make test` may be a command or the rest"),
        ("---\ngate: [make\n  make test]\n---", "may be a command or the rest"),
        ("```gate\n$ make\nAll good\n```", "`All good` has no prompt"),
        ("```gate\nmake \\\n```", "is not a whole command"),
        ("# A\n**Gate:** `make`", "line 2: nothing under Gate would run"),
        ("# A\n## Gate: `make`", "line 2: nothing under Gate would run"),
        (&format!("---\n{}---", "a: b\n".repeat(90_000)), "line 1002: the front matter is over"),
        ("a\n\0", "line 2 holds a NUL"),
        (" \n", "it is empty"),
    ] {
        let error = parse(file.as_bytes()).expect_err(file).to_string();
        assert!(error.contains(message), "{file}: {error}");
    }
}

#[test]
fn what_may_well_be_harmless_is_only_a_warning() {
    for file in [
        "---\nskip: slow tests\n---",
        "---\nstatus: draft\n---",
        "# Goal\nGate: `beta_users` must be on.",
        "## Gates\nThe `AND` and `OR` gates are simulated.",
        "## Quality gates\n- `npm test` passes",
    ] {
        let rules = Vec::from_iter(read(file).1.iter().map(|found| (found.rule, found.severity)));
        assert_eq!(rules, [("ignored-value", Severity::Warning)], "{file}");
    }
    for file in ["---\nskip: true\n---", "Gate: `make`", "## Quality gates\n```sh\nmake\n```"] {
        assert!(parse(file.as_bytes()).is_err(), "{file}");
    }
}

#[test]
fn a_value_with_one_meaning_is_read() {
    let file = "---\nhold: none\ndependsOn: [a] #1 first\ngate: pytest -k 'a or\n  b'\n---";
    assert_eq!(spec(file), json!({"dependsOn": ["a"], "gate": ["pytest -k 'a or b'"]}));
    let lines = "  pytest \\\n    -k a\n  ruff check";
    assert_eq!(front(&format!("gate:\n{lines}")), front(&format!("gate: |\n{lines}")));
    assert_eq!(front("gate:\n  eslint\n  src/ tests/")["gate"], json!(["eslint src/ tests/"]));
}

#[test]
fn a_file_over_the_limit_is_refused() {
    assert!(parse(&vec![b'a'; MAX_BYTES]).is_ok());
    assert!(parse(&vec![b'a'; MAX_BYTES + 1]).unwrap_err().to_string().contains("1 MiB"));
}

#[test]
fn an_edit_keeps_every_line_that_it_does_not_change() {
    let file =
        "---\r\n# note\r\ntitle:  'a'\r\ndependsOn:\r\n  - a\r\n  - b\r\nmine: [x\r\n---\r\nBody";
    let set = |key, value| write::set(file, key, value).unwrap();
    let list = "dependsOn:\r\n  - a\r\n  - b\r\n";
    assert_eq!(set("dependsOn", "c, d"), file.replace(list, "dependsOn: [c, d]\r\n"));
    assert_eq!(set("dependsOn", "[]"), file.replace(list, ""));
    assert_eq!(set("mine", ""), file.replace("mine: [x\r\n", ""));
    assert_eq!(set("tag", "a: b"), file.replace("[x\r\n", "[x\r\ntag: \"a: b\"\r\n"));
    assert_eq!(write::set("Body", "gate", "none").unwrap(), "---\ngate: none\n---\nBody");
}

#[test]
fn values_are_written_as_yaml_reads_them() {
    for (text, written) in [
        ("Add CSV", "Add CSV"),
        ("a: b", "\"a: b\""),
        ("a #1", "\"a #1\""),
        ("No", "\"No\""),
        ("1.10", "\"1.10\""),
        ("\"a\" b", "'\"a\" b'"),
        (r"a: b\c", r"'a: b\c'"),
    ] {
        assert_eq!(value::write_text(text), written);
    }
}

/// Text made of the pieces that mean something in a PRD.
fn hostile() -> impl Strategy<Value = String> {
    let piece = "\n|\n|\n|\r| |---|```|````|~~~|gate|# |Gate|Files|> |>|- |title: |gate: |dependsOn: |\
                 none|null|[\"'`,#:|\\[\\]\\\\()]|[\"']|[a-c]|until |; do|.";
    vec(proptest::string::string_regex(piece).unwrap(), 0..12)
        .prop_map(|pieces| pieces.concat().replace('\0', ""))
}

fn line() -> impl Strategy<Value = String> {
    hostile().prop_map(|text| text::one_line(&text)).prop_filter("blank", |line| !line.is_empty())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_spec_survives_a_round_trip_whatever_its_text(
        (title, tag, model) in (line(), maybe(hostile()), maybe(hostile())),
        (goal, notes) in (hostile(), maybe(hostile())),
        (criteria, out_of_scope) in (vec(hostile(), 0..3), vec(hostile(), 0..3)),
        (depends_on, commands) in (vec(line(), 0..3), vec(line(), 0..3)),
    ) {
        let spec = Spec {
            title, tag, model, depends_on, out_of_scope,
            goal: Some(goal + "."),
            implementation_notes: notes,
            acceptance_criteria: criteria,
            gate: Some(Gate::Commands(commands)),
            ..Spec::default()
        };
        if let Ok(spec) = spec.tidied() {
            let file = write::render(&spec).unwrap();
            prop_assert_eq!(&parse(file.as_bytes()).unwrap().spec, &spec, "{}", file);
            let edited = parse(write::with_keys(SAMPLE, &spec).unwrap_or(file).as_bytes()).unwrap().spec;
            prop_assert_eq!((edited.title, edited.tag, edited.depends_on), (spec.title, spec.tag, spec.depends_on));
        }
    }

    #[test]
    fn arbitrary_bytes_give_a_prd_or_an_error_with_a_hint(
        bytes in prop_oneof![
            any::<Vec<u8>>(),
            (hostile(), hostile()).prop_map(|(a, b)| format!("---\n{a}\n---\n{b}").into()),
            (0..SAMPLE.len(), hostile()).prop_map(|(at, text)| [&SAMPLE[..at], &text, &SAMPLE[at..]].concat().into()),
        ]
    ) {
        for error in [parse(&bytes).err(), persona::parse(&bytes).err()].into_iter().flatten() {
            prop_assert!(hint_of(&error).is_some());
        }
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().count().max(1);
        prop_assert!(lint::Lint::of(&text).findings.iter().all(|found| (1..=lines).contains(&found.line)));
    }
}
