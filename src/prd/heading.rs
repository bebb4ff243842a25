//! Maps a heading to a task file's section, ignoring numbering, emphasis and remarks.

use super::keys::folded;
use super::markdown::{BodyLine, LineKind};

/// The level given to a label such as `**Gate**`. It is below every real heading, so any heading
/// ends it.
const LABEL: usize = 7;

/// The words that may come before and after "gate" in a heading, as in "Quality gate" and "Gate
/// commands".
const BEFORE_GATE: &str =
    "acceptance build ci final merge quality test the validation verification";
const AFTER_GATE: &str = "all be check checks command commands green must pass run script that to";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Section {
    Goal,
    Criteria,
    Files,
    Notes,
    OutOfScope,
    Gate,
}

impl Section {
    pub fn heading(self) -> &'static str {
        match self {
            Section::Goal => "Goal",
            Section::Criteria => "Acceptance criteria",
            Section::Files => "Files",
            Section::Notes => "Implementation notes",
            Section::OutOfScope => "Out of scope",
            Section::Gate => "Gate",
        }
    }

    /// The section called `name`, ignoring a leading number and a remark in brackets.
    pub fn named(name: &str) -> Option<Section> {
        use Section::*;
        let name = bare(name);
        let mut all = [Goal, Criteria, Files, Notes, OutOfScope].into_iter();
        all.find(|section| folded(section.heading()).eq(folded(name)))
            .or_else(|| names_the_gate(name).then_some(Gate))
    }
}

/// Strips a heading's leading number and any remark in brackets.
pub fn bare(name: &str) -> &str {
    let name = unnumbered(name);
    name.split(['(', '[', '{']).next().unwrap_or(name)
}

#[derive(Clone, Copy)]
pub struct Heading {
    pub level: usize,
    pub section: Option<Section>,
}

impl Heading {
    /// The heading that the first of `lines` is, if it is one.
    pub fn of(lines: &[BodyLine]) -> Option<Heading> {
        let (line, below) = lines.split_first()?;
        let text = line.text.trim();
        let is_remarked = || after_gate_label(text).is_some() && has_fence_first(below);
        match line.kind {
            LineKind::Heading { level, name } => Some(Heading {
                level,
                section: Section::named(name).or_else(|| is_remarked().then_some(Section::Gate)),
            }),
            LineKind::Prose => {
                // The last line of a sentence is no label, even above a fence.
                let is_label = is_emphasized(text)
                    || (has_fence_first(below) && unnumbered(text).starts_with(char::is_uppercase));
                let is_gate =
                    is_label && (Section::named(text) == Some(Section::Gate) || is_remarked());
                is_gate.then_some(Heading { level: LABEL, section: Some(Section::Gate) })
            }
            _ => None,
        }
    }
}

/// What follows the label in `Gate: make`, `**Gate** - make` or `## Gate: make`.
pub fn after_gate_label(line: &str) -> Option<&str> {
    let line = unnumbered(line.trim_start().trim_start_matches('#'));
    let (label, rest) = line.split_once([':', '-', '–', '—'])?;
    let rest = rest.trim_start_matches(['*', '_']);
    (label.starts_with(char::is_uppercase) && rest.starts_with(' ') && names_the_gate(label))
        .then(|| rest.trim())
}

/// Whether a gate heading has a word before "gate", as in "Quality gates".
pub fn is_qualified(heading: &str) -> bool {
    !String::from_iter(folded(unnumbered(heading))).starts_with("gate")
}

fn names_the_gate(name: &str) -> bool {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let is_in = |list: &str, word: &str| list.split(' ').any(|own| own.eq_ignore_ascii_case(word));
    let mut words = words.skip_while(|word| is_in(BEFORE_GATE, word));
    words.next().is_some_and(|word| is_in("gate gates", word))
        && words.all(|word| is_in(AFTER_GATE, word))
}

/// Strips the prefix from `5. Gate`, `Step 5: Gate`, `**Gate**` or `✅ Gate`.
fn unnumbered(name: &str) -> &str {
    // A block quotation stays text.
    let is_lead = |c: char| !c.is_alphabetic() && c != '>';
    let name = name.trim_start_matches(is_lead);
    let rest = name.trim_start_matches(char::is_alphabetic);
    let word = &name[..name.len() - rest.len()];
    let is_roman = word.chars().all(|c| "IVX".contains(c)) && rest.starts_with(['.', ')']);
    let is_counted = ["Step", "Part", "Section"].contains(&word)
        && rest.trim_start().starts_with(char::is_numeric);
    if is_roman || is_counted { rest.trim_start_matches(is_lead) } else { name }
}

/// Whether a whole line is bold or italic, apart from a leading number and a trailing remark.
fn is_emphasized(line: &str) -> bool {
    let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || ". ".contains(c));
    let inner = line.trim_start_matches(['*', '_']);
    let Some((_, after)) = inner.split_once(&line[..line.len() - inner.len()]) else {
        return false;
    };
    let after = after.trim_matches([':', ' ']);
    inner.len() < line.len()
        && !inner.starts_with(' ')
        && (after.is_empty() || (after.starts_with('(') && after.ends_with(')')))
}

/// Whether a code block comes before any words do.
fn has_fence_first(lines: &[BodyLine]) -> bool {
    let is_fence = |line: &BodyLine| matches!(line.kind, LineKind::Fence { .. });
    let mut near = lines.iter().take(5);
    near.find(|line| is_fence(line) || line.text.contains(char::is_alphanumeric))
        .is_some_and(is_fence)
}
