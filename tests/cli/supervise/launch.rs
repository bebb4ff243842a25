//! The agent's flags, environment, prompt and session.

use super::*;

/// The word after `flag` in a launch's command line.
fn flag(world: &World, launch: &str, flag: &str) -> Option<String> {
    let flags = world.read(format!("flags-{launch}"));
    flags.lines().skip_while(|word| *word != flag).nth(1).map(String::from)
}

#[test]
fn the_agent_runs_headless_and_is_denied_what_waits_or_pushes() {
    let world = with_claude();
    world.task("a", "commit; pass", "--gate true --model opus --effort high");
    world.drain();
    assert!(world.read("flags-a-1").starts_with("-p\n--output-format\nstream-json\n--verbose\n"));
    let given = |name| flag(&world, "a-1", name);
    let chosen = ["--model", "--effort", "--permission-mode"].map(|name| given(name).unwrap());
    assert_eq!(chosen, ["opus", "high", "bypassPermissions"]);
    assert_eq!(given("--session-id").unwrap(), world.job("a")["sessionId"]);
    assert_eq!(given("--max-budget-usd"), None);
    let denied = given("--disallowedTools").unwrap();
    for tool in
        ["AskUserQuestion", "ScheduleWakeup", "Monitor", "CronCreate", "git push", "gh pr merge"]
    {
        assert!(denied.contains(tool), "{tool}");
    }
}

#[test]
fn the_agent_and_the_gate_get_the_jobs_marks_and_lose_their_callers() {
    let world = with_claude();
    world.config("limits.idle = '100s'");
    let agent = r#"env >"$T/agent-env"; cat /proc/self/oom_score_adj >"$T/score"; commit; pass"#;
    world.task("a", agent, r#"--gate 'env >"$T/gate-env"'"#);
    let inherited = "GIT_DIR=/none GIT_REFLOG_ACTION=pull CLAUDECODE=1 CLAUDE_EFFORT=max";
    world.sh(&format!("sm-queue list | {inherited} sm-run --wait")).ok();
    let run = format!("SM_RUN_ID={}", world.job("a")["runId"].as_str().unwrap());
    let has = |file, line: &str| world.read(file).lines().any(|known| known == line);
    for file in ["agent-env", "gate-env"] {
        assert!([&run, "SM_JOB=01-a", "SM_SLOT=0"].iter().all(|mark| has(file, mark)), "{file}");
        assert!(!inherited.split(' ').any(|variable| has(file, variable)), "{file}");
    }
    assert!(has("agent-env", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1"));
    assert!(has("agent-env", "BASH_MAX_TIMEOUT_MS=90000"));
    assert_eq!(world.read("score"), "500\n");
}

#[test]
fn jobs_that_run_together_have_different_slots() {
    let world = with_claude();
    for name in ["a", "b"] {
        world.task(name, r#"echo "$SM_SLOT" >>"$T/slots"; meet"#, GREEN);
    }
    world.sh("sm-tick").ok();
    _ = (meet(&world, "a"), meet(&world, "b"));
    assert_eq!(world.out("sort $T/slots"), "0\n1");
}

#[test]
fn an_inherited_api_key_reaches_the_agent_only_on_request_and_the_hold_says_how() {
    let world = with_claude();
    world.set_env("ANTHROPIC_API_KEY", "dummy-for-tests");
    let script = r#"[ -n "${ANTHROPIC_API_KEY-}" ] || error 401 'Not logged in'; commit; pass"#;
    world.task("a", script, GREEN);
    world.drain();
    let hold = world.out("sm-queue list | jq -r '.hold | .reason, .detail'");
    assert!(
        hold.starts_with("auth\n") && hold.contains(r#"`billing = "api"` under [agent]"#),
        "{hold}"
    );
    world.sh("grep -r dummy-for-tests $SM_HOME").fails(1, &[]);

    world.config("agent.billing = 'api'");
    world.sh("sm-queue resume").ok();
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
}

#[test]
fn a_huge_prompt_and_one_that_starts_with_dashes_arrive_whole_on_stdin() {
    let world = with_claude();
    let goal = format!("--- not a flag\n{}the end", "a line of the task\n".repeat(40_000));
    world.write("tasks/a", "commit; pass");
    world.pipe(json!({"title": "a", "goal": goal}).to_string(), "sm-prd-create --gate true").ok();
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert!(world.read("prompt-a-1").contains(&goal));
    assert!(!world.read("flags-a-1").contains("not a flag"));
}

#[test]
fn a_send_back_resumes_the_session_with_the_gates_output_and_what_is_left_of_the_budget() {
    let world = with_claude();
    world.config("limits.job_usd = 2");
    world.task("a", "commit file-$N; pass", "--gate 'ls file-2'");
    world.drain();
    assert_eq!(flag(&world, "a-2", "--resume"), flag(&world, "a-1", "--session-id"));
    assert_eq!(flag(&world, "a-2", "--max-budget-usd").unwrap(), "1.7500");
    let prompt = world.read("prompt-a-2");
    assert!(prompt.contains("cannot access 'file-2'") && !prompt.contains("# Task"), "{prompt}");
    assert_eq!((counters(&world, "a"), &world.job("a")["costUsd"]), ([1, 0], &json!(0.5)));
}

#[test]
fn a_session_that_cannot_be_resumed_gives_way_to_a_new_one_with_the_whole_prompt() {
    let missing = r#"commit file-$N; pass; rm "$account""#;
    let too_long = r#"[ $N != 2 ] || error 400 'Prompt is too long'; commit file-$N; pass"#;
    for script in [missing, too_long] {
        let world = with_claude();
        world.task("a", script, "--gate 'ls file-1 file-3'");
        world.drain();
        assert_eq!((world.state("a"), counters(&world, "a")), ("completed landed".into(), [1, 0]));
        let sessions = ["a-1", "a-3"].map(|launch| flag(&world, launch, "--session-id").unwrap());
        assert_ne!(sessions[0], sessions[1]);
        let prompt = world.read("prompt-a-3");
        assert!(prompt.contains("# Task") && prompt.contains("cannot access"), "{prompt}");
        assert_eq!(world.job("a")["costUsd"], 0.5);
    }
}

#[test]
fn a_missing_agent_is_named_and_spends_nothing() {
    for kind in ["claude", "command"] {
        let world = with_claude();
        world.config(&format!("agent = {{ kind = '{kind}', command = ['~/not-yet'] }}"));
        world.task("a", "commit; pass", GREEN);
        world.drain();
        assert_eq!(world.state("a"), "pending launch_failed");
        let error = world.job("a")["error"].to_string();
        assert!(error.contains("not-yet") && error.contains("agent.command"), "{error}");

        let program = if kind == "claude" { "claude" } else { "agent" };
        if kind == "command" {
            world.write("tasks/a", "touch done");
        }
        world.sh(&format!("ln -s $T/bin/{program} ~/not-yet; sm-queue resume")).ok();
        world.drain();
        assert_eq!((world.state("a"), counters(&world, "a")), ("completed landed".into(), [0, 0]));
    }
}
