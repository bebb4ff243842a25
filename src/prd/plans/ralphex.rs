//! A ralphex plan: `### Task 1: Title` sections, in order, and `## Validation Commands`, among
//! which a line that is not a command gets a warning or an error.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex_lite::Regex;

use super::markdown::{PlanLine, Syntax};
use super::outline::{Checkbox, Outline, pattern};
use super::specs::identity_of;
use super::states::{
    DashMeaning, is_struck, state_of_section, states, struck_out, unclaimed_warnings,
};
use super::{Item, Plan, Position, Source, State, labelled, paragraphs};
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

pub fn read(source: &Source) -> Result<Plan> {
    let outline = Outline::checked(source)?;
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
        holds_commands[at] = (is_heading || is_subheading) && task(&outline, at).is_none();
        if holds_commands[at] {
            let commands = validation_commands(source, &outline, at, &mut plan.warnings)?;
            gates.entry(owner).or_default().extend(commands);
        } else if let Some((number, title)) = task(&outline, at) {
            owner = Some(plan.items.len());
            let title = if title.is_empty() { section.name } else { title };
            let goal = paragraphs([section.name, &text]);
            let state =
                if is_struck(title) { struck_out() } else { state_of_section(&outline, at) };
            plan.items.push(Item {
                id: number.to_owned(),
                identity: identity_of(plan.title.as_deref().unwrap_or_default(), title),
                place: source.place(section.line),
                state,
                position: Position::at(at),
                spec: Spec { title: title.to_owned(), goal: Some(goal), ..Spec::default() },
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
    let states = states(&outline, DashMeaning::Cancelled);
    let mut steps: Vec<Vec<&State>> = vec![Vec::new(); plan.items.len()];
    for (checkbox, state) in outline.boxes.iter().zip(&states) {
        if let Some(item) = owners[checkbox.section] {
            steps[item].push(state);
        }
    }
    for (at, (item, steps)) in plan.items.iter_mut().zip(steps).enumerate() {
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
    let unclaimed = unclaimed_warnings(source, &outline, &states, |at| {
        let checkbox = &outline.boxes[at];
        match owners[checkbox.section] {
            _ if holds_commands[checkbox.section] => None,
            Some(item) => (plan.items[item].state == State::Done).then_some("its task is done"),
            None if is_criterion(&outline, checkbox) && is_told(&checkbox.text) => None,
            None => Some("it is under no `Task` heading; `--format checklist` takes every item"),
        }
    });
    plan.warnings.extend(unclaimed);
    plan.warnings.extend(label_warnings(source, &outline));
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
fn label_warnings(source: &Source, outline: &Outline) -> Vec<String> {
    let is_label = |line: &&PlanLine| line.is_prose() && is_validation_heading(line.text, 1);
    let what = "this is no heading, so its commands are not in the gate; put `##` before it";
    let warning = |line: &PlanLine| format!("{}: {what}", source.place(line.number));
    outline.lines.iter().filter(is_label).map(warning).collect()
}

/// The commands of one section. A sentence among them adds to `warnings`.
fn validation_commands(
    source: &Source,
    outline: &Outline,
    section: usize,
    warnings: &mut Vec<String>,
) -> Result<Vec<String>> {
    let mut commands = Vec::new();
    let mut block = Vec::new();
    for line in &outline.lines[outline.sections[section].span.clone()] {
        let item = markdown::list_item(line.text).map(markdown::without_checkbox);
        let text = item.unwrap_or(line.text.trim());
        let meaning = match line.syntax {
            Syntax::Code => {
                block.push(line.text);
                continue;
            }
            Syntax::FenceEnd => LineMeaning::Commands(vec![std::mem::take(&mut block).join("\n")]),
            Syntax::FenceStart { is_closed: false } => LineMeaning::Unclear,
            Syntax::FenceStart { .. } | Syntax::Rule => continue,
            _ => meaning(text, item.is_some()),
        };
        let place = source.place(line.number);
        match meaning {
            LineMeaning::Commands(more) => commands.extend(more),
            LineMeaning::Sentence => {
                warnings.push(format!("{place}: this line is no command, so it is not in the gate"))
            }
            LineMeaning::Unclear => {
                return Err(refusal(
                    format!("{place}: `{}` is not one command", clip(text, 60)),
                    "give each validation command an item of its own, in backticks",
                ));
            }
        }
    }
    commands.retain(|command| !command.trim().is_empty());
    Ok(commands)
}

enum LineMeaning {
    Commands(Vec<String>),
    Sentence,
    Unclear,
}

/// Interprets one line. Only a list item may have a command without backticks, or words before the
/// command.
fn meaning(text: &str, is_item: bool) -> LineMeaning {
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
            (true, false) => LineMeaning::Commands(vec![words.to_owned()]),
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
        true => {
            LineMeaning::Commands(parts.into_iter().skip(1).step_by(2).map(String::from).collect())
        }
        false => LineMeaning::Unclear,
    }
}
