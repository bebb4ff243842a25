//! A ralphex plan: `### Task 1: Title` sections, in order, and `## Validation Commands`, among
//! which a line that is not a command gets a warning or an error.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use regex_lite::Regex;

use super::markdown::{PlanLine, Syntax};
use super::outline::{Checkbox, Outline, pattern};
use super::specs::identity_of;
use super::states::{is_struck, state_of_section, struck_out, unclaimed};
use super::{Item, Plan, Position, State, labelled, paragraphs};
use crate::job::Gate;
use crate::prd::keys::folded;
use crate::prd::{Spec, markdown};
use crate::util::error::refusal;
use crate::util::text::clip;

/// A higher limit than for other formats, because a ralphex plan's other sections are written for
/// the agent.
const MAX_CONTEXT: usize = 12_000;

static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^\W*(?:task|iteration)\s+(\d[\w.]*?|[^:\s]+:)\.?(?:\s*[:–—]|\s+-|\s+|$)\s*(.*)")
});
/// Matches a heading such as "Task 3 notes", which has no colon or dash after the number.
static REMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\D*\d+\s+[\w(]"));

/// The number and title of a section that is a task.
fn task<'a>(outline: &Outline<'a>, section: usize) -> Option<(&'a str, &'a str)> {
    let section = &outline.sections[section];
    let found = HEADING.captures(section.name).filter(|_| section.level > 1)?;
    Some((found.get(1)?.as_str().trim_end_matches(':'), found.get(2)?.as_str()))
}

/// Whether the file is a ralphex plan, and not a checklist with a heading such as "Task 3 notes".
pub fn detect(outline: &Outline) -> bool {
    let is_numbered = |(number, _): (&str, &str)| number.starts_with(char::is_numeric);
    let is_task: Vec<bool> =
        (0..outline.sections.len()).map(|at| task(outline, at).is_some_and(is_numbered)).collect();
    let is_inside = |checkbox: &&Checkbox| outline.ancestry(checkbox.section).any(|at| is_task[at]);
    let inside = outline.boxes.iter().filter(is_inside).count();
    let tasks: Vec<usize> = (0..is_task.len()).filter(|at| is_task[*at]).collect();
    let are_remarks = inside == 0
        && !outline.boxes.iter().all(|checkbox| is_criterion(outline, checkbox))
        && tasks.iter().all(|at| REMARK.is_match(outline.sections[*at].name));
    !tasks.is_empty() && !are_remarks && (inside + tasks.len()) * 3 >= outline.boxes.len()
}

/// Whether a box is under a heading such as "Success criteria", whose text is given to every task.
fn is_criterion(outline: &Outline, checkbox: &Checkbox) -> bool {
    outline.sections[checkbox.section].name.to_lowercase().contains("criteria")
}

pub fn read(outline: &Outline) -> Result<Plan> {
    let mut plan = outline.preamble();
    let mut context = Vec::new();
    // The commands of each item, and under `None` those of the whole plan.
    let mut gates: HashMap<Option<usize>, Vec<String>> = HashMap::new();
    let mut holds_commands = vec![false; outline.sections.len()];
    // The item that each section is part of.
    let mut owners: Vec<Option<usize>> = Vec::new();
    for (at, section) in outline.sections.iter().enumerate() {
        let text = outline.text_of(at);
        let mut owner = section.parent.and_then(|parent| owners[parent]);
        // ralphex ends a task only at a heading above its level.
        let previous = owners.last().copied().flatten().filter(|_| section.level >= 3);
        let is_heading = is_validation_heading(section.name, section.level);
        let is_subheading = section
            .parent
            .is_some_and(|parent| holds_commands[parent] && owners[parent] == owner.or(previous));
        holds_commands[at] = (is_heading || is_subheading) && task(outline, at).is_none();
        if holds_commands[at] {
            let commands = commands_in(outline, at, &mut plan.warnings)?;
            gates.entry(owner).or_default().extend(commands);
        } else if let Some((number, title)) = task(outline, at) {
            owner = Some(plan.items.len());
            let title = if title.is_empty() { section.name } else { title };
            let state = if is_struck(title) { struck_out() } else { state_of_section(outline, at) };
            plan.items.push(Item {
                id: number.to_owned(),
                identity: identity_of(plan.title.as_deref().unwrap_or_default(), title),
                place: outline.source.place(section.line),
                state,
                position: Position::at(at),
                spec: Spec::new(title, paragraphs([section.name, &text])),
                ..Item::default()
            });
        } else if let Some(item) = owner.or(previous) {
            owner = Some(item);
            let goal = plan.items[item].spec.goal.get_or_insert_default();
            goal.extend(["\n\n", &labelled(section.name, &text)]);
        } else {
            context.push(if at == 0 { text } else { labelled(section.name, &text) });
        }
        owners.push(owner);
    }
    let steps = outline.boxes.iter().map(|it| (owners[it.section], &it.state)).into_group_map();
    for (at, item) in plan.items.iter_mut().enumerate() {
        let steps = steps.get(&Some(at)).map_or(&[][..], Vec::as_slice);
        if steps.contains(&&State::Done) && !steps.contains(&&State::Open) {
            item.state = State::Done;
        } else if !steps.is_empty() && steps.iter().all(|step| **step == struck_out()) {
            item.state = struck_out();
        }
        let gate: Vec<String> =
            [None, Some(at)].iter().filter_map(|of| gates.get(of)).flatten().cloned().collect();
        item.spec.gate = (!gate.is_empty()).then_some(Gate::Commands(gate));
    }
    let context = paragraphs(context);
    plan.context = clip(&context, MAX_CONTEXT).into_owned();
    let is_told = |words: &str| plan.context.len() == context.len() || plan.context.contains(words);
    let left_out = unclaimed(outline, |at| {
        let checkbox = &outline.boxes[at];
        match owners[checkbox.section] {
            _ if holds_commands[checkbox.section] => None,
            Some(item) => (plan.items[item].state == State::Done).then_some("its task is done"),
            None if is_criterion(outline, checkbox) && is_told(&checkbox.text) => None,
            None => Some("it is under no `Task` heading; `--format checklist` takes every item"),
        }
    });
    plan.warnings.extend(left_out);
    plan.warnings.extend(label_warnings(outline));
    Ok(plan)
}

