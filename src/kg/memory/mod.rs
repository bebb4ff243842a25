//! What a project remembers: its jobs, its commits and its prompts, looked up by file and by word,
//! or joined into the graph that users see.
//!
//! The job rows, the repository and the journal are the truth. Each has an index that a reader
//! brings up to date, so nothing is done when a job ends or a tick passes.
//!
//! The result is never stored, so it reflects a rename or a revert at once.

mod commits;
mod context;
mod index;
mod jobs;
mod prompts;
mod subject;

use anyhow::Result;

use super::graph::{Edge, Graph, Node, NodeKind, Stamp, key};
use super::journal::Journal;
use super::snapshot;
use crate::store::Store;
use crate::util::error::or_report;
use commits::Files;
use index::from_root;
use jobs::JobSummary;

pub use context::{Item, MAX_BYTES, Query, context, for_agent, within};
pub use prompts::refresh as index_prompts;

/// Every project that has prompts or jobs, by directory.
pub fn all(store: &Store) -> Result<Vec<Journal>> {
    let mut all = Journal::all(store)?;
    for root in store.projects()?.iter().filter_map(|project| project.root().ok()?) {
        let journal = Journal::of(store, &root);
        if or_report(jobs::refresh(&journal)).is_some_and(|jobs| jobs.entries().next().is_some()) {
            all.push(journal);
        }
    }
    all.sort_by(|a, b| a.cwd.cmp(&b.cwd));
    all.dedup_by(|a, b| a.cwd == b.cwd);
    Ok(all)
}

/// The project's whole graph.
pub fn load(journal: &Journal) -> Result<Graph> {
    let mut graph = snapshot::load(journal)?;
    let commits = commits::refresh(journal);
    let files = commits.cursor.files();
    if !files.is_empty() {
        graph = graph.map_nodes(|node| link_to_file(node, journal, &files));
    }
    let jobs: Vec<JobSummary> =
        jobs::refresh(journal)?.entries().filter_map(|it| it.body()).collect();
    jobs.iter().for_each(|job| add_job(&mut graph, job, &files));
    for job in &jobs {
        let undone = job.reverts.as_ref().and_then(|slug| graph.find(&key(slug)));
        if let Some((src, dst)) = graph.find(&key(&job.slug)).zip(undone) {
            graph.relate(Edge { src, dst, relation: "reverts", weight: 1, last_ts: job.ts.into() });
        }
    }
    Ok(graph)
}

fn link_to_file(node: Node, journal: &Journal, files: &Files) -> Node {
    let name = from_root(node.name.trim_start_matches('@'), &journal.cwd);
    // Don't link a plain word to a script with the same name, but do link a name such as
    // `Makefile`.
    let file = match name.contains(['.', '/']) {
        true => files.meant_at(name, node.last_ts.0),
        false => files.at(name, node.last_ts.0).filter(|_| name.contains(char::is_uppercase)),
    };
    match file {
        Some(path) => Node { name: path.into(), kind: NodeKind::File, ..node },
        None => node,
    }
}

fn add_job(graph: &mut Graph, job: &JobSummary, files: &Files) {
    let ts = Stamp::from(job.ts);
    let mut parts = vec![format!("{}: {}", job.title, job.ending())];
    parts.extend((!job.goal.is_empty()).then(|| format!("task: {}", job.goal)));
    parts.extend(job.lessons.iter().map(|lesson| format!("{}: {}", lesson.from, lesson.text)));
    let description = parts.join("; ").into();
    let Some(src) = graph.add(Node { description, ..Node::once(&job.slug, NodeKind::Job, ts) })
    else {
        return;
    };
    let mut linked = Vec::new();
    for (relation, paths) in [("changed", &job.changed), ("lists", &job.listed)] {
        for path in paths.iter().filter_map(|path| files.at(path, ts.0)) {
            if !linked.contains(&path)
                && let Some(dst) = graph.add(Node::once(path, NodeKind::File, ts))
            {
                linked.push(path);
                graph.relate(Edge { src, dst, relation, weight: 1, last_ts: ts });
            }
        }
    }
}
