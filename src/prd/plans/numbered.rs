//! The `tasks.md` of Kiro and of OpenSpec: `- [ ] 2. A group`, and `- [ ] 2.1 A task` under or after it.
//!
//! Tasks run in order, unless the plan sorts them into waves.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::markdown::Syntax;
use super::outline::{Checkbox, Outline, pattern};
use super::specs::identity_of;
use super::states::unclaimed;
use super::{Item, Plan, Position, State, json, paragraphs};
use crate::prd::Spec;
use crate::util::text::clip;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[*~]*(?:(\d+[a-z]?(?:\.\d+[a-z]?)+)\\?[.):]?|(\d+[a-z]?)\\?[.):])\**\s+(.*)")
});

/// A box's number, and the words after it.
pub fn numbered(checkbox: &Checkbox) -> Option<(&str, &str)> {
    let found = NUMBER.captures(&checkbox.text)?;
    Some((found.get(1).or(found.get(2))?.as_str(), found.get(3)?.as_str()))
}

pub fn detect(outline: &Outline) -> bool {
    outline.is_mostly(|checkbox| numbered(checkbox).is_some())
}

/// OpenSpec numbers its headings, where Kiro numbers its groups' boxes.
pub fn is_openspec(outline: &Outline) -> bool {
    outline.boxes.iter().filter_map(numbered).all(|(number, _)| number.contains('.'))
}

/// A box that is a task or a group: numbered, outermost, or left open under a ticked node. Other
/// boxes are details.
struct Node<'a> {
    checkbox: usize,
    number: &'a str,
    words: &'a str,
    group: Option<usize>,
    is_optional: bool,
    /// Whether the node has details of its own, and is not about tests.
    has_own_work: bool,
    /// Whether the node's subtasks cover all of its work, so that it needs no job.
    is_only_a_group: bool,
}

fn nodes<'a>(outline: &'a Outline) -> Vec<Node<'a>> {
    let mut nodes: Vec<Node> = Vec::new();
    let mut by_number: HashMap<&str, usize> = HashMap::new();
    let mut by_box: HashMap<usize, usize> = HashMap::new();
    for (index, checkbox) in outline.boxes.iter().enumerate() {
        let holder = outline.nesting(index).find(|at| by_box.contains_key(at));
        let is_left_over =
            !checkbox.is_ticked() && holder.is_some_and(|at| outline.boxes[at].is_ticked());
        let unnumbered = (holder.is_none() || is_left_over).then_some(("", &*checkbox.text));
        let Some((number, words)) = numbered(checkbox).or(unnumbered) else { continue };
        let named = number.rsplit_once('.').and_then(|(outer, _)| by_number.get(outer));
        let group = checkbox.parent.and_then(|outer| by_box.get(&outer)).or(named).copied();
        let is_optional = checkbox.is_starred || group.is_some_and(|at| nodes[at].is_optional);
        // Kiro also writes `2. Build it`, with its details, and then `2.1 Write tests for it`.
        if let Some(group) = group {
            let lower = words.to_lowercase();
            let is_a_test = lower.starts_with("write ") && lower.contains(" test");
            let is_extra = number.is_empty()
                || (checkbox.is_starred && !nodes[group].is_optional)
                || (is_a_test && nodes[group].has_own_work);
            nodes[group].is_only_a_group |= !is_extra;
        }
        by_number.insert(number, nodes.len());
        by_box.insert(index, nodes.len());
        nodes.push(Node {
            checkbox: index,
            number,
            words,
            group,
            is_optional,
            has_own_work: !words.to_lowercase().contains("test")
                && !outline.details(index, |_| true).is_empty(),
            is_only_a_group: false,
        });
    }
    nodes
}

pub fn read(outline: &Outline) -> Plan {
    let mut plan = outline.preamble();
    let nodes = nodes(outline);
    let node_boxes: HashSet<usize> = nodes.iter().map(|node| node.checkbox).collect();
    let is_node = |at: usize| node_boxes.contains(&at);
    let whole = |node: &Node| {
        paragraphs([&outline.boxes[node.checkbox].text, &outline.details(node.checkbox, is_node)])
    };
    let texts: Vec<String> = nodes.iter().map(whole).collect();
    let state_of = |node: &Node| &outline.boxes[node.checkbox].state;
    let waves = waves(outline);
    let mut latest = 0;
    // The boxes of the tasks that aren't done, and of their groups.
    let mut unfinished = HashSet::new();
    for (node, text) in nodes.iter().zip(&texts).filter(|(node, _)| !node.is_only_a_group) {
        let checkbox = &outline.boxes[node.checkbox];
        let groups: Vec<usize> = std::iter::successors(node.group, |at| nodes[*at].group).collect();
        let mut context = vec![outline.context_of(checkbox.section)];
        let part_of = |at: &usize| format!("It is part of: {}", clip(&texts[*at], 4000));
        context.extend(groups.iter().take(3).rev().map(part_of));
        // Each wave leaves room after it for the tasks that are in none, such as checkpoints.
        let mut numbers =
            [node.number].into_iter().chain(groups.iter().map(|at| nodes[*at].number));
        let wave = numbers.find_map(|number| waves.get(number));
        let position = wave.map_or(latest + 1, |wave| (wave + 1) * (nodes.len() + 1));
        latest = latest.max(position);
        let heading =
            node.group.map_or(outline.sections[checkbox.section].name, |at| nodes[at].words);
        let within = |state: State, at: &usize| state.within(Some(state_of(&nodes[*at])));
        let state = groups.iter().fold(checkbox.state.clone(), within);
        if state != State::Done {
            unfinished.extend(groups.iter().map(|at| nodes[*at].checkbox).chain([node.checkbox]));
        }
        plan.items.push(Item {
            id: node.number.to_owned(),
            identity: identity_of(heading, node.words),
            place: outline.source.place(checkbox.line),
            state,
            position: Position::at(position),
            is_optional: node.is_optional,
            context: paragraphs(context),
            spec: Spec::new(format!("{} {}", node.number, node.words), text),
            ..Item::default()
        });
    }
    plan.warnings = unclaimed(outline, |at| {
        let holder = outline.nesting(at).find(|at| is_node(*at));
        let is_held = holder.is_some_and(|at| unfinished.contains(&at));
        (!is_held).then_some("the numbered tasks of its group are all done")
    });
    plan
}

/// Each task's wave, from a code block that holds `{"waves": [{"tasks": ["1.1", "2.1"]}]}`.
fn waves(outline: &Outline) -> HashMap<String, usize> {
    let blocks = outline.lines.split(|line| line.syntax != Syntax::Code);
    let texts = blocks.map(|block| String::from_iter(block.iter().map(|line| line.text)));
    let mut values = texts.filter_map(|text| serde_json::from_str::<Value>(&text).ok());
    let waves = values.find_map(|value| value["waves"].as_array().cloned()).unwrap_or_default();
    let members = waves.iter().map(|wave| json::texts(&wave["tasks"])).enumerate();
    members.flat_map(|(wave, numbers)| numbers.into_iter().zip(std::iter::repeat(wave))).collect()
}
