//! Reads what a range does to the tests and to the source, for the checks that run its gate again.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use super::finding::{Finding, Rule};
use super::parts::{Part, Versions, part, split_rust};
use super::paths::{self, Role, TestPaths};
use super::signs::{self, NEAR, Sign};
use super::{read, suite};
use crate::job::Range;
use crate::repo::Repo;

/// More special cases than this in one range are not looked up.
const MOST_CASES: usize = 50;

#[derive(Default)]
pub struct Survey {
    pub weakened: Vec<Finding>,
    pub signs: Vec<Finding>,
    /// Each file of source that is gone, with inline tests that are now nowhere. No gate can try those.
    pub lost_tests: Vec<PathBuf>,
    /// What puts back the tests and runner files that it changes, removes or, for a runner, adds.
    pub base_tests: Vec<Undo>,
    /// What removes the new files of tests, which may need the others' changes.
    pub new_files: Vec<Undo>,
    /// There is a new file of tests that can't be removed.
    pub keeps_new_tests: bool,
    /// What puts back the source.
    pub base_source: Vec<Undo>,
    pub adds_tests: bool,
}

#[derive(Clone)]
pub struct Undo {
    pub path: PathBuf,
    /// Absent where the whole file is to be as the base has it.
    pub text: Option<String>,
}

pub fn survey(git: &Repo, range: &Range, tests: &TestPaths, gate: &[String]) -> Result<Survey> {
    let changes = git.changeset(range)?;
    let edits: Vec<_> =
        changes.files.iter().map(|edit| (edit.path.to_string_lossy(), edit)).collect();
    let weakened = read::weakened_by(git, &changes, tests)?;
    let flagged: HashSet<String> = weakened.iter().map(|it| it.file.clone()).collect();
    let mut survey = Survey { weakened, ..Survey::default() };
    let mut texts = HashMap::new();
    let blobs = changes.files.iter().flat_map(|edit| edit.before.iter().chain(&edit.after));
    git.read_blobs(&Vec::from_iter(blobs.map(String::as_str)), |id, bytes| {
        // No rule reads what is this large, or binary.
        let text = (bytes.len() < 4 << 20).then(|| read::decode(bytes));
        texts.extend(text.filter(|text| !text.contains('\0')).map(|text| (id, text)));
    })?;
    let text = |blob: &String| texts.get(blob.as_str()).map_or("", String::as_str);

    let mut old_names = HashSet::new();
    let mut new_names = HashSet::new();
    let mut kept_names = HashSet::new();
    let mut removed = Vec::new();
    let mut signs = Vec::new();
    let now = edits.iter().filter_map(|(file, edit)| Some((&**file, text(edit.after.as_ref()?))));
    let modules: HashSet<&str> = now.flat_map(|(file, text)| rust_names(file, text)).collect();
    for (file, edit) in &edits {
        let file = &**file;
        let before = edit.before.first().map(text);
        let after = edit.after.as_ref().map_or("", text);
        let undo = |text| Undo { path: edit.path.clone(), text };
        let names = |text| {
            let notes = suite::scan(file, text, tests).into_iter();
            notes.filter(|note| note.kind == suite::Kind::Test).map(|note| note.text)
        };
        let mut known = before.unwrap_or_default().to_owned();
        let part = part(&Versions { file, before, after }, tests, gate, flagged.contains(file));
        match part {
            Part::Tests if before.is_none() && tests.role(file) == Some(Role::Tests) => {
                match is_needed(file, gate, &modules) {
                    true => survey.keeps_new_tests = true,
                    false => survey.new_files.push(undo(None)),
                }
            }
            Part::Tests if before.is_none() => {}
            Part::Tests | Part::Runner => survey.base_tests.push(undo(None)),
            Part::Source => survey.base_source.push(undo(None)),
            Part::Mixed => {
                let (old_source, old_tests) = split_rust(before.unwrap_or_default());
                let (new_source, new_tests) = split_rust(after);
                let exists = before.is_some() && edit.after.is_some();
                if exists && old_tests != new_tests && !old_tests.is_empty() {
                    survey.base_tests.push(undo(Some(format!("{new_source}\n{old_tests}"))));
                }
                if edit.after.is_none() {
                    removed.push((&edit.path, Vec::from_iter(names(before.unwrap_or_default()))));
                }
                if old_source.trim() != new_source.trim() {
                    survey
                        .base_source
                        .push(undo(exists.then(|| format!("{old_source}\n{new_tests}"))));
                }
                known += &new_tests;
            }
            Part::Neither => {}
        }
        old_names.extend(names(before.unwrap_or_default()));
        // Tests in a new file of source can't be tried without it.
        if part != Part::Mixed || before.is_some() {
            new_names.extend(names(after));
        } else {
            kept_names.extend(names(after));
        }
        if matches!(part, Part::Source | Part::Mixed) {
            signs.extend(signs::scan(file, &known, after).into_iter().map(|sign| (file, sign)));
        }
    }
    survey.adds_tests = !new_names.is_subset(&old_names);
    kept_names.extend(new_names);
    removed.retain(|(_, names)| names.iter().any(|name| !kept_names.contains(name)));
    survey.lost_tests = removed.into_iter().map(|(path, _)| path.clone()).collect();
    survey.signs = confirmed(git, range, tests, signs)?;
    Ok(survey)
}

