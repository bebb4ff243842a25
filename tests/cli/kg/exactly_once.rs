//! However an ingest is interrupted, divided or doubled, the graphs come out the same.

use super::{LEXICAL, widgets, with_model};
use crate::world::{self, World};

const GRAPHS: &str = "cat $SM_HOME/graphs/*.json";
const START_OVER: &str = "rm -rf $SM_HOME/graphs $T/trace $T/calls";

/// A world with a log, and the graph files of an undisturbed run.
fn undisturbed(command: &str) -> (World, String) {
    let world = with_model();
    world.write("home/.claude/history.jsonl", widgets(&["/a", "/b", "/a"], 0..36));
    let graphs = world.out(&format!("{command} >/dev/null; {GRAPHS}; {START_OVER}"));
    assert!(graphs.contains(r#""promptCount":24"#) && graphs.contains("Widget10"), "{graphs}");
    (world, graphs)
}

fn survives_every_crash(command: &str, most_calls: usize) {
    let (world, graphs) = undisturbed(command);
    for step in 1.. {
        let crash =
            format!("export SM_CRASH_IN=sm-kg-ingest SM_CRASH_TRACE=$T/trace SM_CRASH_AT={step}");
        if world.sh(&format!("{START_OVER}; {crash}; {command}")).code == 0 {
            assert!(step > 8, "only {step} steps");
            return;
        }
        let trace = world.read("trace");
        assert_eq!(trace.lines().count(), step);
        assert_eq!(world.out(&format!("{command} >/dev/null; {GRAPHS}")), graphs, "{trace}");
        assert!(super::calls(&world).len() <= most_calls, "{trace}");
    }
}

#[test]
fn a_kill_at_any_step_costs_at_most_the_call_in_flight() {
    survives_every_crash("sm-kg-ingest", 3 + 1);
}

#[test]
fn a_kill_at_any_step_of_a_lexical_run_changes_nothing() {
    survives_every_crash(LEXICAL, 0);
}

#[test]
fn several_ingests_at_once_count_each_prompt_once() {
    for (command, calls) in [("sm-kg-ingest", 3), (LEXICAL, 0)] {
        let (world, graphs) = undisturbed(command);
        let piped = format!("cat ~/.claude/history.jsonl | {command}");
        let race = format!(
            "{{ {command} & {command} & {piped}; wait; }} | jq -s 'map(select(.calls).added) | add'"
        );
        assert_eq!(world.out(&race), "36");
        assert_eq!((world.out(GRAPHS), super::calls(&world).len()), (graphs, calls));
    }
}

#[test]
fn a_lexical_graph_is_the_same_in_one_run_or_many_and_from_its_journal_alone() {
    let world = World::plain();
    let log = world::source("tests/fixtures/kg/history.jsonl");
    world.write("log", std::fs::read(log).unwrap());
    let show = "for p in ledgerly trailhead logship; do sm-kg show --cwd /home/dev/$p; done";
    let whole = world.out(&format!("{LEXICAL} --log $T/log >/dev/null; {show}; {START_OVER}"));
    world.sh(&format!("split -l 9 --filter '{LEXICAL}' $T/log")).ok();
    assert_eq!(world.out(show), whole);
    assert_eq!(world.out(&format!("rm $SM_HOME/graphs/*.json; {show}")), whole);
}
