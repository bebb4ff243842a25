//! `sm-prd-import`, and what `sm-prd-create` does with several files or a plan.

use serde_json::json;

use crate::world::{World, source};

/// The fixtures are in `plans`, and committed.
fn world() -> World {
    let world = World::new();
    world.set_env("PLANS", source("tests/fixtures/plans").to_str().unwrap());
    world.sh("cp -r $PLANS plans; git add .; git commit -qm plans").ok();
    world
}

#[test]
fn every_format_is_queued_as_it_is_printed_and_only_once() {
    let world = world();
    for (plan, count) in [
        ("spec-kit", 7),
        ("kiro/tasks.md", 6),
        ("change", 3),
        ("tasks.json", 3),
        ("prd.json", 2),
        ("ralphex.md", 2),
        ("issues.json", 2),
        ("TODO.md", 3),
    ] {
        let created = |script: &str| {
            let rows = world.sh(&format!("{script} | sm-prd-create --gate true")).ok().rows();
            assert_eq!(rows.len(), count, "{plan}");
            rows.iter().filter(|row| row["created"] == true).count()
        };
        assert_eq!(created(&format!("sm-prd-import plans/{plan}")), count, "{plan}");
        assert_eq!(created(&format!("cd plans; sm-prd-import {plan}")), 0, "{plan}");
    }
    assert_eq!(world.state("issue-7-crash-on-start"), "quarantined draft");
    assert_eq!(world.out("git status --porcelain"), "");
}

#[test]
fn a_plan_that_grew_adds_its_new_tasks_after_the_old_even_if_reworded() {
    let world = World::new();
    let queue = "sm-prd-import tasks.md | sm-prd-create --gate true";
    world.write("repo/tasks.md", "- [ ] T001 One\n- [ ] T002 Two\n");
    world.sh(queue).ok();
    world.write(
        "repo/tasks.md",
        "\u{feff}- [x] T001 One\r\n- [ ] T002 Second\r\n-\u{a0}[ ]\u{a0}T003 Three\r\n",
    );
    let ran = world.sh(queue).fails(0, &["`T002 Second` is not queued: 02-t002-two has its key"]);
    assert_eq!(ran.slugs(), ["02-t002-two", "03-t003-three"]);
    assert_eq!(ran.rows()[1]["dependsOn"], json!(["02-t002-two"]));
}

#[test]
fn an_imported_plan_lands_in_order_and_its_agent_can_find_the_documents() {
    let world = world();
    let agent = "#!/bin/sh\ncat >$T/prompt\ntest -f plans/change/proposal.md && echo $SM_JOB >>done\ngit add -A\ngit commit -qm $SM_JOB\n";
    world.program("agent", agent);
    world
        .sh("cd plans/change; echo new >design.md; sm-prd-import . | sm-prd-create --gate true")
        .ok();
    world.drain();
    assert_eq!(world.out("cut -c1-7 done"), "01-fill\n02-find\n03-send");
    let untracked =
        format!("`plans/change/proposal.md`, `{}/plans/change/design.md`", world.repo.display());
    assert!(world.read("prompt").contains(&untracked), "{}", world.read("prompt"));
}

