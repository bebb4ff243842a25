//! The line in which finished jobs wait to land: what each job is rebased on, and when it may be
//! gated.
//!
//! Each job watches only the nearest job ahead that is still expected to land, and rebuilds when
//! that changes. So a change passes down the line with no coordinator.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::job::{Commit, RunId, Slug};

/// The lines of one project, one for each base.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MergeQueue {
    /// In landing order.
    pub places: Vec<Place>,
    /// The width of each train that failures have narrowed.
    narrowed: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub slug: Slug,
    pub run: RunId,
    pub base: String,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// The job has no candidate yet.
    Unbuilt,
    /// The base will be at this commit once the job has landed.
    Built(Commit),
    /// The job's candidate failed, so the jobs behind build without it.
    Out,
}

/// How a job leaves the line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Landed,
    Failed,
    /// The job left for a reason that says nothing about how likely the next jobs are to fail.
    Aside,
}

/// What a job's candidate must be built on.
#[derive(Clone, Debug, PartialEq)]
pub enum RebaseTarget {
    Base,
    On(Commit),
    /// The job ahead has yet to build its own candidate.
    Unknown,
}

/// What is ahead of one job.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub ahead: usize,
    pub target: RebaseTarget,
    /// The target is known, and the train is wide enough to include this job.
    pub may_build: bool,
}

impl MergeQueue {
    /// Adds a job at the back or, if it is already in line, updates its state.
    pub fn set(&mut self, place: Place) {
        match self.places.iter_mut().find(|own| own.run == place.run) {
            Some(own) => *own = place,
            None => self.places.push(place),
        }
    }

    /// A failure halves the train, so that fewer gates are thrown away. A landing widens it by one.
    pub fn leave(&mut self, place: &Place, exit: Exit, gate_slots: usize) {
        self.places.retain(|own| own.run != place.run);
        let width = self.width(&place.base, gate_slots);
        let width = match exit {
            Exit::Landed => width + 1,
            Exit::Failed => width.div_ceil(2),
            Exit::Aside => width,
        };
        if width < gate_slots {
            self.narrowed.insert(place.base.clone(), width);
        } else {
            self.narrowed.remove(&place.base);
        }
    }

    pub fn width(&self, base: &str, gate_slots: usize) -> usize {
        self.narrowed.get(base).map_or(gate_slots, |width| (*width).clamp(1, gate_slots))
    }

    pub fn view(&self, place: &Place, gate_slots: usize) -> View {
        let ahead = self.places.iter().take_while(|other| other.run != place.run);
        let ahead: Vec<&Place> = ahead.filter(|other| other.base == place.base).collect();
        let train: Vec<&State> =
            ahead.iter().map(|other| &other.state).filter(|state| **state != State::Out).collect();
        let target = match train.last() {
            None => RebaseTarget::Base,
            Some(State::Built(tip)) if !train.contains(&&State::Unbuilt) => {
                RebaseTarget::On(tip.clone())
            }
            Some(_) => RebaseTarget::Unknown,
        };
        let has_room = train.len() < self.width(&place.base, gate_slots);
        View { ahead: ahead.len(), may_build: has_room && target != RebaseTarget::Unknown, target }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(name: &str, state: State) -> Place {
        let (slug, base) = name.split_once('@').unwrap_or((name, "main"));
        Place { slug: slug.parse().unwrap(), run: slug.parse().unwrap(), base: base.into(), state }
    }

    fn built(name: &str) -> Place {
        place(name, State::Built(Commit::new(name)))
    }

    #[test]
    fn a_job_builds_on_the_nearest_one_ahead_that_is_still_expected_to_land() {
        let on = |name: &str| RebaseTarget::On(Commit::new(name));
        let table = [
            (vec![], RebaseTarget::Base, true),
            (vec![built("a"), built("b")], on("b"), true),
            (vec![built("a"), place("b", State::Out), place("c", State::Out)], on("a"), true),
            (vec![place("a", State::Out)], RebaseTarget::Base, true),
            (vec![built("a@release")], RebaseTarget::Base, true),
            (vec![built("a"), place("b", State::Unbuilt)], RebaseTarget::Unknown, false),
            (vec![place("a", State::Unbuilt), built("b")], RebaseTarget::Unknown, false),
            (vec![built("a"), built("b"), built("c")], on("c"), false),
        ];
        for (places, target, may_build) in table {
            let mut line = MergeQueue { places, ..MergeQueue::default() };
            let own = place("own", State::Unbuilt);
            line.set(own.clone());
            line.set(built("behind"));
            let view = line.view(&own, 3);
            assert_eq!((view.target, view.may_build), (target, may_build), "{line:?}");
        }
    }

    #[test]
    fn failures_halve_the_train_and_landings_widen_it() {
        use Exit::*;
        let mut line = MergeQueue::default();
        let exits = [Landed, Failed, Aside, Failed, Failed, Failed, Landed, Landed, Landed, Landed];
        let widths = exits.map(|exit| {
            line.leave(&built("a"), exit, 5);
            line.width("main", 5)
        });
        assert_eq!(widths, [5, 3, 3, 2, 1, 1, 2, 3, 4, 5]);
        assert_eq!(line, MergeQueue::default());
    }
}
