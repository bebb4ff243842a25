use proptest::prelude::*;

use super::spec_kit::named_files;
use super::*;
use crate::job::Gate;
use crate::prd::{self, Spec};
use crate::util::error::hint_of;

const SPEC_KIT: &str = include_str!("../../../tests/fixtures/plans/spec-kit/tasks.md");
const KIRO: &str = include_str!("../../../tests/fixtures/plans/kiro/tasks.md");
const OPENSPEC: &str = include_str!("../../../tests/fixtures/plans/change/tasks.md");
const TASKMASTER: &str = include_str!("../../../tests/fixtures/plans/tasks.json");
const RALPH: &str = include_str!("../../../tests/fixtures/plans/prd.json");
const RALPHEX: &str = include_str!("../../../tests/fixtures/plans/ralphex.md");
const ISSUES: &str = include_str!("../../../tests/fixtures/plans/issues.json");
const CHECKLIST: &str = include_str!("../../../tests/fixtures/plans/TODO.md");

fn source(text: &str) -> Source {
    Source { name: "plan".into(), text: text.into(), is_reference_only: false }
}

/// Reads the files of one plan, in the format that the first is recognised as.
fn try_read(texts: &[&str]) -> anyhow::Result<Plan> {
    let sources: Vec<Source> = texts.iter().map(|text| source(text)).collect();
    read(recognise(&sources[0])?.unwrap_or(Format::Checklist), &sources, None)
}

fn try_import(texts: &[&str], all: bool) -> anyhow::Result<specs::Imported> {
    specs(&try_read(texts)?, &PlanLocation::default(), all)
}

fn import(text: &str) -> Vec<Spec> {
    try_import(&[text], false).unwrap().specs
}

