//! Which agent runs a job, and what it is given.

use serde_json::json;

use crate::supervise::{GREEN, counters, with_claude};
use crate::world::World;

/// The stand-in under three names. A task's script tells them apart by `$WHO`.
pub fn with_three() -> World {
    let world = with_claude();
    world.config("[agents]\nspare.env.WHO = 'spare'\nthird.env.WHO = 'third'");
    world
}

fn agents(world: &World) -> String {
    world.out("sm-queue list | jq -r '.agent' | paste -sd ' '")
}

#[test]
fn a_task_picks_its_agent_and_an_unknown_one_is_refused_with_the_known() {
    let world = with_three();
    let known = ["there is no agent `spar`", "default, spare, third"];
    world.sh("sm-prd-create a --agent spar").fails(1, &known);
    world.pipe("---\ntitle: a\nagent: spar\n---\n", "sm-prd-create --from -").fails(1, &known);
    let script = r#"echo "${WHO-default}" >>$T/who; commit; pass"#;
    world.task("a", script, "--gate true --agent spare");
    world.task("b", script, "--gate true --after a");
    world.sh("sm-queue edit b --set agent=spar").fails(1, &known);
    world.drain();
    assert_eq!(
        (world.read("who"), agents(&world)),
        ("spare\ndefault\n".into(), "spare default".into())
    );
}

#[test]
fn a_stored_task_that_had_the_key_already_only_warns_and_one_whose_agent_has_gone_waits() {
    let world = with_three();
    world.task("a", "commit; pass", GREEN);
    world.task("b", "commit; pass", "--gate true --agent third");
    world.sh(r#"sed -i '1a agent: cursor\nagents: two' "$(sm-queue show a | jq -r .prd)""#).ok();
    world.sh("sm-queue sync").fails(0, &["warning: 01-a: there is no agent `cursor`"]);
    world.sh("sm-queue edit a --set tag=x").fails(0, &["warning"]);
    assert_eq!(
        world.out("sm-prd-lint $(sm-queue show a | jq -r .prd) | jq -r .severity | uniq"),
        "warning"
    );
    world.sh("sed -i s/third/fourth/g $SM_HOME/config.toml").ok();
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert_eq!(world.job("b")["hold"]["reason"], "config_mismatch");
}

#[test]
fn a_held_agents_jobs_go_to_its_first_free_fallback_with_the_work_so_far() {
    let world = with_three();
    world.config("agent.fallback = ['spare', 'third']");
    let script = r#"case ${WHO-} in
        '') commit first; echo x >unfinished; reply; limit 3600 ;;
        spare) error 401 'Not logged in' ;;
        third) commit second; pass ;;
        esac"#;
    world.task("a", script, "--gate 'test -f first -a -f second' --model opus");
    world.task("b", script, "--gate true --after a");
    world.task("c", script, "--gate true --after a --agent spare");
    world.drain();
    assert_eq!([world.state("a"), world.state("b")], ["completed landed"; 2]);
    assert_eq!((agents(&world), counters(&world, "a")), ("third third spare".into(), [0, 0]));
    let prompt = world.read("prompt-a-3");
    for part in ["# Task: a", "Another agent", "Working.", " a\n", "unfinished"] {
        assert!(prompt.contains(part), "{part}: {prompt}");
    }
    assert!(
        world.read("flags-a-3").contains("opus\n") && !world.read("flags-a-3").contains("--resume")
    );
    let hold = &world.job("c")["hold"];
    assert_eq!(json!([hold["reason"], hold["agent"]]), json!(["auth", "spare"]));
    let status = world.out("sm-status");
    assert!(
        status.contains("The agent default is held") && status.contains("The agent spare is held"),
        "{status}"
    );
}

#[test]
fn with_no_fallback_a_job_waits_and_each_agent_has_its_own_daily_limit() {
    let world = with_three();
    world.config("limits.daily_usd = 0.2\nschedule.slots = 1");
    world.task("a", "limit 3600", GREEN);
    for (name, agent) in [("b", "spare"), ("c", "spare"), ("d", "third")] {
        world.task(name, "commit; pass", &format!("{GREEN} --agent {agent}"));
    }
    world.drain();
    let states = world.out("sm-queue list | jq -r '.hold.reason // .reason' | paste -sd ' '");
    assert_eq!(states, "rate_limited landed daily_usd landed");
    let summary = world.sh("sm-status --json").ok().rows().remove(0);
    assert_eq!(summary["spentTodayUsd"], 0.5);
    assert_eq!(
        summary["agents"][1],
        json!({"name": "spare", "spentTodayUsd": 0.25, "tokensToday": 0, "usage": null})
    );
}

