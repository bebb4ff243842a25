//! Taskmaster's `tasks.json`: `{"tasks": [...]}`, or one such object for each tag.
//!
//! A task is one job, with its subtasks as its steps. Only its `dependencies` order it.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{self, Members, Record, text, texts};
use super::specs::identity_of;
use super::{Item, Plan, Source, State, labelled, paragraphs};
use crate::prd::Spec;
use crate::util::error::refusal;

/// What Taskmaster calls the tasks of a file with no tags.
const DEFAULT_TAG: &str = "master";

pub fn tags<'a>(top: &Members<'a>) -> BTreeMap<String, Vec<&'a RawValue>> {
    let tasks = |members: &Members<'a>| json::elements(members.get("tasks")?);
    let tagged =
        top.iter().filter_map(|(tag, value)| Some((tag.clone(), tasks(&json::members(value))?)));
    tasks(top).map(|tasks| (DEFAULT_TAG.to_owned(), tasks)).into_iter().chain(tagged).collect()
}

pub fn read(source: &Source, wanted: Option<&str>) -> Result<Plan> {
    let top = json::values(source)?.first().map(|top| json::members(top)).unwrap_or_default();
    let tags = tags(&top);
    let filled: Vec<&str> =
        tags.iter().filter(|(_, it)| !it.is_empty()).map(|(tag, _)| &**tag).collect();
    let tag = match filled[..] {
        [] => return Ok(Plan::default()),
        [only] => wanted.unwrap_or(only),
        _ => wanted.unwrap_or(DEFAULT_TAG),
    };
    let others = filled.iter().filter(|other| **other != tag).join(", ");
    let Some(tasks) = tags.get(tag).filter(|tasks| !tasks.is_empty()) else {
        let what = format!("{} has no tasks under the tag `{tag}`", source.name);
        return Err(refusal(what, format!("choose one with --tag: {others}")));
    };
    let tasks = json::records(source, tasks)?;
    let mut states = HashMap::new();
    for Record { value: task, .. } in &tasks {
        let id = text(&task["id"]);
        states.extend(subtasks(task).map(|it| (format!("{id}.{}", own_id(it)), state(it))));
    }
    let warning = format!("only the tag `{tag}` is read; --tag chooses among {others}");
    Ok(Plan {
        edition: Some(tag.to_owned()),
        items: tasks.into_iter().map(|task| item(task, &states)).collect(),
        warnings: Vec::from_iter((!others.is_empty()).then_some(warning)),
        ..Plan::default()
    })
}

fn state(task: &Value) -> State {
    State::named(&text(&task["status"]))
}

fn subtasks(task: &Value) -> impl Iterator<Item = &Value> {
    task["subtasks"].as_array().into_iter().flatten()
}

/// A subtask's id is `2`, or in some files `14.2`.
fn own_id(subtask: &Value) -> String {
    text(&subtask["id"]).rsplit('.').next().unwrap_or_default().to_owned()
}

/// Converts a task. `subtask_states` has the state of every subtask in the tag.
fn item(Record { place, value: task }: Record, subtask_states: &HashMap<String, State>) -> Item {
    let id = text(&task["id"]);
    let title = text(&task["title"]);
    // A subtask's plain numbers are its siblings, which are in the same job.
    let open = subtasks(&task).filter(|subtask| state(subtask) == State::Open);
    let of_subtasks = open.flat_map(|subtask| texts(&subtask["dependencies"]));
    let own_prefix = format!("{id}.");
    let elsewhere = of_subtasks.filter(|name| name.contains('.') && !name.starts_with(&own_prefix));
    let job_of = |name: String| match subtask_states.get(&name) {
        Some(State::Done) => None,
        Some(_) => name.rsplit_once('.').map(|(task, _)| task.to_owned()),
        None => Some(name),
    };
    let needs =
        texts(&task["dependencies"]).into_iter().chain(elsewhere).filter_map(job_of).collect();
    let steps = paragraphs(subtasks(&task).map(|subtask| step(&id, subtask)));
    let goal =
        [format!("Task {id}: {title}"), text(&task["description"]), labelled("Subtasks", &steps)];
    Item {
        identity: if id.is_empty() { identity_of("", &title) } else { id.clone() },
        id,
        place,
        state: state(&task),
        needs,
        spec: Spec {
            acceptance_criteria: texts(&task["acceptanceCriteria"]),
            implementation_notes: Some(paragraphs([
                text(&task["details"]),
                labelled("Test strategy", &text(&task["testStrategy"])),
            ])),
            ..Spec::new(title, paragraphs(goal))
        },
        ..Item::default()
    }
}

fn step(task: &str, subtask: &Value) -> String {
    let title = text(subtask.get("title").unwrap_or(subtask));
    let heading = format!("{task}.{} {title}", own_id(subtask));
    let parts = [
        ("", text(&subtask["description"])),
        ("", text(&subtask["details"])),
        ("Acceptance criteria: ", text(&subtask["acceptanceCriteria"])),
        ("Test strategy: ", text(&subtask["testStrategy"])),
        ("After subtask: ", texts(&subtask["dependencies"]).join(", ")),
    ];
    let given = parts.iter().filter(|(_, text)| !text.is_empty());
    let words = paragraphs(given.map(|(label, text)| format!("{label}{text}")));
    let nested = |line| format!("\n  {line}").trim_end_matches(' ').to_owned();
    match state(subtask) {
        State::Done => format!("- [x] {heading} (done already)"),
        State::Skipped(word) => format!("- {heading} ({word}: leave it out)"),
        State::Open => format!("- [ ] {heading}{}", words.lines().map(nested).join("")),
    }
}
