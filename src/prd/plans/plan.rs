//! The common representation of a plan in any format.

use crate::prd::Spec;
use crate::util::text::one_line;

/// One file of a plan.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The file's path, for messages.
    pub name: String,
    /// The file's text, with Unix line ends and plain spaces.
    pub text: String,
    /// Whether the file is read only to resolve dependencies, and is not imported.
    pub is_reference_only: bool,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub title: Option<String>,
    /// Distinguishes plans that share a file, such as Taskmaster's tags or ralph's branches.
    pub edition: Option<String>,
    /// Text that is given to every task of the plan.
    pub context: String,
    pub items: Vec<Item>,
    /// Warnings about text that was not imported.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Open,
    Done,
    /// Neither done nor to be done now. Contains the plan's word for that, such as `deferred`.
    Skipped(String),
}

impl State {
    /// Parses a status from any of the supported tools.
    pub fn named(status: &str) -> State {
        match &*String::from_iter(crate::prd::keys::folded(status)) {
            "done" | "completed" | "complete" | "closed" | "merged" => State::Done,
            // A task in review needs no job, but its work may not have landed.
            "review" | "inreview" => State::Skipped("in review".into()),
            "cancelled" | "canceled" | "deferred" | "blocked" | "onhold" | "wontdo" | "wontfix"
            | "draft" | "archived" => State::Skipped(one_line(status).to_lowercase()),
            _ => State::Open,
        }
    }

    /// The state of a subtask, given its parent's. An open subtask of a skipped task is skipped
    /// too.
    pub fn within(self, whole: Option<&State>) -> State {
        match (self, whole) {
            (State::Open, Some(aside @ State::Skipped(_))) => aside.clone(),
            (own, _) => own,
        }
    }
}

#[derive(Debug, Default)]
pub struct Item {
    /// The item's id in the plan, or an empty string.
    pub id: String,
    /// The part of the item's key that stays the same when the plan is imported again.
    pub identity: String,
    /// The item's file and line, for messages.
    pub place: String,
    pub state: State,
    /// Whether the item is read only to resolve dependencies, and is not imported.
    pub is_reference_only: bool,
    /// The ids that the item explicitly depends on.
    pub needs: Vec<String>,
    pub position: Option<Position>,
    /// Whether the task is optional. Only an optional task that directly follows it waits for it.
    pub is_optional: bool,
    /// The prose of the headings and groups that contain the item.
    pub context: String,
    /// The item's own fields. Its dependencies are added later.
    pub spec: Spec,
}

/// An item's position in a sequence. It waits for the previous position, and runs beside items at
/// its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub sequence: usize,
    pub number: usize,
}

impl Position {
    /// A position in a plan that has only one sequence.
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
