//! Any markdown checklist: a task for each outermost item, one after another.

use anyhow::Result;

use super::numbered::numbered;
use super::outline::{Checkbox, Outline};
use super::specs::identity_of;
use super::states::{DashMeaning, states, unclaimed_warnings};
use super::{Item, Plan, Position, Source, paragraphs};
use crate::prd::Spec;

/// Whether the file is a checklist. Boxes under "Acceptance criteria" belong to one task, and don't
/// count.
pub fn detect(outline: &Outline) -> bool {
    !outline.boxes.iter().all(|checkbox| outline.is_criteria(checkbox.section))
}

pub fn read(source: &Source) -> Result<Plan> {
    let outline = Outline::checked(source)?;
    let mut plan = outline.preamble();
    let states = states(&outline, DashMeaning::Cancelled);
    // A box nested under an open box is a detail of that task. An open box under ticked boxes is a
    // task.
    let mut is_task: Vec<bool> = Vec::new();
    for checkbox in &outline.boxes {
        let above = std::iter::successors(checkbox.parent, |at| outline.boxes[*at].parent);
        let is_left_over =
            !checkbox.is_ticked() && { above }.all(|at| outline.boxes[at].is_ticked());
        is_task.push(checkbox.parent.is_none() || is_left_over);
    }
    for (index, checkbox) in outline.boxes.iter().enumerate().filter(|(at, _)| is_task[*at]) {
        let Checkbox { text, section, .. } = checkbox;
        let whole = checkbox.parent.map(|at| format!("It is part of: {}", outline.boxes[at].text));
        let goal = paragraphs([text, &outline.details(index, |inner| is_task[inner])]);
        // Drop any number, so that keys stay the same if a numbered plan is later detected as a
        // checklist.
        let words = numbered(checkbox).map_or(&**text, |(_, words)| words);
        plan.items.push(Item {
            identity: identity_of(outline.sections[*section].name, words),
            place: source.place(checkbox.line),
            state: states[index].clone(),
            position: Position::at(index),
            context: paragraphs([outline.context_of(*section), whole.unwrap_or_default()]),
            spec: Spec { title: text.clone(), goal: Some(goal), ..Spec::default() },
            ..Item::default()
        });
    }
    plan.warnings = unclaimed_warnings(source, &outline, &states, |_| None);
    Ok(plan)
}
