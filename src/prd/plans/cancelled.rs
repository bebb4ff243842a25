//! Detects cancelled tasks in a markdown plan: by their mark, by strike-through, or by their
//! heading.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::markdown::strikethroughs;
use super::outline::{Outline, pattern};
use super::plan::State;
use crate::prd::heading::{Section, bare};
use crate::prd::keys::folded;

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

/// The state of each check box. A box nested under a cancelled box is cancelled too.
pub fn states(outline: &Outline, dash: DashMeaning) -> Vec<State> {
    let sections: Vec<State> =
        (0..outline.sections.len()).map(|at| state_of_section(outline, at)).collect();
    let mut states: Vec<State> = Vec::new();
    for checkbox in &outline.boxes {
        let is_crossed = ["✗", "✘", "❌"].contains(&&*checkbox.mark)
            || (checkbox.mark == "-" && dash == DashMeaning::Cancelled);
        let own = match checkbox.is_ticked() {
            true => State::Done,
            false if is_crossed || is_struck(&checkbox.text) => struck_out(),
            false => sections[checkbox.section].clone(),
        };
        states.push(own.within(checkbox.parent.map(|at| &states[at])));
    }
    states
}
