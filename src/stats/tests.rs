//! The sums and the advice, from rows alone.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::config::Agent;

fn launch(model: &str, usd: f64) -> Value {
    json!({"purpose": "work", "agent": "default", "model": model, "costUsd": usd, "seconds": 10})
}

fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn moved_up(model: &str, usd: f64) -> Value {
    with(launch(model, usd), json!({"agent": "strong", "escalated": true, "after": "gate_red"}))
}

fn job(is_kept: bool, launches: Value) -> Value {
    let (status, reason) =
        if is_kept { ("completed", "landed") } else { ("needs_review", "gate_red") };
    json!({"status": status, "reason": reason, "project": "/app", "launches": launches})
}

fn stats(by: By, rows: impl IntoIterator<Item = Value>) -> Stats {
    let line = |(number, row)| format!("{}\n", with(json!({"slug": format!("{number}-a")}), row));
    let text: String = rows.into_iter().enumerate().map(line).collect();
    let mut stats = Stats::new(by, "2026-07-14T00:00:00Z".parse().unwrap());
    source::from_stream(text.as_bytes(), &mut |row| stats.add(&row.tidied())).unwrap();
    stats
}

/// These keys of each group.
fn figures(stats: &Stats, keys: &str) -> Value {
    let rows = stats.rows().map(|row| serde_json::to_value(row).unwrap());
    rows.map(|row| Value::from_iter(keys.split(' ').map(|key| row[key].clone()))).collect()
}

fn advice(config: &str, rows: impl IntoIterator<Item = Value>) -> Vec<Advice> {
    let advice = stats(By::Model, rows).advice(&Config::parse(config).unwrap());
    advice.into_iter().filter(|it| it.kind != "too_few_jobs").collect()
}

/// `jobs` jobs on one model, of which `kept` landed.
fn batch(model: &'static str, usd: f64, kept: usize, jobs: usize) -> impl Iterator<Item = Value> {
    (0..jobs).map(move |number| job(number < kept, json!([launch(model, usd)])))
}

#[test]
fn a_launch_counts_under_its_own_model_and_a_landing_under_the_last_author() {
    let review = with(launch("judge", 0.5), json!({"purpose": "review"}));
    let limited =
        json!({"purpose": "work", "model": "idle", "outcome": "rate_limited", "seconds": 0});
    let rows = [
        job(true, json!([launch("small", 0.25), review])),
        job(true, json!([launch("small", 0.25), moved_up("big", 2.0), review, limited])),
        with(
            job(true, json!([launch("big", 1.0)])),
            json!({"status": "cancelled", "reason": "reverted"}),
        ),
        json!({"status": "completed", "reverts": "2-a"}),
        json!({"status": "pending"}),
    ];
    let stats = stats(By::Model, rows);
    assert_eq!(
        figures(&stats, "model jobs landed firstTry reverted costUsd costPerKeptUsd"),
        json!([
            ["big", 2, 2, 1, 1, 3.0, 3.0],
            ["judge", 0, 0, 0, 0, 1.0, null],
            ["small", 2, 1, 1, 0, 0.5, 0.5]
        ])
    );
    let money = json!({"authors": 1.5, "reviewers": 1.0, "investigations": 0.0, "unknown": 0.0, "sendBacks": {"gate_red": 2.0}});
    assert_eq!((stats.total.jobs, json!(stats.total.money)), (3, money));
}

#[test]
fn an_unknown_cost_is_not_zero_and_an_unlisted_one_is_not_lost() {
    let rows = [
        job(true, json!([{"model": "free?", "seconds": 5}])),
        json!({"status": "completed", "model": "old", "costUsd": 2.5}),
    ];
    assert_eq!(
        figures(&stats(By::Model, rows), "model costUsd costPerKeptUsd unpricedLaunches"),
        json!([["old", 2.5, 2.5, 0], ["free?", null, null, 1]])
    );
}

#[test]
fn the_story_tells_who_needed_a_person_and_what_was_reverted_before_it_ran_again() {
    let told = |story| with(job(true, json!([launch("m", 1.0)])), json!({"story": story}));
    let rows = [
        told(json!([{"status": "needs_review", "reason": "awaiting_approval"}])),
        told(json!([{"status": "needs_review", "reason": "question"}, {"command": "reset"}])),
        told(json!([{"command": "revert"}, {"command": "reset --fresh"}])),
        told(json!([{"command": "revert"}, {"status": "completed"}])),
    ];
    assert_eq!(
        figures(&stats(By::Project, rows), "neededPerson reverted kept"),
        json!([[1, 1, 4]])
    );
}

