//! The strongly connected components of a graph: Tarjan's algorithm, with a stack of its own so
//! that a long chain can't overflow ours.

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    /// Its place among the nodes that have no component yet.
    Open(usize),
    Done,
}

struct Step {
    node: usize,
    place: usize,
    /// The earliest open node that it is known to reach.
    reaches: usize,
    next_edge: usize,
}

/// Shows `visit` each component, after every component that it has an edge to.
pub fn each(edges: &[Vec<usize>], mut visit: impl FnMut(&[usize])) {
    let mut marks = vec![Mark::Unseen; edges.len()];
    let (mut open, mut path) = (Vec::new(), Vec::new());
    let enter = |node: usize, marks: &mut [Mark], open: &mut Vec<usize>| {
        let place = open.len();
        marks[node] = Mark::Open(place);
        open.push(node);
        Step { node, place, reaches: place, next_edge: 0 }
    };
    for start in 0..edges.len() {
        if marks[start] == Mark::Unseen {
            path.push(enter(start, &mut marks, &mut open));
        }
        while let Some(mut step) = path.pop() {
            if let Some(&to) = edges[step.node].get(step.next_edge) {
                step.next_edge += 1;
                match marks[to] {
                    Mark::Unseen => path.extend([step, enter(to, &mut marks, &mut open)]),
                    Mark::Open(place) => {
                        path.push(Step { reaches: step.reaches.min(place), ..step })
                    }
                    Mark::Done => path.push(step),
                }
            } else if step.reaches == step.place {
                visit(&open[step.place..]);
                open.drain(step.place..).for_each(|node| marks[node] = Mark::Done);
            } else if let Some(parent) = path.last_mut() {
                parent.reaches = parent.reaches.min(step.reaches);
            }
        }
    }
}
