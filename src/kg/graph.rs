//! A project's graph in memory. Each key has one node, and each (source, relation, target) has one
//! edge.
//!
//! Years of prompts make a million edges, so an edge holds only numbers.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::util::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    Project,
    Feature,
    Tool,
    Tech,
    Goal,
    Person,
    /// `File` and `Job` are added when the graph is read. They are never stored or accepted from a
    /// model.
    #[serde(skip_deserializing)]
    File,
    #[serde(skip_deserializing)]
    Job,
    #[default]
    #[serde(other)]
    Concept,
}

/// A [`Time`] in half the space: milliseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Time", into = "Time")]
pub struct Stamp(pub i64);

impl From<Time> for Stamp {
    fn from(time: Time) -> Stamp {
        Stamp(time.0.as_millisecond())
    }
}

impl From<Stamp> for Time {
    fn from(stamp: Stamp) -> Time {
        Time(Timestamp::from_millisecond(stamp.0).unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub name: Box<str>,
    #[serde(rename = "type")]
    pub kind: NodeKind,
    pub description: Box<str>,
    /// How many prompts mention the node, plus how many jobs involve it.
    pub count: u32,
    pub first_ts: Stamp,
    pub last_ts: Stamp,
}

impl Node {
    /// A node with a single mention.
    pub fn once(name: &str, kind: NodeKind, ts: Stamp) -> Node {
        let name = name.into();
        Node { name, kind, description: "".into(), count: 1, first_ts: ts, last_ts: ts }
    }

    fn count_in(&mut self, count: u32, first: Stamp, last: Stamp) {
        self.count = self.count.saturating_add(count);
        self.first_ts = self.first_ts.min(first);
        self.last_ts = self.last_ts.max(last);
    }
}

/// A node with its key, for serialisation.
#[derive(Serialize)]
pub struct KeyedNode<'a> {
    key: Cow<'a, str>,
    #[serde(flatten)]
    node: &'a Node,
}

/// An edge. Its ends and its relation are numbers in memory, and text when written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Edge<End, Relation> {
    pub src: End,
    pub dst: End,
    pub relation: Relation,
    pub weight: u32,
    pub last_ts: Stamp,
}

impl<End: Copy, Relation: Copy> Edge<End, Relation> {
    pub fn with_ends<New>(&self, end: impl Fn(End) -> New) -> Edge<New, Relation> {
        let Edge { src, dst, relation, weight, last_ts } = *self;
        Edge { src: end(src), dst: end(dst), relation, weight, last_ts }
    }
}

pub type KeyedEdge<'a> = Edge<Cow<'a, str>, &'a str>;

/// A node's index in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A name's lookup key: lower case, with no leading article, extra spaces or final punctuation.
pub fn key(name: &str) -> Cow<'_, str> {
    let ends = |c: char| matches!(c, '.' | ',' | ';' | ':' | '!' | '?' | '…' | '。');
    let lower = lowercase(name.trim_end_matches(|c: char| c.is_whitespace() || ends(c)));
    if !lower.contains(char::is_whitespace) {
        return lower;
    }
    Cow::Owned(match &lower.split_whitespace().collect::<Vec<_>>()[..] {
        ["a" | "an" | "the", rest @ ..] if !rest.is_empty() => rest.join(" "),
        words => words.join(" "),
    })
}

pub fn lowercase(text: &str) -> Cow<'_, str> {
    let unchanged = text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if unchanged { Cow::Borrowed(text) } else { Cow::Owned(text.to_lowercase()) }
}

/// The keys that every JSON form of a graph starts with.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub cwd: PathBuf,
    pub prompt_count: u64,
    /// The time of the newest prompt, so that the same prompts always make the same graph.
    pub updated_at: Option<Stamp>,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub header: Header,
    nodes: Vec<Node>,
    by_key_digest: ByDigest<Id>,
    relations: Vec<String>,
    relation_numbers: ByDigest<u32>,
    /// Each node's outgoing edges, sorted.
    edges: Vec<Vec<Edge<Id, u32>>>,
}

impl Graph {
    pub fn new(cwd: &Path) -> Graph {
        Graph { header: Header { cwd: cwd.to_owned(), ..Header::default() }, ..Graph::default() }
    }

    pub fn find(&self, key: &str) -> Option<Id> {
        self.by_key_digest.get(&digest(key)).copied()
    }

    pub fn node(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn key(&self, id: Id) -> Cow<'_, str> {
        key(&self.node(id).name)
    }

    pub fn keyed(&self, id: Id) -> KeyedNode<'_> {
        KeyedNode { key: self.key(id), node: self.node(id) }
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = Id> + use<> {
        (0..self.nodes.len() as u32).map(Id)
    }