#[test]
fn a_model_gets_neither_a_persons_work_nor_the_revert_of_anothers() {
    let at = |day: u8| format!("2026-07-0{day}T00:00:00Z");
    let on = |day, model| {
        with(launch(model, 1.0), json!({"at": at(day), "after": (day > 1).then_some("reset")}))
    };
    let told = |launches, commands: &[&str]| {
        let story = Value::from_iter(commands.iter().map(|it| json!({"at": at(2), "command": it})));
        with(job(true, launches), json!({"story": story}))
    };
    let rows = [
        told(json!([on(1, "a"), on(3, "b")]), &["revert", "reset"]),
        told(json!([on(1, "c")]), &["take", "accept"]),
    ];
    assert_eq!(
        figures(&stats(By::Model, rows), "model reverted kept firstTry"),
        json!([["a", 1, 0, 0], ["b", 0, 1, 0], ["c", 0, 1, 0]])
    );
    let dropped = |row| with(row, json!({"status": "cancelled", "reason": "cancelled"}));
    let alike = batch("a", 1.0, 20, 20).chain(batch("b", 1.0, 20, 20));
    assert!(advice("", alike.chain(batch("b", 1.0, 0, 40).map(dropped))).is_empty());
}

#[test]
fn only_a_job_that_is_still_in_the_queue_goes_on_waiting_for_a_person() {
    let failed = json!({"status": "failed", "finishedAt": "2026-07-13T23:00:00Z"});
    let rows = [with(failed.clone(), json!({"archived": true})), failed];
    assert_eq!(stats(By::Model, rows).total.seconds.person, 3600.0);
}

#[test]
fn the_cost_of_launches_whose_logs_are_gone_goes_to_no_purpose_and_nonsense_to_no_sum() {
    let old = with(
        job(true, json!([{"purpose": "work", "model": "m"}, {"purpose": "review", "model": "m"}])),
        json!({"costUsd": 3}),
    );
    let total =
        stats(By::Model, [old, job(true, json!([launch("m", -5.0), launch("m", 1e308)]))]).total;
    assert_eq!((total.cost_usd, total.money.unknown, total.unpriced_launches), (Some(3.0), 3.0, 2));
}

#[test]
fn advice_knows_a_models_alias_and_leaves_an_upper_step_as_it_is() {
    let config = "agent = { model = 'haiku', escalate = ['top'] }\nagents.top.model = 'opus'";
    let of = |more: Value| {
        let dear = batch("claude-opus-5", 2.0, 20, 20).map(|row| with(row, more.clone()));
        advice(config, dear.chain(batch("claude-haiku-4-5", 0.1, 15, 20)))
    };
    assert!(of(json!({})).is_empty());
    assert_eq!(
        of(json!({"askedAgent": "top"}))[0].config,
        "[agent]\nmodel = \"claude-haiku-4-5\"\nescalate = [\"top\"]\n# and name no agent or model in the tasks"
    );
}

#[test]
fn only_the_latest_row_of_a_job_counts_wherever_it_stands() {
    let row = |launches| with(job(true, launches), json!({"slug": "01-a"}));
    let (early, late) =
        (row(json!([launch("m", 1.0)])), row(json!([launch("m", 1.0), launch("m", 2.0)])));
    let elsewhere = with(early.clone(), json!({"project": "/other"}));
    for rows in [[&early, &late, &late, &elsewhere], [&elsewhere, &late, &early, &early]] {
        assert_eq!(
            figures(&stats(By::Model, rows.map(Value::clone)), "jobs costUsd"),
            json!([[2, 4.0]])
        );
    }
}

#[test]
fn a_dearer_model_is_named_only_with_enough_jobs_and_a_clear_gap() {
    let of = |jobs, usd| {
        advice("", batch("small", 1.0, jobs, jobs).chain(batch("big", usd, jobs, jobs)))
    };
    assert!(of(9, 5.0).is_empty() && of(500, 1.2).is_empty());
    let [found] = &of(10, 5.0)[..] else { panic!() };
    assert_eq!((found.kind, &*found.config), ("costly_model", "[agent]\nmodel = \"small\""));
    assert!(found.evidence.contains("on big, 10 landed and stayed, at $5.00 each"), "{found:?}");

    let few = stats(By::Model, batch("small", 1.0, 3, 3)).advice(&Config::default());
    assert!(few[0].kind == "too_few_jobs" && few[0].evidence.ends_with("3 on small."), "{few:?}");
}

