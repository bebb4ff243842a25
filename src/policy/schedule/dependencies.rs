//! Resolves `dependsOn`. Picking, the claim, creation and editing all use this one rule.
//!
//! A name means the job with that exact slug in the same project, or else every other job there
//! whose slug matches once `NN-` is removed. `ROOT/NAME` is resolved the same way in that project.
//! Only `completed` meets a dependency, and not while a job below that one is gone from its base. A
//! pending job also waits for the reversal of its earlier work. The cost is linear in jobs and names.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::config::{Config, Land};
use crate::job::{Hold, Job, JobId, Reason, Status};

/// The key that marks a printed row as coming from history. It is never stored.
const ARCHIVED: &str = "archived";

pub fn mark_archived(mut job: Job) -> Job {
    job.extra.insert(ARCHIVED.into(), true.into());
    job
}

/// Removes the `archived` mark, and returns whether the row had one.
pub fn take_archived_mark(job: &mut Job) -> bool {
    job.extra.shift_remove(ARCHIVED).is_some_and(|mark| mark == true)
}

pub fn is_archived(job: &Job) -> bool {
    job.extra.get(ARCHIVED).is_some_and(|mark| mark == true)
}

/// Whether the job's work has left its base, and the person has yet to give it up.
pub fn holds_indirect_dependents(job: &Job) -> bool {
    job.is_missed() && !is_archived(job)
}

/// The jobs that `name` means in the `dependsOn` of `job`.
pub fn resolve<'a>(name: &str, job: &Job, jobs: &'a [Job]) -> Vec<&'a Job> {
    let (_, there) = JobId::split(name, job.project());
    let has_name = |other: &&Job| [other.slug.as_str(), other.slug.bare()].contains(&there);
    let near: Vec<&Job> = jobs.iter().filter(has_name).collect();
    Index::new(&near).rows(name, job).into_iter().map(|row| near[row]).collect()
}

/// Whether `job` may be built on the unapproved work of `below`.
pub fn may_build_on(job: &Job, below: &Job, config: &Config) -> bool {
    below.offer().is_some() && can_stack(job, below, config)
}

/// Whether `job` may be stacked on `below` once that waits for review. An accepted job waits to
/// land instead, unless it goes by pull request. A report task can't be stacked: it would complete unreviewed, and let its
/// dependents start without the work below.
pub fn can_stack(job: &Job, below: &Job, config: &Config) -> bool {
    let project = config.project(job.project());
    (below.project(), &below.base) == (job.project(), &job.base)
        && (!job.is_accepted() || project.land == Land::Pr)
        && !job.work.is_report
        && !job.workspace().is_in_place()
        && project.stacks()
}

fn is_another(other: &Job, job: &Job) -> bool {
    other.slug != job.slug || other.project() != job.project()
}

/// What a name resolves to. Jobs that share a bare name are one node, or there could be n² edges.
#[derive(Clone, Copy)]
enum Node {
    Job(usize),
    Namesakes(usize),
}

struct Index<'a> {
    jobs: &'a [&'a Job],
    by_slug: HashMap<(&'a Path, &'a str), usize>,
    by_bare_name: HashMap<(&'a Path, &'a str), usize>,
    namesakes: Vec<Vec<usize>>,
    /// The current row of each job, in input order.
    current: Vec<usize>,
}

impl<'a> Index<'a> {
    fn new(jobs: &'a [&'a Job]) -> Self {
        // A live row beats history, where the last line wins. History holds only finished jobs.
        let liveness =
            |job: &Job| (!is_archived(job), job.status.is_active(), !job.status.is_finished());
        let mut by_slug = HashMap::with_capacity(jobs.len());
        for (row, job) in jobs.iter().enumerate() {
            let kept = by_slug.entry((job.project(), job.slug.as_str())).or_insert(row);
            if liveness(job) >= liveness(jobs[*kept]) {
                *kept = row;
            }
        }
        let current: Vec<usize> = by_slug.values().copied().sorted_unstable().collect();
        let mut by_bare_name = HashMap::new();
        let mut namesakes = Vec::new();
        for &row in &current {
            let key = (jobs[row].project(), jobs[row].slug.bare());
            let set = *by_bare_name.entry(key).or_insert_with(|| {
                namesakes.push(Vec::new());
                namesakes.len() - 1
            });
            namesakes[set].push(row);
        }
        Index { jobs, by_slug, by_bare_name, namesakes, current }
    }

    fn find(&self, name: &str, job: &Job) -> Option<Node> {
        let key = JobId::split(name, job.project());
        if let Some(row) = self.by_slug.get(&key) {
            return Some(Node::Job(*row));
        }
        let set = *self.by_bare_name.get(&key)?;
        let any_other = self.namesakes[set].iter().any(|row| is_another(self.jobs[*row], job));
        any_other.then(|| match self.namesakes[set][..] {
            [only] => Node::Job(only),
            _ => Node::Namesakes(set),
        })
    }

    /// The reversal that a pending job waits for: one that has neither landed nor been called off.
    fn open_reversal(&self, row: usize) -> Option<usize> {
        let job = Some(self.jobs[row]).filter(|job| job.status == Status::Pending)?;
        let reversal = *self.by_slug.get(&(job.project(), job.reversal.as_ref()?.as_str()))?;
        let status = self.jobs[reversal].status;
        (!status.is_finished() || status.is_parked()).then_some(reversal)
    }

    fn rows(&self, name: &str, job: &Job) -> Vec<usize> {
        match self.find(name, job) {
            Some(Node::Job(row)) => vec![row],
            Some(Node::Namesakes(set)) => {
                let all = self.namesakes[set].iter().copied();
                all.filter(|row| is_another(self.jobs[*row], job)).collect()
            }
            None => Vec::new(),
        }
    }
}