/// `a b<a c<a+b`: the first word of each title, and of those that it waits for.
fn graph(specs: &[Spec]) -> String {
    let word = |spec: &Spec| spec.title.split(' ').next().unwrap().to_owned();
    let named =
        |name: &String| word(specs.iter().find(|it| it.slug.as_ref() == Some(name)).unwrap());
    let node = |spec: &Spec| {
        let needs: Vec<String> = spec.depends_on.iter().map(named).collect();
        format!("{}<{}", word(spec), needs.join("+")).trim_end_matches('<').to_owned()
    };
    specs.iter().map(node).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(spec: &Spec, said: &[&str], unsaid: &[&str]) {
    let text = prd::write::render(spec).unwrap();
    said.iter().for_each(|words| assert!(text.contains(words), "no {words} in {text}"));
    unsaid.iter().for_each(|words| assert!(!text.contains(words), "{words} in {text}"));
}

fn warnings(text: &str) -> Vec<String> {
    assert!(recognise(&source(text)).unwrap().is_some(), "{text}");
    try_read(&[text]).unwrap().warnings
}

fn keys(plan: &str) -> Vec<String> {
    import(plan).into_iter().map(|spec| spec.key.unwrap()).collect()
}

fn refusal(text: &str) -> String {
    try_import(&[text], false).unwrap_err().to_string()
}

#[test]
fn each_format_is_recognised_and_other_files_are_none() {
    for (text, format) in [
        (SPEC_KIT, Some(Format::SpecKit)),
        (KIRO, Some(Format::Kiro)),
        (OPENSPEC, Some(Format::Openspec)),
        (TASKMASTER, Some(Format::Taskmaster)),
        (RALPH, Some(Format::Ralph)),
        (RALPHEX, Some(Format::Ralphex)),
        (ISSUES, Some(Format::Github)),
        (CHECKLIST, Some(Format::Checklist)),
        ("---\nid: task-1\ntitle: A\nstatus: To Do\n---\n", Some(Format::Backlog)),
        ("---\npriority: 1\n---\nDo it", Some(Format::ClaudeCodeQueue)),
        ("[![badge](a)](b)\n- [x](link)\n```\n- [ ] shown\n```\n<!--\n- [ ] hidden\n-->", None),
        ("# Goal\nDo it\n# Acceptance criteria\n- [ ] one\n- [ ] two", None),
        (r#"{"name": "app", "scripts": {}}"#, None),
        ("- [ ] 1. a\n- [ ] 2. b\n- [ ] 3. c\n- [ ] 4. d\n## Task 3 in detail", Some(Format::Kiro)),
        ("", None),
    ] {
        assert_eq!(recognise(&source(text)).unwrap(), format, "{text}");
    }
}

#[test]
fn spec_kit_runs_parallel_tasks_side_by_side_between_barriers() {
    let specs = import(SPEC_KIT);
    let expected =
        "T002 T003 T004<T002+T003 T005<T002+T003 T006<T004+T005 T007<T006 T008<T004+T007";
    assert_eq!(graph(&specs), expected);
    assert_eq!(specs[2].title, "T004 Create the Loan model in src/models/loan.py");
    assert_eq!(specs[2].files, ["src/models/loan.py"]);
    let said = ["[US1]", "Phase 2", "A member borrows a book", "Library loans"];
    assert_says(&specs[2], &said, &["T005"]);
    assert_eq!(graph(&try_import(&[SPEC_KIT], true).unwrap().specs[..2]), "T001 T002<T001");
}

#[test]
fn kiro_makes_jobs_of_the_leaves_and_nothing_waits_for_an_optional_one() {
    let specs = import(KIRO);
    assert_eq!(graph(&specs), "2.1 2.2<2.1 2.3<2.1 3<2.3 3.1<3 4<3");
    let said = ["Reject an empty title", "_Requirements: 1.1, 1.2_", "2. Build the shelf"];
    assert_says(&specs[0], &said, &["2.3"]);
    let optional: Vec<bool> = specs.iter().map(|spec| spec.tag.is_some()).collect();
    assert_eq!(optional, [false, true, false, false, true, false]);
}

#[test]
fn kiro_waves_say_what_is_independent() {
    let waves = r#"{"waves": [{"tasks": ["1.1", "2"]}, {"tasks": ["1.2"]}]}"#;
    let plan = format!(
        "- [ ] 1. g\n  - [ ] 1.1 a\n  - [ ] 1.2 b\n- [ ] 2. c\n- [ ] 3. d\n\n```json\n{waves}\n```"
    );
    assert_eq!(graph(&import(&plan)), "1.1 2 1.2<1.1+2 3<1.2");
}

#[test]
fn openspec_keeps_its_sections_in_order() {
    let specs = import(OPENSPEC);
    assert_eq!(graph(&specs), "1.2 2.1<1.2 2.2<2.1");
    assert_says(&specs[1], &["2. Reminders"], &["1. Storage"]);
}

#[test]
fn taskmaster_is_ordered_by_its_dependencies_alone() {
    let imported = try_import(&[TASKMASTER], false).unwrap();
    assert_eq!(graph(&imported.specs), "Search Index Page<Index");
    let said =
        ["Use an inverted index", "Index ten books", "3.1 Tokenise (done", "3.2 Store", "one file"];
    assert_says(&imported.specs[1], &said, &[]);
    assert!(imported.left_out[0].ends_with("5 is left out, as it is deferred"));
    assert!(imported.left_out[1].contains("6 is left out, as it depends on 5"));

    let tagged = format!(
        r#"{{"master": {TASKMASTER}, "next": {{"tasks": [{{"id": 1, "title": "Other"}}]}}}}"#
    );
    assert_eq!(import(&tagged), imported.specs);
    let next = read(Format::Taskmaster, &[source(&tagged)], Some("next")).unwrap();
    assert_eq!(next.items[0].spec.title, "Other");
    let error = read(Format::Taskmaster, &[source(&tagged)], Some("nxt")).unwrap_err();
    assert!(hint_of(&error).unwrap().ends_with("master, next"));
}

#[test]
fn ralph_goes_by_priority_and_a_new_feature_has_new_keys() {
    let specs = import(RALPH);
    assert_eq!(graph(&specs), "Charge Waive<Charge");
    assert_eq!(specs[0].acceptance_criteria, ["A day late costs 10 cents", "Typecheck passes"]);
    assert_says(&specs[0], &["US-003", "Fines for late books"], &[]);
    assert_ne!(import(&RALPH.replace("ralph/fines", "ralph/holds"))[0].key, specs[0].key);
}

#[test]
fn ralphex_sections_are_tasks_and_its_validation_commands_their_gate() {
    let specs = import(RALPHEX);
    assert_eq!(graph(&specs), "Write Document<Write");
    assert_eq!(specs[0].gate, Some(Gate::Commands(vec!["test -f README".into(), "true".into()])));
    let said = ["- [ ] quote commas", "Excel wants", "Members want"];
    assert_says(&specs[0], &said, &["Document it"]);
    let vague = RALPHEX.replace("- `true`", "- Look at it");
    assert!(refusal(&vague).starts_with("plan, line 10: `Look at it` is not one command"));
}

#[test]
fn backlog_tasks_wait_for_their_dependencies_and_parents_for_their_subtasks() {
    let tasks = [
        "---\nid: task-10\ntitle: >-\n  Ten on\n  two lines\nstatus: To Do\ndependencies:\n  - TASK-02\n  - task-1\n---\n",
        "---\nid: task-1\ntitle: One\nstatus: Done\nassignee: @me\n---\n",
        "---\nid: task-2\ntitle: 'Two: it''s #2'\nstatus: In Progress\ndependencies: []\n---\n\
         ## Description\n\n<!-- A -->\nWhy\n\n## Acceptance Criteria\n- [ ] #1 Fast\n\n## Implementation Plan\nHow",
        "---\nid: task-2.1\ntitle: Part\nstatus: To Do\nparent_task_id: task-2\n---\n",
    ];
    let specs = try_import(&tasks, false).unwrap().specs;
    assert_eq!(graph(&specs), "Part Two:<Part Ten<Two:");
    assert_eq!([&specs[1].title, &specs[2].title], ["Two: it's #2", "Ten on two lines"]);
    assert_eq!(specs[1].acceptance_criteria, ["Fast"]);
    assert_says(&specs[1], &["Why", "How"], &["<!--"]);
    assert_says(&specs[0], &["Why"], &[]);
}

#[test]
fn queued_prompts_keep_their_priority_directory_and_context_files() {
    let prompts = [
        "---\npriority: 2 # late\nworking_directory: /a # there\ncontext_files: # these\n- src/x.py\n---\n\n# Late\nDo it\n\n## Execution Log\n\nnoise",
        "---\npriority: 1\nworking_directory: /b\ncontext_files: []\n---\nElsewhere",
        "---\nworking_directory: /a\n---\nEarly",
    ];
    let specs = try_import(&prompts, false).unwrap().specs;
    assert_eq!(graph(&specs), "Early Elsewhere Late<Early");
    assert_eq!(specs[2].cwd, Some("/a".into()));
    assert_eq!(specs[2].parallel_group, Some(2));
    assert_says(&specs[2], &["Do it", "src/x.py"], &["noise"]);
}

#[test]
fn an_issue_is_a_draft_whose_text_cannot_set_a_gate() {
    let specs = import(ISSUES);
    assert_eq!(graph(&specs), "Crash Dark");
    assert!(specs.iter().all(|spec| spec.draft));
    assert_eq!(specs[0].key.as_deref(), Some("https://example.invalid/library/issues/7"));
    assert_says(&specs[0], &["#7", "issues/7", "touch owned"], &[]);
    let file = prd::write::render(&specs[0]).unwrap();
    assert_eq!(prd::parse(file.as_bytes()).unwrap().spec.gate, None);
}

#[test]
fn a_checklist_item_comes_with_its_nested_lines_and_its_heading() {
    let specs = import(CHECKLIST);
    assert_eq!(graph(&specs), "Export Handle<Export Export<Handle");
    let said = ["- [ ] with a header", "  id,title", "Reports"];
    assert_says(&specs[0], &said, &["Handle", "Someday"]);
    assert_says(&specs[1], &["part of: Import members"], &[]);
    assert_ne!(specs[0].key, specs[2].key);
}

#[test]
fn a_plan_as_people_type_it_gives_the_same_tasks() {
    for plan in [
        "* [ ] a\n+ [ ] b\n1. [X] c\n- [ ] ",
        "\n\n  -  [] a\n\n\n  -[ ]   b  ",
        "---\n- [ ] a\n---\n- [ ] b",
        "To do\n-----\n\t- [ ] a <!-- id:1 -->\n\t- [ ] b",
        "<details>\n- [ ] a\n</details>\n\nThen:\n7. [ ] b",
        "Notes\n\n        • [ ] a\r\n<!-- never closed\n\n-[ ] b",
        "- [ ] a\n  ```\nnot indented\n- [ ] code\n  ```\n    # a comment\n- [ ] b",
        "<!--\n```\n-->\n- [ ] a\n- [ ] b",
    ] {
        let specs = import(plan);
        assert_eq!(graph(&specs), "a b<a", "{plan}");
        assert_eq!(specs[0].title, "a");
    }
}

#[test]
fn keys_survive_ticking_inserting_and_numbering_anew() {
    for [before, after] in [
        ["- [ ] a\n- [ ] a\n- [ ] b", "- [x] a\n- [ ] new\n- [ ] a\n- [ ] b"],
        [
            "## 1. S\n- [ ] 1.1 a\n- [ ] 1.2 b\n- [ ] 1.3 c",
            "## 2. S\n- [x] 2.1 a\n- [ ] 2.2 new\n- [ ] 2.3 b\n- [ ] 2.4 c",
        ],
        [
            "### Task 1: a\n### Task 2: b\n### Task 3: c",
            "### Task 1: a\n- [x] .\n### Task 2: new\n### Task 3: b\n### Task 4: c",
        ],
    ] {
        assert_eq!(keys(before)[1..], keys(after)[1..], "{after}");
        assert!(!keys(before).contains(&keys(after)[0]), "{after}");
    }
}

#[test]
fn a_missing_dependency_or_a_cycle_is_named_with_its_line() {
    let missing = refusal("- [ ] T001 a\n- [ ] T002 b (depends on T009)");
    assert_eq!(missing, "plan, line 2: T002 depends on T009, which is not in the plan");
    let ring = "{\"tasks\": [\n{\"id\": 1, \"title\": \"a\", \"dependencies\": [2]},\n{\"id\": 2, \"title\": \"b\", \"dependencies\": [\"1\"]}]}";
    for (plan, ending) in [
        (ring, "plan, line 2: 1 depends on 2\n  plan, line 3: 2 depends on 1"),
        ("- [ ] T001 a (depends on T002)\n- [ ] T002 b", "line 2: T002 comes after T001"),
    ] {
        assert!(refusal(plan).ends_with(ending), "{plan}");
    }
    assert_eq!(refusal("- [ ] a\n```\n- [ ] b"), "plan, line 2: this code block is never closed");
    assert!(refusal("{\"tasks\": [\n").contains("not JSON"));
    assert!(refusal(&"- [ ] a\n".repeat(10_001)).contains("limit of 10000"));
}

#[test]
fn only_what_is_surely_a_file_is_named() {
    let text = "Use Node.js and/or user.name, v1.2 in `src/a.rs`, (app/(shop)/[id].tsx). See \
                https://x.invalid/a.html, src/*.py, /api/v1.json and docs/; 建立：web/名前.ts（**Cargo.toml**）";
    assert_eq!(named_files(text), ["src/a.rs", "app/(shop)/[id].tsx", "web/名前.ts", "Cargo.toml"]);
}

#[test]
fn a_cancelled_task_is_left_out_with_a_warning_in_every_format() {
    for (plan, line) in [
        ("- [ ] ~~Drop~~\n- [ ] Keep", 1),
        ("- [ ] ~~Drop~~ (not needed)\n- [ ] Keep ~~this~~", 1),
        ("- [ ] ~~Drop ~~\n- [ ] `~~Keep~~`", 1),
        ("- [ ] 1. ~~Drop~~\n- [ ] 2. Keep", 1),
        ("- [ ] ~~1. Drop~~\n- [ ] 1.1 Part\n- [-] 2. Keep", 2),
        ("- [-] 1.1 Drop\n- [ ] 1.2 Keep", 1),
        ("- [ ] T001 [P] ~~Drop~~\n- [ ] T002 Keep", 1),
        ("- [ ] ~~T001~~ Drop\n- [ ] T002 Keep", 1),
        ("- [-] T001 Drop\n- [ ] T002 ~~Lose~~ Keep", 1),
        ("### Task 1: ~~Drop~~\n- [ ] a\n### Task 2: Keep", 1),
        ("### ~~Task 1: Drop~~\n### Task 2: Keep", 1),
        ("### Task 1: Drop\n- [-] a\n### Task 2: Keep", 1),
        ("## Tasks\n- [ ] Keep\n## Out of scope\n- [ ] Drop", 4),
    ] {
        let specs::Imported { specs, left_out } = try_import(&[plan], false).unwrap();
        assert!(specs.len() == 1 && specs[0].title.contains("Keep"), "{plan}");
        assert!(left_out.len() == 1 && left_out[0].contains(&format!("line {line}:")), "{plan}");
        assert_eq!(try_import(&[plan], true).unwrap().specs.len(), 2, "{plan}");
    }
}

#[test]
fn every_validation_command_is_in_the_gate_or_the_plan_is_refused() {
    let plan = |commands: &str| {
        format!("## Validation Commands\n{commands}\n### Task 1: A\n- [ ] a\n### Notes\n- `x`")
    };
    let both = Some(Gate::Commands(vec!["make test".into(), "make lint".into()]));
    for commands in [
        "- `make test` and `make lint`",
        "Run these:\n\n`make test`, then `make lint`\n\n---",
        "### Backend\n- `make test`\n#### Style\n```\nmake lint\n```",
        "- Backend:\n  - make test\n\n**Style:** `make lint`",
    ] {
        assert_eq!(import(&plan(commands))[0].gate, both, "{commands}");
        assert!(warnings(&plan(commands)).is_empty(), "{commands}");
    }
    for commands in ["make test", "- `a` or `b`", "- `a` and `b", "Run `a` too", "| a | `b` |"] {
        assert!(refusal(&plan(commands)).starts_with("plan, line 2: `"), "{commands}");
    }
    assert!(warnings(&plan("Run the linter."))[0].starts_with("plan, line 2: this line is no"));

    let own = plan("- `make test`") + "\n### Task 2: B\n#### Validation commands\n- `make lint`";
    let specs = import(&own);
    assert_eq!(specs[0].gate, Some(Gate::Commands(vec!["make test".into()])));
    assert_eq!(specs[1].gate, both);
    assert_eq!(import("# Add validation commands\n## Why\n- speed\n## Task 1: A")[0].gate, None);
}

#[test]
fn an_open_box_is_a_task_or_part_of_one_or_is_warned_of_with_its_line() {
    for (plan, tasks, lines) in [
        ("# Todo\n- [ ] a\n- [ ] b\n## Task 3 notes\nMind the cookies.", "a b<a", &[][..]),
        ("## Setup\n- [ ] a\n## Task 1: B\n- [ ] b\n## Cleanup\n- [ ] c", "B", &[2, 6]),
        ("- [ ] a\n- [!] b\n- [?] c\n- [✅] d", "a b<a c<b", &[]),
        ("- [ ] a\n- [o] b\n\n> - [ ] c\n\n[ ] d\n- [1] A book\n- [高] e", "a", &[2, 4, 6, 8]),
        ("- [x] 1. g\n  - [ ] left\n    - [ ] step\n- [ ] 2. b", "left 2<left", &[]),
        ("- [ ] 1. g\n  - [x] 1.1 a\n  - [ ] left\n- [ ] 2. b", "2", &[1, 3]),
        ("- [x] T001 a\n  - [ ] left\n- [ ] T002 b\n  - [ ] step\n- [ ] c", "T002", &[2, 5]),
    ] {
        assert_eq!(graph(&import(plan)), tasks, "{plan}");
        let warnings = warnings(plan);
        let places = warnings.iter().filter_map(|it| it.split(':').next());
        let expected = lines.iter().map(|line: &usize| format!("plan, line {line}"));
        assert_eq!(Vec::from_iter(places), Vec::from_iter(expected), "{plan}");
    }
    for plan in [SPEC_KIT, KIRO, OPENSPEC, RALPHEX, CHECKLIST] {
        assert_eq!(warnings(plan), [""; 0]);
    }
}

#[test]
fn a_task_in_review_is_not_yet_done() {
    let plan = r#"{"tasks": [{"id": 1, "title": "A", "status": "review"},
        {"id": 2, "title": "B", "dependencies": [1]}, {"id": 3, "title": "C"}]}"#;
    let imported = try_import(&[plan], false).unwrap();
    assert_eq!(graph(&imported.specs), "C");
    assert!(imported.left_out[0].ends_with("1 is left out, as it is in review"));
    assert!(imported.left_out[1].contains("2 is left out, as it depends on 1"));
}