    /// Adds a node, or merges it into the node with the same key. Returns `None` if the key is
    /// empty.
    pub fn add(&mut self, new: Node) -> Option<Id> {
        let key = Some(key(&new.name)).filter(|key| !key.is_empty())?;
        let id = match self.by_key_digest.entry(digest(&key)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                let id = *place.insert(Id(self.nodes.len() as u32));
                self.nodes.push(new);
                self.edges.push(Vec::new());
                return Some(id);
            }
        };
        let node = &mut self.nodes[id.index()];
        // Only a model gives descriptions, and its latest type overrides the lexical extractor's
        // guess.
        if !new.description.is_empty()
            && (node.description.is_empty() || new.last_ts >= node.last_ts)
        {
            node.description = new.description;
            node.kind = new.kind;
        }
        node.count_in(new.count, new.first_ts, new.last_ts);
        Some(id)
    }

    /// Applies `change` to each node, and merges the nodes that then share a key.
    pub fn map_nodes(self, change: impl Fn(Node) -> Node) -> Graph {
        let mut graph = Graph { header: self.header, ..Graph::default() };
        let ids: Vec<_> = self.nodes.into_iter().map(|node| graph.add(change(node))).collect();
        for Edge { src, dst, relation, weight, last_ts } in self.edges.into_iter().flatten() {
            if let Some((src, dst)) = ids[src.index()].zip(ids[dst.index()]) {
                let relation = &*self.relations[relation as usize];
                graph.relate(Edge { src, dst, relation, weight, last_ts });
            }
        }
        graph
    }

    /// Counts one more prompt for a node.
    pub fn mention(&mut self, id: Id, ts: Stamp) {
        self.nodes[id.index()].count_in(1, ts, ts);
    }

    /// Adds an edge, or adds its weight to an equal edge.
    pub fn relate(&mut self, Edge { src, dst, relation, weight, last_ts }: Edge<Id, &str>) {
        if src == dst {
            return;
        }
        let relation = *self.relation_numbers.entry(digest(relation)).or_insert_with(|| {
            self.relations.push(relation.to_owned());
            self.relations.len() as u32 - 1
        });
        let edges = &mut self.edges[src.index()];
        match edges.binary_search_by_key(&(dst, relation), |edge| (edge.dst, edge.relation)) {
            Ok(place) => {
                edges[place].weight = edges[place].weight.saturating_add(weight);
                edges[place].last_ts = edges[place].last_ts.max(last_ts);
            }
            // Most edges point to a recent node, so this insert moves few elements.
            Err(place) => edges.insert(place, Edge { src, dst, relation, weight, last_ts }),
        }
    }

    pub fn edges(&self) -> impl Iterator<Item = Edge<Id, &str>> {
        self.edges.iter().flatten().map(|&Edge { src, dst, relation, weight, last_ts }| {
            let relation = &*self.relations[relation as usize];
            Edge { src, dst, relation, weight, last_ts }
        })
    }

    /// Every node, best first: often mentioned, well connected and recent.
    pub fn ranked(&self) -> Vec<Id> {
        const MONTH: f64 = 30.0 * 86_400_000.0;
        let mut degrees = vec![0u32; self.nodes.len()];
        for Edge { src, dst, .. } in self.edges() {
            degrees[src.index()] += 1;
            degrees[dst.index()] += 1;
        }
        let newest = self.nodes.iter().map(|node| node.last_ts.0).max().unwrap_or_default();
        let score = |id: Id| {
            let node = self.node(id);
            let recency = libm::pow(0.5, (newest - node.last_ts.0) as f64 / MONTH);
            let degree = f64::from(degrees[id.index()]);
            libm::log1p(node.count.into()) + 0.5 * libm::log1p(degree) + recency
        };
        let scored = self.ids().map(|id| (score(id), id));
        scored.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, id)| id).collect()
    }

    pub fn most_frequent(&self, limit: usize) -> Vec<&str> {
        let nodes = self.nodes.iter().sorted_by_key(|node| Reverse((node.count, node.last_ts)));
        nodes.take(limit).map(|node| &*node.name).collect()
    }
}

/// A map keyed by a text's digest. A large ingest looks up tens of millions of words, so each is
/// hashed once and never copied.
pub type ByDigest<T> = rustc_hash::FxHashMap<u64, T>;

/// Digests are stored, so the function never changes.
pub fn digest(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_drops_case_article_spaces_and_final_punctuation() {
        for (name, wanted) in [
            ("  The  CSV\tExport. ", "csv export"),
            ("an API?!", "api"),
            ("A", "a"),
            ("Theme", "theme"),
            ("C++", "c++"),
            (".NET", ".net"),
            ("ÉTÉ…", "été"),
            ("?!", ""),
        ] {
            assert_eq!(key(name), wanted);
        }
    }

    #[test]
    fn mentions_merge_by_key_and_edges_by_triple() {
        let mut graph = Graph::default();
        let mut add = |name, ts| graph.add(Node::once(name, NodeKind::Tech, Stamp(ts)));
        let redis = add("Redis", 5).unwrap();
        let api = add("API", 3).unwrap();
        assert_eq!((add("the redis.", 2), add("...", 1)), (Some(redis), None));
        let node = graph.node(redis);
        assert_eq!((&*node.name, node.count, node.first_ts.0, node.last_ts.0), ("Redis", 2, 2, 5));

        for (dst, relation, ts) in
            [(redis, "uses", 9), (redis, "uses", 4), (redis, "fills", 1), (api, "is", 1)]
        {
            graph.relate(Edge { src: api, dst, relation, weight: 1, last_ts: Stamp(ts) });
        }
        let edges: Vec<_> = graph.edges().map(|e| (e.relation, e.weight, e.last_ts.0)).collect();
        assert_eq!(edges, [("uses", 2, 9), ("fills", 1, 1)]);
    }

    #[test]
    fn recency_degree_and_count_each_raise_a_node() {
        let mut graph = Graph::default();
        let mut add = |name, ts| graph.add(Node::once(name, NodeKind::Tech, Stamp(ts))).unwrap();
        let plain = add("plain", 0);
        let src = add("src", 0);
        let dst = add("dst", 0);
        add("recent", 1 << 33);
        add("frequent", 0);
        add("frequent", 0);
        graph.relate(Edge { src, dst, relation: "uses", weight: 1, last_ts: Stamp(0) });
        assert_eq!((graph.ranked().len(), graph.ranked()[4]), (5, plain));
        assert_eq!(graph.most_frequent(2), ["frequent", "recent"]);
    }
}