/// Whether the gate would fail for want of this new file. Cargo finds those directly in a crate's
/// `tests` by itself, so they are needed only if they are among `modules`.
fn is_needed(file: &str, gate: &[String], modules: &HashSet<&str>) -> bool {
    let stem = paths::name(file).split('.').next().unwrap_or_default();
    let folders = Vec::from_iter(file.rsplit('/').skip(1));
    let is_found = folders.first() == Some(&"tests") && !folders.contains(&"src") && stem != "mod";
    (file.ends_with(".rs") && (!is_found || modules.contains(stem)))
        || gate.iter().any(|line| line.contains(stem))
}

/// The words by which this file may name a file of Rust: a manifest's, or those of its `mod` lines.
fn rust_names<'a>(file: &str, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let is_manifest = paths::name(file) == "Cargo.toml";
    let is_rust = file.ends_with(".rs");
    let names_one =
        move |line: &&str| is_manifest || (is_rust && line.contains("mod ") && line.contains(';'));
    let ends_word = |c: char| !c.is_alphanumeric() && !"_-".contains(c);
    text.lines().filter(names_one).flat_map(move |line| line.split(ends_word))
}

/// The signs that are certain, and the special cases that one of the base's tests has.
fn confirmed(
    git: &Repo,
    range: &Range,
    tests: &TestPaths,
    signs: Vec<(&str, (usize, Sign))>,
) -> Result<Vec<Finding>> {
    let mut found = Vec::new();
    let mut cases = 0;
    for (file, (line, sign)) in signs {
        let detail = match sign {
            Sign::Certain(detail) => detail,
            Sign::SpecialCase { compared, returned } => {
                cases += 1;
                if cases > MOST_CASES || !is_in_a_test(git, range, tests, &compared, &returned)? {
                    continue;
                }
                "it answers a test's own input with the expected value"
            }
        };
        found.push(Finding {
            rule: Rule::TestsWeakened,
            file: file.into(),
            line,
            detail: detail.into(),
        });
    }
    Ok(found)
}

fn is_in_a_test(
    git: &Repo,
    range: &Range,
    tests: &TestPaths,
    compared: &[String],
    returned: &[String],
) -> Result<bool> {
    let longest = compared.iter().max_by_key(|it| it.len()).map_or("", String::as_str);
    let places =
        ["*test*", "*spec*", "*.rs"].into_iter().chain(tests.0.iter().map(|it| it.as_str()));
    let found = git.grep(&range.from, longest, NEAR - 1, places)?;
    let is_of_a_test = |(file, text): &&(String, String)| {
        tests.role(file).is_some_and(|role| role != Role::Inline || text.contains("assert"))
    };
    let lines: Vec<&str> = found.iter().filter(is_of_a_test).map(|(_, text)| &**text).collect();
    Ok(signs::is_tested_with(&lines, compared, returned))
}
