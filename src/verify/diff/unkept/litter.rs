//! Finds the new files that look left behind: backups, scratch files and large binaries.

use std::collections::HashSet;

use super::sign;
use crate::util::text::is_among;
use crate::verify::diff::edited::{Blob, ChangedFile, Edited};
use crate::verify::diff::paths::{Part, extension, file_name, is_fixture};
use crate::verify::diff::{Sign, Task};

const LARGE_BINARY: usize = 500 << 10;
/// The most signs of litter, which may be a whole folder.
const MOST_SIGNS: usize = 10;

const LEFTOVER_EXTENSIONS: &str = "orig rej bak backup old swp swo tmp temp pyc o class pid";
const LEFTOVER_NAMES: &str = "nohup.out a.out core .DS_Store Thumbs.db .coverage coverage.out";
const LEFTOVER_FOLDERS: &str =
    "__pycache__ .pytest_cache .mypy_cache .ruff_cache .venv node_modules";
/// A file whose name has one of these as its first or last word is scratch, wherever it is.
const SCRATCH_WORDS: &str = "tmp scratch untitled";
/// These also name real modules, so they count only at the top, and if no other file uses it.
const DOUBTFUL_WORDS: &str = "debug temp repro reproduce try out output foo old backup copy";

pub fn signs(files: &[ChangedFile], edits: &[Edited], task: &Task) -> Vec<Sign> {
    let moved: HashSet<&str> = files
        .iter()
        .filter(|it| it.after.is_none())
        .filter_map(|it| Some(&*it.before.as_ref()?.id))
        .collect();
    let new = files.iter().zip(edits).filter(|(file, _)| file.before.is_none());
    let littered = new.filter_map(|(file, edit)| {
        let blob = file.after.as_ref()?;
        let is_large = is_large_binary(blob) && !moved.contains(&*blob.id);
        let detail = match () {
            () if is_leftover(edit) => "it looks like a backup or a program's leavings",
            () if is_scratch(edit) => "it looks like a scratch file",
            () if is_large => "it is a large file that is not source",
            () => return None,
        };
        Some((edit, detail))
    });
    // A file that the rest of the work uses is part of it.
    let is_used = |edit: &Edited| {
        let stem = file_name(edit.file).split('.').next().unwrap_or_default();
        let uses = ["import ", "from ", "mod ", "/", "\"", "'"].map(|lead| format!("{lead}{stem}"));
        let mut others = edits.iter().filter(|other| other.file != edit.file);
        is_scratch(edit) && others.any(|other| uses.iter().any(|it| other.gains(it)))
    };
    let unasked =
        littered.filter(|(edit, _)| !task.names(edit.file) && !task.says(file_name(edit.file)));
    let unused = unasked.take(MOST_SIGNS).filter(|(edit, _)| !is_used(edit));
    unused.map(|(edit, detail)| sign(edit.file, 1, detail)).collect()
}

fn is_large_binary(blob: &Blob) -> bool {
    blob.text.is_none() && blob.size.is_none_or(|size| size >= LARGE_BINARY)
}

fn is_leftover(edit: &Edited) -> bool {
    let name = file_name(edit.file);
    let is_log = extension(name) == "log"
        && edit.part != Part::Tests
        && !name.to_lowercase().starts_with("change");
    let is_named_so = is_log
        || is_among(LEFTOVER_EXTENSIONS, extension(name))
        || is_among(LEFTOVER_NAMES, name)
        || name.ends_with('~')
        || name.starts_with(".#")
        || name.starts_with('#') && name.ends_with('#');
    !is_fixture(edit.file)
        && (is_named_so || edit.file.rsplit('/').skip(1).any(|it| is_among(LEFTOVER_FOLDERS, it)))
}

fn is_scratch(edit: &Edited) -> bool {
    let name = file_name(edit.file).to_lowercase();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let words = stem.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words);
    let has = |list| words.first().into_iter().chain(words.last()).any(|it| is_among(list, it));
    let top = edit.file.split_once('/').map(|(top, _)| top.trim_start_matches('.'));
    // Go keeps a package's source at the top, where files need not name each other.
    let is_loose = top.is_none() && extension(&name) != "go";
    top.is_some_and(|top| is_among(SCRATCH_WORDS, top))
        || edit.part != Part::Tests && has(SCRATCH_WORDS)
        || is_loose && has(DOUBTFUL_WORDS)
}
