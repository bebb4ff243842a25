//! Turns the plan at a path into specs.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::find::{Found, decode_source, find};
use super::setting;
use crate::prd::plans::{self, Format, State};
use crate::prd::{self, Spec};
use crate::util::error::{misuse, refusal, say, warn};
use crate::util::text::shell_word;

#[derive(clap::Args)]
pub struct Options {
    /// Read it as this format, whatever it looks like
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    format: Option<Format>,
    /// Include the tasks that are ticked off, deferred or cancelled
    #[arg(long)]
    all: bool,
    /// The Taskmaster tag to read [default: its current one, else master]
    #[arg(long)]
    tag: Option<String>,
}

/// The specs of a plan, in dependency order. The list is empty only if every task is done.
pub fn import(path: &Path, options: &Options) -> Result<Vec<Spec>> {
    let found = find(path, options.format)?;
    if options.tag.is_some() && found.format != Format::Taskmaster {
        let what =
            format!("--tag chooses among Taskmaster's tags, and this is a {} plan", found.format);
        return Err(misuse(what, "to label the jobs, give --tag to `sm-prd-create`"));
    }
    let tag = options.tag.clone().or_else(|| current_tag(&found));
    let plan = plans::read(found.format, &found.sources, tag.as_deref())?;
    let name = if path == Path::new("-") { "stdin".into() } else { path.display().to_string() };
    let asked_for = plan.items.iter().filter(|item| !item.is_reference_only).count();
    if asked_for == 0 {
        let what = format!("{name} has no tasks, when it is read as a {} plan", found.format);
        return Err(refusal(what, "check the file, or choose another --format"));
    }
    let imported = plans::specs(&plan, &setting::of(&found)?, options.all)?;
    plan.warnings.iter().chain(&imported.left_out).for_each(warn);
    if imported.specs.is_empty() && !imported.left_out.is_empty() {
        let hint = "import what they depend on too, or use --all";
        return Err(refusal(format!("every task of {name} that isn't done is left out"), hint));
    } else if imported.specs.is_empty() {
        say(format_args!("every task of {name} is done; --all includes those"));
    }
    Ok(imported.specs)
}

/// Taskmaster's current tag, from `.taskmaster/state.json`.
fn current_tag(found: &Found) -> Option<String> {
    let state = found.path.as_ref()?.parent()?.with_file_name("state.json");
    let state: serde_json::Value = serde_json::from_slice(&fs::read(state).ok()?).ok()?;
    state["currentTag"].as_str().map(String::from)
}

/// Warns if a file that is about to be queued as one task looks like another tool's plan.
pub fn warn_if_a_plan(path: &Path, bytes: &[u8]) {
    let Ok(source) = decode_source(path.display().to_string(), bytes) else { return };
    let Ok(Some(format)) = plans::recognise(&source) else { return };
    let Ok(plan) = plans::read(format, std::slice::from_ref(&source), None) else { return };
    let count = plan.items.iter().filter(|item| item.state == State::Open).count();
    // An ordinary task file may contain a list of steps too, so don't warn if it has a gate or a
    // goal.
    let own = prd::parse(bytes).map(|prd| prd.spec).unwrap_or_default();
    let what = match format {
        _ if format.has_a_file_for_each_task() => {
            format!("a {format} file, whose own keys are not read here")
        }
        _ if own.gate.is_some() => return,
        Format::Checklist if count < 2 || own.goal.is_some() => return,
        _ => format!("a {format} plan, but --from makes one job of all its tasks"),
    };
    let word = shell_word(&source.name);
    warn(format_args!("{word} looks like {what}; use `sm-prd-import {word} | sm-prd-create`"));
}
