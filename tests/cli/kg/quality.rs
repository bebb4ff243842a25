//! The lexical extractor against a model-labelled history.

use std::fs;

use serde_json::json;

use super::{LEXICAL, ingest};
use crate::world::{self, World};

#[test]
fn the_lexical_graph_has_the_precision_and_recall_that_the_manual_states() {
    let read = |path| fs::read_to_string(world::source(path)).unwrap();
    let world = World::plain();
    world.write("home/.claude/history.jsonl", read("tests/fixtures/kg/history.jsonl"));
    ingest(&world, &format!("{LEXICAL} --all"), json!({"projects": 3, "malformed": 0}));

    let labels = read("tests/fixtures/kg/entities.tsv").to_lowercase();
    let (mut table, mut total) = (String::new(), [0; 4]);
    let row = |name: &str, [right, nodes, found, entities]: [usize; 4]| {
        let share =
            |part, whole| format!("{:.0}% ({part}/{whole})", 100.0 * part as f64 / whole as f64);
        format!("| {name} | {} | {} |\n", share(right, nodes), share(found, entities))
    };
    for project in ["ledgerly", "trailhead", "logship"] {
        let own = labels.lines().filter_map(|line| line.strip_prefix(project));
        let entities: Vec<Vec<_>> = own.map(|line| line.trim().split('\t').collect()).collect();
        let keys = world.out(&format!("sm-kg nodes --cwd /home/dev/{project} | jq -r .key"));
        let keys: Vec<_> = keys.lines().collect();
        let extra: Vec<_> = keys.iter().filter(|key| !entities.concat().contains(key)).collect();
        let missed: Vec<_> =
            entities.iter().filter(|names| !names.iter().any(|name| keys.contains(name))).collect();
        println!("{project}\n  not labelled: {extra:?}\n  missed: {missed:?}");
        let counts =
            [keys.len() - extra.len(), keys.len(), entities.len() - missed.len(), entities.len()];
        table += &row(project, counts);
        total = std::array::from_fn(|index| total[index] + counts[index]);
    }
    table += &row("all", total);
    println!("{table}");
    assert!(total[0] * 10 >= total[1] * 8 && total[2] * 10 >= total[3] * 8);
    assert!(read("docs/knowledge-graph.md").contains(&table), "the manual needs this table");
}
