//! Turns the plan at a path into specs: finds its files, detects their format, and works out where
//! its jobs will run. Nothing here writes.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use walkdir::{DirEntry, WalkDir};

use super::create::{markdown_files, read_up_to};
use crate::prd::plans::{self, Format, PlanLocation, Source, State, recognise};
use crate::prd::{self, Spec};
use crate::repo::{Checkout, Repo};
use crate::util::error::{misuse, refusal, say, warn};
use crate::util::paths;
use crate::util::text::{self, shell_word};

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
        return Err(misuse(what, "to label the jobs, give --tag to `sm add`"));
    }
    let tag = options.tag.clone().or_else(|| current_tag(&found));
    let plan = plans::read(found.format, &found.sources, tag.as_deref())?;
    let name = name_of(path);
    let asked_for = plan.items.iter().filter(|item| !item.is_reference_only).count();
    if asked_for == 0 {
        let what = format!("{name} has no tasks, when it is read as a {} plan", found.format);
        return Err(refusal(what, "check the file, or choose another --format"));
    }
    let imported = plans::specs(&plan, &location_of(&found)?, options.all)?;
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
fn current_tag(found: &PlanFiles) -> Option<String> {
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
        _ if format.has_a_file_for_each_task() => "file, whose own keys are not read here",
        _ if own.gate.is_some() => return,
        Format::Checklist if count < 2 || own.goal.is_some() => return,
        _ => "plan, but --from makes one job of all its tasks",
    };
    let word = shell_word(&source.name);
    let advice = format!("use `sm import {word} | sm add`");
    warn(format_args!("{word} looks like a {format} {what}; {advice}"));
}

/// The file names that tools use for a single-file plan.
const PLAN_FILES: [&str; 3] = ["tasks.md", "tasks.json", "prd.json"];
/// The subfolders in which to look for a plan that has one file for each task.
const TASK_FOLDERS: [&str; 4] = ["", "tasks", "queue", "backlog/tasks"];
/// Backlog.md's folders, relative to `tasks`. A task may depend on a task in any of them.
const BACKLOG_FOLDERS: [&str; 3] = ["", "../completed", "../archive/tasks"];

struct PlanFiles {
    format: Format,
    /// The plan's file, or the folder of its files. Stdin has neither.
    path: Option<PathBuf>,
    sources: Vec<Source>,
}

fn find(path: &Path, format: Option<Format>) -> Result<PlanFiles> {
    let mut found = if path.is_dir() { in_folder(path, format)? } else { in_file(path, format)? };
    if let (Format::Backlog, Some(folder)) = (found.format, &found.path) {
        for folder in BACKLOG_FOLDERS.map(|name| folder.join(name)).iter().filter(|it| it.is_dir())
        {
            // Skip unreadable files. If a task depends on one, it is reported as a missing
            // dependency.
            let others = markdown_files(folder)?.into_iter().filter_map(|it| read_source(&it).ok());
            let others = others.filter(|other| is_a(Format::Backlog, other));
            found.sources.extend(others.map(|other| Source { is_reference_only: true, ..other }));
        }
    }
    Ok(found)
}

fn is_a(format: Format, source: &Source) -> bool {
    recognise(source).is_ok_and(|found| found == Some(format))
}

fn in_file(path: &Path, format: Option<Format>) -> Result<PlanFiles> {
    let source = read_source(path)?;
    let path = (path != Path::new("-")).then(|| std::path::absolute(path)).transpose()?;
    let has_beside = |name| path.as_ref().is_some_and(|path| path.with_file_name(name).exists());
    let format = match format {
        Some(format) => format,
        None => match recognise(&source)?.ok_or_else(|| no_plan(&source))? {
            Format::Kiro | Format::Checklist if has_beside("proposal.md") => Format::Openspec,
            Format::Openspec if has_beside("requirements.md") => Format::Kiro,
            format => format,
        },
    };
    let folder = path.as_deref().and_then(Path::parent).map(Path::to_owned);
    let path = if format.has_a_file_for_each_task() { folder } else { path };
    Ok(PlanFiles { format, path, sources: vec![source] })
}

fn no_plan(source: &Source) -> Error {
    let name = &source.name;
    match source.text.trim() {
        "" => refusal(format!("{name} is empty"), "check the file, or the command before this one"),
        "[]" => refusal(format!("{name} is an empty list"), "there is nothing to import"),
        text if text.starts_with('{') || text.starts_with("[{") => refusal(
            format!("{name} is no plan: it has no `tasks`, no `userStories` and no issues"),
            "`sm import --help` lists the formats; specs go straight to `sm add`",
        ),
        _ => refusal(
            format!("{name} is no plan: it has no `- [ ]` tasks and no `### Task 1:` sections"),
            "queue it as one task with `sm add --from`, or have `sm plan` split it up",
        ),
    }
}

fn in_folder(folder: &Path, format: Option<Format>) -> Result<PlanFiles> {
    let is_one_file = !format.is_some_and(Format::has_a_file_for_each_task);
    let mut plans = if is_one_file { plan_files(folder, 1) } else { Vec::new() };
    if plans.is_empty() {
        for inner in TASK_FOLDERS.map(|name| folder.join(name)).iter().filter(|it| it.is_dir()) {
            if let Some(found) = task_files(inner, format)? {
                return Ok(found);
            }
        }
    }
    if plans.is_empty() && is_one_file {
        plans = plan_files(folder, 4);
    }
    if plans.is_empty() && is_one_file {
        let is_plan = |path: &PathBuf| {
            read_source(path).and_then(|it| recognise(&it)).is_ok_and(|it| it.is_some())
        };
        plans = markdown_files(folder)?.into_iter().filter(is_plan).collect();
    }
    match &plans[..] {
        [only] => in_file(only, format),
        [] => Err(refusal(
            format!("there is no plan in {}", folder.display()),
            "name the plan's file; a folder of task files goes to `sm add --from`",
        )),
        _ => Err(refusal(
            format!("{} holds {} plans: {}", folder.display(), plans.len(), paths::list(&plans)),
            "name one of them",
        )),
    }
}

