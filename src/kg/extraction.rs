//! The entities and relations that a model found in a batch. The reply is untrusted: names are
//! masked and truncated, and a relation must join two different, existing nodes.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::graph::{Edge, Graph, Id, Node, NodeKind, Stamp, key};
use super::prompt::Prompt;
use crate::util::{mask, text};

pub const SCHEMA: &str = r#"{"type":"object","required":["entities","relations"],"properties":{
"entities":{"type":"array","items":{"type":"object","required":["name","type"],"properties":{
  "name":{"type":"string"},
  "type":{"enum":["project","feature","tool","tech","concept","goal","person"]},
  "description":{"type":"string"},
  "prompts":{"type":"array","items":{"type":"integer","minimum":1}}}}},
"relations":{"type":"array","items":{"type":"object","required":["src","dst","relation"],"properties":{
  "src":{"type":"string"},"dst":{"type":"string"},"relation":{"type":"string"}}}}}}"#;

#[derive(Debug, Serialize, Deserialize)]
pub struct Extraction {
    entities: Vec<Entity>,
    #[serde(default)]
    relations: Vec<Relation>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Entity {
    name: String,
    #[serde(default, rename = "type")]
    kind: NodeKind,
    #[serde(default)]
    description: String,
    /// The prompts that mention the entity, numbered from 1.
    #[serde(default)]
    prompts: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Relation {
    src: String,
    dst: String,
    relation: String,
}

impl Extraction {
    /// Masks secrets and truncates every text, ready for storage.
    pub fn tidied(mut self) -> Extraction {
        let tidy = |said: &mut String, limit| {
            *said = text::clip(&text::one_line(&mask::secrets(said)), limit).into_owned();
        };
        for entity in &mut self.entities {
            tidy(&mut entity.name, 80);
            tidy(&mut entity.description, 240);
        }
        for Relation { src, dst, relation } in &mut self.relations {
            *relation = relation.replace('_', " ");
            [src, dst, relation].into_iter().for_each(|said| tidy(said, 80));
        }
        self
    }

    pub fn add_to(&self, graph: &mut Graph, prompts: &[Prompt]) {
        let Some(newest) = prompts.iter().map(|prompt| Stamp::from(prompt.ts)).max() else {
            return;
        };
        let mut counted = HashSet::new();
        let mut last_mentions = HashMap::<Id, Stamp>::new();
        for entity in &self.entities {
            for index in entity.mentions(prompts) {
                let ts = prompts[index].ts.into();
                let node = Node {
                    description: entity.description.as_str().into(),
                    ..Node::once(&entity.name, entity.kind, ts)
                };
                if counted.insert((key(&entity.name), index))
                    && let Some(id) = graph.add(node)
                {
                    last_mentions.insert(id, ts);
                }
            }
        }
        let mut related = HashSet::new();
        for said in &self.relations {
            let relation = key(&said.relation);
            if let Some((src, dst)) = graph.find(&key(&said.src)).zip(graph.find(&key(&said.dst)))
                && !relation.is_empty()
                && related.insert((src, dst, relation.clone()))
            {
                let both = [src, dst].iter().filter_map(|id| last_mentions.get(id).copied()).min();
                let last_ts = both.unwrap_or(newest);
                graph.relate(Edge { src, dst, relation: &relation, weight: 1, last_ts });
            }
        }
    }
}

impl Entity {
    /// The prompts that mention the entity: those the model listed, else those that contain its
    /// name, else the last prompt.
    fn mentions(&self, prompts: &[Prompt]) -> BTreeSet<usize> {
        let all = 0..prompts.len();
        let key = key(&self.name);
        let mut found: BTreeSet<_> =
            all.clone().filter(|i| self.prompts.contains(&(i + 1))).collect();
        if found.is_empty() {
            found.extend(all.clone().filter(|i| prompts[*i].text.to_lowercase().contains(&*key)));
        }
        if found.is_empty() {
            found.extend(all.last());
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kg::prompt::Source;

    #[test]
    fn a_careless_reply_still_makes_a_sound_graph() {
        let reply = json!({
            "entities": [
                {"name": "The\nAPI", "type": "tech", "prompts": [1, 1, 2, 0, 99]},
                {"name": "api", "type": "tech", "prompts": [2]},
                {"name": "Redis", "type": "database", "description": "token=abc"},
                {"name": "speed", "type": "goal"},
                {"name": "!", "type": "goal"},
            ],
            "relations": [
                {"src": "API", "dst": "redis.", "relation": "Depends_On"},
                {"src": "api", "dst": "Redis", "relation": "depends on"},
                {"src": "API", "dst": "the api", "relation": "is"},
                {"src": "API", "dst": "nobody", "relation": "uses"},
                {"src": "API", "dst": "speed", "relation": " "},
            ],
        });
        let prompts = [(1, "use redis"), (2, "b"), (3, "c")].map(|(ms, text)| Prompt {
            ts: Stamp(ms).into(),
            source: Source::Hook,
            text: text.into(),
        });
        let mut graph = Graph::default();
        Extraction::deserialize(reply).unwrap().tidied().add_to(&mut graph, &prompts);
        let nodes = graph.ids().map(|id| graph.node(id));
        assert_eq!(
            nodes
                .map(|n| (&*n.name, n.kind, &*n.description, n.count, n.last_ts.0))
                .collect::<Vec<_>>(),
            [
                ("The API", NodeKind::Tech, "", 2, 2),
                ("Redis", NodeKind::Concept, "token=[masked]", 1, 1),
                ("speed", NodeKind::Goal, "", 1, 3),
            ]
        );
        let edges: Vec<_> = graph.edges().map(|e| (e.relation, e.weight, e.last_ts.0)).collect();
        assert_eq!(edges, [("depends on", 1, 1)]);
    }
}
