//! How a markdown plan calls a task off: by its mark, by striking it through, or by its heading.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::outline::{Outline, pattern};
use super::plan::State;
use crate::prd::heading::{Section, bare};
use crate::prd::keys::folded;

/// What `[-]` means.
#[derive(Clone, Copy, PartialEq)]
pub enum Dash {
    Cancelled,
    /// As in Kiro.
    InProgress,
}

/// Headings that mean what "Out of scope" does, as they are folded.
const NOT_TO_DO: [&str; 6] = ["canceled", "cancelled", "nongoals", "notdoing", "wontdo", "wontfix"];

/// A number and labels may come before the stroke, and a remark after it.
static STRUCK: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"(?:[^\s~]*\d[^\s~]*|[*`]*\[[^\]]*\][*`]*)\s+";
    pattern(&format!(r"^(?:{label})*[*_]*~~(?:.+~~[*_.]*\s*(?:$|[(:–—-])|(?:T-?)?\d[\d.]*~~)"))
});

pub fn struck_out() -> State {
    State::Aside("struck out".into())
}

pub fn is_struck(words: &str) -> bool {
    words.contains("~~") && STRUCK.is_match(words)
}

pub fn state_of_section(outline: &Outline, section: usize) -> State {
    let names = || outline.ancestry(section).map(|at| outline.sections[at].name);
    let rules_out = |name| {
        let letters = String::from_iter(folded(bare(name)));
        Section::named(name) == Some(Section::OutOfScope) || NOT_TO_DO.contains(&&*letters)
    };
    if names().any(rules_out) {
        State::Aside("out of scope".into())
    } else if names().any(is_struck) {
        struck_out()
    } else {
        State::Open
    }
}

/// The state of each box. What is under a cancelled one is cancelled too.
pub fn states(outline: &Outline, dash: Dash) -> Vec<State> {
    let sections: Vec<State> =
        (0..outline.sections.len()).map(|at| state_of_section(outline, at)).collect();
    let mut states: Vec<State> = Vec::new();
    for checkbox in &outline.boxes {
        let is_crossed = ["✗", "✘", "❌"].contains(&&*checkbox.mark)
            || (checkbox.mark == "-" && dash == Dash::Cancelled);
        let own = match checkbox.is_ticked() {
            true => State::Done,
            false if is_crossed || is_struck(&checkbox.text) => struck_out(),
            false => sections[checkbox.section].clone(),
        };
        states.push(own.within(checkbox.parent.map(|at| &states[at])));
    }
    states
}
