//! Parses the plan in an agent's answer.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Item;
use super::link::link;
use crate::job::Gate;
use crate::prd::{Spec, name};
use crate::util::error::refusal;
use crate::util::text::{clip, one_line};
use crate::util::{fence, stream};

/// The keys that a planner may set. Only the user chooses a job's directory, agent or model.
const KEYS: [&str; 11] = [
    "title",
    "slug",
    "goal",
    "files",
    "acceptanceCriteria",
    "implementationNotes",
    "outOfScope",
    "gate",
    "dependsOn",
    "estimateMinutes",
    "changesTests",
];
const MAX_TASKS: usize = 200;

/// Each task of an answer, with its `slug` set, or what is wrong with it.
pub fn proposed(answer: &str) -> Result<Vec<Result<Spec>>> {
    let tasks = tasks_in(answer)?;
    if tasks.len() > MAX_TASKS {
        let what = format!("it has {} tasks, over the limit of {MAX_TASKS}", tasks.len());
        return Err(refusal(what, "make them fewer and larger"));
    }
    let read =
        |(task, number): (&Value, usize)| spec(task).with_context(|| format!("task {number}"));
    Ok(tasks.iter().zip(1..).map(read).collect())
}

/// Takes the tasks from the last code block that holds JSON, or else from unfenced JSON.
fn tasks_in(answer: &str) -> Result<Vec<Value>> {
    let lines: Vec<&str> = answer.lines().collect();
    let opens_json = |text: &str| {
        let start: String = text.chars().filter(|c| !c.is_whitespace()).take(2).collect();
        ["{\"", "[{", "["].contains(&&*start)
    };
    let bare = || {
        let first = lines.iter().position(|it| opens_json(it) || it.trim() == "{")?;
        let last = lines.iter().rposition(|it| it.trim_end().ends_with(['}', ']']));
        Some(lines[first..=last.unwrap_or(first).max(first)].join("\n") + "\n")
    };
    let mut blocks = fence::blocks(answer).into_iter().rev().filter(|block| opens_json(block));
    let tasks = listed(&blocks.next().or_else(bare).unwrap_or_default())?;
    // An earlier block is fine if it is a draft, but not if it has tasks that the last block lacks.
    let titles: HashSet<&str> = tasks.iter().filter_map(|task| task["title"].as_str()).collect();
    let is_lost =
        |task: &Value| task["title"].as_str().is_some_and(|title| !titles.contains(title));
    if blocks.flat_map(|block| listed(&block)).flatten().any(|task| is_lost(&task)) {
        let what = "its tasks are in several code blocks";
        return Err(refusal(what, "give only one, with them all"));
    }
    if tasks.is_empty() {
        let what = format!("it has no tasks: {}", clip(&one_line(answer), 300));
        return Err(refusal(what, "give them as a JSON array in a code block"));
    }
    Ok(tasks)
}

fn listed(json: &str) -> Result<Vec<Value>> {
    let mut tasks = Vec::new();
    for value in serde_json::Deserializer::from_str(json).into_iter::<Value>() {
        let mut value =
            value.map_err(|error| refusal(format!("it is not JSON: {error}"), "correct that"))?;
        match value.get_mut("tasks").map(Value::take).unwrap_or(value) {
            Value::Array(all) => tasks.extend(all),
            one => tasks.push(one),
        }
    }
    Ok(tasks)
}

fn spec(task: &Value) -> Result<Spec> {
    let object = task.as_object().context("it is not an object")?;
    let spec = stream::decode::<Spec>(object)?.tidied()?;
    if let Some(key) = object.keys().find(|key| !KEYS.contains(&&***key) && !task[key].is_null()) {
        return Err(refusal(format!("`{key}` is not for the planner to set"), "leave it out"));
    }
    if spec.gate.as_ref().is_some_and(|gate| !matches!(gate, Gate::Commands(_))) {
        return Err(refusal("`gate: none` would land it unchecked", "give commands that check it"));
    }
    Ok(Spec { slug: Some(name::of(&spec)?), ..spec })
}

/// Sorts specs into dependency order. A dependency may be given by slug or by title.
pub fn in_order(specs: Vec<Spec>) -> Result<Vec<Spec>> {
    let slug = |spec: &Spec| spec.slug.clone().unwrap_or_default();
    let named = |name: &String| {
        let by_slug = specs.iter().find(|other| other.slug.as_ref() == Some(name));
        let by_title = || specs.iter().find(|other| other.title == *name);
        let by_words = || specs.iter().find(|other| slug(other) == name::from_words(name, false));
        by_slug.or_else(by_title).or_else(by_words).map_or(name.clone(), slug)
    };
    let mut items: Vec<Item> = Vec::new();
    for (spec, number) in specs.iter().zip(1..) {
        let id = slug(spec);
        if items.iter().any(|item| item.id == id) {
            let what = format!("task {number}: another task is called {id}");
            return Err(refusal(what, "give each its own `slug`"));
        }
        let needs: Vec<String> = spec.depends_on.iter().map(named).collect();
        let spec = Spec { depends_on: needs.clone(), ..spec.clone() };
        items.push(Item { id, place: format!("task {number}"), needs, spec, ..Item::default() });
    }
    Ok(link(&items, true)?.order.into_iter().map(|at| items[at].spec.clone()).collect())
}
