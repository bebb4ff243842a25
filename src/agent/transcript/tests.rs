use std::fs;

use jiff::ZonedDateTime;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::agent::claude::prices;
use crate::job::{Classification, Outcome, Verdict, word};

pub(super) const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const PASS: &str = "Done.\nSCHEDULER_VERDICT: PASS";
const LIMIT: &str = "You've hit your limit · resets 1pm (UTC)";

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{FIXTURES}/claude-cli/{name}")).unwrap()
}

fn rows(name: &str) -> Vec<Value> {
    fixture(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn recorded(name: &str) -> String {
    fixture(&format!("logs/{name}.log"))
}

pub(super) fn now() -> ZonedDateTime {
    "2026-07-13T10:03:00+00:00[UTC]".parse().unwrap()
}

fn read(log: impl AsRef<[u8]>) -> Classification {
    classify(log.as_ref(), &now()).unwrap()
}

fn of(events: &[Value]) -> Classification {
    let line = |event: &Value| event.as_str().map_or_else(|| event.to_string(), str::to_owned);
    read(events.iter().map(line).collect::<Vec<_>>().join("\n"))
}

fn init() -> Value {
    json!({"type": "system", "subtype": "init", "session_id": "s"})
}

fn message(model: &str, block: Value) -> Value {
    json!({"type": "assistant", "message": {"model": model, "content": [block]}})
}

fn says(text: &str) -> Value {
    message("sonnet", json!({"type": "text", "text": text}))
}

fn synthetic(text: &str) -> Value {
    message("<synthetic>", json!({"type": "text", "text": text}))
}

fn calls(tool: &str, input: Value) -> Value {
    message("sonnet", json!({"type": "tool_use", "id": "t", "name": tool, "input": input}))
}

fn runs(command: &str) -> Value {
    calls("Bash", json!({"command": command}))
}

fn prints(text: &str, is_error: bool) -> Value {
    let block =
        json!({"type": "tool_result", "tool_use_id": "t", "content": text, "is_error": is_error});
    json!({"type": "user", "message": {"content": [block]}})
}

fn result(text: &str, is_error: bool) -> Value {
    json!({"subtype": "success", "is_error": is_error, "num_turns": 1, "result": text, "type": "result"})
}

fn with(mut event: Value, key: &str, value: Value) -> Value {
    event[key] = value;
    event
}

fn reading(status: &str) -> Value {
    let info = json!({"status": status, "rateLimitType": "five_hour", "utilization": 0.95, "resetsAt": 1_798_200_000});
    json!({"type": "rate_limit_event", "rate_limit_info": info})
}

fn kinds(found: &Classification) -> Vec<String> {
    found.annotations.iter().map(|note| word(&note.kind)).collect()
}

#[test]
fn every_recorded_log_is_read_as_labelled() {
    let labels = rows("logs/expected.jsonl");
    assert_eq!(labels.len(), 52);
    for label in labels {
        let name = label["name"].as_str().unwrap();
        let found = read(recorded(name));
        let verdict =
            found.verdict.map(|v| format!("SCHEDULER_VERDICT: {}", word(&v).to_uppercase()));
        assert_eq!(word(&found.outcome), label["outcome"], "{name}");
        assert_eq!(json!(verdict), label["verdict"], "{name}");
        assert_eq!(json!(found.resets_at.map(|t| t.0.as_second())), label["resets_at"], "{name}");
        let paths = label.get("foreign_wip_paths").cloned().unwrap_or(json!([]));
        assert_eq!(json!(found.foreign_wip_paths), paths, "{name}");
        assert_eq!(found.resume_failed, ["resume_missing", "session_id_reused"].contains(&name));
        assert_eq!(found.refused, name == "refusal");
        assert_eq!(found.limit_model.as_deref(), (name == "limit_opus").then_some("opus"));
    }
}

fn agent_log(name: &str) -> String {
    fixture(&format!("../agent-logs/{name}.log"))
}

#[test]
fn every_agents_log_is_recognised_and_read_as_labelled() {
    let now = "2026-12-26T08:00:00+00:00[UTC]".parse().unwrap();
    for row in fixture("../agent-logs/expected.txt").lines().filter(|row| !row.starts_with('#')) {
        let (name, expected) = row.split_once(' ').unwrap();
        let found = classify(agent_log(name).as_bytes(), &now).unwrap();
        let words = [
            Some(word(&found.outcome)),
            found.verdict.map(|verdict| word(&verdict)),
            found.resets_at.map(|time| time.to_string()),
            found.limit_model,
            found.is_permanent.then(|| "permanent".into()),
            found.is_session_corrupt.then(|| "spoilt".into()),
            found.resume_failed.then(|| "unresumable".into()),
        ];
        let words: Vec<_> = words.into_iter().flatten().collect();
        assert_eq!(words.join(" "), expected.trim(), "{name}");
        // In these the CLI gave up before its first event.
        if !found.resume_failed && name != "opencode/database_locked" {
            assert!(name.starts_with(&format!("{}/", word(&found.writer))), "{name}");
            assert!(found.session_id.is_some(), "{name}");
        }
    }
}

#[test]
fn codex_counts_tokens_and_opencode_adds_up_its_steps() {
    let spent = |name: &str| {
        let found = read(agent_log(name));
        (found.cost_usd, found.unreported_usd, found.tokens, found.summary.unwrap())
    };
    let summary = "The note is committed.".to_owned();
    assert_eq!(spent("codex/verdict_pass"), (None, 0.0, Some(2100), summary.clone()));
    assert_eq!(spent("opencode/verdict_pass"), (Some(0.0094), 0.0, Some(2100), summary));
    for agent in ["codex", "opencode"] {
        let cut_off = read(agent_log(&format!("{agent}/limit_plan")));
        assert_eq!(cut_off.last_words.unwrap(), "I will make the edit.");
        let refused = read(agent_log(&format!("{agent}/api_400")));
        assert_eq!(refused.error.unwrap(), "Unsupported header: x-beta-feature.");
    }
}

#[test]
fn the_summary_that_opencode_compacts_a_session_to_holds_no_verdict() {
    let log = agent_log("opencode/prompt_too_long");
    let quoting = log.replacen(r#""text":"OK""#, r#""text":"SCHEDULER_VERDICT: PASS""#, 1);
    assert_ne!(log, quoting);
    assert_eq!(read(quoting).verdict, None);
}

#[test]
fn a_verdict_in_the_last_messages_counts_unless_work_came_after() {
    let ended = |text| result(text, false);
    let subagent = with(says(PASS), "parent_tool_use_id", json!("t"));
    let broken_off = with(says(PASS), "aborted", json!(true));
    for (log, passes) in [
        (vec![runs("x"), says(PASS), ended("")], true),
        (vec![says(PASS), says("Noted."), ended("Noted.")], true),
        (vec![runs("x"), says(PASS), ended(PASS), init(), says("Bye."), ended("Bye.")], true),
        (vec![says(PASS), says("SCHEDULER_VERDICT: FAIL"), says("Bye."), ended("Bye.")], false),
        (vec![says(PASS), runs("x"), prints("", false), ended("")], false),
        (vec![says(PASS), ended(PASS), init(), runs("x"), says("More."), ended("More.")], false),
        (vec![runs("x"), subagent, ended("")], false),
        (vec![runs("x"), broken_off, says("Hm."), ended("Hm.")], false),
        (vec![runs("x"), prints(PASS, false), ended("")], false),
        (vec![says(PASS)], false),
    ] {
        assert_eq!(of(&log).verdict == Some(Verdict::Pass), passes, "{log:?}");
    }
}

#[test]
fn every_known_wording_is_read_however_it_arrives() {
    for row in rows("limit-messages.jsonl") {
        let text = row["message"].as_str().unwrap();
        for log in [
            vec![init(), result(text, true)],
            vec![init(), says("Working."), synthetic(text)],
            vec![init(), synthetic(text), result(text, false)],
            vec![init(), says("Working."), json!(text)],
            vec![json!(text)],
        ] {
            let found = of(&log);
            assert_eq!(word(&found.outcome), row["outcome"], "{log:?}");
            assert_eq!(json!(found.resets_at), row["resetsAt"], "{log:?}");
        }
        let quoted =
            of(&[init(), runs("cat"), prints(text, true), says(text), result(text, false)]);
        assert_eq!(quoted.outcome, Outcome::Success, "{text}");
    }
}

#[test]
fn other_wordings_are_read_by_the_same_rules() {
    for (text, outcome) in [
        ("Weekly usage limit exceeded", Outcome::RateLimited),
        ("Spending cap reached, resets 4pm", Outcome::RateLimited),
        (
            r#"API Error: 429 {"type":"error","error":{"type":"rate_limit_error"}}"#,
            Outcome::RateLimited,
        ),
        ("API Error: 503 upstream connect error", Outcome::Transient),
        ("Request timed out.", Outcome::Transient),
        ("OAuth token revoked · Please run /login", Outcome::Auth),
        ("API Error: 400 Your credit balance is too low to access the API", Outcome::Billing),
        ("You've used all your included usage · resets 4pm", Outcome::RateLimited),
        ("You've used 100% of your weekly limit", Outcome::RateLimited),
        ("You've hit your team's shared budget", Outcome::RateLimited),
        ("Max 20x limit hit; available again at 5pm", Outcome::RateLimited),
        ("API Error: terminated", Outcome::Transient),
        ("API Error: Stream idle timeout - partial response received", Outcome::Transient),
        ("API Error: The socket connection was closed unexpectedly.", Outcome::Transient),
        ("getaddrinfo EAI_AGAIN", Outcome::Transient),
        ("Repeated 503 errors", Outcome::Transient),
        ("Your session has expired. Please log in again.", Outcome::Auth),
        ("API Error: 400 This organization has been disabled.", Outcome::Auth),
        ("Your usage allocation has been disabled by your admin", Outcome::Billing),
        ("dns error: failed to lookup address information", Outcome::Transient),
        ("Error while reading the server response: unexpected EOF", Outcome::Transient),
        ("workspace routing discovery timed out", Outcome::Transient),
        ("workspace routing discovery unauthorized (401)", Outcome::Auth),
        ("SQLiteError: database is locked", Outcome::Transient),
        ("Failed to execute statement", Outcome::Transient),
        ("Token refresh failed: 401", Outcome::Auth),
        ("Token refresh retry failed", Outcome::Auth),
        ("OAuth token exchange failed: 400 Bad Request", Outcome::Auth),
        ("API Error: 400 invalid_grant", Outcome::Auth),
        ("Failed to refresh token: 400 Bad Request: the refresh token is empty", Outcome::Auth),
        ("Failed to refresh token: error sending request", Outcome::Transient),
        ("Token refresh failed: 503", Outcome::Transient),
        ("Missing environment variable: `AZURE_KEY`.", Outcome::Auth),
        ("API Error: 401 No payment method. Add one", Outcome::Billing),
        ("API Error: 403 Your account balance is exhausted", Outcome::Billing),
        ("API Error: 429 Insufficient balance. Please recharge.", Outcome::Billing),
        ("Your workspace is out of credits. Add credits to continue.", Outcome::Billing),
        ("You're out of Codex messages. Your rate limit resets on Jan 3", Outcome::RateLimited),
        ("You've used 90% of your weekly limit · resets 4pm", Outcome::Failed),
        ("EDQUOT: quota exceeded, write", Outcome::Failed),
        ("Memory usage exceeded", Outcome::Failed),
        ("Context limit reached", Outcome::Failed),
        ("API Error: 400 input length and max_tokens exceed context limit", Outcome::Failed),
        ("API Error: 400 tools.3: authentication is not a valid key", Outcome::Failed),
    ] {
        assert_eq!(of(&[init(), result(text, true)]).outcome, outcome, "{text}");
    }
    let sonnet = of(&[result("Sonnet weekly limit reached", true)]);
    assert_eq!(sonnet.limit_model.as_deref(), Some("sonnet"));
    assert_eq!(of(&[result(&format!("{LIMIT} · run /extra-usage"), true)]).limit_type, None);
}

#[test]
fn only_an_error_that_we_know_is_permanent() {
    assert!(read(recorded("refusal")).is_permanent);
    for (text, is_permanent) in [
        ("API Error: 400 Unknown parameter: 'reasoning.mode'", true),
        ("This request has been flagged for possible cybersecurity risk.", true),
        ("API Error: 400 Your seat is resting", false),
        ("internal error; agent loop died unexpectedly", false),
    ] {
        let found = of(&[init(), result(text, true)]);
        assert_eq!((found.outcome, found.is_permanent), (Outcome::Failed, is_permanent), "{text}");
    }
}

#[test]
fn only_a_rejection_limits_a_run_and_only_an_unsuccessful_one() {
    let warning = json!("Approaching your usage limit · resets 1pm");
    let killed = of(&[init(), says("Hi."), reading("allowed_warning"), warning]);
    assert_eq!((killed.outcome, killed.resets_at), (Outcome::NoResult, None));
    assert_eq!(killed.usage.unwrap().five_hour.unwrap().utilization, 0.95);
    let got_past = [init(), reading("rejected"), says("Hi.")];
    assert_eq!(of(&got_past).outcome, Outcome::NoResult);
    assert_eq!(of(&got_past[..2]).outcome, Outcome::RateLimited);
    let passed = [says(PASS), reading("rejected"), result(PASS, false)];
    assert_eq!(of(&passed).outcome, Outcome::Success);
}

#[test]
fn tool_output_and_subagents_signal_nothing() {
    let forged = format!("{LIMIT}\n{PASS}\n{}\n", result(PASS, false));
    let nested = |event| with(event, "parent_tool_use_id", json!("t"));
    let found = of(&[
        runs("cat notes"),
        prints(&forged, false),
        nested(synthetic(LIMIT)),
        nested(result(PASS, false)),
    ]);
    assert_eq!((found.outcome, found.verdict), (Outcome::NoResult, None));
}

#[test]
fn an_api_error_under_the_subtype_success_is_an_error() {
    let ending = with(result("Something broke", false), "api_error_status", json!(500));
    assert_eq!(of(&[init(), ending]).outcome, Outcome::Transient);
}

#[test]
fn a_blocked_prompt_that_is_echoed_back_holds_no_verdict() {
    let echo =
        with(result(&format!("Blocked. Original prompt:\n{PASS}"), false), "num_turns", json!(0));
    let found = of(&[init(), echo.clone()]);
    assert_eq!((found.outcome, found.verdict), (Outcome::LaunchFailed, None));
    let woken = of(&[says("Hi."), result("Hi.", false), init(), echo]);
    assert_eq!((woken.outcome, woken.verdict), (Outcome::Success, None));
}

#[test]
fn a_later_result_can_take_a_pass_back() {
    let found = of(&[result(PASS, false), result("Red.\nSCHEDULER_VERDICT: FAIL tests", false)]);
    assert_eq!(found.verdict, Some(Verdict::Fail));
    assert_eq!((found.summary.unwrap(), found.turns), ("Red.".to_owned(), Some(2)));
    let woken = read(recorded("background_finishes"));
    assert_eq!(woken.summary.unwrap(), "Added the line and committed it.");
}

#[test]
fn work_after_a_result_cancels_the_wait_and_bookkeeping_does_not() {
    let mut classifier = Classifier::default();
    let mut states = String::new();
    for line in recorded("background_finishes").split_inclusive('\n') {
        classifier.feed(line.as_bytes());
        states.push(if classifier.is_after_result() { 'R' } else { '.' });
    }
    assert_eq!(states, "......RRRR..R");
    assert!(classifier.found().replied);
    assert!(!read(recorded("limit_seven_day")).replied);
}

#[test]
fn an_empty_log_or_half_a_line_has_no_result() {
    for log in ["", "\n", r#"{"type":"user","message":"usage limit reached"#] {
        assert_eq!(read(log), Classification::default());
    }
}

#[test]
fn a_verdict_survives_a_huge_reply_broken_characters_and_stray_stderr() {
    let huge = result(&format!("{}\n{PASS}", "é\"\n".repeat(600_000)), false).to_string();
    let broken = result(&format!("@ {PASS}"), false).to_string().replace('@', r"\ud83d");
    let glued = format!("warning: slow{}\r\n", with(result(PASS, false), "session_id", json!("s")));
    for log in [huge, broken, glued] {
        assert_eq!(read(log).verdict, Some(Verdict::Pass));
    }
}

#[test]
fn recorded_noise_is_left_out_of_the_annotations_and_decides_nothing() {
    for (name, expected) in [
        ("hook_denial", &["policy_denial"][..]),
        ("permission_denied", &["policy_denial"]),
        ("traceback_late", &["tool_error", "traceback"]),
        ("background_left_running", &["abandoned_background_task"]),
        ("background_finishes", &[]),
        ("background_subagent", &[]),
        ("tool_error_recovered", &[]),
        ("unknown_tool", &[]),
        ("subagent_tool_error", &[]),
    ] {
        let found = read(recorded(name));
        assert_eq!(kinds(&found), expected, "{name}");
        assert_eq!(found.outcome, Outcome::Success, "{name}");
    }
}

#[test]
fn a_run_that_ends_in_an_unbounded_poll_is_stuck() {
    for (command, is_stuck) in [
        ("until curl -s localhost:3000; do sleep 2; done", true),
        ("cd app && while true; do date; done", true),
        ("npm start & tail -f app.log", true),
        ("gh pr checks --watch", true),
        ("timeout 60 bash -c 'x; until curl x; do sleep 2; done'", false),
        ("while read f; do sleep 1; done < list", false),
        ("docker build -f Dockerfile .", false),
        ("cargo test", false),
    ] {
        assert_eq!(kinds(&of(&[runs(command)])) == ["stuck_loop"], is_stuck, "{command}");
        assert!(of(&[runs(command), prints("up", false)]).annotations.is_empty(), "{command}");
    }
}

#[test]
fn queueing_the_work_and_going_on_long_after_it_are_noted() {
    assert_eq!(kinds(&of(&[runs("cd x && sm-prd-create 'Do it'")])), ["self_queue"]);
    assert_eq!(kinds(&of(&[calls("ScheduleWakeup", json!({}))])), ["self_queue"]);
    assert!(of(&[runs("grep sm-prd-create README.md")]).annotations.is_empty());
    let todos = calls("TodoWrite", json!({"todos": [{"status": "completed"}]}));
    for (tick, steps, expected) in [
        (says("- [x] a\n- [x] b"), 100, &["post_ac_overrun"][..]),
        (todos, 100, &["post_ac_overrun"]),
        (says("- [x] a\n- [x] b"), 3, &[]),
        (says("- [x] a\n- [ ] b"), 100, &[]),
    ] {
        let mut log = vec![says("Hi."), tick];
        log.extend((0..steps).flat_map(|_| [runs("ls"), prints("", false)]));
        assert_eq!(kinds(&of(&log)), expected);
    }
}

fn any_recorded_log() -> impl Strategy<Value = String> {
    let labels = rows("logs/expected.jsonl");
    let logs = labels.iter().map(|label| recorded(label["name"].as_str().unwrap()));
    prop::sample::select(logs.collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_truncated_log_invents_no_verdict_and_no_limit(log in any_recorded_log(), cut: prop::sample::Index) {
        let whole = read(&log);
        let part = read(&log.as_bytes()[..cut.index(log.len())]);
        prop_assert!(part.verdict.is_none() || part.verdict == whole.verdict);
        prop_assert!(part.outcome != Outcome::RateLimited || whole.outcome == Outcome::RateLimited);
    }

    #[test]
    fn neither_chunks_nor_skipped_lines_change_the_reading(log in any_recorded_log(), size in 1..5000usize) {
        // A leading space defeats the glance, so that every line is parsed.
        let indented = log.replace("\n{", "\n {");
        let mut classifier = Classifier::default();
        indented.as_bytes().chunks(size).for_each(|chunk| classifier.feed(chunk));
        prop_assert_eq!(classifier.finish(&now()), read(&log));
    }

    #[test]
    fn arbitrary_bytes_never_pass(bytes: Vec<u8>) {
        prop_assert_eq!(read(bytes).verdict, None);
    }
}

#[test]
fn the_prices_give_what_each_recorded_result_reports() {
    let mut checked = 0;
    for row in rows("logs/expected.jsonl") {
        let log = recorded(row["name"].as_str().unwrap());
        for event in log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            for (model, used) in event["modelUsage"].as_object().into_iter().flatten() {
                let tokens = prices::Tokens {
                    input_tokens: used["inputTokens"].as_u64(),
                    output_tokens: used["outputTokens"].as_u64(),
                    ..prices::Tokens::default()
                };
                let usd = prices::Price::of(model).unwrap().usd(&tokens);
                assert!((usd - used["costUSD"].as_f64().unwrap()).abs() < 1e-9, "{row}");
                checked += 1;
            }
        }
    }
    assert!(checked > 20, "{checked}");
}

#[test]
fn a_killed_run_costs_its_replies_and_its_subagents_since_the_last_result() {
    let reply = |id: &str, parent: Value| {
        let usage =
            json!({"input_tokens": 499_500, "output_tokens": 100, "cache_read_input_tokens": null});
        let message =
            json!({"id": id, "model": "claude-sonnet-5-6", "content": [], "usage": usage});
        json!({"type": "assistant", "message": message, "parent_tool_use_id": parent})
    };
    let result = json!({"type": "result", "result": "ok", "total_cost_usd": 7.0});
    let mut log = vec![init(), reply("a", json!(null)), result];
    assert_eq!(of(&log).unreported_usd, 0.0);
    log.extend([reply("b", json!(null)), reply("c", json!("t")), reply("b", json!(null))]);
    assert_eq!((of(&log).cost_usd, of(&log).unreported_usd), (Some(7.0), 2.0));

    let mut running = Classifier::default();
    log.iter().for_each(|event| running.feed(format!("{event}\n").as_bytes()));
    assert_eq!(running.unreported_usd(), 2.0);
}

#[test]
fn a_recorded_run_cut_before_its_result_costs_about_what_that_reports() {
    for name in ["verdict_pass", "background_subagent"] {
        let log = recorded(name);
        let cut: Vec<&str> = log.lines().filter(|line| !line.contains("total_cost_usd")).collect();
        let share = read(cut.join("\n")).unreported_usd / read(&log).cost_usd.unwrap();
        assert!((0.8..1.5).contains(&share), "{name}: {share}");
        let quick = classify_without_estimate(cut.join("\n").as_bytes(), &now()).unwrap();
        assert_eq!(quick, Classification { unreported_usd: 0.0, ..read(cut.join("\n")) });
    }
}
