//! Warns about each open check box that ends up in no task.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::markdown::Syntax;
use super::outline::{Outline, pattern};
use super::plan::{Source, State};

/// Matches a box that is not parsed as a task: quoted, emphasised, in a heading, outside a list, or
/// marked with a letter. `[P]` is spec-kit's label, and is exempt.
static LOOKALIKE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[>#\s]*(?:(?:[-*+•]|\d+[.)])\s*)?[*_`]*\[[^xXP\d\]]\x{FE0F}?\][*_`]*\s+\S")
});

/// The warnings, in line order. `why_not` gives the reason that a box is in no task, or `None` if
/// it is in one.
pub fn warnings(
    source: &Source,
    outline: &Outline,
    states: &[State],
    why_not: impl Fn(usize) -> Option<&'static str>,
) -> Vec<String> {
    let mut found: Vec<(usize, String)> = Vec::new();
    for (at, (checkbox, state)) in outline.boxes.iter().zip(states).enumerate() {
        let why = match state {
            State::Done => None,
            State::Open => why_not(at).map(String::from),
            State::Skipped(word) => why_not(at).map(|_| format!("it is {word}")),
        };
        found.extend(why.map(|why| (checkbox.line, format!("this item is left out, as {why}"))));
    }
    for (line, owner) in outline.lines.iter().zip(&outline.owners) {
        let is_a_detail = owner.is_some_and(|at| {
            outline.boxes[at].line == line.number || !outline.boxes[at].is_ticked()
        });
        let is_text = line.is_prose() || matches!(line.syntax, Syntax::Heading { .. });
        if is_text && !is_a_detail && LOOKALIKE.is_match(line.text) {
            found.push((line.number, "this is no task, as it doesn't start `- [ ]`".into()));
        }
    }
    found.sort();
    found.into_iter().map(|(line, what)| format!("{}: {what}", source.place(line))).collect()
}
