//! Any markdown checklist: a task for each outermost item, one after another.

use super::numbered::numbered;
use super::outline::{Checkbox, Outline};
use super::specs::identity_of;
use super::states::unclaimed;
use super::{Item, Plan, Position, paragraphs};
use crate::prd::Spec;

/// Whether the file is a checklist. Boxes under "Acceptance criteria" belong to one task, and don't
/// count.
pub fn detect(outline: &Outline) -> bool {
    !outline.boxes.iter().all(|checkbox| outline.is_criteria(checkbox.section))
}

pub fn read(outline: &Outline) -> Plan {
    let mut plan = outline.preamble();
    // A box nested under an open box is a detail of that task. An open box under ticked boxes is a
    // task.
    let is_task = |at: usize| {
        let checkbox = &outline.boxes[at];
        let is_under_ticked =
            || outline.nesting(at).skip(1).all(|it| outline.boxes[it].is_ticked());
        checkbox.parent.is_none() || (!checkbox.is_ticked() && is_under_ticked())
    };
    for (index, checkbox) in outline.boxes.iter().enumerate().filter(|(at, _)| is_task(*at)) {
        let Checkbox { text, section, .. } = checkbox;
        let whole = checkbox.parent.map(|at| format!("It is part of: {}", outline.boxes[at].text));
        let goal = paragraphs([text, &outline.details(index, is_task)]);
        // Drop any number, so that keys stay the same if a numbered plan is later detected as a
        // checklist.
        let words = numbered(checkbox).map_or(&**text, |(_, words)| words);
        plan.items.push(Item {
            identity: identity_of(outline.sections[*section].name, words),
            place: outline.source.place(checkbox.line),
            state: checkbox.state.clone(),
            position: Position::at(index),
            context: paragraphs([outline.context_of(*section), whole.unwrap_or_default()]),
            spec: Spec::new(text, goal),
            ..Item::default()
        });
    }
    plan.warnings = unclaimed(outline, |_| None);
    plan
}