fn plan_files(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let is_skipped = |entry: &DirEntry| {
        let skipped = [".git", ".vscode", "archive", "node_modules", "target", "templates"];
        entry.depth() > 0 && skipped.iter().any(|name| entry.file_name() == *name)
    };
    let is_plan = |entry: &DirEntry| {
        PLAN_FILES.iter().any(|name| entry.file_name().eq_ignore_ascii_case(name))
    };
    let entries = WalkDir::new(folder).max_depth(depth).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| !is_skipped(entry)).flatten();
    entries.filter(is_plan).map(DirEntry::into_path).collect()
}

/// Reads a folder that has one task in each file. Returns `None` if it is not such a folder.
fn task_files(folder: &Path, format: Option<Format>) -> Result<Option<PlanFiles>> {
    let paths = markdown_files(folder)?;
    let sources = paths.iter().map(|path| read_source(path)).collect::<Result<Vec<_>>>()?;
    let mut formats = sources.iter().filter_map(|source| recognise(source).ok()?);
    let format = format.or_else(|| formats.find(|format| format.has_a_file_for_each_task()));
    let format = format.filter(|it| it.has_a_file_for_each_task() && !sources.is_empty());
    let Some(format) = format else { return Ok(None) };
    // claude-code-queue takes any file for a prompt, with or without front matter.
    let is_task = |source: &Source| format == Format::ClaudeCodeQueue || is_a(format, source);
    let (sources, others): (Vec<_>, Vec<_>) = sources.into_iter().partition(is_task);
    for Source { name, .. } in others {
        warn(format_args!("{name} has no `id`, `title` and `status`, and is left out"));
    }
    Ok(Some(PlanFiles { format, path: Some(std::path::absolute(folder)?), sources }))
}

/// The size limit for a plan's file. A large project's `tasks.json` is 1 to 2 MiB.
const MAX_MEBIBYTES: usize = 16;

/// The name of a path in messages.
fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "stdin".into() } else { path.display().to_string() }
}

/// Reads one file of a plan. `-` is stdin.
fn read_source(path: &Path) -> Result<Source> {
    let name = name_of(path);
    let bytes = read_up_to(path, (MAX_MEBIBYTES << 20) + 1, "a plan")?;
    if bytes.len() > MAX_MEBIBYTES << 20 {
        let what = format!("{name} is larger than {MAX_MEBIBYTES} MiB, the limit for a plan");
        return Err(refusal(what, "split it into smaller plans"));
    }
    decode_source(name, &bytes)
}

fn decode_source(name: String, bytes: &[u8]) -> Result<Source> {
    let text = text::decode(bytes).with_context(|| name.clone())?;
    // Text that was copied from a web page has no-break spaces.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    Ok(Source { name, text, is_reference_only: false })
}

/// Each tool's own folder. A plan's paths are relative to its parent, which may be a subproject.
const TOOL_FOLDERS: [&str; 5] = [".specify", ".kiro", "openspec", ".taskmaster", "backlog"];

fn location_of(PlanFiles { format, path, .. }: &PlanFiles) -> Result<PlanLocation> {
    let has_own_places = matches!(format, Format::ClaudeCodeQueue | Format::Github);
    let path = path.as_ref().filter(|_| !has_own_places);
    let Some(path) = path.and_then(|it| it.canonicalize().ok()) else {
        return Ok(PlanLocation { scope: format!("{format}:"), ..PlanLocation::default() });
    };
    let folder = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
    let top = checkout_to_work_in(folder)?;
    let root = top.as_deref().map(|top| {
        let mut above = folder.ancestors().take_while(|above| above.starts_with(top));
        above.find(|above| TOOL_FOLDERS.iter().any(|name| above.join(name).is_dir())).unwrap_or(top)
    });
    // A job's room has only committed files, so any other file needs its absolute path.
    let from_a_job = |path: &Path| {
        let inside = root.and_then(|root| Some((root, path.strip_prefix(root).ok()?)));
        let is_committed = |(root, path): &(&Path, &Path)| {
            matches!(Repo::new(root).object_id(&format!("HEAD:./{}", path.display())), Ok(Some(_)))
        };
        inside.filter(is_committed).map_or(path, |(_, path)| path).display().to_string()
    };
    let documents = format.documents().iter().map(|name| folder.join(name));
    let scope = top.as_ref().and_then(|top| path.strip_prefix(top).ok()).unwrap_or(&path);
    Ok(PlanLocation {
        scope: scope.display().to_string(),
        cwd: root.map(Path::to_owned),
        file: Some(from_a_job(&path)),
        documents: documents.filter(|path| path.exists()).map(|path| from_a_job(&path)).collect(),
    })
}

/// The top of the checkout that holds the plan. `None` if the user is in another project.
fn checkout_to_work_in(folder: &Path) -> Result<Option<PathBuf>> {
    let Some(own) = Checkout::of(folder)? else { return Ok(None) };
    if Checkout::of(&std::env::current_dir()?)?.is_none_or(|here| here.project == own.project) {
        return Ok(Some(own.top));
    }
    warn(format_args!(
        "the plan is in {}, but its jobs will work here; `sm add --cwd` changes that",
        own.top.display()
    ));
    Ok(None)
}
