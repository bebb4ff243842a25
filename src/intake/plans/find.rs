//! Finds and reads a plan's files from a path, and detects their format.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use walkdir::{DirEntry, WalkDir};

use crate::intake::create::{markdown_files, read_up_to};
use crate::prd::plans::{Format, Source, recognise};
use crate::util::error::{refusal, warn};
use crate::util::{paths, text};

/// The file names that tools use for a single-file plan.
const PLAN_FILES: [&str; 3] = ["tasks.md", "tasks.json", "prd.json"];
/// The subfolders in which to look for a plan that has one file for each task.
const TASK_FOLDERS: [&str; 4] = ["", "tasks", "queue", "backlog/tasks"];
/// Backlog.md's folders, relative to `tasks`. A task may depend on a task in any of them.
const BACKLOG_FOLDERS: [&str; 3] = ["", "../completed", "../archive/tasks"];

pub struct Found {
    pub format: Format,
    /// The plan's file, or the folder of its files. Stdin has neither.
    pub path: Option<PathBuf>,
    pub sources: Vec<Source>,
}

pub fn find(path: &Path, format: Option<Format>) -> Result<Found> {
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

fn in_file(path: &Path, format: Option<Format>) -> Result<Found> {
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
    Ok(Found { format, path, sources: vec![source] })
}

fn no_plan(source: &Source) -> Error {
    let name = &source.name;
    match source.text.trim() {
        "" => refusal(format!("{name} is empty"), "check the file, or the command before this one"),
        "[]" => refusal(format!("{name} is an empty list"), "there is nothing to import"),
        text if text.starts_with('{') || text.starts_with("[{") => refusal(
            format!("{name} is no plan: it has no `tasks`, no `userStories` and no issues"),
            "`sm-prd-import --help` lists the formats; specs go straight to `sm-prd-create`",
        ),
        _ => refusal(
            format!("{name} is no plan: it has no `- [ ]` tasks and no `### Task 1:` sections"),
            "queue it as one task with `sm-prd-create --from`, or have `sm-plan` split it up",
        ),
    }
}

fn in_folder(folder: &Path, format: Option<Format>) -> Result<Found> {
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
            "name the plan's file; a folder of task files goes to `sm-prd-create --from`",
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
fn task_files(folder: &Path, format: Option<Format>) -> Result<Option<Found>> {
    let mut sources: Vec<Source> = Vec::new();
    for path in markdown_files(folder)? {
        sources.push(read_source(&path)?);
    }
    let mut formats = sources.iter().filter_map(|source| recognise(source).ok()?);
    let format = format.or_else(|| formats.find(|format| format.has_a_file_for_each_task()));
    let Some(format) = format.filter(|it| it.has_a_file_for_each_task() && !sources.is_empty())
    else {
        return Ok(None);
    };
    // claude-code-queue takes any file for a prompt, with or without front matter.
    sources.retain(|source| {
        let is_task = format == Format::ClaudeCodeQueue || is_a(format, source);
        if !is_task {
            warn(format_args!(
                "{} has no `id`, `title` and `status`, and is left out",
                source.name
            ));
        }
        is_task
    });
    Ok(Some(Found { format, path: Some(std::path::absolute(folder)?), sources }))
}

/// The size limit for a plan's file. A large project's `tasks.json` is 1 to 2 MiB.
const MAX_MEBIBYTES: usize = 16;

/// Reads one file of a plan. `-` is stdin.
fn read_source(path: &Path) -> Result<Source> {
    let name = if path == Path::new("-") { "stdin".into() } else { path.display().to_string() };
    let bytes = read_up_to(path, (MAX_MEBIBYTES << 20) + 1, "a plan")?;
    if bytes.len() > MAX_MEBIBYTES << 20 {
        let what = format!("{name} is larger than {MAX_MEBIBYTES} MiB, the limit for a plan");
        return Err(refusal(what, "split it into smaller plans"));
    }
    decode_source(name, &bytes)
}

pub fn decode_source(name: String, bytes: &[u8]) -> Result<Source> {
    let text = text::decode(bytes).with_context(|| name.clone())?;
    // Text that was copied from a web page has no-break spaces.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    Ok(Source { name, text, is_reference_only: false })
}
