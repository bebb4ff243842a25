//! Limits, kills, denials and costs, with the real CLI and the scripted model.

use serde_json::{Value, json};

use crate::real_claude::Real;

const CREATE: &str = "sm-prd-create a --gate 'test -e done' >/dev/null";
pub const FINISH: &str = "touch done; git add -A; git commit -qm done";
pub const PASS: &str = "SCHEDULER_VERDICT: PASS";

/// What the CLI charges for one [`paid`] turn.
const TURN_USD: f64 = 0.1002;

fn paid(mut turn: Value) -> Value {
    turn["usage"] = json!({"output_tokens": 10_000});
    turn
}

/// A turn whose command says that it has begun, and then waits for `$T/go`.
fn waiting() -> Value {
    paid(json!({"bash": r#"touch half "$T/at"; until [ -e "$T/go" ]; do sleep 0.1; done"#}))
}

/// Runs `script`, drains the queue, and returns the job's row.
#[track_caller]
fn night(real: &Real, script: &str) -> Value {
    let script = format!(
        r#"{CREATE}
        begin() {{ sm-tick; until [ -e "$T/at" ] && pid pid; do sleep 0.1; done; }}
        pid() {{ sm-queue show a | jq -e ".runtime.$1"; }}
        {{ {script}
        sm-tick --drain --wait; }} >&2
        sm-queue show a"#
    );
    real.sh("oauth", &script).ok().rows().remove(0)
}

#[track_caller]
fn assert_cost(real: &Real, job: &Value, turns: u8) {
    let machine: Value = serde_json::from_str(&real.read("store/machine.json")).unwrap();
    let days = machine["spend"].as_object().unwrap().values();
    let spent: f64 = days.map(|usd| usd.as_f64().unwrap()).sum();
    for usd in [job["costUsd"].as_f64().unwrap(), spent] {
        assert!((usd - f64::from(turns) * TURN_USD).abs() < 0.01, "{usd} in {job:#}");
    }
}

#[test]
fn a_five_hour_limit_in_mid_task_is_sat_out_and_the_session_resumes_and_lands() {
    let Some(real) = Real::new() else { return };
    real.config("limits.reset_margin = '0s'");
    let limit = json!({
        "status": 429,
        "body": {"type": "error", "error": {"type": "rate_limit_error", "message": "limit"}},
        "headers": {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-overage-status": "rejected",
            "anthropic-ratelimit-unified-overage-disabled-reason": "org_level_disabled",
            "anthropic-ratelimit-unified-reset": "RESET",
        },
        "unless_exists": real.root.join("reset"),
        "else": paid(json!({"bash": FINISH})),
    });
    // The reset is set from inside the task, so that a slow start can't outlast it.
    let first =
        r#"touch half; sed -i "s/RESE[T]/$(($(date +%s) + 8))/" "$T/scenarios/default.json""#;
    let finish = paid(json!({"bash": format!("{FINISH} || true")}));
    real.scenario(
        "default",
        json!([paid(json!({"bash": first})), limit, finish, paid(json!({"text": PASS}))]),
    );
    let job = night(
        &real,
        r#"sm-queue list | sm-run --wait; touch "$T/reset"; cp "$SM_HOME/machine.json" "$T/held""#,
    );
    assert_eq!((&job["reason"], &job["attempts"]), (&json!("landed"), &json!(0)), "{job:#}");
    assert_eq!(job["interruptions"], Value::Null);
    real.sh("none", "test -e half").ok();

    let held: Value = serde_json::from_str(&real.read("held")).unwrap();
    let hold = &held["holds"][0];
    assert!(hold["detail"].as_str().unwrap().contains("5-hour limit"), "{hold}");
    let until: jiff::Timestamp = hold["until"].as_str().unwrap().parse().unwrap();
    let requests = real.requests();
    assert!(requests[2]["time"].as_f64().unwrap() >= until.as_second() as f64);
    let resumed = requests[2]["request"]["messages"].to_string();
    assert!(resumed.contains("touch half") && resumed.contains("Carry on"), "{resumed}");
    assert_cost(&real, &job, u8::try_from(requests.len() - 1).unwrap());
}

#[test]
fn an_agent_whose_supervisor_is_killed_works_on_and_is_adopted() {
    let Some(real) = Real::new() else { return };
    real.scenario(
        "default",
        json!([waiting(), paid(json!({"bash": FINISH})), paid(json!({"text": PASS}))]),
    );
    let job = night(
        &real,
        r#"begin; kill -9 "$(pid supervisorPid)"
        until sm-queue list | sm-reap | jq -e '.reap.action == "adopt"' | grep true; do sleep 0.1; done
        sm-tick; touch "$T/go""#,
    );
    assert_eq!(
        (&job["reason"], &job["interruptions"]),
        (&json!("landed"), &Value::Null),
        "{job:#}"
    );
    assert_eq!(real.requests().len(), 3);
    assert_cost(&real, &job, 3);
}

/// TERM lets the CLI save what the launch cost, for the next one to report. KILL does not.
#[test]
fn a_stopped_agents_cost_is_counted_on_resuming_and_a_killed_ones_is_never_reported() {
    let stops = [
        (r#"sm-queue pause --now; touch "$T/go"; sm-queue resume"#, 0),
        (r#"kill -9 "$(pid pid)"; touch "$T/go""#, 1),
    ];
    for (stop, unreported) in stops {
        let Some(real) = Real::new() else { return };
        let finish = paid(json!({"bash": format!("{FINISH} || true")}));
        real.scenario("default", json!([waiting(), finish, finish, paid(json!({"text": PASS}))]));
        let job = night(&real, &format!("begin; {stop}"));
        assert_eq!(job["reason"], "landed", "{job:#}");
        real.sh("none", "test -e half").ok();
        assert_cost(&real, &job, u8::try_from(real.requests().len()).unwrap() - unreported);
    }
}

/// The CLI's budget starts from zero at each launch, while the cost that it reports does not.
#[test]
fn job_usd_bounds_a_session_across_a_send_back_to_within_one_reply() {
    let Some(real) = Real::new() else { return };
    real.config("limits.job_usd = 0.45");
    let mut turns = vec![
        json!({"bash": "git commit -qm red $(touch red; git add red)"}),
        json!({"text": PASS}),
    ];
    turns.extend(vec![json!({"bash": "true"}); 10]);
    real.scenario("default", turns.into_iter().map(paid).collect());
    let job = night(&real, ":");
    assert_eq!((&job["reason"], &job["attempts"]), (&json!("job_usd"), &json!(1)), "{job:#}");
    assert_eq!(real.requests().len(), 5);
    assert_cost(&real, &job, 5);
}

#[test]
fn the_denied_tools_are_not_offered_and_a_push_is_refused() {
    let Some(real) = Real::new() else { return };
    let pushes = [
        "git push",
        "git push origin HEAD",
        "true && git push -f origin HEAD",
        "git -C . push",
        "git -C . push origin HEAD",
        "gh pr merge 1",
    ];
    let mut turns = pushes.map(|command| json!({"bash": command})).to_vec();
    turns.extend([json!({"bash": FINISH}), json!({"text": PASS})]);
    real.scenario("default", turns.into());
    let job = night(&real, r#"git init -q --bare "$T/remote"; git remote add origin "$T/remote""#);
    assert_eq!(job["reason"], "landed", "{job:#}");
    assert_eq!(real.sh("none", "git ls-remote origin").ok().stdout, "");

    let last = real.requests().pop().unwrap();
    let said = last["request"]["messages"].to_string();
    assert_eq!(said.matches("has been denied").count(), pushes.len(), "{said}");
    let log = real.read(job["log"].as_str().unwrap());
    let events = log.lines().filter_map(|line| line.parse::<Value>().ok());
    let init = events.into_iter().find(|event| event["subtype"] == "init").unwrap();
    // A tool that a newer CLI adds must be judged, and then be denied or listed here.
    let harmless = "Task Bash Edit NotebookEdit Read ReportFindings Skill TaskStop ToolSearch \
        WebFetch WebSearch Write";
    assert_eq!(init["tools"], json!(harmless.split(' ').collect::<Vec<_>>()));
}
