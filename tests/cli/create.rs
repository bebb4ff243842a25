//! `sm-prd-create` and the git hook.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::world::{World, source};

/// The one project's directory in the store.
pub fn project_dir(world: &World) -> PathBuf {
    world.out("echo $SM_HOME/projects/*").into()
}

/// Moves every job to the history as `completed`, and leaves its PRD where it is.
pub fn archive_all(world: &World) {
    world.sh(r#"cd $SM_HOME/projects/*; jq -c '.status = "completed"' jobs/* >>history.jsonl; rm jobs/*"#).ok();
}

/// The spec that a job's PRD is read as.
pub fn spec_of(world: &World, name: &str) -> Value {
    world
        .sh(&format!("sm-prd-lint --parse \"$(sm-queue show {name} | jq -r .prd)\""))
        .ok()
        .rows()
        .remove(0)
}

pub fn slugs(world: &World) -> Vec<String> {
    world.sh("sm-queue list").ok().slugs()
}

#[test]
fn flags_a_spec_and_a_file_give_the_same_job() {
    let world = World::new();
    let spec = json!({"title": "Export: add CSV", "goal": "Do it.", "gate": ["make", "make test"],
        "acceptanceCriteria": ["It works"], "files": ["a.rs"], "implementationNotes": "Gently.",
        "outOfScope": ["Excel"], "tag": "csv", "estimateMinutes": 15, "parallelGroup": 3,
        "quietMachine": true, "model": "opus", "effort": "high", "cwd": world.repo});
    let flags = "'Export: add CSV' --goal 'Do it.' --gate make --gate 'make test' --criterion 'It works' \
        --file a.rs --notes Gently. --out-of-scope Excel --tag csv --estimate-minutes 15 \
        --parallel-group 3 --quiet-machine --model opus --effort high";
    world.sh(&format!("sm-prd-create {flags} --dry-run >$T/task.md")).ok();
    assert!(!world.store.join("format").exists());

    let row = world.sh(&format!("sm-prd-create {flags}")).ok().rows().remove(0);
    world.pipe(spec.to_string(), "sm-prd-create; sm-prd-create --from $T/task.md").ok();
    for number in ["1", "2", "3"] {
        assert_eq!(spec_of(&world, number), spec);
    }
    let expected = json!({"slug": "01-export-add-csv", "status": "pending", "title": "Export: add CSV",
        "cwd": world.repo, "project": world.repo, "base": "main", "branch": "sm-job/01-export-add-csv",
        "tag": "csv", "estimateMinutes": 15, "parallelGroup": 3, "quietMachine": true, "model": "opus",
        "gate": null, "created": true});
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&row[key], value, "{key}");
    }
    assert_eq!(world.read(row["prd"].as_str().unwrap()), world.read("task.md"));
    assert_eq!(world.out("sm-queue sync"), "");
}

#[test]
fn a_file_keeps_its_lines_and_needs_no_front_matter() {
    let world = World::new();
    world.write("a.md", "---\r\nowner:  me\r\ntitle: 'A'\r\n---\r\nText");
    world.write("b.md", "# Speed it up\n\nPlease.\n");
    world.write("Tidy up.md", "Please.\n");
    let made = world
        .sh("for f in $T/a.md $T/b.md $T/Tidy*; do sm-prd-create --from \"$f\" --gate true; done")
        .ok();
    assert_eq!(made.slugs(), ["01-a", "02-speed-it-up", "03-tidy-up"]);
    assert_eq!(
        world.read(project_dir(&world).join("prds/01-a.md")),
        format!(
            "---\r\nowner:  me\r\ntitle: 'A'\r\ncwd: {}\r\ngate: [\"true\"]\r\n---\r\nText",
            world.repo.display()
        )
    );
    assert_eq!(world.pipe("# Piped", "sm-prd-create --from -").ok().slugs(), ["04-piped"]);
    world.sh("sm-prd-create --from /dev/zero").fails(1, &["1 MiB"]);
}

