//! spec-kit's `tasks.md`: `- [ ] T012 [P] [US1] Create the model in src/user.py (depends on T004)`.
//!
//! Tasks run in order, but for a run of `[P]` tasks under one heading that name different files.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex_lite::Regex;

use super::cancelled::{DashMeaning, states};
use super::named_files::named_files;
use super::outline::{Checkbox, Outline, pattern};
use super::plan::{Item, Plan, Position, Source, paragraphs};
use super::unclaimed;
use crate::prd::Spec;

pub const DOCUMENTS: &[&str] =
    &["spec.md", "plan.md", "data-model.md", "research.md", "quickstart.md", "contracts"];

/// The longest `T005-T007` range that is expanded. A longer one spans phases, which are ordered
/// anyway.
const MAX_RANGE_LENGTH: usize = 100;
const ID: &str = r"T-?\d+(?:\.\d+)*[a-z]?";
static TASK: LazyLock<Regex> = LazyLock::new(|| {
    let labels = r"(?:[\s*`]*\[[^\]]{1,20}\][*`]*\s)*";
    pattern(&format!(r"(?i)^({labels})[*`\[~]*({ID})\b[*`\]:.]*({labels})\s*(.*)"))
});
static DEPENDS: LazyLock<Regex> = LazyLock::new(|| {
    let more = format!(r"(?:(?:[\s,&+/–-]|and)+{ID})*");
    pattern(&format!(r"(?i)\b(?:depends(?: on)?|blocked by)[*:\s]+({ID}{more})"))
});
static RANGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i)({ID})(?:\s*[–-]\s*({ID}))?")));

struct Task<'a> {
    id: String,
    is_parallel: bool,
    words: &'a str,
}

fn task(checkbox: &Checkbox) -> Option<Task<'_>> {
    let found = TASK.captures(&checkbox.text)?;
    Some(Task {
        id: found[2].to_uppercase(),
        is_parallel: [&found[1], &found[3]]
            .iter()
            .any(|labels| labels.to_uppercase().contains("[P]")),
        words: found.get(4)?.as_str(),
    })
}

pub fn detect(outline: &Outline) -> bool {
    outline.is_mostly(|checkbox| task(checkbox).is_some())
}

pub fn read(source: &Source) -> Result<Plan> {
    let outline = Outline::checked(source)?;
    let mut plan = outline.preamble();
    let states = states(&outline, DashMeaning::Cancelled);
    let tasks: Vec<Option<Task>> = outline.boxes.iter().map(task).collect();
    let ids: Vec<&str> = tasks.iter().flatten().map(|task| &*task.id).collect();
    let positions: HashMap<&str, usize> = ids.iter().copied().zip(0..).collect();
    let mut position = 0;
    // The section of the run of `[P]` tasks that is open, and the files that they name.
    let mut run: Option<usize> = None;
    let mut taken: HashSet<String> = HashSet::new();
    for (index, (checkbox, task)) in outline.boxes.iter().zip(&tasks).enumerate() {
        let place = source.place(checkbox.line);
        let Some(Task { id, is_parallel, words }) = task else { continue };
        let goal = paragraphs([&checkbox.text, &outline.details(index, |at| tasks[at].is_some())]);
        let mut files = named_files(words);
        files.retain(|file| !DOCUMENTS.contains(&file.rsplit('/').next().unwrap_or(file)));
        // A phase may be named in bold, and not by a heading.
        let joins =
            *is_parallel && run == Some(checkbox.section) && !outline.has_words_before(index);
        if !joins || files.iter().any(|file| taken.contains(file)) {
            position += 1;
            taken.clear();
        }
        run = is_parallel.then_some(checkbox.section);
        taken.extend(files.iter().cloned());
        plan.items.push(Item {
            id: id.clone(),
            identity: id.clone(),
            place,
            state: states[index].clone(),
            needs: needs(&goal, &ids, &positions),
            position: Position::at(position),
            context: outline.context_of(checkbox.section),
            spec: Spec {
                title: format!("{id} {words}"),
                goal: Some(goal),
                files,
                ..Spec::default()
            },
            ..Item::default()
        });
    }
    plan.warnings = unclaimed::warnings(source, &outline, &states, |at| {
        let holder = outline.nesting(at).find(|at| tasks[*at].is_some());
        let is_held = holder.is_some_and(|at| !outline.boxes[at].is_ticked());
        (!is_held).then_some("it has no id such as T001")
    });
    Ok(plan)
}

/// The ids in `depends on T003, T005-T007`.
fn needs(text: &str, ids: &[&str], positions: &HashMap<&str, usize>) -> Vec<String> {
    let mut needs = Vec::new();
    for list in DEPENDS.captures_iter(text) {
        for range in RANGE.captures_iter(&list[1]) {
            let ends = [1, 2].map(|end| range.get(end).map(|id| id.as_str().to_uppercase()));
            match ends.each_ref().map(|id| positions.get(id.as_deref()?)) {
                [Some(first), Some(last)] if first < last && last - first < MAX_RANGE_LENGTH => {
                    needs.extend(ids[*first..=*last].iter().map(|id| id.to_string()));
                }
                _ => needs.extend(ends.into_iter().flatten()),
            }
        }
    }
    needs
}
