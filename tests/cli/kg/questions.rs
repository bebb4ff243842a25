//! `sm-kg search` and `sm-kg ask`.

use serde_json::json;

use super::{LEXICAL, calls, line, play, with_model};
use crate::world::World;

const DAY: usize = 24 * 60;

/// Its prompts were piped in, so no log has them.
fn asked() -> World {
    let world = with_model();
    let log = [
        line("/a", 0, "cache the invoices in Redis"),
        line("/a", DAY + 600, "Redis evicts\ntoo early \u{1b}[2J"),
        line("/a", 2 * DAY, "add dark mode"),
        line("/b", 3 * DAY, "drop redis"),
    ];
    world.pipe(log.concat(), LEXICAL).ok();
    world
}

#[test]
fn search_finds_nodes_and_prompts_by_words_dates_and_project() {
    let world = asked();
    let found =
        |args: &str| world.out(&format!("sm-kg search {args} | jq -r '.key // .ts[8:10]' | xargs"));
    for (args, wanted) in [
        ("REDIS --cwd /a", "redis 02 01"),
        ("redis invoice --cwd /a", "01"),
        ("redis --all-projects", "redis redis 04 02 01"),
        ("redis --cwd /a --since 2026-01-02 --until 2026-01-02", "redis 02"),
        ("redis --cwd /a --until 2026-01-02T09:00:00Z", "redis 01"),
        ("redis --all-projects --since 36h --now 2026-01-05T00:00:00Z", "redis 04"),
        ("kafka --all-projects", ""),
    ] {
        assert_eq!(found(args), wanted, "{args}");
    }
    let kinds = world.out("sm-kg search redis --cwd /b | jq -r '.kind + .cwd' | xargs");
    assert_eq!(kinds, "node/b prompt/b");
    world.sh("sm-kg search x --since lately").fails(2, &["`lately` is not a date", "7d"]);
}

#[test]
fn an_answer_is_followed_by_the_dated_prompts_that_it_cites() {
    let world = asked();
    let answer = world.out("sm-kg ask --cwd /a Why Redis, with token=abc");
    let cited = r"[2] 2026-01-02  Redis evicts too early \u{1b}[2J";
    assert_eq!(answer, format!("You asked for it on 2026-01-01 [2].\n\n{cited}"));
    let sent = &calls(&world)[0];
    assert_eq!(sent["question"], "Why Redis, with token=[masked]");
    assert_eq!(
        sent["prompts"][0],
        json!({"n": 1, "ts": "2026-01-01T00:00:00Z", "cwd": "/a", "prompt": "cache the invoices in Redis"})
    );
    assert_eq!(sent["graphs"][0]["nodes"][0]["name"], "Redis");
    assert!(!sent.to_string().contains("drop redis"));
    assert_eq!(
        world.out("sm-kg ask --cwd /a redis --json | jq -c '[.answer[:3], .prompts[].n]'"),
        r#"["You",2]"#
    );
}

#[test]
fn without_a_model_the_answer_is_the_matching_dated_prompts() {
    let world = asked();
    let (ask, wanted) = (
        "sm-kg ask --cwd /a 'What was I caching?'",
        "[1] 2026-01-01  cache the invoices in Redis\n",
    );
    for (call, log, why) in [(1, "refusal", "refused"), (2, "api_529", "transient")] {
        play(&world, call, log);
        assert_eq!(world.sh(ask).fails(0, &["without an answer", why]).stdout, wanted);
    }
    world.config(r#"kg.extractor = "lexical""#);
    assert_eq!(world.sh(ask).ok().stdout, wanted);
    assert_eq!(calls(&world).len(), 2);

    let lately = world.out("sm-kg ask --all-projects --since 2026-01-03 'What did I work on?'");
    assert_eq!(lately, "[1] 2026-01-03  /a  add dark mode\n[2] 2026-01-04  /b  drop redis");
    assert_eq!(world.sh("sm-kg ask --cwd /a kafka").fails(0, &["no prompt matches"]).stdout, "");
}
