//! `sm-prd-lint`

use serde_json::json;

use crate::world::World;

/// The exit status, and each finding as `line severity rule`.
fn lint(world: &World, file: impl AsRef<[u8]>) -> (i32, Vec<String>) {
    let ran = world.pipe(file, "sm-prd-lint -");
    let word = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let rows = ran.rows();
    let found = rows
        .iter()
        .map(|row| format!("{} {} {}", row["line"], word(&row["severity"]), word(&row["rule"])));
    (ran.code, found.collect())
}

#[test]
fn each_rule_names_its_line_and_only_errors_fail() {
    let world = World::new();
    world.write("repo/.gitignore", "data/\n.env\n");
    let file = |front: &str, body: &str| {
        format!("---\ntitle: a\n{front}\n---\n{body}\n\n```gate\nmake\n```\n")
    };
    assert_eq!(lint(&world, file("", "See src/a.rs and /srv/data/a.csv.")), (0, vec![]));
    for (text, finding) in [
        ("---\ngate: make\n---\n# Goal".into(), "1 error missing-title"),
        (file("cwd: ~/nowhere", ""), "3 error missing-cwd"),
        (file("", "```gate\n```"), "5 error empty-gate"),
        (file("depends_on: [a]", ""), "3 error misspelt-key"),
        (file("title: b", ""), "3 error duplicate-key"),
        (file("agentType: nobody", ""), "1 error cannot-run"),
        (file("", "until make; do sleep 1; done"), "5 error unbounded-until"),
        (file("gate: while true; do make; done", ""), "3 error unbounded-while"),
        (file("", "for i in $(seq 1 999); do sleep 5; done"), "5 error unbounded-seq"),
        (file("", "\0"), "1 error unreadable"),
        ("# A title".into(), "1 warning no-gate"),
        (file("estimateMinutes: 31", ""), "3 warning long-estimate"),
        (file("quietMachine: yes", ""), "3 warning ignored-value"),
        (file("base: mian", ""), "3 warning missing-base"),
        (file("", "git commit --no-verify"), "5 warning no-verify"),
        (
            file("", "# Acceptance criteria\n- [ ] It looks right in the browser"),
            "6 warning needs-screen",
        ),
        (file("", "Read `data/a.csv`."), "5 warning ignored-path"),
        (file("gate: source .env", ""), "3 warning ignored-path"),
    ] {
        assert_eq!(
            lint(&world, &text),
            (finding.contains("error").into(), vec![finding.into()]),
            "{text}"
        );
    }
}

#[test]
fn what_the_config_supplies_is_not_missed() {
    let world = World::new();
    world.write("repo/.gitignore", ".env\n");
    let file = "# A title\nRead ./.env first.";
    assert_eq!(lint(&world, file).1, ["1 warning no-gate", "2 warning ignored-path"]);
    world.config("project = { gate = ['make'], copy = ['.env'] }");
    assert_eq!(lint(&world, file), (0, vec![]));
}

#[test]
fn what_every_room_is_given_is_not_missed() {
    let world = World::new();
    world.sh("printf '.env\\nCLAUDE.md\\n' >.gitignore; echo .env >.worktreeinclude; touch .env CLAUDE.md").ok();
    assert_eq!(
        lint(&world, "# A title\nRead ./.env and ./CLAUDE.md first.").1,
        ["1 warning no-gate"]
    );
}

#[test]
fn a_file_that_cannot_be_read_stops_no_other() {
    let world = World::new();
    world.write("repo/a b.md", "# A title");
    let rows = world.sh("sm-prd-lint gone.md 'a b.md'").fails(1, &["gone.md"]).rows();
    assert_eq!(
        Vec::from_iter(rows[0].as_object().unwrap().keys()),
        ["file", "line", "rule", "severity", "message"]
    );
    assert_eq!(rows[0]["file"], "a b.md");
}

#[test]
fn parse_prints_a_spec_that_create_takes_with_the_gate_as_a_list() {
    let world = World::new();
    world.write("repo/a.md", "---\ntitle: a\ngate: make\n---\n");
    world.write("repo/b.md", "---\ntitle: a\n---\n# Gate\n```gate\nmake\n```");
    world.write("repo/c.md", "---\nGate: make\n---\n");
    let ran = world.sh("sm-prd-lint --parse a.md c.md b.md").fails(1, &["c.md: line 2", "`gate`"]);
    assert_eq!(ran.rows(), vec![json!({"title": "a", "gate": ["make"]}); 2]);
    assert_eq!(world.pipe(ran.stdout, "sm-prd-create").ok().slugs(), ["01-a", "02-a"]);
}

#[test]
fn a_branch_key_is_refused_only_where_the_work_would_land_elsewhere() {
    let world = World::new();
    let file = |keys: &str| format!("---\ntitle: a\ngate: true\n{keys}\n---\n");
    for tool in ["sm-prd-create --from -", "sm-prd-lint --parse -", "sm-queue edit a --from -"] {
        world.pipe(file("branch: main"), tool).ok();
        world.pipe(file("branch: dev"), tool).fails(1, &["`branch` is dev", "`base`"]);
    }
    let found = world.pipe(file("branch: dev"), "sm-prd-lint -").fails(1, &[]).rows().remove(0);
    assert_eq!(found["rule"], "misspelt-key");
    let found = world.pipe(file("base: main\nbranch: dev"), "sm-prd-lint -").ok().rows().remove(0);
    assert_eq!(found["rule"], "ignored-value");
}
