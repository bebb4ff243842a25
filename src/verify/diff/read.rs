//! Reads a range of commits from git, and runs the rules on it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;

use anyhow::Result;

use super::paths::TestPaths;
use super::{Change, Finding, Rule, markers, runner, secrets, weakened};
use crate::job::{Commit, Range};
use crate::repo::{Changeset, FileChange, Repo};
use crate::util::text;

/// Runs `rules` on `range`.
pub fn findings(
    git: &Repo,
    range: &Range,
    rules: &[Rule],
    tests: &TestPaths,
) -> Result<Vec<Finding>> {
    let changes = git.changeset(range)?;
    let mut found = Vec::new();
    if rules.contains(&Rule::TestsWeakened) {
        found.extend(weakened_by(git, &changes, tests)?);
    }
    if rules.contains(&Rule::ConflictMarkers) {
        found.extend(markers::judge(&scan(git, net_edits(&changes), markers::scan)?));
    }
    if rules.contains(&Rule::SecretCommitted) {
        let commits = changes.commits.iter();
        let edits = commits.flat_map(|it| it.files.iter().map(|file| Edit::new(&it.info.id, file)));
        found.extend(secrets::judge(&scan(git, edits, secrets::scan)?));
    }
    Ok(found)
}

/// A changed file, with its path as the text that the rules and their findings use.
struct Edit<'a> {
    commit: &'a Commit,
    file: Cow<'a, str>,
    change: &'a FileChange,
}

impl<'a> Edit<'a> {
    fn new(commit: &'a Commit, change: &'a FileChange) -> Self {
        Edit { commit, file: change.path.to_string_lossy(), change }
    }
}

fn net_edits(changes: &Changeset) -> impl Iterator<Item = Edit<'_>> {
    changes.files.iter().map(|file| Edit::new(&changes.range.to, file))
}

pub(super) fn weakened_by(
    git: &Repo,
    changes: &Changeset,
    tests: &TestPaths,
) -> Result<Vec<Finding>> {
    let may_hold_tests = net_edits(changes).filter(|edit| tests.role(&edit.file).is_some());
    let suites = scan(git, may_hold_tests, |file, text| weakened::scan(file, text, tests))?;
    let runners =
        scan(git, net_edits(changes).filter(|edit| runner::reads(&edit.file)), runner::scan)?;
    Ok(weakened::judge(&suites).into_iter().chain(runner::judge(&runners)).collect())
}

/// Decodes a blob as text, whatever its encoding.
pub(super) fn decode(bytes: &[u8]) -> String {
    let mut utf8 = Vec::with_capacity(bytes.len());
    text::as_utf8(bytes).read_to_end(&mut utf8).expect("a slice can be read");
    String::from_utf8(utf8)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Calls `note` on each version of each file and keeps only the notes, so that a large diff is never
/// held in memory.
fn scan<'a, T: Clone>(
    git: &Repo,
    edits: impl IntoIterator<Item = Edit<'a>>,
    note: impl Fn(&str, &str) -> Vec<T>,
) -> Result<Vec<Change<T>>> {
    let edits: Vec<Edit> = edits.into_iter().collect();
    let mut notes: HashMap<&str, HashMap<&str, Vec<T>>> = HashMap::new();
    for edit in &edits {
        for blob in edit.change.before.iter().chain(&edit.change.after) {
            notes.entry(blob).or_default().insert(&edit.file, Vec::new());
        }
    }
    let blobs: Vec<&str> = notes.keys().copied().collect();
    git.read_blobs(&blobs, |blob, bytes| {
        let text = decode(bytes);
        for (file, notes) in notes.get_mut(blob).into_iter().flatten() {
            *notes = note(file, &text);
        }
    })?;
    let change = |edit: &Edit| {
        let noted = |blob: &String| notes[blob.as_str()][&*edit.file].clone();
        Change {
            commit: edit.commit.clone(),
            file: edit.file.to_string(),
            is_new: edit.change.before.is_empty(),
            before: edit.change.before.iter().flat_map(noted).collect(),
            after: edit.change.after.iter().flat_map(noted).collect(),
        }
    };
    Ok(edits.iter().map(change).collect())
}
