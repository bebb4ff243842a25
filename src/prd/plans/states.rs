//! Which of a markdown plan's check boxes are not imported: those cancelled by a mark, a strike-
//! through or a heading, and open ones that end up in no task.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::State;
use super::markdown::{Syntax, strikethroughs};
use super::outline::{Outline, pattern};
use crate::prd::keys::folded;
use crate::prd::sections::{Section, bare};

/// What `[-]` means.
#[derive(Clone, Copy, PartialEq)]
pub enum DashMeaning {
    Cancelled,
    /// As in Kiro.
    InProgress,
}

/// Other headings that mean "Out of scope", in lower case with no punctuation.
const NOT_TO_DO: [&str; 6] = ["canceled", "cancelled", "nongoals", "notdoing", "wontdo", "wontfix"];

/// Ids and labels, such as `T001 [P] `, then any opening emphasis.
static LABELS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:(?:\S*\d\S*|[*`]*\[[^\]]*\][*`]*)\s+)*[*_]*$"));
static STRUCK_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"^~~(?:T-?)?\d[\d.]*~~$"));

pub fn struck_out() -> State {
    State::Skipped("struck out".into())
}

/// Whether a title is struck through as a whole, or its id is. Labels may come before the stroke
/// and a remark after it, but `~~Lose~~ Keep` is only a correction.
pub fn is_struck(title: &str) -> bool {
    if !title.contains("~~") {
        return false;
    }
    // Markdown allows no space before the closing tildes, but people type one.
    let title = title.strip_suffix(" ~~").map_or(title.to_owned(), |start| format!("{start}~~"));
    let spans: Vec<_> = strikethroughs(&title).collect();
    let ends_title = |end: usize| {
        let rest = title[end..].trim_start_matches(['*', '_', '.']).trim_start();
        rest.is_empty() || rest.starts_with(['(', ':', '–', '—', '-'])
    };
    spans.first().is_some_and(|first| {
        LABELS.is_match(&title[..first.start])
            && (STRUCK_ID.is_match(&title[first.clone()])
                || spans.iter().any(|span| ends_title(span.end)))
    })
}

pub fn state_of_section(outline: &Outline, section: usize) -> State {
    let names = || outline.ancestry(section).map(|at| outline.sections[at].name);
    let rules_out = |name| {
        let letters = String::from_iter(folded(bare(name)));
        Section::named(name) == Some(Section::OutOfScope) || NOT_TO_DO.contains(&&*letters)
    };
    if names().any(rules_out) {
        State::Skipped("out of scope".into())
    } else if names().any(is_struck) {
        struck_out()
    } else {
        State::Open
    }
}

/// Sets the state of each check box. A box nested under a cancelled box is cancelled too.
pub fn assign_states(outline: &mut Outline, dash: DashMeaning) {
    let sections: Vec<State> =
        (0..outline.sections.len()).map(|at| state_of_section(outline, at)).collect();
    for at in 0..outline.boxes.len() {
        let checkbox = &outline.boxes[at];
        let is_crossed = ["✗", "✘", "❌"].contains(&&*checkbox.mark)
            || (checkbox.mark == "-" && dash == DashMeaning::Cancelled);
        let own = match checkbox.is_ticked() {
            true => State::Done,
            false if is_crossed || is_struck(&checkbox.text) => struck_out(),
            false => sections[checkbox.section].clone(),
        };
        outline.boxes[at].state = own.within(checkbox.parent.map(|it| &outline.boxes[it].state));
    }
}

/// Matches a box that is not parsed as a task: quoted, emphasised, in a heading, outside a list, or
/// marked with a letter. `[P]` is spec-kit's label, and is exempt.
static LOOKALIKE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[>#\s]*(?:(?:[-*+•]|\d+[.)])\s*)?[*_`]*\[[^xXP\d\]]\x{FE0F}?\][*_`]*\s+\S")
});

/// A warning for each box that ends up in no task, in line order. `why_not` gives the reason that a
/// box is in no task, or `None` if it is in one.
pub fn unclaimed<'a>(outline: &Outline, why_not: impl Fn(usize) -> Option<&'a str>) -> Vec<String> {
    let mut found: Vec<(usize, String)> = Vec::new();
    for (at, checkbox) in outline.boxes.iter().enumerate() {
        let why = match &checkbox.state {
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
    found.iter().map(|(line, what)| format!("{}: {what}", outline.source.place(*line))).collect()
}