/// Why one job's dependencies are not met.
#[derive(Clone, Copy)]
enum Wait<'a> {
    Unresolved(&'a str),
    /// The job is in a cycle with this other row, or with itself.
    Cycle(usize),
    /// The row at the root of the chain.
    Behind(usize),
}

/// The dependencies among some rows. Rows are named by their place in the slice.
pub struct Graph<'a> {
    index: Index<'a>,
    waits: Vec<Option<Wait<'a>>>,
}

impl<'a> Graph<'a> {
    pub fn new(jobs: &'a [&'a Job]) -> Self {
        Graph::build(jobs, &|_, _| false)
    }

    /// For starting jobs: work that waits for review is enough for one that may be built on it.
    pub fn with_stacks(jobs: &'a [&'a Job], config: &Config) -> Self {
        Graph::build(jobs, &|job, below| may_build_on(job, below, config))
    }

    fn build(jobs: &'a [&'a Job], is_enough: &dyn Fn(&Job, &Job) -> bool) -> Self {
        let mut graph = Graph { index: Index::new(jobs), waits: vec![None; jobs.len()] };
        let edges = graph.link(is_enough);
        // For each node, the job at the root of its chain. Nodes are visited after their
        // dependencies.
        let mut roots: Vec<Option<usize>> = vec![None; edges.len()];
        for nodes in components(&edges) {
            let rows: Vec<usize> = nodes.iter().copied().filter(|n| *n < jobs.len()).collect();
            let beyond = nodes.iter().flat_map(|node| &edges[*node]).filter_map(|to| roots[*to]);
            let behind = beyond.min_by_key(|root| graph.moves_by_itself(*root));
            let root = match rows[..] {
                [] => behind,
                [row] if !edges[row].contains(&row) => {
                    graph.waits[row] = graph.waits[row].or(behind.map(Wait::Behind));
                    match (jobs[row].status, graph.waits[row]) {
                        (Status::Pending, Some(Wait::Behind(root))) => Some(root),
                        _ => Some(row),
                    }
                }
                [first, ..] => {
                    for (row, other) in rows.iter().zip(rows.iter().cycle().skip(1)) {
                        graph.waits[*row].get_or_insert(Wait::Cycle(*other));
                    }
                    Some(first)
                }
            };
            nodes.iter().for_each(|node| roots[*node] = root);
        }
        graph
    }

    /// Builds the edges to unmet dependencies: first from each row, then from each set of jobs that
    /// share a name.
    fn link(&mut self, is_enough: &dyn Fn(&Job, &Job) -> bool) -> Vec<Vec<usize>> {
        let missed = self.missed_below();
        let Index { jobs, namesakes, current, .. } = &self.index;
        let unmet = |row: &usize| jobs[*row].status != Status::Completed;
        let awaited = |row: usize| Some(row).filter(unmet).or(missed.get(&row).copied());
        let mut edges = vec![Vec::new(); jobs.len()];
        for row in current.iter().copied().filter(unmet) {
            edges[row].extend(self.index.open_reversal(row));
            for name in &jobs[row].depends_on {
                match self.index.find(name, jobs[row]) {
                    Some(Node::Job(other)) if is_enough(jobs[row], jobs[other]) => {}
                    Some(Node::Job(other)) => edges[row].extend(awaited(other)),
                    Some(Node::Namesakes(set)) => edges[row].push(jobs.len() + set),
                    None => drop(self.waits[row].get_or_insert(Wait::Unresolved(name))),
                }
            }
        }
        edges.extend(namesakes.iter().map(|set| set.iter().copied().filter_map(awaited).collect()));
        edges
    }

    /// For each completed row that is built on a job which has left its base, that job's row.
    pub fn missed_below(&self) -> HashMap<usize, usize> {
        let Index { jobs, current, .. } = &self.index;
        let missed = current.iter().filter(|row| holds_indirect_dependents(jobs[**row]));
        let mut open = Vec::from_iter(missed.map(|row| (*row, *row)));
        let mut found = HashMap::new();
        if open.is_empty() {
            return found;
        }
        let completed = current.iter().filter(|row| jobs[**row].status == Status::Completed);
        let links = |&row: &usize| self.dependencies(row).into_iter().map(move |low| (low, row));
        let mut above = completed.flat_map(links).into_group_map();
        while let Some((row, root)) = open.pop() {
            for upper in above.remove(&row).unwrap_or_default() {
                open.push((upper, *found.entry(upper).or_insert(root)));
            }
        }
        found
    }

    /// Whether a root will move on without a person. Of several roots, a hold names one that won't.
    fn moves_by_itself(&self, row: usize) -> bool {
        let status = self.index.jobs[row].status;
        status.is_active() || (status == Status::Pending && self.waits[row].is_none())
    }

    /// The current row of each job: one for each project and slug.
    pub fn current(&self) -> &[usize] {
        &self.index.current
    }

    /// The job with exactly this slug.
    pub fn job(&self, project: &Path, slug: &str) -> Option<&'a Job> {
        self.index.by_slug.get(&(project, slug)).map(|row| self.index.jobs[*row])
    }

    /// The rows that `row` names in its `dependsOn`, met or not.
    pub fn dependencies(&self, row: usize) -> Vec<usize> {
        let job = self.index.jobs[row];
        let rows = job.depends_on.iter().flat_map(|name| self.index.rows(name, job));
        rows.filter(|other| *other != row).collect()
    }

    /// The row at the root of the chain that `row` waits for.
    pub fn root(&self, row: usize) -> Option<usize> {
        match self.waits[row]? {
            Wait::Behind(root) => Some(root),
            Wait::Unresolved(_) | Wait::Cycle(_) => None,
        }
    }

    /// Whether the row's dependencies will stay unmet until a person acts.
    pub fn is_stuck(&self, row: usize) -> bool {
        self.waits[row].is_some() && self.root(row).is_none_or(|root| !self.moves_by_itself(root))
    }

    pub fn hold(&self, row: usize) -> Option<Hold> {
        let jobs = self.index.jobs;
        let name = |other: usize| jobs[other].id().name_from(jobs[row].project());
        let cycle = |detail: String| Hold::new(Reason::DependencyCycle, detail);
        Some(match self.waits[row]? {
            Wait::Unresolved(name) => {
                let detail = format!("it depends on `{name}`, which is no job of its project");
                Hold::new(Reason::UnresolvedDependency, detail)
            }
            Wait::Cycle(other) if other == row => cycle("it depends on itself".into()),
            Wait::Cycle(other) => cycle(format!("it and {} wait for each other", name(other))),
            Wait::Behind(root) => {
                let reversal = self.index.open_reversal(row);
                let root = reversal.unwrap_or(root);
                let state = match (jobs[root].status, self.waits[root]) {
                    (Status::Pending, Some(Wait::Cycle(_))) => "is in a cycle".into(),
                    (Status::Pending, Some(Wait::Unresolved(name))) => {
                        format!("depends on the unknown `{name}`")
                    }
                    (Status::NeedsReview, _) => "needs review".into(),
                    _ if jobs[root].is_gone() => "is no longer on its base".into(),
                    (status, _) => format!("is {status}"),
                };
                if reversal.is_some() {
                    let detail = format!(
                        "it waits until its earlier work is taken back by {}, which {state}",
                        name(root)
                    );
                    return Some(blocked_by(jobs[root], Reason::Reverted, detail));
                }
                let detail = format!("it waits for {}, which {state}", name(root));
                blocked_by(jobs[root], Reason::Dependency, detail)
            }
        })
    }
}

