//! Reads plans that other tools wrote, as specs.
//!
//! Each format's reader returns a [`Plan`] with the items as the file has them. Filtering,
//! dependencies and the wording of specs are shared by all formats.

mod backlog;
mod checklist;
mod fields;
mod github;
mod json;
mod link;
mod markdown;
mod numbered;
mod outline;
mod prompt_queue;
mod proposal;
mod ralph;
mod ralphex;
mod spec_kit;
mod specs;
mod states;
mod taskmaster;

use anyhow::Result;
use clap::ValueEnum;

use super::Spec;
use super::markdown::paragraphs;
use crate::util::text::one_line;
use outline::Outline;
use states::DashMeaning;

pub use proposal::{in_order, proposed};
pub use specs::{PlanLocation, specs};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    /// spec-kit's tasks.md
    #[value(alias = "speckit")]
    SpecKit,
    /// Kiro's tasks.md
    Kiro,
    /// An OpenSpec change
    Openspec,
    /// Taskmaster's tasks.json
    Taskmaster,
    /// ralph's prd.json
    Ralph,
    /// A ralphex plan
    Ralphex,
    /// Backlog.md's task files
    Backlog,
    /// claude-code-queue's prompt files
    ClaudeCodeQueue,
    /// The output of `gh issue list --json number,title,body,url`
    #[value(alias = "gh")]
    Github,
    /// Any markdown checklist
    #[value(alias = "markdown")]
    Checklist,
}

impl Format {
    pub fn has_a_file_for_each_task(self) -> bool {
        matches!(self, Format::Backlog | Format::ClaudeCodeQueue)
    }

    /// The documents that the tool keeps beside its plan, which a job should read.
    pub fn documents(self) -> &'static [&'static str] {
        match self {
            Format::SpecKit => spec_kit::DOCUMENTS,
            Format::Kiro => &["requirements.md", "bugfix.md", "design.md"],
            Format::Openspec => &["proposal.md", "design.md", "specs"],
            _ => &[],
        }
    }
}

/// Detects the format of a file. Fails if the file starts like JSON but is invalid.
pub fn recognise(source: &Source) -> Result<Option<Format>> {
    let mut start = source.text.chars().filter(|c| !c.is_whitespace());
    if matches!([start.next(), start.next()], [Some('{'), Some('"' | '}')] | [Some('['), Some('{')])
    {
        return recognise_json(source);
    }
    let outline = Outline::of(source);
    Ok(if backlog::detect(source) {
        Some(Format::Backlog)
    } else if prompt_queue::detect(source) {
        Some(Format::ClaudeCodeQueue)
    } else if spec_kit::detect(&outline) {
        Some(Format::SpecKit)
    } else if ralphex::detect(&outline) {
        Some(Format::Ralphex)
    } else if !checklist::detect(&outline) {
        None
    } else if numbered::detect(&outline) {
        Some(if numbered::is_openspec(&outline) { Format::Openspec } else { Format::Kiro })
    } else {
        Some(Format::Checklist)
    })
}

fn recognise_json(source: &Source) -> Result<Option<Format>> {
    let values = json::values(source)?;
    let first =
        github::issues(&values).first().map(|first| json::members(first)).unwrap_or_default();
    Ok(if ralph::stories(&first).is_some() {
        Some(Format::Ralph)
    } else if !taskmaster::tags(&first).is_empty() {
        Some(Format::Taskmaster)
    } else {
        let has = |key| first.contains_key(key);
        (has("number") || (has("title") && has("body"))).then_some(Format::Github)
    })
}

/// Only a format with a file for each task has more than one source. `tag` is Taskmaster's.
pub fn read(format: Format, sources: &[Source], tag: Option<&str>) -> Result<Plan> {
    let Some(source) = sources.first() else { return Ok(Plan::default()) };
    let outline = |dash| Outline::checked(source, dash);
    match format {
        Format::SpecKit => Ok(spec_kit::read(&outline(DashMeaning::Cancelled)?)),
        Format::Kiro => Ok(numbered::read(&outline(DashMeaning::InProgress)?)),
        Format::Openspec => Ok(numbered::read(&outline(DashMeaning::Cancelled)?)),
        Format::Taskmaster => taskmaster::read(source, tag),
        Format::Ralph => ralph::read(source),
        Format::Ralphex => ralphex::read(&outline(DashMeaning::Cancelled)?),
        Format::Backlog => backlog::read(sources),
        Format::ClaudeCodeQueue => prompt_queue::read(sources),
        Format::Github => github::read(source),
        Format::Checklist => Ok(checklist::read(&outline(DashMeaning::Cancelled)?)),
    }
}

/// One file of a plan.
#[derive(Debug)]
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
        match &*String::from_iter(super::keys::folded(status)) {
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// `text` under a label, or nothing if there is no text.
pub fn labelled(label: &str, text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { paragraphs([&format!("**{label}**"), text]) }
}

#[cfg(test)]
mod tests;
