//! What every format is read as.

use crate::prd::Spec;
use crate::util::text::one_line;

/// One file of a plan.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// Its path, as a message should give it.
    pub name: String,
    /// With Unix line ends, and plain spaces.
    pub text: String,
    /// It was not asked for, and is read only because a task may depend on it.
    pub is_reference_only: bool,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub title: Option<String>,
    /// Tells it from other plans that are, or will be, in the same file.
    pub edition: Option<String>,
    /// What it says to all of its tasks.
    pub context: String,
    pub items: Vec<Item>,
    /// What the person should know was passed over.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Open,
    Done,
    /// Neither done nor to be done now. It holds the plan's word for that, such as `deferred`.
    Skipped(String),
}

impl State {
    /// What a status means, in the words of any of the tools.
    pub fn named(status: &str) -> State {
        match &*String::from_iter(crate::prd::keys::folded(status)) {
            "done" | "completed" | "complete" | "closed" | "merged" => State::Done,
            // It needs no job, but its work may not have landed.
            "review" | "inreview" => State::Skipped("in review".into()),
            "cancelled" | "canceled" | "deferred" | "blocked" | "onhold" | "wontdo" | "wontfix"
            | "draft" | "archived" => State::Skipped(one_line(status).to_lowercase()),
            _ => State::Open,
        }
    }

    /// An open part of something that is put aside is put aside with it.
    pub fn within(self, whole: Option<&State>) -> State {
        match (self, whole) {
            (State::Open, Some(aside @ State::Skipped(_))) => aside.clone(),
            (own, _) => own,
        }
    }
}

#[derive(Debug, Default)]
pub struct Item {
    /// What the plan calls it, if anything.
    pub id: String,
    /// What it is known by when the plan is read again.
    pub identity: String,
    /// Its file and line.
    pub place: String,
    pub state: State,
    /// Only the tasks that depend on it are of interest.
    pub is_reference_only: bool,
    /// The ids that it is said to depend on.
    pub needs: Vec<String>,
    pub position: Option<Position>,
    /// No task waits for its turn, but an optional one right after it.
    pub is_optional: bool,
    /// What the part of the plan that it is in says.
    pub context: String,
    /// All that is its own, which excludes its dependencies.
    pub spec: Spec,
}

/// An item's place in a sequence. It waits for the turn before, and runs beside those of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub sequence: usize,
    pub number: usize,
}

impl Position {
    /// In a plan with one sequence.
    pub fn at(number: usize) -> Option<Position> {
        Some(Position { sequence: 0, number })
    }
}

impl Source {
    pub fn place(&self, line: usize) -> String {
        format!("{}, line {line}", self.name)
    }
}

/// The parts that aren't empty, with a blank line between each two.
pub fn paragraphs<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let parts: Vec<T> = parts.into_iter().collect();
    let parts = parts.iter().filter_map(|part| crate::prd::markdown::trimmed(part.as_ref()));
    parts.collect::<Vec<_>>().join("\n\n")
}

/// `text` under a label, or nothing if there is no text.
pub fn labelled(label: &str, text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { paragraphs([&format!("**{label}**"), text]) }
}
