//! Turns a plan's items into self-contained specs. Each has a key that is stable across imports of
//! one plan and distinct between plans.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use itertools::Itertools;
use regex_lite::Regex;

use super::link::link;
use super::outline::pattern;
use super::{Item, Plan, State, paragraphs};
use crate::prd::keys::folded;
use crate::prd::{Spec, name};
use crate::util::error::refusal;
use crate::util::text::{clip, digest, one_line};

const MAX_TASKS: usize = 10_000;
const MAX_TITLE_LENGTH: usize = 100;
/// Leaves room for the number that makes a duplicate name unique.
const MAX_NAME_LENGTH: usize = 44;

/// A plan's location.
#[derive(Debug, Default)]
pub struct PlanLocation {
    /// The prefix of the plan's keys: its path in the project or, if it has no file, its format.
    pub scope: String,
    /// The directory that the plan's jobs work in, if known.
    pub cwd: Option<PathBuf>,
    /// The plan's file and related documents, as paths that a job can open.
    pub file: Option<String>,
    pub documents: Vec<String>,
}

#[derive(Debug)]
pub struct Imported {
    pub specs: Vec<Spec>,
    /// A warning for each task that is neither done nor imported.
    pub left_out: Vec<String>,
}

/// The open tasks, or `all` of them, in an order in which they can be queued.
pub fn specs(plan: &Plan, location: &PlanLocation, all: bool) -> Result<Imported> {
    if plan.items.len() > MAX_TASKS {
        let what =
            format!("the plan has {} tasks, over the limit of {MAX_TASKS}", plan.items.len());
        return Err(refusal(what, "split it into smaller plans"));
    }
    let links = link(&plan.items, all)?;
    let keys = keys(plan, &location.scope, location.file.is_some());
    let names = names(&plan.items);
    let shared = introduction(plan, location);
    let spec = |at: &usize| {
        let Item { spec, context, is_optional, place, .. } = &plan.items[*at];
        let own_notes = spec.implementation_notes.as_deref().unwrap_or_default();
        let optional = if *is_optional { "The plan marks this task as optional." } else { "" };
        let notes = paragraphs([own_notes, optional, &shared, context, &plan.context]);
        let spec = Spec {
            title: shortened(&spec.title, MAX_TITLE_LENGTH),
            cwd: spec.cwd.clone().or(location.cwd.clone()),
            depends_on: links.waits_for[at].iter().map(|other| names[*other].clone()).collect(),
            tag: spec.tag.clone().or(is_optional.then(|| "optional".into())),
            implementation_notes: Some(notes),
            slug: Some(names[*at].clone()),
            key: Some(keys[*at].clone()),
            ..spec.clone()
        };
        if spec.title.is_empty() {
            let what = format!("{place}: this task has no words");
            return Err(refusal(what, "write them, or remove it"));
        }
        spec.tidied().with_context(|| place.clone())
    };
    let specs = links.order.iter().map(spec).collect::<Result<_>>()?;
    Ok(Imported { specs, left_out: links.left_out })
}

/// A unique name for each item, which the other items use in `dependsOn`.
fn names(items: &[Item]) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut counts: HashMap<String, usize> = HashMap::new();
    let name = |Item { id, spec, .. }: &Item| {
        // Leave a number such as `2.1` out of the name, to keep room for words.
        let words = match spec.title.strip_prefix(&format!("{id} ")) {
            Some(words) if id.starts_with(char::is_numeric) => words.to_owned(),
            Some(_) => spec.title.clone(),
            None => format!("{id} {}", spec.title),
        };
        let stem = name::from_words(&shortened(&words, MAX_NAME_LENGTH), false);
        let count = counts.entry(stem.clone()).or_insert(1);
        let mut name = stem.clone();
        while !taken.insert(name.clone()) {
            *count += 1;
            let start: String = stem.chars().take(MAX_NAME_LENGTH).collect();
            name = name::from_words(&format!("{start}-{count}"), false);
        }
        name
    };
    items.iter().map(name).collect()
}

/// Puts a title on one line, removes bold, and truncates it between words.
fn shortened(text: &str, limit: usize) -> String {
    let is_glob = text.contains("**/") || text.contains("/**");
    let text = one_line(&text.replace("**", if is_glob { "**" } else { "" }));
    let clipped = clip(&text, limit);
    match clipped.rsplit_once(' ') {
        Some((words, _)) if clipped != text && words.len() > limit / 2 => format!("{words}…"),
        _ => clipped.into_owned(),
    }
}

fn introduction(plan: &Plan, location: &PlanLocation) -> String {
    // Issues and queued prompts have keys of their own, and no plan around them.
    if plan.items.iter().all(|item| item.spec.key.is_some()) {
        return String::new();
    }
    let title = plan.title.as_ref().map(|title| format!(" \"{}\"", clip(title, 300)));
    let file = location.file.as_ref().map(|file| format!(" in `{file}`"));
    let [title, file] = [title, file].map(Option::unwrap_or_default);
    let documents = location.documents.iter().map(|path| format!("`{path}`")).join(", ");
    let reading =
        if documents.is_empty() { documents } else { format!(" Read first: {documents}.") };
    format!(
        "This is one task of the plan{title}{file}. The others are jobs of their own, so do only this one, and don't tick it off in the plan.{reading}"
    )
}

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
    let first_words = plan.items.first().filter(|_| is_nameless).map(words_of);
    let name = first_words.as_deref().or(title.filter(|_| !has_a_file)).unwrap_or_default();
    let edition = plan.edition.as_ref().map(|edition| format!("@{edition}")).unwrap_or_default();
    let mut counts: HashMap<String, usize> = HashMap::new();
    let mut keys = vec![String::new(); plan.items.len()];
    // Number duplicates with the done ones first, because a done task is older than an open one.
    for (at, item) in plan.items.iter().enumerate().sorted_by_key(|(_, it)| it.state != State::Done)
    {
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