#[test]
fn the_folders_of_backlog_taskmaster_and_claude_code_queue_are_understood() {
    let world = World::new();
    let titles =
        |arguments: &str| world.out(&format!("sm-prd-import {arguments} | jq -r .title | xargs"));
    let task = |id: u32, status: &str, needs: &str| {
        format!(
            "---\nid: task-{id}\ntitle: t{id}\nstatus: {status}\ndependencies: [{needs}]\n---\n"
        )
    };
    world.write("repo/backlog/completed/task-1 - a.md", task(1, "Done", ""));
    world.write("repo/backlog/tasks/task-2 - b.md", task(2, "To Do", "task-1, task-3"));
    world.write("repo/backlog/tasks/task-3 - c.md", task(3, "To Do", "task-1"));
    world.write("repo/backlog/tasks/readme.md", "# Tasks");
    assert_eq!(
        [titles("backlog"), titles("."), titles("backlog/tasks/task-3*")],
        ["t3 t2", "t3 t2", "t3"]
    );
    world.sh("sm-prd-import backlog/tasks/task-2*").fails(1, &["line 5", "depends on task-3"]);

    let tag = |title: &str| json!({"tasks": [{"id": 1, "title": title}]});
    world.write(
        "repo/.taskmaster/tasks/tasks.json",
        json!({"master": tag("m"), "next": tag("n")}).to_string(),
    );
    world.write("repo/.taskmaster/state.json", r#"{"currentTag": "next"}"#);
    assert_eq!([titles(".taskmaster"), titles(".taskmaster --tag master")], ["n", "m"]);

    world.write(
        "home/.claude-queue/queue/a1-do.md",
        "---\npriority: 0\nworking_directory: ~/app\n---\nDo it",
    );
    let rows = world.sh("mkdir ~/app; sm-prd-import ~/.claude-queue | sm-prd-create").ok().rows();
    assert_eq!(rows[0]["cwd"], json!(world.root.join("home/app")));
}

#[test]
fn what_is_no_plan_is_refused_and_a_finished_plan_says_so() {
    let world = world();
    for (script, words) in [
        ("sm-prd-import README", "README is no plan"),
        ("sm-prd-import - </dev/null", "stdin is empty"),
        ("echo '{\"title\": \"a\"}' | sm-prd-import -", "straight to `sm add`"),
        ("mkdir empty; sm-prd-import empty", "no plan in empty"),
        ("sm-prd-import plans", "holds 2 plans"),
        ("sm-prd-import --format spec-kit plans/TODO.md", "has no tasks"),
        ("sm-prd-import /dev/zero", "16 MiB"),
    ] {
        assert_eq!(world.sh(script).fails(1, &[words]).stdout, "");
    }
    assert_eq!(world.pipe("- [x] a", "sm-prd-import -").fails(0, &["is done; --all"]).stdout, "");
    assert_eq!(world.pipe("- [x] a", "sm-prd-import --all -").ok().rows().len(), 1);
    assert_eq!(world.sh("sm-prd-import --format checklist plans/ralphex.md").ok().rows().len(), 3);
}

#[test]
fn from_says_when_it_is_given_a_plan() {
    let world = world();
    for plan in ["spec-kit/tasks.md", "prd.json", "ralphex.md", "TODO.md"] {
        let ran = world.sh(&format!("sm-prd-create --gate true --from plans/{plan}"));
        assert_eq!(ran.fails(0, &[&format!("sm import plans/{plan}")]).rows().len(), 1);
    }
    let own = "# Goal\n- [ ] a step\n- [ ] another\n# Acceptance criteria\n- [ ] it works";
    assert_eq!(world.pipe(own, "sm-prd-create Task --gate true --from -").ok().stderr, "");
}

#[test]
fn from_makes_a_job_of_each_file_and_any_other_word_is_the_title() {
    let world = World::new();
    for name in ["10-b", "9-a", "README"] {
        world.write(format!("repo/tasks/{name}.md"), format!("# Do {name}\n"));
    }
    let titles = |arguments: &str| {
        world.out(&format!("sm-prd-create {arguments} | jq -r .title | paste -sd,"))
    };
    assert_eq!(titles("--from tasks/[0-9]*.md"), "Do 10-b,Do 9-a");
    assert_eq!(titles("--from tasks"), "Do 9-a,Do 10-b");
    assert_eq!(titles("--from tasks/9-a.md 'My title'"), "My title");
    assert_eq!(titles("--from tasks/9-a.md tasks"), "tasks");
    assert_eq!(titles("README --from tasks/9-a.md"), "README");
    world.sh("sm-prd-create --from tasks/*.md typo.md").fails(2, &["`typo.md` is no file"]);
    world
        .sh("touch tasks/empty.md; sm-prd-create --from tasks")
        .fails(1, &["empty.md: it is empty"]);
    assert_eq!(world.out("sm-queue list | wc -l"), "7");
}

#[test]
fn on_a_terminal_new_jobs_are_lines_for_people_unless_json_is_asked_for() {
    let world = world();
    let on_a_terminal =
        |script: &str| world.out(&format!("NO_COLOR=1 script -qec '{script}' /dev/null"));
    let shown = on_a_terminal("sm-prd-import plans/prd.json | sm-prd-create --gate true");
    assert!(
        shown.contains("queued  02-us-002-waive-a-fine  after 01-us-003-charge-a-fine"),
        "{shown}"
    );
    assert!(shown.contains("2 jobs queued"), "{shown}");
    assert!(on_a_terminal("sm-prd-create a --gate true --json").starts_with(r#"{"slug":"03-a""#));
}

#[test]
fn a_task_that_is_added_waits_for_a_new_one_above_an_old_one() {
    let world = World::new();
    let queue = |plan: &str| {
        world.write("repo/TODO.md", plan);
        world.sh("sm-prd-import TODO.md | sm-prd-create --gate true").ok().rows()
    };
    queue("- [ ] a\n- [ ] b\n- [ ] c\n");
    let rows = queue("- [ ] a\n- [ ] x\n- [ ] b\n- [ ] c\n- [ ] d\n");
    assert_eq!(rows[4]["dependsOn"], json!(["03-c", "04-x"]));
}