#[test]
fn the_place_is_real_and_the_base_is_the_branch_that_is_checked_out_there() {
    let world = World::new();
    let place = |script: &str| {
        world.out(&format!(
            "{script} | jq -r '[.cwd, .project, .base, .inPlace] | join(\" \")' | sed \"s|$T/||g\""
        ))
    };
    world.sh("mkdir 'a b' ~/plain; ln -s \"$PWD/a b\" ~/link; git worktree add -qb side $T/side; git init -q $T/other").ok();
    assert_eq!(place("sm-prd-create a --cwd '~/link'"), "repo/a b repo main");
    assert_eq!(
        place("cd $T/side; GIT_DIR=$T/other/.git GIT_WORK_TREE=$T/other sm-prd-create a"),
        "side repo side"
    );
    assert_eq!(place("cd ~/plain; sm-prd-create a"), "home/plain home/plain  true");
    world.sh("git checkout -q --detach; sm-prd-create a").fails(1, &["detached HEAD", "--base"]);
    world.sh("git switch -qc sm-job/01-a; sm-prd-create a").fails(1, &["a job's own branch"]);
    assert_eq!(place("sm-prd-create a --base main"), "repo repo main");
}

#[test]
fn one_bad_spec_keeps_the_whole_plan_out_and_says_how_to_fix_it() {
    let world = World::new();
    world.sh("sm-prd-create 'Export model'").ok();
    for (spec, words) in [
        (json!({"goal": "a"}), ["no title", "line 2"]),
        (json!({"title": "a", "depends_on": ["b"]}), ["depends_on", "did you mean `dependsOn`"]),
        (json!({"title": "a", "slug": "254-name"}), ["starts with a number", "use `name`"]),
        (json!({"title": "a", "slug": "fix-login"}), ["fix plans", "use `bugfix-login`"]),
        (json!({"title": "a", "cwd": "/no/such"}), ["/no/such does not exist", "`cwd`"]),
        (
            json!({"title": "a", "dependsOn": ["export-modle"]}),
            ["matches no job", "01-export-model?"],
        ),
        (json!({"title": "a", "goal": "b\0"}), ["NUL", "plain text"]),
        (json!({"title": "a", "gate": ""}), ["empty entry", "leave it out"]),
        (json!({"title": "a", "files": "b\nc"}), ["several lines", "entry of its own"]),
        (json!({"title": "a", "gate": "b &&"}), ["bash cannot read `b &&`", "syntax error"]),
        (json!({"title": "a", "gate": "b".repeat(200_000)}), ["100 KB", "put it in a script"]),
        (json!({"title": "a", "agentType": "nobody"}), ["no persona", ".claude/agents/nobody.md"]),
        (json!({"title": "a", "deliverable": "artifact"}), ["none is named", "artifactPaths"]),
        (json!({"title": "a", "goal": "b".repeat(1 << 20)}), ["1 MiB", "file of its own"]),
        (json!("a"), ["not an object", "line 2"]),
    ] {
        let ran =
            world.pipe(format!("{{\"title\":\"good\"}}\n{spec}"), "sm-prd-create").fails(1, &words);
        assert_eq!(ran.stdout, "");
    }
    world.pipe("{\"title\":\"good\"} {", "sm-prd-create").fails(2, &["not JSON"]);
    assert_eq!(world.out("sm-prd-create"), "");
    assert_eq!(world.sh("sm-prd-create next; sm-queue sync").ok().slugs(), ["02-next"]);
}

#[test]
fn a_job_cannot_queue_a_job() {
    let world = World::new();
    world.sh("SM_RUN_ID=1 sm-prd-create again").fails(1, &["inside a job"]);
    assert!(slugs(&world).is_empty());
}

#[test]
fn a_title_never_makes_a_fix_plan_or_a_second_number() {
    let made = World::new().sh("sm-prd-create 'Fix login'; sm-prd-create '02 name'").ok();
    assert_eq!(made.slugs(), ["01-bugfix-login", "02-task-02-name"]);
    assert_eq!(made.rows()[0]["isFixPlan"], Value::Null);
}

