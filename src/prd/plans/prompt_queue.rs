//! claude-code-queue: a file for each prompt, run one at a time, the lowest `priority` first.
//!
//! That order is kept among the prompts for one working directory.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::fields::FrontMatter;
use super::{Item, Plan, Position, Source, State, labelled};
use crate::prd::Spec;
use crate::util::error::refusal;
use crate::util::text::digest;

/// The markers that start the log which claude-code-queue appends to a prompt after a run.
const LOG_MARKS: [&str; 2] = ["\n<!-- claude-queue:execution-log -->", "\n## Execution Log\n"];
/// The suffixes that claude-code-queue adds to a file's name as the prompt's state changes.
const STATE_SUFFIXES: [&str; 3] = [".executing", ".rate-limited", "-cancelled"];

pub fn detect(source: &Source) -> bool {
    let fields = FrontMatter::of(source);
    let has_only_a_priority =
        fields.text("priority").parse::<i64>().is_ok() && !fields.has("title");
    let own_keys = ["working_directory", "context_files", "max_retries"];
    has_only_a_priority || own_keys.into_iter().any(|key| fields.has(key))
}

pub fn read(sources: &[Source]) -> Result<Plan> {
    let files =
        sources.iter().map(FrontMatter::of).sorted_by_cached_key(|it| it.text("created_at"));
    let mut items: Vec<Item> = files.map(|fields| item(&fields)).try_collect()?;
    items.sort_by_key(|item| item.spec.parallel_group);
    let mut sequences = HashMap::new();
    for (number, item) in items.iter_mut().enumerate() {
        let sequence = *sequences.entry(item.spec.cwd.clone()).or_insert(number);
        item.position = Some(Position { sequence, number });
    }
    Ok(Plan { items, ..Plan::default() })
}

fn item(fields: &FrontMatter) -> Result<Item> {
    let FrontMatter { source, document } = fields;
    let prompt =
        LOG_MARKS.iter().fold(document.body, |text, mark| text.split(mark).next().unwrap_or(text));
    let Some(first) = prompt.lines().find(|line| line.contains(char::is_alphanumeric)) else {
        let what = format!("{} has no prompt", source.name);
        return Err(refusal(what, "write one, or remove the file"));
    };
    let priority = match &*fields.text("priority") {
        "" => 0,
        given => given.parse().map_err(|_| {
            let what = format!("{}: `priority` is no whole number", fields.place("priority"));
            refusal(what, "write one; 0 goes first")
        })?,
    };
    let files = fields.list("context_files")?.iter().map(|it| format!("- `{it}`")).join("\n");
    let directory = fields.text("working_directory");
    let stem = Path::new(&source.name).file_stem().unwrap_or_default().to_string_lossy();
    let name = STATE_SUFFIXES.iter().fold(&*stem, |name, suffix| name.trim_end_matches(suffix));
    Ok(Item {
        place: source.place(1),
        state: match &*fields.text("status") {
            "failed" => State::Skipped("failed".into()),
            status => State::named(status),
        },
        spec: Spec {
            cwd: (!["", "."].contains(&&*directory)).then(|| directory.into()),
            parallel_group: Some(priority),
            implementation_notes: Some(labelled("Read these first", &files)),
            // Include a digest, because a name such as `task.md` may be reused for another prompt.
            key: Some(format!("claude-code-queue#{name}-{}", digest(prompt.trim()))),
            ..Spec::new(first.trim_start_matches(['#', ' ']), prompt)
        },
        ..Item::default()
    })
}
