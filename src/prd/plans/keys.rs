//! Makes each item's key, which is stable across imports of one plan and distinct between plans.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::outline::pattern;
use super::plan::{Item, Plan, State};
use crate::prd::keys::folded;
use crate::util::text::{digest, one_line};

/// A title made only of these words, such as Kiro's "Implementation Plan", does not identify a
/// plan.
const COMMON_WORDS: &str =
    "backlog checklist do implementation list my our plan project task tasks the to todo todos";

/// Numbering such as `2.1`, `3)` or `Phase 2:` before a heading or a task. Dates and versions don't
/// match.
static POSITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\W*(?:(?:phase|step|part|stage|section|task)\s*)?\d{1,3}(?:\.\d+)*[a-z]?[\\.):*]*(?:\s|$)",
    )
});

/// Identifies a task by its heading and title, for formats in which numbers shift as the plan
/// grows.
pub fn identity_of(heading: &str, title: &str) -> String {
    let heading = POSITION.replace(heading, "");
    let heading = String::from_iter(folded(&heading).filter(|_| is_distinctive(&heading)));
    digest(format!("{heading}\n{}", one_line(title).to_lowercase()))
}

/// The key of each item. Done items are counted too, so that ticking one off changes no other key.
pub fn keys(plan: &Plan, scope: &str, has_a_file: bool) -> Vec<String> {
    let title = plan.title.as_deref().filter(|title| is_distinctive(title));
    // A plan with no path and no title is identified by its tasks' words, since every plan has a
    // T001.
    let is_nameless = !has_a_file && title.is_none();
    let name = match plan.items.first() {
        _ if has_a_file => String::new(),
        Some(first) if is_nameless => words_of(first),
        _ => title.unwrap_or_default().to_owned(),
    };
    let edition = plan.edition.as_ref().map(|edition| format!("@{edition}")).unwrap_or_default();
    let mut counts: HashMap<String, usize> = HashMap::new();
    let mut keys = vec![String::new(); plan.items.len()];
    // Number duplicates with the done ones first, because a done task is older than an open one.
    let mut items = Vec::from_iter(plan.items.iter().enumerate());
    items.sort_by_key(|(_, item)| item.state != State::Done);
    for (at, item) in items {
        let words = if is_nameless { format!("-{}", words_of(item)) } else { String::new() };
        let key = format!("{scope}{name}{edition}#{}{words}", item.identity);
        let count = counts.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
        let again = if *count > 1 { format!("~{count}") } else { String::new() };
        keys[at] = item.spec.key.clone().unwrap_or(key + &again);
    }
    keys
}

fn is_distinctive(title: &str) -> bool {
    let is_common = |word: &str| COMMON_WORDS.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    !title.split(|c: char| !c.is_alphanumeric()).all(|word| word.is_empty() || is_common(word))
}

/// A digest of an item's title, without its id.
fn words_of(Item { id, spec, .. }: &Item) -> String {
    let words = spec.title.strip_prefix(&format!("{id} ")).unwrap_or(&spec.title);
    digest(String::from_iter(folded(words)))
}