#[test]
fn a_well_known_file_needs_no_extension() {
    let text =
        "Edit Makefile, `.gitignore`, docker/Dockerfile and .env.example. Profile .NET, a .json";
    assert_eq!(named_files(text), ["Makefile", ".gitignore", "docker/Dockerfile", ".env.example"]);
    let plan = "- [ ] T001 [P] Add lint to Makefile\n- [ ] T002 [P] Add docs to Makefile.";
    assert_eq!(graph(&import(plan)), "T001 T002<T001");
}

#[test]
fn plans_with_no_file_share_keys_only_if_one_grew_from_the_other() {
    for (one, other, shared) in [
        ("- [ ] T001 Make alpha", "- [ ] T001 Make beta\n- [ ] T002 Ship beta", 0),
        ("- [ ] Add a model\n- [ ] Test", "- [ ] Add billing\n- [ ] Test", 0),
        ("# Tasks\n- [ ] a\n- [ ] Test", "# Tasks\n- [ ] b\n- [ ] Test", 0),
        ("- [ ] T001 Set up\n- [ ] T002 a", "- [ ] T001 Set up\n- [ ] T002 b", 1),
        ("- [ ] a\n- [ ] b", "- [ ] a\n- [ ] new\n- [ ] b\n- [ ] newer", 2),
        ("# Billing\n- [ ] T002 a", "# Billing\n- [ ] T001 new\n- [ ] T002 reworded", 1),
    ] {
        let known = keys(one);
        assert_eq!(keys(other).iter().filter(|key| known.contains(key)).count(), shared, "{other}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_gives_specs_that_can_be_queued_in_order_or_an_error(
        plan in r"(( {0,4}- \[[ x]\]\*? |#{1,3} |### Task 1: |)(T00[1-3] |[12]\.[12]? |)(\[P\] |)(a|é|Gate|```|```gate|---|<!--|-->|depends on T00[1-3])\n){0,12}"
    ) {
        let mut seen = Vec::new();
        for spec in try_import(&[&plan], false).map(|it| it.specs).unwrap_or_default() {
            prop_assert!(spec.depends_on.iter().all(|name| seen.contains(name)));
            let name = prd::name::of(&spec).unwrap();
            prop_assert!(!seen.contains(&name));
            seen.push(name);
            let file = prd::write::render(&spec).unwrap();
            prop_assert_eq!(prd::parse(file.as_bytes()).unwrap().spec.gate, None);
        }
    }
}

#[test]
fn a_plan_that_grew_has_exactly_these_new_tasks() {
    let location = PlanLocation { file: Some("plan".into()), ..PlanLocation::default() };
    let import = |text| specs(&try_read(&[text]).unwrap(), &location, false).unwrap().specs;
    for (before, after, new) in [
        ("## 2026-12-28\n- [ ] a", "## 2026-12-29\n- [ ] a", "a"),
        ("## Week 1\n- [ ] a", "## Week 2\n- [ ] a\n## Week 1\n- [ ] a", "a"),
        ("## Step 1\n- [ ] a", "## Step 2\n- [ ] a\n## Step 1\n- [x] a", "a"),
        ("## Phase 1: Models\n- [ ] a", "## Phase 2: Models\n- [ ] a", ""),
        ("# Login\n### Task 1: a", "# Billing\n### Task 1: a", "a"),
        ("- [ ] 1. a\n- [ ] 2. b", "- [ ] 1. a\n- [ ] 2. b\n- [ ] c\n- [ ] d", "c d"),
        ("- [ ] a\n- [ ] b", "# My plan\n- [ ] a\n- [ ] b", ""),
    ] {
        let old = import(before);
        let mut added = import(after);
        added.retain(|spec| old.iter().all(|it| it.key != spec.key));
        assert_eq!(Vec::from_iter(added.iter().map(|spec| &*spec.title)).join(" "), new, "{after}");
    }
}

#[test]
fn emphasis_escapes_and_emoji_hide_no_id_phase_box_or_command() {
    let ids = "- [ ] **T001** [P] a\n- [ ] [T002] **[P]** b\n- [ ] [P] T003: c\n- [ ] T004 [P] d (depends on T001-T003)";
    for (plan, tasks) in [
        (ids, "T001 T002 T003 T004<T001+T002+T003"),
        ("- [ ] T1 [P] a\n\n**Phase 2**\n- [ ] T2 [P] b\n- [ ] T3 [P] c", "T1 T2<T1 T3<T1"),
        ("- \\[ \\] a\n- \\[x\\] b\n## Won’t do\n- [ ] c\n## Non-goals\n- [ ] d", "a"),
        ("- [\u{26a0}\u{fe0f}] a\n- [\u{2714}\u{fe0f}] b\n- [ ] c", "a c<a"),
    ] {
        assert_eq!(graph(&import(plan)), tasks, "{plan}");
    }
    assert!(warnings("- **[ ] a**\n- [ ] b")[0].starts_with("plan, line 1: this is no task"));
    let label = warnings("**Validation Commands:**\n- `make`\n### Task 1: a");
    assert!(label[0].starts_with("plan, line 1: this is no heading"));
}

#[test]
fn a_heading_rules_its_boxes_out_with_a_number_or_a_remark_too() {
    for heading in ["5. Non-goals", "Non-Goals (Out of Scope)", "Won't do (for now)"] {
        assert_eq!(graph(&import(&format!("## Work\n- [ ] a\n## {heading}\n- [ ] b"))), "a");
    }
}

#[test]
fn tasks_with_one_title_get_slugs_that_can_be_queued() {
    let specs = import("## A\n- [ ] Fix\n## B\n- [ ] Fix");
    let names = specs.iter().map(|spec| prd::name::of(spec).unwrap());
    assert_eq!(Vec::from_iter(names), ["fix", "bugfix-2"]);
}

#[test]
fn of_the_sections_above_the_tasks_only_spec_kits_notation_is_left_out() {
    let plan =
        "## Formatting\nUse tabs.\n## Format: `[ID] [P?] Words`\nP is parallel.\n## Work\n- [ ] a";
    assert_says(&import(plan)[0], &["Use tabs."], &["P is parallel."]);
}

#[test]
fn a_backlog_parent_waits_for_a_subtask_in_review_and_follows_a_done_one() {
    let whole = "---\nid: task-1\ntitle: Whole\nstatus: To Do\n---\n";
    let part = "---\nid: task-1.1\ntitle: Part\nstatus: STATUS\nparent_task_id: task-1\n---\n";
    let other = "---\nid: task-2\ntitle: Other\nstatus: To Do\n---\n";
    let imported = |status, all| {
        graph(&try_import(&[whole, &part.replace("STATUS", status), other], all).unwrap().specs)
    };
    assert_eq!(imported("In Review", false), "Other");
    assert_eq!(imported("Done", true), "Part Whole<Part Other");
    assert_eq!(imported("Cancelled", false), "Whole Other");
}
