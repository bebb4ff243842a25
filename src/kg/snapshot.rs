//! A project's graph file: a snapshot of its journal up to a recorded offset.
//!
//! Loading replays the rest of the journal, so a stale file still gives the whole graph. The file
//! is streamed, because its text is many times larger than the graph in memory.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;

use super::graph::{Edge, Graph, Header, Node, Stamp};
use super::journal::{Batch, Journal, Outcome};
use super::lexical::{self, Candidates};
use crate::store::file;
use crate::util::error::refusal;

/// The project's whole graph.
pub fn load(journal: &Journal) -> Result<Graph> {
    let mut snapshot = Snapshot::read(journal)?;
    snapshot.catch_up(journal)?;
    Ok(snapshot.graph)
}

/// The project's whole graph, with its file brought up to date. The caller holds the ingest lock.
pub fn refresh(journal: &Journal) -> Result<Graph> {
    let mut snapshot = Snapshot::read(journal)?;
    if snapshot.catch_up(journal)? {
        let temporary = journal.graph_file.with_file_name(".tmp-graph");
        let failure = || format!("cannot write {}", journal.graph_file.display());
        snapshot.write(&temporary).with_context(failure)?;
        file::rename(&temporary, &journal.graph_file)?;
    }
    Ok(snapshot.graph)
}

struct Snapshot {
    graph: Graph,
    journal_bytes: u64,
    candidates: Candidates,
}

impl Snapshot {
    fn read(journal: &Journal) -> Result<Snapshot> {
        let graph = Graph::new(&journal.cwd);
        let path = &journal.graph_file;
        let mut snapshot = Snapshot { graph, journal_bytes: 0, candidates: Candidates::default() };
        let Some(file) = file::optional(File::open(path), path)? else { return Ok(snapshot) };
        let damaged = |why: String| {
            let hint = "remove it, and the graph is rebuilt from the .jsonl file of the same name";
            refusal(format!("{} is damaged: {why}", path.display()), hint)
        };
        let mut json = serde_json::Deserializer::from_reader(BufReader::new(file));
        let read = json.deserialize_map(&mut snapshot).and_then(|()| json.end());
        read.map_err(|error| damaged(error.to_string()))?;
        let length = journal.path.metadata().map_or(0, |journal| journal.len());
        if !(1..=length).contains(&snapshot.journal_bytes) {
            return Err(damaged("it does not match its journal".into()));
        }
        Ok(snapshot)
    }

    /// Replays the new part of the journal, and returns whether there was any.
    fn catch_up(&mut self, journal: &Journal) -> Result<bool> {
        let mut batches = journal.batches(self.journal_bytes)?;
        let graph = &mut self.graph;
        while let Some(Batch { outcome, prompts, .. }) = batches.next()? {
            match outcome {
                Outcome::Quarantined(_) => continue,
                Outcome::Extracted(extraction) => extraction.add_to(graph, &prompts),
                Outcome::Lexical => lexical::add_to(graph, &mut self.candidates, &prompts),
            }
            graph.header.prompt_count += prompts.len() as u64;
            let newest = prompts.iter().map(|prompt| Stamp::from(prompt.ts)).max();
            graph.header.updated_at = graph.header.updated_at.max(newest);
        }
        Ok(std::mem::replace(&mut self.journal_bytes, batches.position) != batches.position)
    }

    /// One JSON object, with a line for each node and edge.
    fn write(&self, path: &Path) -> Result<()> {
        let file = file::private().write(true).truncate(true).open(path)?;
        let mut out = BufWriter::with_capacity(256 << 10, file);
        let graph = &self.graph;
        let Header { cwd, prompt_count, updated_at } = &graph.header;
        let (cwd, updated_at) = (json!(cwd.to_string_lossy()), json!(updated_at));
        write!(out, r#"{{"cwd":{cwd},"promptCount":{prompt_count},"#)?;
        write!(out, r#""updatedAt":{updated_at},"journalBytes":{},"#, self.journal_bytes)?;
        write_list(&mut out, "nodes", graph.ids().map(|id| graph.keyed(id)))?;
        let keys: Vec<_> = graph.ids().map(|id| graph.key(id)).collect();
        let edges = graph.edges().map(|edge| edge.with_ends(|id| &keys[id.index()]));
        write_list(&mut out, "edges", edges)?;
        writeln!(out, "\n\"candidates\":{}}}", serde_json::to_string(&self.candidates)?)?;
        Ok(out.into_inner().map_err(io::Error::from)?.sync_all()?)
    }
}

fn write_list(mut out: impl Write, key: &str, items: impl Iterator<Item: Serialize>) -> Result<()> {
    write!(out, "\n\"{key}\":[")?;
    for (index, item) in items.enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut out, &item).map_err(io::Error::from)?;
    }
    Ok(out.write_all(b"],")?)
}

impl<'de> Visitor<'de> for &mut Snapshot {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a graph")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let graph = &mut self.graph;
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "promptCount" => graph.header.prompt_count = map.next_value()?,
                "updatedAt" => graph.header.updated_at = map.next_value()?,
                "journalBytes" => self.journal_bytes = map.next_value()?,
                "candidates" => self.candidates = map.next_value()?,
                "nodes" => map.next_value_seed(Each(graph, add_node))?,
                "edges" => map.next_value_seed(Each(graph, add_edge))?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

fn add_node(graph: &mut Graph, node: Node) -> Result<(), &'static str> {
    graph.add(node).map(drop).ok_or("a node has no name")
}

fn add_edge(graph: &mut Graph, edge: Edge<String, String>) -> Result<(), &'static str> {
    let ends = graph.find(&edge.src).zip(graph.find(&edge.dst));
    let (src, dst) = ends.ok_or("an edge names a node that isn't listed before it")?;
    let Edge { relation, weight, last_ts, .. } = edge;
    graph.relate(Edge { src, dst, relation: &relation, weight, last_ts });
    Ok(())
}

/// Reads an array by adding each element to a graph.
struct Each<'a, T>(&'a mut Graph, fn(&mut Graph, T) -> Result<(), &'static str>);

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for Each<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Each<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while let Some(element) = elements.next_element()? {
            (self.1)(self.0, element).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
