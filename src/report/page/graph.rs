//! Which job waits for which, as an SVG: each job stands to the right of all that it depends on.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;
use maud::{Markup, html};

use super::{MAX_JOBS, colour_of, left_out};
use crate::job::Job;
use crate::policy::schedule::dependencies::resolve;
use crate::queue::list::with_dependencies;
use crate::report::entry::name;
use crate::report::overview::Overview;
use crate::report::phrases::humanize;
use crate::report::terminal::Style;
use crate::store::Store;

const BOX: (usize, usize) = (220, 44);
const PITCH: (usize, usize) = (280, 62);
/// The room that an arrow takes to turn: half the gap between two columns.
const TURN: usize = (PITCH.0 - BOX.0) / 2;

pub fn write(store: &Store, overview: &Overview) -> Result<Markup> {
    let jobs = with_dependencies(store, overview.jobs.iter().map(|e| e.job.clone()).collect())?;
    let mut dependents: Vec<&Job> = jobs.iter().filter(|job| !job.depends_on.is_empty()).collect();
    dependents.sort_by_key(|job| (job.project(), job.slug.order()));
    let mut nodes = Vec::new();
    let mut places = HashMap::new();
    let mut edges = Vec::new();
    for job in dependents.iter().copied().take(MAX_JOBS) {
        for needed in job.depends_on.iter().flat_map(|name| resolve(name, job, &jobs)) {
            edges.push([needed, job].map(|job| {
                *places.entry(job.id()).or_insert_with(|| {
                    nodes.push(job);
                    nodes.len() - 1
                })
            }));
        }
    }
    if edges.is_empty() {
        return Ok(html! { p.note { "No job depends on another." } });
    }
    let cells = lay_out(nodes.len(), &edges);
    let corner = |node: usize| (cells[node].0 * PITCH.0 + TURN, cells[node].1 * PITCH.1 + 2);
    let has_several = !nodes.iter().map(|job| job.project()).all_equal();
    let width = (0..nodes.len()).map(|node| corner(node).0).max().unwrap_or(0) + BOX.0 + TURN;
    let height = (0..nodes.len()).map(|node| corner(node).1).max().unwrap_or(0) + PITCH.1;
    Ok(html! {
        div.chart {
            svg width=(width) height=(height) role="img" aria-label="Dependencies" {
                marker #tip viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6"
                    orient="auto" { polygon points="0,0 8,4 0,8" {} }
                @for [from, to] in edges {
                    path d=(arrow(corner(from), corner(to))) marker-end="url(#tip)" {}
                }
                @for (node, job) in nodes.iter().enumerate() {
                    @let (x, y) = corner(node);
                    @let name = name(job.project(), &job.slug, has_several);
                    g class=(colour_of(job.status)) transform=(format!("translate({x} {y})")) {
                        title { (name) ": " (job.title()) }
                        rect width=(BOX.0) height=(BOX.1) rx="6" {}
                        text x="10" y="19" { (Style::Plain.within(&name, 26).text()) }
                        text.state x="10" y="35" { (humanize(job.status)) }
                    }
                }
            }
            (left_out(dependents.len()))
        }
    })
}

/// The SVG path between two boxes, given their corners. A long path keeps to the gap between two rows.
fn arrow(from: (usize, usize), to: (usize, usize)) -> String {
    let (x1, y1) = (from.0 + BOX.0, from.1 + BOX.1 / 2);
    let (x2, y2) = (to.0, to.1 + BOX.1 / 2);
    let (out, back) = (x1 + TURN, x2 - TURN);
    let route = if out == back {
        format!("C{out} {y1} {back} {y2} {x2} {y2}")
    } else {
        let gap = if y1 < y2 { y2 - PITCH.1 / 2 } else { y2 + PITCH.1 / 2 };
        let (left, right) = if x1 < x2 { (out + TURN, back - TURN) } else { (x1, x2) };
        format!("C{out} {y1} {out} {gap} {left} {gap}H{right}C{back} {gap} {back} {y2} {x2} {y2}")
    };
    format!("M{x1} {y1}{route}")
}

/// Each node's column and row. A node takes the first free row from that of what it depends on.
fn lay_out(count: usize, edges: &[[usize; 2]]) -> Vec<(usize, usize)> {
    let mut needs = vec![Vec::new(); count];
    edges.iter().for_each(|[from, to]| needs[*to].push(*from));
    let mut cells: Vec<Option<(usize, usize)>> = vec![None; count];
    let mut taken = HashSet::new();
    let mut rows = 0;
    loop {
        let unplaced = || (0..count).filter(|node| cells[*node].is_none());
        let is_ready = |node: &usize| needs[*node].iter().all(|need| cells[*need].is_some());
        // In a cycle nothing is ready, and any of its nodes will do.
        let Some(node) = unplaced().find(is_ready).or_else(|| unplaced().next()) else {
            return cells.into_iter().flatten().collect();
        };
        let deepest = needs[node].iter().filter_map(|need| cells[*need]).max_by_key(|cell| cell.0);
        let (column, mut row) = deepest.map_or((0, rows), |(column, row)| (column + 1, row));
        while !taken.insert((column, row)) {
            row += 1;
        }
        rows = rows.max(row + 1);
        cells[node] = Some((column, row));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_stand_right_of_what_they_need_and_a_cycle_is_still_drawn() {
        let diamond_and_cycle = [[0, 1], [0, 2], [1, 3], [2, 3], [4, 5], [5, 4]];
        let cells = lay_out(6, &diamond_and_cycle);
        assert_eq!(cells, [(0, 0), (1, 0), (1, 1), (2, 1), (0, 2), (1, 2)]);
    }
}