/// Whether a heading introduces validation commands. A top-level title that only mentions them does
/// not.
fn is_validation_heading(name: &str, level: usize) -> bool {
    let name = String::from_iter(folded(name));
    if level > 1 { name.contains("validationcommand") } else { name == "validationcommands" }
}

/// Warns about each bold `**Validation Commands:**` label. Unlike a heading, a label has no clear
/// end.
fn label_warnings(outline: &Outline) -> Vec<String> {
    let is_label = |line: &&PlanLine| line.is_prose() && is_validation_heading(line.text, 1);
    let what = "this is no heading, so its commands are not in the gate; put `##` before it";
    let warning = |line: &PlanLine| format!("{}: {what}", outline.source.place(line.number));
    outline.lines.iter().filter(is_label).map(warning).collect()
}

/// The commands of one section. A sentence among them adds to `warnings`.
fn commands_in(outline: &Outline, at: usize, warnings: &mut Vec<String>) -> Result<Vec<String>> {
    let mut commands = Vec::new();
    let mut block = Vec::new();
    for line in &outline.lines[outline.sections[at].span.clone()] {
        let item = markdown::list_item(line.text).map(markdown::without_checkbox);
        let text = item.unwrap_or(line.text.trim());
        let meaning = match line.syntax {
            Syntax::Code => {
                block.push(line.text);
                continue;
            }
            Syntax::FenceEnd => {
                commands.push(std::mem::take(&mut block).join("\n"));
                continue;
            }
            Syntax::FenceStart { is_closed: true } | Syntax::Rule => continue,
            Syntax::FenceStart { is_closed: false } => LineMeaning::Unclear,
            _ => meaning(text, item.is_some()),
        };
        let place = outline.source.place(line.number);
        match meaning {
            LineMeaning::Commands(more) => commands.extend(more.into_iter().map(String::from)),
            LineMeaning::Sentence => {
                warnings.push(format!("{place}: this line is no command, so it is not in the gate"))
            }
            LineMeaning::Unclear => {
                let what = format!("{place}: `{}` is not one command", clip(text, 60));
                let hint = "give each validation command an item of its own, in backticks";
                return Err(refusal(what, hint));
            }
        }
    }
    commands.retain(|command| !command.trim().is_empty());
    Ok(commands)
}

enum LineMeaning<'a> {
    Commands(Vec<&'a str>),
    Sentence,
    Unclear,
}

/// Interprets one line. Only a list item may have a command without backticks, or words before the
/// command.
fn meaning(text: &str, is_item: bool) -> LineMeaning<'_> {
    let is_label = |words: &str| {
        let words = words.trim_end_matches(['*', '_', ' ']);
        words.is_empty() || words.ends_with(':')
    };
    let parts: Vec<&str> = text.split('`').collect();
    if let [words] = parts[..] {
        let is_sentence = words.trim_start_matches(['*', '_']).starts_with(char::is_uppercase)
            && !words.contains('=');
        return match (is_item, is_sentence) {
            _ if is_label(words) => LineMeaning::Commands(Vec::new()),
            (true, false) => LineMeaning::Commands(vec![words]),
            (false, true) => LineMeaning::Sentence,
            _ => LineMeaning::Unclear,
        };
    }
    let only_joins = |words: &&str| {
        let mut words = words.split([' ', ',', ';', '&', '+']);
        words.all(|word| ["", "and", "then"].contains(&word))
    };
    let mut between = parts[..parts.len() - 1].iter().skip(2).step_by(2);
    match parts.len() % 2 == 1 && (is_item || is_label(parts[0])) && between.all(only_joins) {
        true => LineMeaning::Commands(parts.into_iter().skip(1).step_by(2).collect()),
        false => LineMeaning::Unclear,
    }
}
