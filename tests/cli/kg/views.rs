//! `sm-kg list`, `show`, `nodes` and `edges`.

use serde_json::{Value, json};

use super::{LEXICAL, line, with_model};
use crate::world::World;

#[test]
fn a_graph_has_the_documented_shape() {
    let world = World::plain();
    world
        .pipe(line("/a", 0, "put UserCard in Redis") + &line("/a", 1, "flush redis"), LEXICAL)
        .ok();
    let (first, last) = ("2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z");
    let nodes = json!([
        {"key": "redis", "name": "Redis", "type": "tech", "description": "", "count": 2, "firstTs": first, "lastTs": last},
        {"key": "usercard", "name": "UserCard", "type": "concept", "description": "", "count": 1, "firstTs": first, "lastTs": first},
    ]);
    let edges = json!([{"src": "usercard", "dst": "redis", "relation": "mentioned with", "weight": 1, "lastTs": first}]);
    let rows = |command| Value::from(world.sh(command).ok().rows());
    assert_eq!(
        rows("sm-kg show --cwd /a"),
        json!([{"cwd": "/a", "promptCount": 2, "updatedAt": last, "nodes": nodes, "edges": edges}])
    );
    assert_eq!((rows("sm-kg nodes --cwd /a"), rows("sm-kg edges --cwd /a")), (nodes, edges));
    assert_eq!(
        rows("sm-kg list"),
        json!([{"cwd": "/a", "promptCount": 2, "updatedAt": last, "nodes": 2, "edges": 1, "quarantined": 0}])
    );
}

#[test]
fn a_picture_shows_the_top_nodes_and_the_graph_keeps_them_all() {
    let world = World::plain();
    let log: String = (0..400).map(|n| line("/a", n, &format!("Redis for part_{n}"))).collect();
    world.pipe(log, LEXICAL).ok();
    let show = |rest| world.out(&format!("sm-kg show --cwd /a {rest}"));
    assert_eq!(show("| jq '.nodes | length'"), "401");
    assert_eq!(
        show("--limit 2 | jq -c '[.nodes[].key, .edges[].dst]'"),
        r#"["redis","part_399","part_399"]"#
    );
    assert_eq!(show("--format html").matches(r#""firstTs":"#).count(), 300);
    assert_eq!(show("--format dot").matches("->").count(), 99);
    assert_eq!(show("--format mermaid").matches("-->").count(), 49);
}

#[test]
fn quotes_and_markup_stay_text_in_every_format() {
    let (world, name) = (with_model(), "</script><b>\"a\"&amp;`|]%%\\");
    let result = json!({"type": "result", "subtype": "success", "is_error": false, "num_turns": 1, "result": "ok",
        "structured_output": {
            "entities": [{"name": name, "type": "tool", "description": name}, {"name": "z\u{1b}", "type": "tool"}],
            "relations": [{"src": name, "dst": "z\u{1b}", "relation": "\"|<i>"}],
    }});
    world.write("play-1", format!("{result}\n"));
    world.pipe(line("/<b>", 0, "hello"), "sm-kg-ingest").ok();
    let show = |format| world.out(&format!("sm-kg show --cwd '/<b>' --format {format}"));

    let dot = show("dot");
    assert_eq!(
        dot.lines().skip(3).collect::<Vec<_>>(),
        [
            r#"  n0 [label="</script><b>\"a\"&amp;amp;`|]%%\\"];"#,
            r#"  n1 [label="z\\u{1b}"];"#,
            r#"  n0 -> n1 [label="\"|<i>"];"#,
            "}",
        ]
    );
    assert_eq!(
        show("mermaid").lines().collect::<Vec<_>>(),
        [
            "flowchart LR",
            r##"  n0["#60;/script#62;#60;b#62;#34;a#34;#38;amp#59;#96;#124;#93;#37;#37;#92;"]"##,
            r#"  n1["z#92;u#123;1b#125;"]"#,
            r##"  n0 -->|"#34;#124;#60;i#62;"| n1"##,
        ]
    );
    let page = show("html");
    let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
    let graph: Value = serde_json::from_str(data.split_once('<').unwrap().0).unwrap();
    assert_eq!(graph["nodes"][0]["name"], name);
    assert!(page.contains("<title>/&lt;b&gt;</title>"));
    for absent in ["<b>", "innerHTML", "http:", "https:", "\u{1b}"] {
        assert!(!page.contains(absent), "{absent}");
    }
}