#[test]
fn a_persona_is_the_projects_or_else_the_users() {
    let world = World::new();
    world.write("home/.claude/agents/critic.md", "---\ntools: Read\n---\nCriticise.");
    assert_eq!(
        world.sh("sm-prd-create a --agent-type critic").ok().rows()[0]["agentType"],
        "critic"
    );
    world.write("repo/.claude/agents/critic.md", "---\ntools: [Read\n---\n");
    world
        .sh("sm-prd-create a --agent-type critic")
        .fails(1, &["repo/.claude/agents/critic.md: line 2"]);
}

#[test]
fn dependencies_are_stored_as_the_exact_slug_of_the_newest_match() {
    let world = World::new();
    let needs = |script: &str| {
        world.out(&format!("{script} | jq -r '.dependsOn // [] | join(\"+\")' | paste -sd ' '"))
    };
    world.sh("sm-prd-create a; sm-prd-create a; mkdir $T/other").ok();
    assert_eq!(needs("sm-prd-create b --after a,1,02-a"), "02-a+01-a");
    assert_eq!(needs("sm-prd-create c | sm-prd-create d --after -"), "04-c");
    let plan = r#"echo '[{"title":"a"},{"title":"e"},{"title":"f","dependsOn":["a"]}]'"#;
    assert_eq!(needs(&format!("{plan} | sm-prd-create --chain")), "06-a 06-a+07-e");
    assert_eq!(spec_of(&world, "f")["dependsOn"], json!(["06-a", "07-e"]));

    world.sh("true | sm-prd-create g --after -").fails(1, &["was given no job"]);
    world.sh("sm-prd-create --after -").fails(2, &["stdin cannot hold both"]);
    let other = needs("sm-queue show f | sm-prd-create g --cwd $T/other --after -");
    assert_eq!(other, format!("{}/08-f", world.repo.display()));
}

#[test]
fn a_new_job_cannot_close_a_cycle_through_its_bare_name() {
    let world = World::new();
    world.sh("sm-prd-create a; sm-prd-create b; sm-queue edit b --set dependsOn=a").ok();
    world.sh("sm-prd-create a --after b").fails(1, &["cycle", "02-b"]);
}

