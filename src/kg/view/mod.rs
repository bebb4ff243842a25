//! Renders a graph's top nodes and the edges among them. Every format escapes the names.

use std::cmp::Reverse;
use std::fmt::Write;

use anyhow::Result;
use itertools::Itertools;
use maud::{DOCTYPE, PreEscaped, html};
use serde::Serialize;

use super::graph::{Edge, Graph, Header, Id, KeyedEdge, KeyedNode};
use super::journal::Journal;
use crate::util::text;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// One object: cwd, promptCount, updatedAt, nodes and edges
    Json,
    /// For Graphviz
    Dot,
    /// A flowchart for markdown
    Mermaid,
    /// One page that needs no network, with search and each node's details
    Html,
}

impl Format {
    /// The default number of nodes: as many as stay readable in this format.
    pub fn room(self) -> Option<usize> {
        match self {
            Format::Json => None,
            Format::Dot => Some(100),
            Format::Mermaid => Some(50),
            Format::Html => Some(300),
        }
    }
}

/// Mermaid refuses a chart with more edges than this.
const MERMAID_EDGES: usize = 500;

/// A line of `sm-kg list`.
#[derive(Serialize)]
pub struct Overview {
    #[serde(flatten)]
    header: Header,
    nodes: usize,
    edges: usize,
    quarantined: usize,
}

impl Overview {
    pub fn of(journal: &Journal) -> Result<Overview> {
        let graph = super::memory::load(journal)?;
        let (nodes, edges) = (graph.ids().len(), graph.edges().count());
        let quarantined = journal.quarantined()?.iter().map(Vec::len).sum();
        Ok(Overview { header: graph.header, nodes, edges, quarantined })
    }
}

#[derive(Serialize)]
struct GraphJson<'a> {
    #[serde(flatten)]
    header: &'a Header,
    nodes: Vec<KeyedNode<'a>>,
    edges: Vec<KeyedEdge<'a>>,
}

pub struct View<'a> {
    graph: &'a Graph,
    /// Best first.
    ids: Vec<Id>,
    /// Heaviest first. Their ends are positions in `ids`.
    edges: Vec<Edge<usize, &'a str>>,
}

impl<'a> View<'a> {
    pub fn top(graph: &'a Graph, limit: Option<usize>) -> View<'a> {
        View::of(graph, graph.ranked().into_iter().take(limit.unwrap_or(usize::MAX)).collect())
    }

    pub fn of(graph: &'a Graph, ids: Vec<Id>) -> View<'a> {
        let mut places = vec![None; graph.ids().len()];
        ids.iter().enumerate().for_each(|(place, id)| places[id.index()] = Some(place));
        let shown = graph.edges().filter_map(|Edge { src, dst, relation, weight, last_ts }| {
            let (src, dst) = places[src.index()].zip(places[dst.index()])?;
            Some(Edge { src, dst, relation, weight, last_ts })
        });
        let edges = shown.sorted_by_key(|edge| Reverse((edge.weight, edge.last_ts))).collect();
        View { graph, ids, edges }
    }

    pub fn nodes(&self) -> impl Iterator<Item = KeyedNode<'a>> {
        self.ids.iter().map(|id| self.graph.keyed(*id))
    }

    pub fn edges(&self) -> impl Iterator<Item = KeyedEdge<'a>> {
        self.edges.iter().map(|edge| edge.with_ends(|place| self.graph.key(self.ids[place])))
    }

    pub fn render(&self, format: Format) -> Result<String> {
        match format {
            Format::Json => Ok(self.json()? + "\n"),
            Format::Dot => self.dot(),
            Format::Mermaid => self.mermaid(),
            Format::Html => self.html(),
        }
    }

    fn json(&self) -> Result<String> {
        let (nodes, edges) = (self.nodes().collect(), self.edges().collect());
        Ok(serde_json::to_string(&GraphJson { header: &self.graph.header, nodes, edges })?)
    }

    fn dot(&self) -> Result<String> {
        let quoted = |name: &str| {
            text::printable(name).replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")
        };
        let mut dot = String::from("digraph kg {\n  overlap=false; rankdir=LR;\n");
        dot += "  node [shape=box, style=rounded]; edge [color=gray, fontsize=9];\n";
        for (place, id) in self.ids.iter().enumerate() {
            writeln!(dot, "  n{place} [label=\"{}\"];", quoted(&self.graph.node(*id).name))?;
        }
        for Edge { src, dst, relation, .. } in &self.edges {
            writeln!(dot, "  n{src} -> n{dst} [label=\"{}\"];", quoted(relation))?;
        }
        Ok(dot + "}\n")
    }

    fn mermaid(&self) -> Result<String> {
        // Mermaid reads HTML, markdown, maths and its own directives even inside quotes.
        let quoted = |name: &str| -> String {
            let spelt = |c: char| match c.is_alphanumeric() || " ./-".contains(c) {
                true => c.to_string(),
                false => format!("#{};", u32::from(c)),
            };
            text::printable(name).chars().map(spelt).collect()
        };
        let mut chart = String::from("flowchart LR\n");
        for (place, id) in self.ids.iter().enumerate() {
            writeln!(chart, "  n{place}[\"{}\"]", quoted(&self.graph.node(*id).name))?;
        }
        for Edge { src, dst, relation, .. } in self.edges.iter().take(MERMAID_EDGES) {
            writeln!(chart, "  n{src} -->|\"{}\"| n{dst}", quoted(relation))?;
        }
        Ok(chart)
    }

    fn html(&self) -> Result<String> {
        let title = text::printable(&self.graph.header.cwd.to_string_lossy()).into_owned();
        // With every `<` escaped as JSON, nothing in the data can end its script element.
        let data = self.json()?.replace('<', r"\u003c");
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
                header {
                    h1 { (title) }
                    span #totals data-nodes=(self.graph.ids().len()) {}
                    span #legend {}
                }
                svg #map role="img" aria-label="The graph; the list beside it has the same nodes" {}
                aside {
                    input #search type="search" placeholder="Search names and descriptions"
                        aria-label="Search" autofocus;
                    div #panel aria-live="polite" {}
                    footer { "Click a name for details. Scroll to zoom, drag to move, Esc to start over." }
                }
                noscript { "This page draws the graph with JavaScript." }
                script #data type="application/json" { (PreEscaped(data)) }
                script { (PreEscaped(concat!(include_str!("layout.js"), "\n", include_str!("page.js")))) }
            }
        };
        Ok(page.into_string() + "\n")
    }
}