#[test]
fn a_value_in_env_reaches_its_agent_and_nothing_that_we_write() {
    let world = World::new();
    world.config("limits.attempts = 0\n[agents.b]\nkind = 'command'\ncommand = ['agent']\nenv.GATEWAY = 'open \"sesame\"'");
    world.task(
        "a",
        r#"echo "$GATEWAY" >leaked; printf 'refused: open'; sleep 0.1; echo ' "sesame".'; exit 1"#,
        "--gate true --agent b",
    );
    world.task("b", r#"echo "$GATEWAY" >leaked"#, "--gate 'cat leaked; false' --agent b");
    world.task("c", r#"echo "${GATEWAY-unset}" >seen"#, GREEN);
    world.drain();
    assert_eq!(
        world.job("a")["error"],
        "the agent failed: it exited with status 1: refused: [masked]."
    );
    assert_eq!(
        (world.state("b"), world.read("repo/seen")),
        ("needs_review gate_red".into(), "unset\n".into())
    );
    world.sh("sm-status --html >$SM_HOME/page.html; sm-status show a >$SM_HOME/shown").ok();
    let holders =
        world.out("cd $SM_HOME; grep -rl sesame . --exclude=leaked; ! grep -r 'masked][.][.]' .");
    assert_eq!(holders, "./config.toml");
}

#[test]
fn values_that_are_words_of_the_protocol_change_no_run() {
    let world = with_claude();
    world.config(
        "[agents.unused.env]\nAUTH_TOKEN = 'none'\nUSE_API_KEY = 'false'\nA_KEY = 'result'\n\
         B_KEY = 'PASS'\nC_KEY = 'VERDICT'\nD_KEY = 'Done'",
    );
    world.write("opening", r#","apiKeySource":"none""#);
    world.task("a", "commit; pass", GREEN);
    world.drain();
    assert_eq!(
        (world.state("a"), world.read("launches")),
        ("completed landed".into(), "01-a\n".into())
    );
    assert_eq!(world.job("a")["summary"], "[masked].");
}

#[test]
fn a_lone_job_whose_agent_cannot_start_goes_to_the_fallback() {
    let world = with_three();
    world.config(
        "agent = { command = ['no-such-program'], fallback = ['spare'] }\nlimits.backoff = '1ms'",
    );
    world.task("a", "commit; pass", GREEN);
    world.sh("timeout 60 sm-tick --drain --wait").ok();
    assert_eq!((world.state("a"), agents(&world)), ("completed landed".into(), "spare".into()));
}

#[test]
fn a_persons_answer_reaches_every_later_session() {
    let world = World::new();
    let script = "touch a; [ ! -e asked ] || exit 0; touch asked; echo SCHEDULER_VERDICT: QUESTION Which store";
    world.config("limits.attempts = 1");
    world.task("a", script, "--gate false");
    world.sh("sm-tick --drain; sm-queue reset a -m 'Use Postgres'; sm-tick --drain").ok();
    let prompt = world.read("prompt-01-a");
    for part in ["Which store", "Use Postgres", "the gate is red"] {
        assert_eq!(prompt.matches(part).count(), 1, "{part}: {prompt}");
    }
    world.sh("sm-queue reset a --fresh; sm-tick --drain").ok();
    assert!(!world.read("prompt-01-a").contains("Postgres"));
}

#[test]
fn a_hook_that_quotes_a_variables_value_puts_it_nowhere() {
    let world = World::new();
    world.config("agent.env.TOKEN = 'zq81Secret77xyz'\nlimits.attempts = 1");
    world.program("hook", "#!/bin/sh\necho \"found $(cat leak)\" >&2; exit 1");
    world.sh("cp $T/bin/hook .git/hooks/pre-commit").ok();
    world.task("a", "echo $TOKEN >leak", GREEN);
    world.drain();
    let kept = world.out("sm-queue list; cat $T/prompt-* $SM_HOME/runs/*/report.md");
    assert!(kept.contains("found [masked]") && !kept.contains("zq81"), "{kept}");
}
