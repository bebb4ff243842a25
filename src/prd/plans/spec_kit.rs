//! spec-kit's `tasks.md`: `- [ ] T012 [P] [US1] Create the model in src/user.py (depends on T004)`.
//!
//! Tasks run in order, but for a run of `[P]` tasks under one heading that name different files.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

use super::outline::{Checkbox, Outline, pattern};
use super::states::unclaimed;
use super::{Item, Plan, Position, paragraphs};
use crate::prd::Spec;
use crate::util::paths::EXTENSIONS;

pub const DOCUMENTS: &[&str] =
    &["spec.md", "plan.md", "data-model.md", "research.md", "quickstart.md", "contracts"];

/// The longest `T005-T007` range that is expanded. A longer one spans phases, which are ordered
/// anyway.
const MAX_RANGE_LENGTH: usize = 100;
const ID: &str = r"T-?\d+(?:\.\d+)*[a-z]?";
static TASK: LazyLock<Regex> = LazyLock::new(|| {
    let labels = r"(?:[\s*`]*\[[^\]]{1,20}\][*`]*\s)*";
    pattern(&format!(r"(?i)^({labels})[*`\[~]*({ID})\b[*`\]:.]*({labels})\s*(.*)"))
});
static DEPENDS: LazyLock<Regex> = LazyLock::new(|| {
    let more = format!(r"(?:(?:[\s,&+/–-]|and)+{ID})*");
    pattern(&format!(r"(?i)\b(?:depends(?: on)?|blocked by)[*:\s]+({ID}{more})"))
});
static RANGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i)({ID})(?:\s*[–-]\s*({ID}))?")));

struct Task<'a> {
    id: String,
    is_parallel: bool,
    words: &'a str,
}

fn task(checkbox: &Checkbox) -> Option<Task<'_>> {
    let found = TASK.captures(&checkbox.text)?;
    let is_parallel = [1, 3].iter().any(|labels| found[*labels].to_uppercase().contains("[P]"));
    Some(Task { id: found[2].to_uppercase(), is_parallel, words: found.get(4)?.as_str() })
}

pub fn detect(outline: &Outline) -> bool {
    outline.is_mostly(|checkbox| task(checkbox).is_some())
}

pub fn read(outline: &Outline) -> Plan {
    let mut plan = outline.preamble();
    let tasks: Vec<Option<Task>> = outline.boxes.iter().map(task).collect();
    let ids: Vec<&str> = tasks.iter().flatten().map(|task| &*task.id).collect();
    let positions: HashMap<&str, usize> = ids.iter().copied().zip(0..).collect();
    let mut position = 0;
    // The section of the run of `[P]` tasks that is open, and the files that they name.
    let mut run: Option<usize> = None;
    let mut taken: HashSet<String> = HashSet::new();
    for (index, (checkbox, task)) in outline.boxes.iter().zip(&tasks).enumerate() {
        let Some(Task { id, is_parallel, words }) = task else { continue };
        let goal = paragraphs([&checkbox.text, &outline.details(index, |at| tasks[at].is_some())]);
        let mut files = named_files(words);
        files.retain(|file| !DOCUMENTS.contains(&file.rsplit('/').next().unwrap_or(file)));
        // A phase may be named in bold, and not by a heading.
        let joins =
            *is_parallel && run == Some(checkbox.section) && !outline.has_words_before(index);
        if !joins || files.iter().any(|file| taken.contains(file)) {
            position += 1;
            taken.clear();
        }
        run = is_parallel.then_some(checkbox.section);
        taken.extend(files.iter().cloned());
        plan.items.push(Item {
            id: id.clone(),
            identity: id.clone(),
            place: outline.source.place(checkbox.line),
            state: checkbox.state.clone(),
            needs: needs(&goal, &ids, &positions),
            position: Position::at(position),
            context: outline.context_of(checkbox.section),
            spec: Spec { files, ..Spec::new(format!("{id} {words}"), goal) },
            ..Item::default()
        });
    }
    plan.warnings = unclaimed(outline, |at| {
        let holder = outline.nesting(at).find(|at| tasks[*at].is_some());
        let is_held = holder.is_some_and(|at| !outline.boxes[at].is_ticked());
        (!is_held).then_some("it has no id such as T001")
    });
    plan
}

/// The ids in `depends on T003, T005-T007`.
fn needs(text: &str, ids: &[&str], positions: &HashMap<&str, usize>) -> Vec<String> {
    let mut needs = Vec::new();
    for list in DEPENDS.captures_iter(text) {
        for range in RANGE.captures_iter(&list[1]) {
            let ends = [1, 2].map(|end| range.get(end).map(|id| id.as_str().to_uppercase()));
            match ends.each_ref().map(|id| positions.get(id.as_deref()?)) {
                [Some(first), Some(last)] if first < last && last - first < MAX_RANGE_LENGTH => {
                    needs.extend(ids[*first..=*last].iter().map(|id| id.to_string()));
                }
                _ => needs.extend(ends.into_iter().flatten()),
            }
        }
    }
    needs
}

/// Well-known file names that lack any of the `EXTENSIONS`. A suffix is allowed, as in
/// `Dockerfile.dev`.
const NAMES: &str = "Brewfile CODEOWNERS Caddyfile Containerfile Dockerfile GNUmakefile Gemfile \
    Jenkinsfile Justfile LICENSE Makefile Pipfile Podfile Procfile Rakefile Vagrantfile justfile \
    .editorconfig .env .gitattributes .gitmodules .htaccess";
/// As in `.gitignore`, `.npmrc` and `.python-version`.
const DOTFILE_ENDINGS: [&str; 4] = ["ignore", "rc", "-version", "-versions"];

pub fn named_files(text: &str) -> Vec<String> {
    let parts_words = |c: char| {
        c.is_whitespace() || "`\"',;:=".contains(c) || !(c.is_ascii() || c.is_alphanumeric())
    };
    let text = text.replace("://", "//").replace("](", " ");
    let words = text.split(parts_words).map(unwrapped).filter(|word| is_file(word));
    words.unique().map(String::from).collect()
}

/// Strips the surrounding sentence's punctuation. Brackets inside `app/(shop)/[id].tsx` are kept.
fn unwrapped(word: &str) -> &str {
    let word = word.trim_end_matches(['.', ')', ']', '*', '!', '?']);
    word.trim_start_matches(['(', '[']).trim_start_matches("**").trim_start_matches("./")
}

fn is_file(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_a_path = !word.starts_with(['/', '~', '@', '-'])
        && !word.contains(['*', '{', '}', '<', '>', '$', '|', '\\', '#'])
        && !word.contains("//")
        && !word.contains("..");
    let is_known = EXTENSIONS.contains(&extension);
    // A folder with a dot suggests alternatives, as in `key.create/key.revoke`, and not a path.
    let is_likely = word
        .rsplit_once('/')
        .is_some_and(|(folder, _)| !folder.trim_start_matches('.').contains('.'))
        && (1..=10).contains(&extension.len())
        && extension.starts_with(|c: char| c.is_ascii_lowercase())
        && extension.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    let is_a_product = extension == "js" && stem.starts_with(char::is_uppercase) && word == name;
    let is_well_known = NAMES.split(' ').any(|known| known == name || known == stem)
        || (stem.is_empty() && DOTFILE_ENDINGS.iter().any(|ending| extension.ends_with(ending)));
    is_a_path && !is_a_product && (is_likely || is_well_known || (is_known && !stem.is_empty()))
}