#[test]
fn a_dearer_model_that_does_more_is_kept_as_the_next_step_and_followed_advice_ends() {
    let rows = || batch("small", 0.1, 12, 20).chain(batch("big", 1.0, 18, 20));
    let lines = advice("", rows()).remove(0).config;
    let config = Config::parse(&lines).unwrap();
    assert_eq!(
        Vec::from_iter(config.agents().map(Agent::usual_model)),
        [Some("small"), Some("big")]
    );
    assert_eq!(config.agent.escalate, ["strong"]);
    assert!(advice(&lines, rows()).is_empty());
}

#[test]
fn a_first_step_is_called_weak_unless_it_often_succeeds_or_pays_all_the_same() {
    let ladder = "agent.escalate = ['strong', 'top']\nagents = { strong = {}, top = {} }";
    let of = |alone, usd| {
        let moved = job(true, json!([launch("small", usd), moved_up("big", 1.0)]));
        advice(ladder, batch("small", usd, alone, alone).chain(vec![moved; 20 - alone]))
    };
    assert!(of(8, 0.3).is_empty() && of(4, 0.01).is_empty());
    let [found] = &of(2, 0.3)[..] else { panic!() };
    assert_eq!(found.config, "[agent]\nmodel = \"big\"\nescalate = [\"top\"]");
    assert!(found.evidence.ends_with("That step cost $6.00, and saved about $2.00."), "{found:?}");
}

#[test]
fn advice_names_but_never_prints_what_else_an_agent_needs() {
    let config = "agent.escalate = ['strong']\nagents.strong = { env.KEY = 'hunter22', command = ['x', 'hunter22'] }";
    let found =
        advice(config, vec![job(true, json!([launch("small", 1.0), moved_up("big", 1.0)])); 10]);
    assert_eq!(
        found[0].config,
        "[agent]\nmodel = \"big\"\n# and as in [agents.strong]: command, env\nescalate = []"
    );
}

#[test]
fn flakes_and_conflicts_are_named_once_they_are_a_pattern() {
    let gate = |result| json!([{"check": "gate", "result": result, "detail": "`make` exited"}]);
    let of = |hits, jobs| {
        let hit = json!({"evidence": gate("flaky"), "conflicts": ["a.rs", "LIST"], "unionCandidates": ["LIST"]});
        let more = move |number| {
            if number < hits { hit.clone() } else { json!({"evidence": gate("passed")}) }
        };
        advice(
            "",
            batch("m", 1.0, jobs, jobs).zip(0..).map(|(row, number)| with(row, more(number))),
        )
    };
    assert!(of(2, 5).is_empty() && of(3, 200).is_empty());
    let lines = Vec::from_iter(of(3, 20).into_iter().map(|it| it.config));
    assert_eq!(
        lines[..2],
        ["[projects.\"/app\"]\ngate_retries = 2", "[schedule]\nproject_slots = 1"]
    );
    assert!(lines[2].ends_with("\"LIST\"]") && Config::parse(&lines[2]).is_ok(), "{lines:?}");
}

#[test]
fn two_models_that_are_alike_are_seldom_told_apart() {
    let chance =
        |seed: usize| xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) as f64 / u64::MAX as f64;
    let week = |week: usize| {
        let row = |number: usize| {
            let (seed, model) = (week * 1000 + number * 2, ["a", "b"][number % 2]);
            job(chance(seed) < 0.7, json!([launch(model, 0.05 - chance(seed + 1).ln())]))
        };
        advice("", (0..40).map(row))
    };
    let wrong = (0..200).filter(|number| !week(*number).is_empty()).count();
    assert!(wrong <= 14, "{wrong} of 200");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..crate::seeded() })]

    #[test]
    fn however_they_are_grouped_the_launches_and_landings_add_up(
        jobs in prop::collection::vec((any::<bool>(), prop::collection::vec((0..3_usize, 0..400_u32, 1..9_u8), 1..4)), 1..12)
    ) {
        let launched = |&(model, quarters, day): &(usize, u32, u8)| {
            with(launch(["a", "b", "c"][model], f64::from(quarters) / 4.0), json!({"at": format!("2026-07-0{day}T12:00:00Z")}))
        };
        let usd: f64 = jobs.iter().flat_map(|it| &it.1).map(|it| f64::from(it.1) / 4.0).sum();
        for by in [By::Model, By::Agent, By::Project, By::Tag, By::Day] {
            let stats = stats(by, jobs.iter().map(|(is_kept, all)| job(*is_kept, all.iter().map(launched).collect())));
            prop_assert_eq!(stats.groups.values().filter_map(|it| it.cost_usd).sum::<f64>(), usd);
            prop_assert_eq!(stats.groups.values().map(|it| it.landed).sum::<usize>(), jobs.iter().filter(|it| it.0).count());
        }
    }
}
