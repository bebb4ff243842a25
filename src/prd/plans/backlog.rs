//! Backlog.md: a file for each task. Only `dependencies` order them, and a parent follows its subtasks.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;

use super::fields::FrontMatter;
use super::outline::Outline;
use super::{Item, Plan, Source, State, labelled, paragraphs};
use crate::prd::Spec;
use crate::util::error::refusal;
use crate::util::text::clip;

pub fn detect(source: &Source) -> bool {
    let fields = FrontMatter::of(source);
    ["id", "title", "status"].into_iter().all(|key| fields.has(key))
}

/// The numbers of an id. `task-7.01`, `BACK-7.1` and `7.1` are one task, as the prefix can be changed.
fn numbers(id: &str) -> Option<Vec<u64>> {
    let is_draft = id.to_lowercase().starts_with("draft");
    let digits = id.trim_start_matches(|c: char| !c.is_ascii_digit());
    digits.split('.').map(|part| part.parse().ok().filter(|_| !is_draft)).collect()
}

fn canonical(id: &str) -> String {
    numbers(id).map_or(id.to_lowercase(), |numbers| numbers.iter().join("."))
}

pub fn read(sources: &[Source]) -> Result<Plan> {
    let mut tasks: Vec<(Item, String)> = Vec::new();
    let mut seen = HashSet::new();
    for source in sources {
        let fields = FrontMatter::of(source);
        // An archived task's id may have been given out again.
        if seen.insert(canonical(&fields.text("id"))) || !source.is_reference_only {
            tasks.push((item(source, &fields)?, canonical(&fields.text("parent_task_id"))));
        }
    }
    tasks.sort_by_cached_key(|(item, _)| numbers(&item.id));
    let (mut items, parents): (Vec<Item>, Vec<String>) = tasks.into_iter().unzip();
    let places: HashMap<String, usize> =
        items.iter().map(|it| it.identity.clone()).zip(0..).collect();
    let place_of = |id: &String| places.get(&canonical(id)).copied();
    let mut children: HashMap<usize, Vec<usize>> = HashMap::new();
    for at in 0..items.len() {
        let spelt = |id: &String| place_of(id).map_or(id.clone(), |other| items[other].id.clone());
        items[at].needs = items[at].needs.iter().map(spelt).collect();
        if let Some(parent) = place_of(&parents[at]).filter(|parent| *parent != at) {
            let whole = clip(items[parent].spec.goal.as_deref().unwrap_or_default(), 4000);
            items[at].context = format!("It is part of: {whole}");
            children.entry(parent).or_default().push(at);
        }
    }
    for (parent, children) in children {
        // A subtask that was dropped before it began does not block its parent.
        let counts = |it: &&Item| {
            !matches!(it.state, State::Skipped(_)) || it.state == State::named("review")
        };
        let parts = children.iter().map(|at| &items[*at]).filter(counts);
        let goes_first = children.iter().any(|at| items[*at].needs.contains(&items[parent].id));
        let ids: Vec<String> =
            parts.filter(|_| !goes_first).map(|child| child.id.clone()).collect();
        items[parent].needs.extend(ids);
    }
    Ok(Plan { items, ..Plan::default() })
}

fn item(source: &Source, fields: &FrontMatter) -> Result<Item> {
    let id = fields.text("id");
    let title = fields.text("title");
    if id.is_empty() || title.is_empty() {
        let what = format!("{}: the front matter has no `id` or no `title`", source.name);
        return Err(refusal(what, "a Backlog.md task needs both"));
    }
    let outline = Outline::of(source);
    let criteria = outline.boxes.iter().positions(|it| outline.is_criteria(it.section)).map(|at| {
        let text = &outline.boxes[at].text;
        let numbered = text.strip_prefix('#').and_then(|rest| rest.split_once(' '));
        let words = numbered.filter(|(number, _)| number.parse::<u32>().is_ok());
        paragraphs([words.map_or(&**text, |(_, words)| words), &outline.details(at, |_| true)])
    });
    let with_boxes: HashSet<usize> = outline.boxes.iter().map(|it| it.section).collect();
    let mut goal = vec![format!("{id}: {title}")];
    let mut notes = Vec::new();
    let is_description = |at: usize| outline.sections[at].name.eq_ignore_ascii_case("description");
    for (at, section) in outline.sections.iter().enumerate() {
        let text = outline.text_of(at);
        if at == 0 || is_description(at) {
            goal.push(text);
        } else if outline.ancestry(at).any(is_description) {
            goal.push(labelled(section.name, &text));
        } else if !outline.is_criteria(at) || !with_boxes.contains(&at) {
            notes.push(labelled(section.name, &text));
        }
    }
    let references = [fields.list("references")?, fields.list("documentation")?].concat();
    notes.push(labelled("References", &references.join("\n")));
    let folders: Vec<&str> = source.name.rsplit('/').skip(1).take(2).collect();
    Ok(Item {
        identity: canonical(&id),
        id,
        place: fields.place("dependencies"),
        state: match (State::named(&fields.text("status")), &folders[..]) {
            (_, ["completed", ..]) => State::Done,
            (State::Open, ["tasks", "archive"]) => State::Skipped("archived".into()),
            (state, _) => state,
        },
        is_reference_only: source.is_reference_only,
        needs: fields.list("dependencies")?,
        spec: Spec {
            acceptance_criteria: criteria.collect(),
            implementation_notes: Some(paragraphs(notes)),
            ..Spec::new(title, paragraphs(goal))
        },
        ..Item::default()
    })
}
