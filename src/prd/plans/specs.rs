//! Turns a plan's items into self-contained specs.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::keys::keys;
use super::link::link;
use super::plan::{Item, Plan, paragraphs};
use crate::prd::{Spec, name};
use crate::util::error::refusal;
use crate::util::text::{clip, one_line};

const MAX_TASKS: usize = 10_000;
const MAX_TITLE_LENGTH: usize = 100;
/// Leaves room for the number that makes a duplicate name unique.
const MAX_NAME_LENGTH: usize = 44;

/// A plan's location.
#[derive(Debug, Default)]
pub struct Setting {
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
pub fn specs(plan: &Plan, setting: &Setting, all: bool) -> Result<Imported> {
    if plan.items.len() > MAX_TASKS {
        let what =
            format!("the plan has {} tasks, over the limit of {MAX_TASKS}", plan.items.len());
        return Err(refusal(what, "split it into smaller plans"));
    }
    let links = link(&plan.items, all)?;
    let keys = keys(plan, &setting.scope, setting.file.is_some());
    let names = names(&plan.items);
    let shared = introduction(plan, setting);
    let spec = |at: &usize| {
        let Item { spec, context, is_optional, place, .. } = &plan.items[*at];
        let own_notes = spec.implementation_notes.as_deref().unwrap_or_default();
        let optional = if *is_optional { "The plan marks this task as optional." } else { "" };
        let spec = Spec {
            title: shortened(&spec.title, MAX_TITLE_LENGTH),
            cwd: spec.cwd.clone().or(setting.cwd.clone()),
            depends_on: links.waits_for[*at].iter().map(|other| names[*other].clone()).collect(),
            tag: spec.tag.clone().or(is_optional.then(|| "optional".into())),
            implementation_notes: Some(paragraphs([
                own_notes,
                optional,
                &shared,
                context,
                &plan.context,
            ])),
            slug: Some(names[*at].clone()),
            key: Some(keys[*at].clone()),
            ..spec.clone()
        };
        if spec.title.is_empty() {
            return Err(refusal(
                format!("{place}: this task has no words"),
                "write them, or remove it",
            ));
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

fn introduction(plan: &Plan, setting: &Setting) -> String {
    // Issues and queued prompts have keys of their own, and no plan around them.
    if plan.items.iter().all(|item| item.spec.key.is_some()) {
        return String::new();
    }
    let title = plan.title.as_ref().map(|title| format!(" \"{}\"", clip(title, 300)));
    let file = setting.file.as_ref().map(|file| format!(" in `{file}`"));
    let documents: Vec<String> = setting.documents.iter().map(|path| format!("`{path}`")).collect();
    let reading =
        (!documents.is_empty()).then(|| format!(" Read first: {}.", documents.join(", ")));
    format!(
        "This is one task of the plan{}{}. The others are jobs of their own, so do only this one, and don't tick it off in the plan.{}",
        title.unwrap_or_default(),
        file.unwrap_or_default(),
        reading.unwrap_or_default()
    )
}
