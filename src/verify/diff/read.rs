//! Reads a range of commits from git, and runs the rules on it.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::paths::TestPaths;
use super::{Change, Finding, Note, Rule, markers, runner, secrets, weakened};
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
        let edits = commits.flat_map(|it| it.files.iter().map(|file| (&it.info.id, file)));
        found.extend(secrets::judge(&scan(git, edits, secrets::scan)?));
    }
    Ok(found)
}

/// A changed file, with the commit that a finding in it names.
type Edit<'a> = (&'a Commit, &'a FileChange);

fn net_edits(changes: &Changeset) -> impl Iterator<Item = Edit<'_>> {
    changes.files.iter().map(|file| (&changes.range.to, file))
}

pub(super) fn weakened_by(
    git: &Repo,
    changes: &Changeset,
    tests: &TestPaths,
) -> Result<Vec<Finding>> {
    let edits_of = |is_read: &dyn Fn(&str) -> bool| {
        Vec::from_iter(net_edits(changes).filter(|(_, file)| is_read(&file.path.to_string_lossy())))
    };
    let may_hold_tests = edits_of(&|file| tests.role(file).is_some());
    let suites = scan(git, may_hold_tests, |file, text| weakened::scan(file, text, tests))?;
    let runners = scan(git, edits_of(&runner::reads), runner::scan)?;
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
    note: impl Fn(&str, &str) -> Vec<Note<T>>,
) -> Result<Vec<Change<T>>> {
    let edits: Vec<Edit> = edits.into_iter().collect();
    // The notes by blob, and then by path, since a rule reads a file according to its name.
    let mut notes: HashMap<&str, HashMap<&Path, Vec<Note<T>>>> = HashMap::new();
    for (_, file) in &edits {
        for blob in file.before.iter().chain(&file.after) {
            notes.entry(blob).or_default().insert(&file.path, Vec::new());
        }
    }
    let blobs: Vec<&str> = notes.keys().copied().collect();
    git.read_blobs(&blobs, |blob, bytes| {
        let text = decode(bytes);
        for (file, notes) in notes.get_mut(blob).into_iter().flatten() {
            *notes = note(&file.to_string_lossy(), &text);
        }
    })?;
    let change = |&(commit, file): &Edit| {
        let noted = |blob: &String| notes[blob.as_str()][&*file.path].clone();
        Change {
            commit: commit.clone(),
            file: file.path.to_string_lossy().into_owned(),
            is_new: file.before.is_empty(),
            before: file.before.iter().flat_map(noted).collect(),
            after: file.after.iter().flat_map(noted).collect(),
        }
    };
    Ok(edits.iter().map(change).collect())
}