/// The strongly connected components, in reverse topological order.
fn components(edges: &[Vec<usize>]) -> impl Iterator<Item = Vec<usize>> + use<> {
    let mut graph = DiGraph::<(), (), usize>::with_capacity(edges.len(), edges.len());
    for _ in edges {
        graph.add_node(());
    }
    for (from, targets) in edges.iter().enumerate() {
        graph.extend_with_edges(targets.iter().map(|to| (from, *to)));
    }
    // `tarjan_scc` recurses, so a long chain would overflow the stack.
    let rows = |nodes: Vec<NodeIndex<usize>>| nodes.into_iter().map(NodeIndex::index).sorted();
    kosaraju_scc(&graph).into_iter().map(move |nodes| rows(nodes).collect())
}

/// A hold that names the job to look at.
pub fn blocked_by(root: &Job, reason: Reason, detail: String) -> Hold {
    Hold {
        root_slug: Some(root.slug.clone()),
        root_project: Some(Box::new(root.project().to_owned())),
        root_status: Some(root.status),
        ..Hold::new(reason, detail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_or_a_ring_of_100_000_does_not_overflow_the_stack() {
        const LAST: usize = 99_999;
        let mut edges: Vec<Vec<usize>> = (1..=LAST).map(|next| vec![next]).collect();
        edges.push(Vec::new());
        assert!(components(&edges).eq((0..=LAST).rev().map(|node| vec![node])));
        edges[LAST].push(0);
        assert!(components(&edges).eq([Vec::from_iter(0..=LAST)]));
    }
}