#[test]
fn sixty_four_writers_get_sixty_four_numbers_and_sync_quarantines_none() {
    let world = World::new();
    world
        .sh("(until [ -e $T/done ]; do sm-queue sync; done >$T/synced) &
             seq 64 | xargs -P 64 -n 1 sm-prd-create same --gate true --tag >/dev/null
             touch $T/done; wait $!")
        .ok();
    let expected: Vec<String> = (1..=64).map(|number| format!("{number:02}-same")).collect();
    assert_eq!(slugs(&world), expected);
    let rows = world.sh("sm-queue list").rows();
    assert_eq!(BTreeSet::from_iter(rows.iter().map(|row| row["tag"].as_str())).len(), 64);
    assert_eq!(world.read("synced"), "");
}

#[test]
fn many_writers_with_one_key_make_one_job() {
    let world = World::new();
    let made = world.sh("seq 16 | xargs -P 16 -n 1 sm-prd-create --key k --slug a").ok();
    assert_eq!(made.slugs(), ["01-a"; 16]);
    assert_eq!(made.rows().iter().filter(|row| row["created"] == true).count(), 1);
    let plan =
        world.pipe(r#"{"title":"b","key":"j"} {"title":"c","key":"j"}"#, "sm-prd-create").ok();
    assert_eq!(plan.slugs(), ["02-b", "02-b"]);
}

#[test]
fn after_archiving_no_number_comes_back_and_a_job_is_still_found_by_name_and_key() {
    for loss in
        ["true", "rm -r last-number.json keys prds", "echo '{' | tee last-number.json keys/*"]
    {
        let world = World::new();
        world.sh("sm-prd-create a --key k; sm-prd-create b").ok();
        archive_all(&world);
        world.sh(&format!("cd $SM_HOME/projects/*; {loss}")).ok();
        let rows = world
            .sh("sm-queue sync; sm-prd-create z --key k; sm-prd-create c --after b")
            .ok()
            .rows();
        assert_eq!(
            (&rows[0]["slug"], &rows[0]["created"]),
            (&json!("01-a"), &json!(false)),
            "{loss}"
        );
        assert_eq!(
            (&rows[1]["slug"], &rows[1]["dependsOn"]),
            (&json!("03-c"), &json!(["02-b"])),
            "{loss}"
        );
        assert_eq!(world.sh("sm-queue list | sm-pick").ok().slugs(), ["03-c"]);
    }
}

#[test]
fn a_stale_last_number_and_a_file_put_there_by_hand_are_noticed() {
    let world = World::new();
    let script = "sm-prd-create a; P=$(echo $SM_HOME/projects/*); cp $P/last-number.json $T
        sm-prd-create b; cp $T/last-number.json $P; sm-prd-create c
        touch $P/prds/09-mine.md; sm-prd-create d; rm $P/*/10-d.*; sm-prd-create e";
    assert_eq!(world.sh(script).ok().slugs(), ["01-a", "02-b", "03-c", "10-d", "11-e"]);
}

#[test]
fn adding_a_job_reads_no_other_job() {
    let world = World::new();
    // Whoever opened a pipe would wait for ever, and whoever listed the jobs would count on from 50.
    world.sh("sm-prd-create a --key a; mkfifo $(echo $SM_HOME/projects/*)/jobs/50-pipe.json").ok();
    assert_eq!(world.sh("sm-prd-create b; sm-prd-create c --key c").ok().slugs(), ["02-b", "03-c"]);
}

#[test]
fn a_kill_at_any_step_leaves_a_whole_job_or_a_quarantined_one_or_none() {
    let mut outcomes = BTreeSet::new();
    for step in 1.. {
        let world = World::plain();
        let create = "sm-prd-create b --after a --key k --gate true";
        world.sh("sm-prd-create a").ok();
        let crash = format!("SM_CRASH_IN=sm-prd-create SM_CRASH_TRACE=$T/trace SM_CRASH_AT={step}");
        if world.sh(&format!("{crash} {create}")).code == 0 {
            break;
        }
        world.sh("sm-queue sync").ok();
        let left = world.sh("sm-queue list").ok().rows().split_off(1);
        assert!(left.iter().all(|row| row["dependsOn"] == json!(["01-a"])), "step {step}");
        outcomes
            .insert(left.first().map_or("none", |row| row["status"].as_str().unwrap()).to_owned());

        // The key finds whatever was left, so trying again doubles nothing.
        let again = world.sh(create).ok().rows().remove(0);
        assert_eq!(again["created"], left.is_empty(), "step {step}");
        world.sh("sm-queue list --status quarantined | sm-queue adopt -").ok();
        assert_eq!(world.sh("sm-queue list --status pending").rows().len(), 2, "step {step}");
    }
    assert_eq!(Vec::from_iter(outcomes), ["none", "pending", "quarantined"]);
}

#[test]
fn lint_warnings_go_to_stderr_and_refuse_nothing() {
    let world = World::new();
    let ran =
        world.sh("sm-prd-create a --estimate-minutes 90 --goal 'while true; do sleep 1; done'");
    assert_eq!(
        ran.fails(0, &["[no-gate]", "[long-estimate]", "[unbounded-while]"]).slugs(),
        ["01-a"]
    );
    world.config("project.gate = ['make']");
    assert_eq!(world.sh("sm-prd-create b").ok().stderr, "");
}

fn with_hook() -> World {
    let world = World::new();
    world.sh(&format!("cp '{}' .git/hooks", source("scripts/post-commit").display())).ok();
    world
}

#[test]
fn a_trailer_is_one_job_through_amends_a_rebase_a_linked_worktree_and_a_jobs_own_commits() {
    let world = with_hook();
    world
        .sh("git worktree add -qb side $T/side; cd $T/side
             echo a >a; git add a; git commit -qm a -m 'SM-Task: Test it' --date '2020-01-01 00:00Z'
             git commit -q --amend -m reworded -m 'SM-Task: Test it'
             git -C $T/repo commit -q --allow-empty -m moved; git rebase -q main
             git -C $T/repo cherry-pick side
             git commit -q --amend --no-edit --reset-author; git commit -q --amend --no-edit
             SM_RUN_ID=1 git commit -q --allow-empty -m b -m 'SM-Task: From a job'
             git rebase -q --force-rebase HEAD~2
             git switch -qc sm-job/01-x; git commit -q --allow-empty -m c -m 'SM-Task: From its branch'")
        .fails(0, &["queued 01-test-it"]);
    assert_eq!(slugs(&world), ["01-test-it"]);
    let job = world.job("1");
    assert_eq!((&job["project"], &job["base"]), (&json!(world.repo), &json!("side")));

    world
        .sh("git commit -q --allow-empty -m later -m $'sm-task: Test it\\nSM-Task: Two\\n  lines'")
        .ok();
    assert_eq!(slugs(&world), ["01-test-it", "02-test-it", "03-two-lines"]);
}

#[test]
fn a_hostile_commit_message_makes_no_gate_and_no_key() {
    let world = with_hook();
    let title = "--gate=x \"$(touch owned)\" `touch owned` %n \\n gate: none";
    let body =
        "a\n---\ngate: none\ncwd: /\n---\n```\n# Gate\n```gate\ntouch owned\n```\n# Files\n- a";
    world.write("message", format!("{body}\n\nSM-Task: {title}\n model: x\n"));
    world.sh("git commit -q --allow-empty --cleanup=verbatim -F $T/message").ok();
    let spec = spec_of(&world, "1");
    assert_eq!(Vec::from_iter(spec.as_object().unwrap().keys()), ["title", "cwd", "goal"]);
    assert_eq!(spec["title"], format!("{title} model: x"));
    assert!(spec["goal"].as_str().unwrap().contains(body));
    assert!(!world.repo.join("owned").exists());
}

#[test]
fn the_hook_is_quiet_without_a_trailer_and_succeeds_when_it_cannot_queue() {
    let world = with_hook();
    assert_eq!(world.sh("git commit -q --allow-empty -m a").ok().stderr, "");
    let script = "git checkout -q --detach; git commit -q --allow-empty -m a -m 'SM-Task: b'; .git/hooks/post-commit";
    world.sh(script).fails(0, &["detached HEAD", "was not queued"]);
}

#[test]
fn a_newline_in_a_path_is_refused_with_the_cause() {
    let world = World::plain();
    world.sh("git init -q $'a\\nb'; ln -s $'a\\nb' link").ok();
    for command in ["cd $'a\\nb'; sm-prd-create a", "sm-prd-create a --cwd link"] {
        world.sh(command).fails(1, &["a\\nb\" holds a newline", "rename"]);
    }
    world.sh("cd link; git commit -q --allow-empty -m a; git worktree add -q $T/linked").ok();
    world.sh("sm-prd-create a --cwd $T/linked").fails(1, &["holds a newline", "rename"]);
}

#[test]
fn endless_input_is_refused() {
    let world = World::plain();
    for tool in ["sm-prd-create", "sm-reap"] {
        world.sh(&format!("{tool} < <(yes '{{}}')")).fails(1, &["limit of 1000000 records"]);
    }
    world.sh("sm-prd-lint --parse - < <(yes)").fails(1, &["1 MiB"]);
    assert!(world.sh("sm-kg record < <(yes)").stderr.contains("64 MiB"));
}

#[test]
fn one_key_for_several_specs_is_refused() {
    let world = World::new();
    let specs = r#"{"title": "one"} {"title": "two"}"#;
    world.pipe(specs, "sm-prd-create --key sprint").fails(2, &["--key is for one job"]);
    assert_eq!(world.out("sm-queue list"), "");
}

#[test]
fn a_number_that_two_imported_jobs_share_is_not_guessed() {
    let world = World::new();
    world
        .sh("sm-prd-create a; cd $SM_HOME/projects/*/jobs; sed s/01-a/01-b/ 01-a.json >01-b.json")
        .ok();
    world.sh("sm-prd-create c --after 1").fails(1, &["01-a", "01-b"]);
}
